package catalog

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A Read is a client's request to run one catalog statement.
type Read struct {
	Plan *rewrite.Plan
	// Call holds the arguments. Its SQL is not used.
	wire.Call
	// Simple is set for a Query message.
	Simple bool
	// Described is set if the reply has a RowDescription.
	Described bool
	// Transaction is the connection's state.
	Transaction Transaction
}

// A Transaction is what the proxy knows of one, beyond its dialect.
type Transaction struct {
	// Number differs from one transaction to the next.
	Number uint64
	// Implicit is set inside an atomic batch that has reached the upstream.
	Implicit bool
	// Changed is set once it may have changed the catalog.
	Changed bool
}

var (
	textTypes = []uint32{0, pgtype.TextOID, pgtype.VarcharOID, pgtype.NameOID}
	// stableTypes have no value, such as 'now', whose meaning changes.
	stableTypes = append([]uint32{
		pgtype.UnknownOID, pgtype.BPCharOID, pgtype.QCharOID, pgtype.BoolOID, pgtype.OIDOID, pgtype.NumericOID,
		pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.TextArrayOID, pgtype.VarcharArrayOID,
		pgtype.NameArrayOID, pgtype.QCharArrayOID, pgtype.OIDArrayOID, pgtype.Int2ArrayOID, pgtype.Int4ArrayOID,
		pgtype.Int8ArrayOID,
	}, textTypes...)
)

func (r *Read) hasStableTypes() bool {
	return !slices.ContainsFunc(r.Types, func(t uint32) bool { return !slices.Contains(stableTypes, t) })
}

// isPlain reports whether the arguments are what Plan.Total assumes, so that
// they can be given to a statement of catproxy's own.
func (r *Read) isPlain() bool {
	if len(r.Params) != r.Plan.Params || len(r.Types) > len(r.Params) ||
		!validFormats(r.ParamFormats, len(r.Params)) {
		return false
	}
	for i, value := range r.Params {
		isText := slices.Contains(textTypes, r.Type(i)) ||
			r.Type(i) == pgtype.UnknownOID && wire.Format(r.ParamFormats, i) == pgtype.TextFormatCode
		if !isText || !utf8.Valid(value) || bytes.IndexByte(value, 0) >= 0 || bytes.HasSuffix(value, []byte(`\`)) {
			return false
		}
	}
	return true
}

func validFormats(codes []int16, count int) bool {
	return (len(codes) <= 1 || len(codes) == count) &&
		!slices.ContainsFunc(codes, func(code int16) bool { return code != 0 && code != 1 })
}

// names returns the value of each key of the plan's Question, if the read is
// plain and none is NULL.
func (r *Read) names() ([]string, bool) {
	q := r.Plan.Question
	if q == nil || !r.isPlain() {
		return nil, false
	}
	names := make([]string, len(q.Keys))
	for i, key := range q.Keys {
		if names[i] = key.Literal; key.Param > 0 {
			if r.Params[key.Param-1] == nil {
				return nil, false
			}
			names[i] = string(r.Params[key.Param-1])
		}
	}
	return names, true
}

// named returns those of names whose key has the given role.
func named(q *rewrite.Question, names []string, role rewrite.Role) []string {
	var found []string
	for i, key := range q.Keys {
		if key.Role == role {
			found = append(found, names[i])
		}
	}
	return found
}

// The kinds of cache entry.
const (
	keyAnswer      = 'a'
	keyDescription = 'd'
	keyListing     = 'l'
)

// startKey begins a cache key in the connection's scratch buffer. Every part of
// a key carries its length, so no two requests have the same one.
func (c *Conn) startKey(kind byte, viewKey, sql string, types []uint32) []byte {
	key := appendTexts(append(c.key[:0], kind), c.prefix, viewKey, sql)
	return appendNumbers(key, types)
}

func (c *Conn) finishKey(key []byte) string {
	c.key = key
	if string(key) == c.lastHit.key {
		return c.lastHit.key // which saves an allocation
	}
	return string(key)
}

func (c *Conn) answerKey(viewKey string, r *Read) string {
	key := c.startKey(keyAnswer, viewKey, r.Plan.SQL, r.Types)
	key = append(key, flag(r.Simple), flag(r.Described))
	key = appendNumbers(appendNumbers(key, r.ParamFormats), r.ResultFormats)
	for _, value := range r.Params {
		key = appendValue(key, value)
	}
	return c.finishKey(key)
}

func (c *Conn) listingKey(viewKey string, r *Read) string {
	key := c.startKey(keyListing, viewKey, r.Plan.Question.Shape, r.Types)
	key = appendNumbers(key, r.ResultFormats)
	for _, param := range r.Plan.Question.Others {
		key = appendValue(key, r.Params[param-1])
	}
	return c.finishKey(key)
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func appendValue(key, value []byte) []byte {
	key = binary.AppendUvarint(append(key, flag(value == nil)), uint64(len(value)))
	return append(key, value...)
}

func appendTexts(key []byte, texts ...string) []byte {
	for _, text := range texts {
		key = append(binary.AppendUvarint(key, uint64(len(text))), text...)
	}
	return key
}

func appendNumbers[N int16 | uint32](key []byte, numbers []N) []byte {
	key = binary.AppendUvarint(key, uint64(len(numbers)))
	for _, n := range numbers {
		key = binary.AppendVarint(key, int64(n))
	}
	return key
}
