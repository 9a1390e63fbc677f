package cache

import (
	"fmt"
	"strings"

	"pgregory.net/rapid"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// actions returns what can happen on the model's upstream: the exported methods
// anywhere, and others where the upstream has the means.
func (m *model) actions() map[string]func(*rapid.T) {
	actions := rapid.StateMachineActions(m)
	switch m.Upstream.Kind {
	case harness.PostgreSQL:
		actions["HideInTrigger"], actions["HideBehindView"], actions["HideInOverload"] = m.hideInTrigger, m.hideBehindView, m.hideInOverload
	case harness.TestServer:
		actions["ReplaceAndExpire"] = m.replaceAndExpire
	}
	return actions
}

// Check runs after each action. It looks for leaks to another login.
func (m *model) Check(t *rapid.T) {
	if m.stranger != nil {
		if replies := m.Try(m.stranger, rig.ColumnsSQL, "@", "a"); len(replies.Rows()) > 0 || replies.Err() != nil {
			t.Fatalf("a login without access got:\n%s", replies)
		}
	}
}

func (m *model) Read(t *rapid.T) {
	c := m.pick(t, anyClient)
	c.route = rapid.SampledFrom(routes).Draw(t, "route")
	m.read(t, c, drawRead(t), rapid.SampledFrom(modelTables).Draw(t, "table"))
}

func (m *model) Walk(t *rapid.T) {
	c, sql := m.pick(t, anyClient), drawRead(t)
	c.route = rapid.SampledFrom(routes).Draw(t, "route")
	for _, table := range modelTables {
		m.read(t, c, sql, table)
	}
}

func (m *model) Begin(t *rapid.T) {
	c := m.pick(t, idle)
	if c.misreported && rapid.Bool().Draw(t, "mend") {
		c.Try("ROLLBACK") // it fails, and after an error duckgres heeds BEGIN again
		c.misreported = false
	}
	m.Run(c.Session, "BEGIN")
	c.inTx = !c.misreported
	switch rapid.SampledFrom([]string{"change", "read", "nothing"}).Draw(t, "first") {
	case "change":
		m.change(t, c)
	case "read":
		m.touch(c)
		m.Run(c.Session, "SELECT * FROM @.orders")
	}
}

func (m *model) Insert(t *rapid.T) {
	m.Run(m.pick(t, idle).Session, "INSERT INTO @.orders VALUES (1, 'a')", "CREATE SCHEMA IF NOT EXISTS @")
}

func (m *model) Change(t *rapid.T) { m.change(t, m.pick(t, anyClient)) }

func (m *model) change(t *rapid.T, c *client) {
	e := m.drawEdit(t, c.table, c.edits)
	m.look(t, c.table, nil)
	m.touch(c)
	if m.Run(c.Session, e.sql); c.inTx {
		c.edits = append(c.edits, e)
	} else {
		m.commit(true, e)
	}
	m.look(t, c.table, nil)
}

func (m *model) ChangeElsewhere(t *rapid.T) {
	e := m.drawEdit(t, "elsewhere", nil)
	m.Outside(e.sql)
	m.commit(false, e)
	m.look(t, e.table, nil)
}

// replaceAndExpire replaces a table elsewhere, and expires the snapshots that had
// the old one while the proxy may still go by one of them. The table exists in
// every state that a read may show.
func (m *model) replaceAndExpire(t *rapid.T) {
	replace := func() edit {
		column := m.newColumn()
		return edit{sql: fmt.Sprintf("CREATE OR REPLACE TABLE @.elsewhere (%s int)", column), table: "elsewhere", columns: column}
	}
	c, e := m.pick(t, idle), replace()
	m.Run(c.Session, e.sql)
	m.commit(true, e)
	m.read(t, c, rig.ExistsSQL, rapid.SampledFrom([]string{"never", e.table}).Draw(t, "asked before"))

	e = replace()
	m.Outside(e.sql)
	m.commit(false, e)
	m.Must(m.Upstream.Server.ExpireSnapshots(m.T.Context(), m.Upstream.Server.Snapshot().ID))
	m.look(t, e.table, nil)
}

// End ends a transaction while the others read.
func (m *model) End(t *rapid.T) {
	c := m.pick(t, func(c *client) bool { return c.inTx })
	sql := rapid.SampledFrom(m.endings).Draw(t, "end")
	m.look(t, c.table, c)
	hold := m.Tap.HoldStatement(func(s harness.Statement) bool { return s.SQL == sql })
	finish := m.Start(c.Session, sql)
	m.Await(hold)
	func() {
		defer func() { // also after a failure, since rapid goes on with these connections
			hold.Release()
			m.Must(finish().Err())
			m.finish(c, sql == "COMMIT" || sql == "END")
			c.misreported = m.Upstream.IsDuck() && (sql == "END" || sql == "ABORT")
		}()
		m.look(t, c.table, c)
	}()
	m.look(t, c.table, nil)
}

// SendSeveral sends one query whose statements mix DDL and transaction control.
// Outside a transaction duckgres commits each statement, while PostgreSQL holds
// them in an implicit one, which a BEGIN adopts and an error rolls back.
func (m *model) SendSeveral(t *rapid.T) {
	c := m.pick(t, func(c *client) bool { return !c.misreported })
	m.look(t, c.table, nil)
	var statements []string
	for range rapid.IntRange(2, 5).Draw(t, "statements") {
		statements = append(statements, m.drawStatement(t, c))
	}
	fails := !c.inTx && rapid.Bool().Draw(t, "fails")
	if fails {
		statements = append(statements, "SELECT * FROM @.never")
	}
	sql := strings.Join(statements, "; ")
	if replies := m.Try(c.Session, sql); (replies.Err() != nil) != fails || replies.Status() != c.status() {
		t.Fatalf("%s gave:\n%s", sql, replies)
	}
	if !c.inTx {
		m.finish(c, !fails)
	}
	m.look(t, c.table, nil)
}

// drawStatement returns the next statement of c's query, and applies it to the model.
func (m *model) drawStatement(t *rapid.T, c *client) string {
	switch {
	case rapid.Bool().Draw(t, "ddl"):
		e := m.drawEdit(t, c.table, c.edits)
		m.touch(c)
		if c.edits = append(c.edits, e); !c.inTx && m.Upstream.IsDuck() {
			m.finish(c, true)
		}
		return e.sql
	case c.inTx:
		sql := rapid.SampledFrom([]string{"COMMIT", "ROLLBACK"}).Draw(t, "end")
		m.finish(c, sql == "COMMIT")
		return sql
	default:
		c.inTx = true
		return "BEGIN"
	}
}

// LoseCommit cuts a client off just before or just after its COMMIT has run.
func (m *model) LoseCommit(t *rapid.T) {
	c := m.pick(t, func(c *client) bool { return len(c.edits) > 0 })
	commits, holdAt := rapid.Bool().Draw(t, "commits"), m.Tap.HoldStatement
	if commits {
		holdAt = m.Tap.HoldReply
	}
	hold := holdAt(harness.Containing("COMMIT"))
	m.Must(c.Send(harness.Query("COMMIT")))
	m.Await(hold)
	if hold.Cut(); commits {
		m.commit(false, c.edits...)
	}
	*c = *newClient(m.Connect(), c.table)
	m.look(t, c.table, nil)
}

// Overtake lets a change elsewhere overtake a miss on its way upstream. Then the
// others ask the same, some perhaps from the older snapshot.
func (m *model) Overtake(t *rapid.T) {
	slow, floor := m.pick(t, idle), m.floors["elsewhere"]
	e := m.drawEdit(t, "elsewhere", nil)
	sql := fmt.Sprintf("%s and %d > 0", rig.ColumnsSQL, m.columns) // which nobody has asked
	hold := m.Tap.HoldStatement(harness.Containing(sql))
	finish := m.Start(slow.Session, sql, "@", e.table)
	m.Await(hold)
	m.Outside(e.sql)
	m.commit(false, e)
	hold.Release()
	m.verify(t, slow, floor, sql, e.table, finish())
	for _, c := range m.clients {
		m.read(t, c, sql, e.table)
	}
}

// Race sends a change and the others' reads all at once.
func (m *model) Race(t *rapid.T) {
	writer, sql := m.pick(t, idle), drawRead(t)
	e, floor := m.drawEdit(t, writer.table, nil), m.floors[writer.table]
	finishChange := m.Start(writer.Session, e.sql)
	finishes := map[*client]func() harness.Replies{}
	for _, c := range m.clients {
		if c != writer && (!c.inTx || c.pinned >= 0) {
			finishes[c] = m.Start(c.Session, sql, "@", e.table)
		}
	}
	m.Must(finishChange().Err())
	m.commit(true, e)
	replies := map[*client]harness.Replies{}
	for c, finish := range finishes {
		replies[c] = finish()
	}
	for c := range replies {
		m.verify(t, c, floor, sql, e.table, replies[c])
	}
	m.look(t, e.table, nil)
}
