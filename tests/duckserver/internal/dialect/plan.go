// Package dialect turns a client's SQL into the SQL that DuckDB runs, and
// decides tags, SQLSTATEs and access as duckgres does. It does no I/O.
//
// duckgres' quirks follow from three rules that are kept here: text without a
// telltale substring reaches DuckDB untouched, so does text that PostgreSQL's
// grammar rejects, and tags come from a statement's first words.
package dialect

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// Plan is how to answer one piece of SQL that yields one command tag.
type Plan struct {
	// Steps are the statements for DuckDB. The last one takes the parameters
	// and gives the result. With none, the command is acknowledged and ignored.
	Steps []string
	// Rejected is set if the SQL may need translating, but PostgreSQL's grammar rejects it.
	Rejected bool
	// Check, if any, runs when the SQL is first received.
	Check []string
	// Command is the tag without its row count; empty for an empty query.
	Command string
	// Rows tells whether the client is sent the result's rows.
	Rows bool
	// Params is the highest parameter number.
	Params int
	// Cursor is set for a statement about a cursor, which has no Steps.
	Cursor *CursorCommand
}

// Tag returns the command tag after n rows were sent or changed.
func (p *Plan) Tag(n int64) string {
	count := strconv.FormatInt(n, 10)
	switch {
	case p.Command == "INSERT":
		return "INSERT 0 " + count
	case p.Command == "UPDATE", p.Command == "DELETE":
		return p.Command + " " + count
	case p.Rows:
		return "SELECT " + count
	}
	return p.Command
}

// Batch splits a simple query into the pieces that get a tag each.
func Batch(sql string) []string {
	statements := sqltext.Split(sql)
	if len(statements) < 2 || slices.ContainsFunc(statements, isNative) {
		return []string{sql}
	}
	return statements
}

var (
	// telltales marks, in upper-case SQL, what may need translating.
	telltales = regexp.MustCompile(`^(SET|SHOW|RESET|DISCARD|BEGIN|START)|PG_|INFORMATION_SCHEMA|PUBLIC\.|\$\d|~|\|\||` +
		`REG(CLASS|PROC|TYPE)|CURRENT_(DATABASE|SCHEMA|SETTING)|VERSION\s*\(|FORMAT_TYPE|_DESCRIPTION|QUOTE_IDENT|` +
		`FOR\s+(NO\s+KEY\s+|KEY\s+)?(UPDATE|SHARE)|JSONB|SERIAL|PRIMARY\s+KEY|ALTER\s+TABLE|(CREATE|UNIQUE|DROP)\s+INDEX|VACUUM|ANALYZE|GRANT\s|REVOKE\s|COMMENT\s+ON|` +
		`("[^"]+"|[A-Z_]\w*)\s*\.\s*("[^"]+"|[A-Z_]\w*)\s*\.\s*["A-Z_]`)
	replaceTable = regexp.MustCompile(`(?i)^CREATE\s+OR\s+REPLACE\s+(TABLE\s)`)
)

// plans spares the parser most of its work, since all tests send the same statements of catproxy's.
var plans, _ = lru.New[string, *Plan](4096) // Only a size below 1 is an error.

// Translate plans sql. The plan must not be changed.
func Translate(sql string) (*Plan, error) {
	if p, ok := plans.Get(sql); ok {
		return p, nil
	}
	p, err := plan(sql)
	if err == nil && len(sql) < 16<<10 {
		plans.Add(sql, p)
	}
	return p, err
}

func plan(sql string) (*Plan, error) {
	sql = strings.TrimSpace(sql)
	tokens := sqltext.Scan(sql)
	if cursor := cursorCommandIn(sql, tokens); cursor != nil {
		return &Plan{Cursor: cursor}, nil
	}
	p := &Plan{Steps: sqltext.Split(sql)}
	if len(p.Steps) == 0 {
		return p, nil
	}
	p.Command, p.Rows, p.Params = command(tokens), returnsRows(tokens), highestParam(tokens)
	upper := strings.ToUpper(sql)
	if !telltales.MatchString(upper) {
		return p, nil
	}

	// PostgreSQL lacks CREATE OR REPLACE TABLE, which is translated all the same.
	first, replace := p.Steps[0], replaceTable.MatchString(p.Steps[0])
	statements := slices.Clone(p.Steps)
	if replace {
		statements[0] = replaceTable.ReplaceAllString(first, "CREATE $1")
	}
	trees := make([]*tree, len(statements))
	for i, statement := range statements {
		var ok bool
		if trees[i], ok = parse(statement); !ok {
			p.Rejected = true
			if p.Params == 0 && !isUtility(tokens) {
				// Only the first statement is explained; the others really run.
				p.Check = append([]string{"EXPLAIN " + first}, p.Steps[1:]...)
			}
			return p, nil
		}
	}
	for i, t := range trees {
		if t == nil {
			continue
		}
		if tag := ignoredTag(t.root()); tag != "" {
			return &Plan{Command: tag, Params: p.Params}, nil
		}
		step, err := translate(t, strings.Contains(upper, "PUBLIC."))
		if err != nil {
			return nil, err
		}
		p.Steps[i] = step
	}
	if replace {
		p.Steps[0] = strings.Replace(p.Steps[0], "CREATE", "CREATE OR REPLACE", 1)
	}
	return p, nil
}

