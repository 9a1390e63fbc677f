package dialect

import (
	"cmp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// Copy is a COPY whose data travels over the connection.
type Copy struct {
	In        bool
	Query     string // selects the copied columns
	Table     string // its name without quotes, for In
	Target    string // the table and column list, for In
	Format    string // text, csv or binary
	Delimiter string
	Null      string
	Header    bool
}

// ParseCopy returns the COPY FROM STDIN or TO STDOUT that sql is, or nil.
func ParseCopy(sql string) (*Copy, error) {
	if !sqltext.Scan(sql).At(0).Is("COPY") {
		return nil, nil
	}
	t, _ := parse(sql)
	if t == nil || t.root().GetCopyStmt().GetFilename() != "" {
		return nil, nil
	}
	rewrite(t.root(), true)
	stmt := t.root().GetCopyStmt()
	c := &Copy{In: stmt.GetIsFrom()}
	c.setOptions(stmt.GetOptions())
	if stmt.GetQuery() != nil {
		t.result.Stmts[0].Stmt = stmt.GetQuery()
		var err error
		c.Query, err = t.deparse()
		return c, err
	}

	var names, parts, columns []string
	r := stmt.GetRelation()
	for _, part := range []string{r.GetCatalogname(), r.GetSchemaname(), r.GetRelname()} {
		if part != "" {
			names, parts = append(names, part), append(parts, sqltext.QuoteName(part))
		}
	}
	for _, column := range stmt.GetAttlist() {
		columns = append(columns, sqltext.QuoteName(column.GetString_().GetSval()))
	}
	c.Table, c.Target = strings.Join(names, "."), strings.Join(parts, ".")
	list := strings.Join(columns, ", ")
	c.Query = "SELECT " + cmp.Or(list, "*") + " FROM " + c.Target
	if list != "" {
		c.Target += " (" + list + ")"
	}
	return c, nil
}

func (c *Copy) setOptions(nodes []*pg.Node) {
	options := map[string]string{}
	for _, n := range nodes {
		options[n.GetDefElem().GetDefname()] = n.GetDefElem().GetArg().GetString_().GetSval()
	}
	c.Format, c.Delimiter, c.Null = cmp.Or(options["format"], "text"), "\t", `\N`
	if c.Format == "csv" {
		c.Delimiter, c.Null = ",", ""
	}
	c.Delimiter = cmp.Or(options["delimiter"], c.Delimiter)
	if null, ok := options["null"]; ok {
		c.Null = null
	}
	header, ok := options["header"]
	c.Header = ok && header != "false" && header != "off"
}
