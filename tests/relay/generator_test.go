package relay_test

import (
	"strings"

	"github.com/jackc/pgproto3/v2"
	"pgregory.net/rapid"
)

// A statement is SQL, with @ for the schema, and the arguments that it takes.
type statement struct {
	sql    string
	params []string // choices for its one parameter, if it has one
}

var (
	tableNames = []string{"orders", "extra", "absent"}

	catalogReads = []statement{
		{sql: columnsSQL("@", "orders")},
		{sql: existsSQL("@", "extra")},
		{"SELECT 1 FROM information_schema.tables WHERE table_schema = '@' AND table_name = $1 LIMIT 1", tableNames},
		{"SELECT column_name FROM information_schema.columns WHERE table_schema = '@' AND table_name = $1 ORDER BY ordinal_position", tableNames},
		{sql: "SELECT count(*) FROM pg_tables WHERE schemaname = '@' AND tablename = 'extra'"},
	}
	ordinary = []statement{
		{sql: "SELECT 1 AS one"},
		{sql: "SELECT n FROM (VALUES (1), (2), (3)) AS v(n) ORDER BY n"},
		{sql: "SELECT count(*) FROM @.orders"},
		{"INSERT INTO @.orders (id, note) VALUES (1, $1)", []string{"a", "b"}},
		{sql: "INSERT INTO @.orders (id) VALUES (2)"},
		{sql: ""},
	}
	failing = []statement{
		{sql: "SELECT CAST('x' AS integer)"},
		{sql: "SELECT no_such_column FROM (VALUES (1)) AS v(n)"},
		{sql: "SELEC 1"},
	}
	control = []statement{{sql: "BEGIN"}, {sql: "BEGIN"}, {sql: "COMMIT"}, {sql: "COMMIT"}, {sql: "ROLLBACK"}}
	ddl     = []statement{
		{sql: "CREATE TABLE IF NOT EXISTS @.extra (a integer, b integer, c integer)"},
		{sql: "DROP TABLE IF EXISTS @.extra"},
	}
	postgresOnly = []statement{
		{sql: "SAVEPOINT p"}, {sql: "ROLLBACK TO p"}, {sql: "COMMIT AND CHAIN"},
		{sql: "DEALLOCATE ALL"}, {sql: "DEALLOCATE s1"}, {sql: "PREPARE s1 AS SELECT 7"}, {sql: "CLOSE ALL"},
		{sql: "SET application_name = 'other'"},
		// Never after a read in one transaction: if catproxy answered that, the upstream has no cause to refuse.
		{sql: "COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ"},
	}
	duckOnly = []statement{{sql: "START TRANSACTION"}, {sql: "END"}}
)

// A generator draws scripts. It remembers what it has prepared and bound, so that
// most messages make sense, but it does not know which of them fail.
type generator struct {
	*rapid.T
	schema string
	duck   bool

	prepared map[string]statement
	script   script
	burst    messages
}

func scripts(schema string, duck bool) *rapid.Generator[script] {
	return rapid.Custom(func(t *rapid.T) script {
		g := &generator{T: t, schema: schema, duck: duck, prepared: map[string]statement{}}
		for range rapid.IntRange(3, 24).Draw(t, "steps") {
			g.step()
		}
		g.add(syncMessage, query("COMMIT"))
		// The connection is left as new. Only a whole transaction clears duckgres's status.
		g.add(query("BEGIN"), query("ROLLBACK"), closeMessage('S', ""), closeMessage('S', "s1"), closeMessage('S', "s2"),
			closeMessage('P', ""), closeMessage('P', "p1"), syncMessage)
		if !duck {
			g.add(query("RESET application_name"))
		}
		g.wait()
		return g.script
	})
}

func pick[T any](g *generator, choices ...T) T {
	// The low bits of a number are even, where rapid.SampledFrom favours the first choices.
	return choices[rapid.Uint32().Draw(g.T, "choice")*2654435761>>8%uint32(len(choices))]
}