func translate(t *tree, mapPublic bool) (string, error) {
	if sql, err := translateSetting(t.root()); sql != "" || err != nil {
		return sql, err
	}
	rewrite(t.root(), mapPublic)
	return t.deparse()
}

// commands maps a statement's first words to its tag. The first match wins,
// and whatever has none is a SELECT: START TRANSACTION, END and MERGE too.
var commands = []struct{ prefix, tag string }{
	{"INSERT", "INSERT"}, {"UPDATE", "UPDATE"}, {"DELETE", "DELETE"},
	{"CREATE TABLE", "CREATE TABLE"}, {"CREATE TEMP TABLE", "CREATE TABLE"},
	{"CREATE TEMPORARY TABLE", "CREATE TABLE"}, {"CREATE UNLOGGED TABLE", "CREATE TABLE"},
	{"CREATE VIEW", "CREATE VIEW"}, {"CREATE OR REPLACE VIEW", "CREATE VIEW"},
	{"CREATE SCHEMA", "CREATE SCHEMA"}, {"CREATE", "CREATE"},
	{"DROP TABLE", "DROP TABLE"}, {"DROP VIEW", "DROP VIEW"}, {"DROP SCHEMA", "DROP SCHEMA"}, {"DROP", "DROP"},
	{"ALTER", "ALTER TABLE"}, {"TRUNCATE", "TRUNCATE TABLE"},
	{"BEGIN", "BEGIN"}, {"COMMIT", "COMMIT"}, {"ROLLBACK", "ROLLBACK"}, {"SET", "SET"}, {"COPY", "COPY"},
}

func command(tokens sqltext.Tokens) string {
	tokens = tokens.Main()
	var words string
	for i := range 4 {
		words += strings.ToUpper(tokens.At(i).Text) + " "
	}
	for _, c := range commands {
		if strings.HasPrefix(words, c.prefix+" ") {
			return c.tag
		}
	}
	return "SELECT"
}

func returnsRows(tokens sqltext.Tokens) bool {
	verb := tokens.Skip("(").At(0)
	return verb.Is("SELECT", "WITH", "VALUES", "TABLE", "FROM", "SHOW", "DESCRIBE", "SUMMARIZE", "EXPLAIN", "EXECUTE") ||
		verb.Is("INSERT", "UPDATE", "DELETE") && tokens.Has("RETURNING")
}

func isUtility(tokens sqltext.Tokens) bool {
	return tokens.At(0).Is("ATTACH", "DETACH", "USE", "INSTALL", "LOAD", "PRAGMA", "CHECKPOINT", "SET", "RESET", "EXPLAIN") ||
		tokens.Skip("CREATE", "DROP", "OR", "REPLACE", "PERSISTENT", "TEMPORARY").At(0).Is("SECRET")
}

func highestParam(tokens sqltext.Tokens) int {
	highest := 0
	for _, t := range tokens {
		if t.Kind != sqltext.Param {
			continue
		}
		if n, err := strconv.ParseUint(t.Text[1:], 10, 16); err == nil {
			highest = max(highest, int(n))
		}
	}
	return highest
}

// DescribeSteps returns what to run to learn the plan's columns, or nothing if
// it is described as having none.
func (p *Plan) DescribeSteps() ([]string, error) {
	switch {
	case !p.Rows:
		return nil, nil
	case p.Command == "SELECT":
		return ShapeSteps(p.Steps), nil
	case sqltext.Scan(p.Steps[0]).Has("RETURNING"):
		return nil, Errorf("0A000", "a statement with RETURNING cannot be described without running it")
	}
	return nil, nil
}

// ShapeSteps returns what duckgres runs to learn the columns of steps. It
// appends LIMIT 0 only to a query whose text lacks "limit", and even behind a
// trailing comment. Anything else but EXPLAIN runs in full.
func ShapeSteps(steps []string) []string {
	first := sqltext.Scan(steps[0])
	switch {
	case first.At(0).Is("EXPLAIN") && first.Has("ANALYZE"):
		return []string{"SELECT '' AS analyzed_plan"}
	case first.At(0).Is("EXPLAIN"):
		return []string{"SELECT '' AS physical_plan"}
	}
	steps = slices.Clone(steps)
	limited := strings.Contains(strings.ToUpper(strings.Join(steps, ";")), "LIMIT")
	if !limited && first.At(0).Start == 0 && first.At(0).Is("SELECT", "WITH", "VALUES", "TABLE", "FROM") {
		steps[len(steps)-1] += " LIMIT 0"
	}
	return steps
}
