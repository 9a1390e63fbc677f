package cache

import "pgregory.net/rapid"

// hidingPlaces let a PostgreSQL client run DDL with a statement that looks
// harmless. Each runs the statement that waits in @.next.
var hidingPlaces = []string{
	"CREATE TABLE @.next AS SELECT '' AS statement",
	"CREATE FUNCTION @.run_next() RETURNS int LANGUAGE plpgsql AS $$BEGIN EXECUTE (SELECT statement FROM @.next); RETURN 1; END$$",

	"CREATE TABLE @.jobs (id int)",
	"CREATE FUNCTION @.on_job() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM @.run_next(); RETURN NEW; END$$",
	"CREATE TRIGGER on_job BEFORE INSERT ON @.jobs FOR EACH ROW EXECUTE FUNCTION @.on_job()",

	"CREATE VIEW @.report AS SELECT @.run_next()",

	"CREATE FUNCTION public.log(text, text) RETURNS int LANGUAGE sql AS 'SELECT @.run_next()'",
}

func (m *model) hideInTrigger(t *rapid.T)  { m.hide(t, "INSERT INTO @.jobs VALUES (1)") }
func (m *model) hideBehindView(t *rapid.T) { m.hide(t, "SELECT * FROM @.report") }
func (m *model) hideInOverload(t *rapid.T) { m.hide(t, "SELECT log('level', 'message')") }

// hide has a client change its table by sending sql. With a warm cache the writer
// could miss its own change. With a cold one its answer could reach the others.
func (m *model) hide(t *rapid.T, sql string) {
	c := m.pick(t, anyClient)
	e := m.drawEdit(t, c.table, c.edits)
	e.hidden = true
	m.Direct.Run(m.Expand("UPDATE @.next SET statement = $1"), m.Expand(e.sql))
	if !c.inTx && rapid.Bool().Draw(t, "begin") {
		m.Run(c.Session, "BEGIN")
		c.inTx = true
	}
	if rapid.Bool().Draw(t, "cold") {
		m.Flush()
	} else {
		m.look(t, c.table, nil)
	}
	m.Run(c.Session, sql)
	if c.edits = append(c.edits, e); !c.inTx {
		m.finish(c, true)
	}
	m.read(t, c, drawRead(t), c.table)
	m.look(t, c.table, nil)
}
