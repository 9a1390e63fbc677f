package catalog

import (
	"bytes"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// Describe returns the answer to a Describe of a prepared statement, for an
// upstream that might run the statement to find it. If it returns nil, the
// client's Describe goes upstream.
func (c *Conn) Describe(r *Read) *wire.Result {
	t := task{Read: r}
	if c.opts.Shadow || c.admit(&t) != "" {
		return nil
	}
	return c.description(&t)
}

// description returns the statement's descriptions, in the read's result
// formats. They come from the upstream, once for each shape. It also shows that
// the statement binds, which a probe in a transaction relies on.
func (c *Conn) description(t *task) *wire.Result {
	if !t.Plan.Describable {
		return nil
	}
	sql, q := t.Plan.SQL, t.Plan.Question
	if q != nil {
		sql = q.Shape
	}
	learnt := c.learnDescription(t, sql)
	var description pgproto3.RowDescription
	if learnt == nil || description.Decode(wire.Body(learnt.Description)) != nil ||
		!validFormats(t.ResultFormats, len(description.Fields)) {
		return nil
	}
	for i := range description.Fields {
		field := &description.Fields[i]
		field.Format = wire.Format(t.ResultFormats, i)
		if q != nil {
			field.Name = restoreLiterals(field.Name, q)
		}
	}
	return &wire.Result{Parameters: learnt.Parameters, Description: wire.Encode(&description)}
}

func (c *Conn) learnDescription(t *task, sql string) *wire.Result {
	g := c.cache.Constant() // the columns of the catalog's relations never change
	key := c.finishKey(c.startKey(keyDescription, t.view.Key, sql, t.Types))
	if value, ok := c.cache.Get(g, key); ok {
		return value.(*wire.Result)
	}
	value, release := c.share(g, key)
	defer release()
	if value != nil {
		return value.(*wire.Result)
	}
	if c.traits.DescribeRuns {
		sql = "SELECT * FROM (" + sql + ") AS q LIMIT 0"
	}
	began := time.Now()
	result, err := c.link.Describe(sql, t.Types)
	if c.ran(forDescribe, began, err); err != nil {
		return nil
	}
	c.cache.Put(g, key, result)
	return result
}

// restoreLiterals puts a question's names back into a column name, for duckgres
// names an EXISTS after its SQL.
func restoreLiterals(name []byte, q *rewrite.Question) []byte {
	for i, key := range q.Keys {
		if key.Param == 0 && bytes.IndexByte(name, '\'') >= 0 {
			literal := "'" + strings.ReplaceAll(key.Literal, "'", "''") + "'"
			name = bytes.ReplaceAll(name, []byte(rewrite.Placeholder(i)), []byte(literal))
		}
	}
	return name
}

// sameTypes reports whether the rows that one RowDescription describes can be
// sent under another.
func sameTypes(a, b []byte) bool {
	var x, y pgproto3.RowDescription
	if len(a) == 0 || len(b) == 0 || x.Decode(wire.Body(a)) != nil || y.Decode(wire.Body(b)) != nil || len(x.Fields) != len(y.Fields) {
		return false
	}
	for i, f := range x.Fields {
		if g := y.Fields[i]; f.DataTypeOID != g.DataTypeOID || f.Format != g.Format {
			return false
		}
	}
	return true
}