func (g *generator) add(m ...any) { g.burst = append(g.burst, join(m...)...) }

func (g *generator) wait() {
	splits := rapid.SliceOfN(rapid.IntRange(1, 60*len(g.burst)), 0, 6).Draw(g.T, "splits")
	g.script, g.burst = append(g.script, burst{g.burst, splits}), nil
}

func (g *generator) statement() statement {
	special := postgresOnly
	if g.duck {
		special = duckOnly
	}
	kind := pick(g, catalogReads, catalogReads, catalogReads, catalogReads, catalogReads, catalogReads,
		ordinary, ordinary, ordinary, control, control, failing, ddl, special)
	return g.inSchema(pick(g, kind...))
}

func (g *generator) inSchema(st statement) statement {
	st.sql = strings.ReplaceAll(st.sql, "@", g.schema)
	return st
}

func (g *generator) statementName() string { return pick(g, "", "", "s1", "s2") }
func (g *generator) portalName() string    { return pick(g, "", "", "", "", "p1") }

func (g *generator) step() {
	switch pick(g, "whole", "whole", "whole", "whole", "again", "again", "query", "query", "single", "single", "single") {
	case "whole":
		name := g.statementName()
		if name != "" && pick(g, true, true, false) {
			g.add(closeMessage('S', name))
		}
		g.parse(name, g.statement())
		if pick(g, false, false, false, true) {
			g.add(describe('S', name))
		}
		g.run(name)
	case "again":
		g.run(g.statementName())
	case "query":
		g.add(query(strings.ReplaceAll(g.statement().sql, "$1", "'orders'")))
	default:
		g.single()
	}
	if end := pick(g, nil, nil, messages{flush}, messages{syncMessage}, messages{syncMessage}, messages{syncMessage}); end != nil {
		if g.add(end); pick(g, true, false) {
			g.wait()
		}
	}
}

func (g *generator) single() {
	switch pick(g, "parse", "bind", "describe statement", "describe portal", "execute", "execute", "close statement", "close portal") {
	case "parse":
		g.parse(g.statementName(), g.statement())
	case "bind":
		g.bind(g.portalName(), g.statementName())
	case "describe statement":
		g.add(describe('S', g.statementName()))
	case "describe portal":
		g.add(describe('P', g.portalName()))
	case "execute":
		g.execute(g.portalName())
	case "close statement":
		g.add(closeMessage('S', g.statementName()))
	default:
		g.add(closeMessage('P', g.portalName()))
	}
}

func (g *generator) parse(name string, st statement) {
	g.prepared[name] = st
	g.add(parse(name, st.sql))
}

func (g *generator) bind(portal, name string) {
	var params []string
	if choices := g.prepared[name].params; choices != nil {
		params = append(params, pick(g, choices...))
	}
	m := bind(portal, name, params...).(*pgproto3.Bind)
	m.ResultFormatCodes = pick(g, nil, nil, nil, []int16{1})
	g.add(m)
}

func (g *generator) run(name string) {
	portal := g.portalName()
	if g.bind(portal, name); pick(g, true, true, false) {
		g.add(describe('P', portal))
	}
	g.execute(portal)
}

func (g *generator) execute(portal string) {
	limit := pick[uint32](g, 0, 0, 0, 1, 2)
	if g.add(execute(portal, limit)); limit == 0 || !g.duck {
		return
	}
	// While a portal is suspended, duckgres hangs on any other statement.
	g.add(pick(g, nil, messages{syncMessage}, messages{execute(portal, 1)}))
	switch pick(g, "finish", "close", "replace") {
	case "finish":
		g.add(execute(portal, 0))
	case "close":
		g.add(closeMessage('P', portal))
	default:
		g.parse("", g.inSchema(pick(g, catalogReads...)))
		g.bind(portal, "")
		g.add(execute(portal, 0))
	}
}
