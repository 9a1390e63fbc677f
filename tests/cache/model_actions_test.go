package cache

import (
	"fmt"

	"pgregory.net/rapid"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// Check runs after each action. It looks for leaks to another login.
func (m *model) Check(t *rapid.T) {
	if m.stranger != nil {
		if replies := m.Try(m.stranger, rig.ColumnsSQL, "@", "a"); len(replies.Rows()) > 0 || replies.Err() != nil {
			t.Fatalf("a login without access got:\n%s", replies)
		}
	}
}

func (m *model) Read(t *rapid.T) {
	m.read(t, m.pick(t, anyClient), drawRead(t), rapid.SampledFrom(modelTables).Draw(t, "table"))
}

func (m *model) Walk(t *rapid.T) {
	c, sql := m.pick(t, anyClient), drawRead(t)
	for _, table := range modelTables {
		m.read(t, c, sql, table)
	}
}

func (m *model) Begin(t *rapid.T) {
	c := m.pick(t, idle)
	m.Run(c.Session, "BEGIN")
	c.inTx = true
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

// End ends a transaction while the others read.
func (m *model) End(t *rapid.T) {
	c := m.pick(t, func(c *client) bool { return c.inTx })
	sql := rapid.SampledFrom([]string{"COMMIT", "ROLLBACK"}).Draw(t, "end")
	m.look(t, c.table, c)
	hold := m.Tap.HoldStatement(harness.Containing(sql))
	finish := m.Start(c.Session, sql)
	m.Await(hold)
	func() {
		defer func() { // also after a failure, since rapid goes on with these connections
			hold.Release()
			m.Must(finish().Err())
			if sql == "COMMIT" {
				m.commit(true, c.edits...)
			}
			c.endTransaction()
		}()
		m.look(t, c.table, c)
	}()
	m.look(t, c.table, nil)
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
	c.endTransaction()
	c.Session = m.Connect()
	m.look(t, c.table, nil)
}

// Overtake lets a change elsewhere overtake a miss on its way upstream. Then the
// others ask the same, some perhaps from the older snapshot.
func (m *model) Overtake(t *rapid.T) {
	slow, floor := m.pick(t, idle), m.floor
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
	writer, sql, floor := m.pick(t, idle), drawRead(t), m.floor
	e := m.drawEdit(t, writer.table, nil)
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
