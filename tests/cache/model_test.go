package cache

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// A state maps each table to its columns, in alphabetical order.
type state map[string]string

// An edit gives a table new columns; without any it is dropped.
type edit struct {
	sql, table, columns string
	hidden              bool // the text that the client sent does not show it
}

func (s state) with(edits ...edit) state {
	next := maps.Clone(s)
	for _, e := range edits {
		next[e.table] = e.columns
	}
	return next
}

// A model knows every committed state, and which of them a read may show.
type model struct {
	*rig.Rig
	strict   bool // --max-staleness is 0
	clients  []*client
	stranger *harness.Session // a login that may see nothing; nil if there is none
	endings  []string         // the statements with which the clients may end a transaction

	history []state
	floors  map[string]int // for each table, the oldest state that promises 2 and 3 allow outside a snapshot
	columns int            // made so far
}

var modelTables = []string{"a", "b", "c", "elsewhere", "never"}

// For a long run with new cases: go test -run RandomHistories -rapid.checks 1000 -rapid.seed 0
func TestRandomHistoriesKeepThePromises(t *testing.T) {
	rig.Parallel(t)
	postgres := func(t *testing.T) *harness.Upstream { return harness.NewPostgres(t) }
	duck := func(t *testing.T) *harness.Upstream {
		if up := harness.NewDuck(t); up.Kind == harness.Duckgres {
			return up
		}
		return harness.NewTestServer(t, duckserver.Config{Users: scopedUsers})
	}
	// The cases go where they find the most for their time: a duck upstream is
	// slower, and on PostgreSQL nothing is cached without staleness.
	for _, c := range []struct {
		name      string
		upstream  func(*testing.T) *harness.Upstream
		staleness string
		checks    int // for each seed; with -short rapid runs a fifth of them, rounded down
	}{
		{"postgres", postgres, "1h", 20},
		{"postgres", postgres, "0", 5},
		{"postgres", postgres, defaultFlags, 5},
		{"duck", duck, "1h", 5},
		{"duck", duck, "0", 5},
		{"duck", duck, defaultFlags, 5},
	} {
		for _, seed := range rig.Sample([]string{"1", "1000", "2000", "3000"}, 4, 0) {
			t.Run(c.name+"/staleness "+c.staleness+"/seed "+seed, func(t *testing.T) {
				rig.RapidDefaults(t, map[string]string{
					"seed": seed, "checks": strconv.Itoa(c.checks), "steps": "20", "shrinktime": "5s",
				})
				if c.staleness == defaultFlags {
					checkRandomHistoriesWithDefaultFlags(t, c.upstream(t))
				} else {
					checkRandomHistories(t, c.upstream(t), c.staleness)
				}
			})
		}
	}
}

// defaultFlags stands in the place of a staleness for a run with the flags that users get, on a large lake.
const defaultFlags = "default"

func checkRandomHistories(t *testing.T, up *harness.Upstream, staleness string) {
	m := newModel(rig.New(t, up, "--max-staleness", staleness), staleness == "0")
	m.tryHistories(m.actions())
	if !m.strict {
		wantSomeHits(m.Rig)
	}
}

func checkRandomHistoriesWithDefaultFlags(t *testing.T, up *harness.Upstream) {
	m := newModel(rig.NewWithDefaults(t, up), false)
	m.endings = []string{"COMMIT", "ROLLBACK"} // After END or ABORT on duckgres, reads pass through and scan.
	actions := m.actions()
	delete(actions, "ReplaceAndExpire") // A transaction whose snapshot has expired may have to scan.
	rig.WantNoScan(t, up, m.Proxy, func() { m.tryHistories(actions) })
	if up.IsDuck() { // PostgreSQL's answers last only a second, so a slow machine may have no hit.
		wantSomeHits(m.Rig)
	}
}

func (m *model) tryHistories(actions map[string]func(*rapid.T)) {
	rapid.Check(m.T, func(t *rapid.T) {
		m.reset()
		t.Repeat(actions)
	})
}

func wantSomeHits(r *rig.Rig) {
	r.T.Helper()
	if rig.Hits(r.T, r.Proxy) == 0 {
		r.T.Error("nothing was answered from the cache")
	}
}

func newModel(r *rig.Rig, strict bool) *model {
	m := &model{Rig: r, strict: strict, endings: []string{"COMMIT", "ROLLBACK", "END", "ABORT"}}
	for _, table := range modelTables[:3] {
		m.clients = append(m.clients, newClient(r.Connect(), table))
	}
	switch r.Upstream.Kind {
	case harness.PostgreSQL:
		m.stranger = r.ConnectTo(newRole(r, r.Proxy.Endpoint))
		r.Outside(hidingPlaces...)
	case harness.TestServer:
		m.stranger = connectScoped(r)
	}
	return m
}

func (m *model) reset() {
	for _, c := range m.clients {
		c.Try("ROLLBACK") // duckgres refuses it outside a transaction, and a whole one mends its status
		m.Run(c.Session, "BEGIN", "ROLLBACK")
		c.endTransaction()
		c.misreported, c.route = false, unnamed
	}
	for _, table := range modelTables {
		m.Outside("DROP TABLE IF EXISTS @." + table)
	}
	m.Flush()
	m.history, m.floors, m.columns = []state{{}}, map[string]int{}, 0
}

func (m *model) newest() int { return len(m.history) - 1 }

// commit adds a state. told says whether a client of the proxy has heard of it.
func (m *model) commit(told bool, edits ...edit) {
	last := m.history[m.newest()]
	next := last.with(edits...)
	m.history = append(m.history, next)
	for _, table := range modelTables {
		// On duckgres a change says nothing of how stale the answers about other tables are.
		shows := func(e edit) bool { return next[e.table] != last[e.table] && (e.table == table || !m.Upstream.IsDuck()) }
		if told && slices.ContainsFunc(edits, shows) || m.strict {
			m.floors[table] = m.newest()
		}
	}
}

// finish ends c's transaction in the model.
func (m *model) finish(c *client, commits bool) {
	if commits {
		// Only promise 3 binds a hidden change, unless it commits with one that is not.
		m.commit(slices.ContainsFunc(c.edits, func(e edit) bool { return !e.hidden }), c.edits...)
	}
	c.endTransaction()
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

func (m *model) newColumn() string {
	m.columns++
	return fmt.Sprintf("c%04d", m.columns)
}

func (m *model) drawEdit(t *rapid.T, table string, uncommitted []edit) edit {
	column := m.newColumn()
	switch columns := m.history[m.newest()].with(uncommitted...)[table]; {
	case columns == "":
		return edit{sql: fmt.Sprintf("CREATE TABLE @.%s (%s int)", table, column), table: table, columns: column}
	case rapid.Bool().Draw(t, "drop"):
		return edit{sql: "DROP TABLE @." + table, table: table}
	default:
		return edit{sql: fmt.Sprintf("ALTER TABLE @.%s ADD COLUMN %s int", table, column), table: table, columns: columns + " " + column}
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
	if got := rig.FirstColumn(replies); !slices.Contains(allowed, got) || replies.Status() != c.status() ||
		!slices.Equal(replies.Tags(), []string{fmt.Sprint("SELECT ", len(replies.Rows()))}) {
		t.Fatalf("client %s (in a transaction: %t) asked about %s and got %q, want one of %q:\n%s", c.table, c.inTx, table, got, allowed, replies)
	}
}

func (m *model) read(t *rapid.T, c *client, sql, table string) {
	m.touch(c)
	m.verify(t, c, m.floors[table], sql, table, c.Do(c.messages(sql, m.Schema, table)...))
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
