package cache

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// A state maps each table to its columns, in alphabetical order.
type state map[string]string

// An edit gives a table new columns; without any it is dropped.
type edit struct{ sql, table, columns string }

func (s state) with(edits ...edit) state {
	next := maps.Clone(s)
	for _, e := range edits {
		next[e.table] = e.columns
	}
	return next
}

// A client changes only its own table, so that no two wait for each other.
type client struct {
	*harness.Session
	table string

	inTx   bool
	edits  []edit // uncommitted
	pinned int    // in history, if the transaction has a snapshot; else -1
}

// A model knows every committed state, and which of them a read may show.
type model struct {
	*rig.Rig
	strict   bool // --max-staleness is 0
	clients  []*client
	stranger *harness.Session // a login that may see nothing; nil if there is none

	history []state
	floor   int // the oldest state that promises 2 and 3 allow outside a snapshot
	columns int // made so far
}

var modelTables = []string{"a", "b", "c", "elsewhere", "never"}

func TestRandomHistoriesKeepThePromises(t *testing.T) {
	rig.Parallel(t)
	rig.RapidDefaults(t, map[string]string{"checks": "4", "steps": "30", "shrinktime": "5s"})
	upstreams := map[string]func(*testing.T) *harness.Upstream{
		"postgres": func(t *testing.T) *harness.Upstream { return harness.NewPostgres(t) },
		"duck": func(t *testing.T) *harness.Upstream {
			if up := harness.NewDuck(t); up.Kind == harness.Duckgres {
				return up
			}
			return harness.NewTestServer(t, duckserver.Config{Users: scopedUsers})
		},
	}
	for name, upstream := range upstreams {
		for _, staleness := range []string{"1h", "0"} {
			t.Run(name+"/staleness "+staleness, func(t *testing.T) {
				m := newModel(rig.New(t, upstream(t), "--max-staleness", staleness), staleness == "0")
				rapid.Check(t, func(t *rapid.T) {
					m.reset()
					t.Repeat(rapid.StateMachineActions(m))
				})
			})
		}
	}
}

func newModel(r *rig.Rig, strict bool) *model {
	m := &model{Rig: r, strict: strict}
	for _, table := range modelTables[:3] {
		m.clients = append(m.clients, &client{Session: r.Connect(), table: table})
	}
	switch r.Upstream.Kind {
	case harness.PostgreSQL:
		m.stranger = r.ConnectTo(newRole(r, r.Proxy.Endpoint))
	case harness.TestServer:
		m.stranger = connectScoped(r)
	}
	return m
}

func (m *model) reset() {
	for _, c := range m.clients {
		if c.inTx {
			m.Run(c.Session, "ROLLBACK")
		}
		c.endTransaction()
	}
	for _, table := range modelTables {
		m.Outside("DROP TABLE IF EXISTS @." + table)
	}
	m.Flush()
	m.history, m.floor, m.columns = []state{{}}, 0, 0
}

func (c *client) endTransaction() { c.inTx, c.edits, c.pinned = false, nil, -1 }

func (m *model) newest() int { return len(m.history) - 1 }

// commit adds a state. told says whether a client of the proxy has heard of it.
func (m *model) commit(told bool, edits ...edit) {
	next := m.history[m.newest()].with(edits...)
	changed := slices.ContainsFunc(edits, func(e edit) bool { return next[e.table] != m.history[m.newest()][e.table] })
	if m.history = append(m.history, next); told && changed || m.strict {
		m.floor = m.newest()
	}
}

// touch notes that c is about to use the lake, which pins a transaction's snapshot.
func (m *model) touch(c *client) {
	if c.inTx && c.pinned < 0 && m.Upstream.IsDuck() {
		c.pinned = m.newest()
	}
}

// pick returns a client for which ok holds.
func (m *model) pick(t *rapid.T, ok func(*client) bool) *client {
	var fit []int
	for i, c := range m.clients {
		if ok(c) {
			fit = append(fit, i)
		}
	}
	if len(fit) == 0 {
		t.Skip("no client fits")
	}
	return m.clients[rapid.SampledFrom(fit).Draw(t, "client")]
}

func anyClient(*client) bool { return true }
func idle(c *client) bool    { return !c.inTx }

func (m *model) drawEdit(t *rapid.T, table string, uncommitted []edit) edit {
	m.columns++
	column := fmt.Sprintf("c%04d", m.columns)
	switch columns := m.history[m.newest()].with(uncommitted...)[table]; {
	case columns == "":
		return edit{fmt.Sprintf("CREATE TABLE @.%s (%s int)", table, column), table, column}
	case rapid.Bool().Draw(t, "drop"):
		return edit{"DROP TABLE @." + table, table, ""}
	default:
		return edit{fmt.Sprintf("ALTER TABLE @.%s ADD COLUMN %s int", table, column), table, columns + " " + column}
	}
}

// verify checks the replies to a read that began when the floor was at floor.
func (m *model) verify(t *rapid.T, c *client, floor int, sql, table string, replies harness.Replies) {
	states := m.history[floor:]
	if c.pinned >= 0 {
		states = m.history[c.pinned : c.pinned+1]
	}
	var allowed []string
	for _, s := range states {
		answer := s.with(c.edits...)[table]
		if sql == rig.ExistsSQL && answer != "" {
			answer = "1"
		}
		allowed = append(allowed, answer)
	}
	status := map[bool]byte{false: 'I', true: 'T'}[c.inTx]
	if got := rig.FirstColumn(replies); !slices.Contains(allowed, got) || replies.Status() != status ||
		!slices.Equal(replies.Tags(), []string{fmt.Sprint("SELECT ", len(replies.Rows()))}) {
		t.Fatalf("client %s (in a transaction: %t) asked about %s and got %q, want one of %q:\n%s", c.table, c.inTx, table, got, allowed, replies)
	}
}

func (m *model) read(t *rapid.T, c *client, sql, table string) {
	m.touch(c)
	m.verify(t, c, m.floor, sql, table, m.Try(c.Session, sql, "@", table))
}

// look has every client that can do so without taking a snapshot read a table.
func (m *model) look(t *rapid.T, table string, except *client) {
	for _, c := range m.clients {
		if c != except && (!c.inTx || c.pinned >= 0 || !m.Upstream.IsDuck()) {
			m.read(t, c, rig.ExistsSQL, table)
			m.read(t, c, rig.ColumnsSQL, table)
		}
	}
}

func drawRead(t *rapid.T) string {
	if rapid.Bool().Draw(t, "existence") {
		return rig.ExistsSQL
	}
	return rig.ColumnsSQL
}
