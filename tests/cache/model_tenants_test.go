package cache

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

var (
	tenantsSteps = flag.Int("tenants.steps", 0, "steps in each run of RandomTenants; by default 300, or 40 with -short")
	tenantsSeed  = flag.Uint64("tenants.seed", 0, "their seed; by default the commit chooses one of 1 to 4")
)

// Two lakes have tables of the same names, and logins of every kind read and change them. Each column's
// name says which lake it was made in, so an answer that has leaked is never one that the model allows.
func TestRandomTenantsAndLoginsKeepThePromises(t *testing.T) {
	rig.Parallel(t)
	t.Run("nothing expires", func(t *testing.T) {
		r := rig.NewTenant(t, harness.NewMultiTenant(t, twoLakes), rig.NeverStale...)
		newTenantsModel(r, time.Hour, 1).run()
	})
	t.Run("default flags and catalog-dsn", func(t *testing.T) {
		newTenantsModel(newWatchedTenant(t, twoLakes), time.Second, 2).run()
	})
}

// A lakeModel knows every committed state of one lake.
type lakeModel struct {
	*rig.Rig
	name    string
	history []committed
	// floors has for each table the oldest state that promise 2 allows outside a transaction.
	floors map[place]int
	// locked has the tables that an open transaction has changed.
	locked map[place]bool
}

// committed maps each table to its columns, from some time on at the latest.
type committed struct {
	tables map[place][]string
	at     time.Time
}

// A redefinition gives a table new columns. Without any, the table is dropped.
type redefinition struct {
	table   place
	columns []string
}

func (l *lakeModel) newest() int { return len(l.history) - 1 }

func (c committed) with(changes ...redefinition) committed {
	next := committed{tables: map[place][]string{}, at: time.Now()}
	for table, columns := range c.tables {
		next.tables[table] = columns
	}
	for _, change := range changes {
		next.tables[change.table] = change.columns
	}
	return next
}

// commit adds a state. isTold says whether a client of the proxy has heard of it.
func (l *lakeModel) commit(change redefinition, isTold bool) {
	l.history = append(l.history, l.history[l.newest()].with(change))
	if isTold {
		l.floors[change.table] = l.newest()
	}
}

// A tenantClient is a connection through the proxy, which now and then ends and is made anew.
type tenantClient struct {
	*harness.Session
	name     string
	lake     *lakeModel
	dial     func() *harness.Session
	isScoped bool

	inTransaction bool
	// pinned is the state that its transaction sees, and uncommitted is what that has changed.
	pinned      int
	uncommitted []redefinition
}

type tenantsModel struct {
	t         *testing.T
	rand      *rand.Rand
	staleness time.Duration
	lakes     []*lakeModel
	clients   []*tenantClient
	// tables has those of the test's own schema, and then those of the scoped login's.
	tables []place
	// anchor is a table that every login may read, and so pin its transaction's snapshot.
	anchor string

	columns int // made so far
	story   []string
}

func newTenantsModel(first *rig.Rig, staleness time.Duration, stream uint64) *tenantsModel {
	seed := *tenantsSeed
	if seed == 0 {
		seed = uint64(rig.Turn()%4 + 1)
	}
	first.T.Logf("-tenants.seed %d", seed)
	m := &tenantsModel{t: first.T, rand: rand.New(rand.NewPCG(seed, stream)), staleness: staleness}
	scopedSchema := first.Upstream.Tenancy.ScopedSchema
	for _, schema := range []string{first.Schema, scopedSchema} {
		m.tables = append(m.tables, place{schema, first.Expand("@_m0")}, place{schema, first.Expand("@_m1")})
	}

	one := m.addLake(first, "one")
	two := m.addLake(first.OtherTenant(), "two")
	m.addClients(one, one.Rig, "one")
	m.addClients(one, one.Under(first.Upstream.Tenancy.Alias), "alias of one")
	m.addClients(two, two.Rig, "two")
	return m
}

func (m *tenantsModel) addLake(r *rig.Rig, name string) *lakeModel {
	schema, anchor := createForScoped(r, "TABLE", "anchor", "(i int)")
	m.anchor = schema + "." + anchor
	for _, table := range m.tables {
		r.Afterwards("DROP TABLE IF EXISTS " + table.schema + "." + table.name)
	}
	l := &lakeModel{Rig: r, name: name, history: []committed{{}}, floors: map[place]int{}, locked: map[place]bool{}}
	m.lakes = append(m.lakes, l)
	return l
}

// addClients adds one of each kind of login. They use the server name of r.
func (m *tenantsModel) addClients(l *lakeModel, r *rig.Rig, tenant string) {
	for _, c := range []*tenantClient{
		{name: "the lasting login", dial: func() *harness.Session { return r.Dial(m.t) }},
		{name: "a service login", dial: r.DialAsService},
		{name: "the scoped login", dial: r.DialAsScoped, isScoped: true},
	} {
		c.name += " of " + tenant
		c.lake = l
		c.Session = c.dial()
		m.clients = append(m.clients, c)
	}
}

func (m *tenantsModel) run() {
	steps := *tenantsSteps
	switch {
	case steps > 0:
	case testing.Short():
		steps = 40
	default:
		steps = 300
	}
	actions := []func(*tenantClient){m.walk, m.change, m.change, m.changeElsewhere, m.beginOrEnd, m.reconnect}
	for range steps {
		action := choose(m.rand, actions)
		action(choose(m.rand, m.clients))
	}
	for _, c := range m.clients {
		m.walk(c)
	}
	m.t.Logf("reads: %v", rig.Scrape(m.t, m.lakes[0].Proxy).Reads())
	wantSomeHits(m.lakes[0].Rig)
}

func (m *tenantsModel) note(who, what string) { m.story = append(m.story, who+": "+what) }

func (m *tenantsModel) execute(c *tenantClient, sql string) {
	m.note(c.name, sql)
	c.Run(sql)
}

// walk has a client ask one question about each table.
func (m *tenantsModel) walk(c *tenantClient) {
	m.note(c.name, "walks")
	q := choose(m.rand, tenantQuestions)
	for _, table := range m.tables {
		m.ask(c, q, table)
	}
}

// around has some clients of both lakes ask about a table before an event, and the same again after it.
func (m *tenantsModel) around(table place, event func()) {
	q := choose(m.rand, tenantQuestions)
	var witnesses []*tenantClient
	for _, i := range m.rand.Perm(len(m.clients))[:4] {
		witnesses = append(witnesses, m.clients[i])
	}
	for _, c := range witnesses {
		m.ask(c, q, table)
	}
	event()
	for _, c := range witnesses {
		m.ask(c, q, table)
	}
}

// drawChange makes up DDL that a client may run. It reports false if another transaction is in the way.
func (m *tenantsModel) drawChange(c *tenantClient) (sql string, change redefinition, isFree bool) {
	tables := m.tables
	if c.isScoped {
		tables = tables[len(tables)/2:]
	}
	change.table = choose(m.rand, tables)
	name := change.table.schema + "." + change.table.name
	m.columns++
	column := fmt.Sprintf("%s_%d", c.lake.name, m.columns)

	present := c.lake.history[c.lake.newest()].tables[change.table]
	switch {
	case len(present) == 0:
		sql = fmt.Sprintf("CREATE TABLE %s (%s int)", name, column)
		change.columns = []string{column}
	case m.rand.IntN(3) == 0:
		sql = "DROP TABLE " + name
	default:
		sql = fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s int", name, column)
		change.columns = append(slices.Clone(present), column)
	}
	return sql, change, !c.lake.locked[change.table]
}

func (m *tenantsModel) change(c *tenantClient) {
	if c.inTransaction {
		m.end(c)
		return
	}
	sql, change, isFree := m.drawChange(c)
	if !isFree {
		return
	}
	m.around(change.table, func() {
		m.execute(c, sql)
		c.lake.commit(change, true)
	})
}

// changeElsewhere changes the client's lake behind the proxy's back.
func (m *tenantsModel) changeElsewhere(c *tenantClient) {
	sql, change, isFree := m.drawChange(c)
	if !isFree {
		return
	}
	m.around(change.table, func() {
		m.note("directly in "+c.lake.name, sql)
		// A connection that is kept for these few changes could be closed for being idle.
		c.lake.Must(c.lake.Upstream.Exec(m.t.Context(), sql))
		c.lake.commit(change, false)
	})
}

func (m *tenantsModel) beginOrEnd(c *tenantClient) {
	if c.inTransaction {
		m.end(c)
		return
	}
	m.execute(c, "BEGIN")
	m.execute(c, "SELECT * FROM "+m.anchor)
	c.inTransaction = true
	c.pinned = c.lake.newest()

	sql, change, isFree := m.drawChange(c)
	if !isFree || m.rand.IntN(3) == 0 {
		m.walk(c)
		return
	}
	m.around(change.table, func() {
		m.execute(c, sql)
		c.lake.locked[change.table] = true
		c.uncommitted = []redefinition{change}
	})
	m.walk(c)
}

func (m *tenantsModel) end(c *tenantClient) {
	table := choose(m.rand, m.tables)
	if len(c.uncommitted) > 0 {
		table = c.uncommitted[0].table
	}
	sql := choose(m.rand, []string{"COMMIT", "COMMIT", "ROLLBACK"})
	m.around(table, func() {
		m.execute(c, sql)
		for _, change := range c.uncommitted {
			delete(c.lake.locked, change.table)
			if sql == "COMMIT" {
				c.lake.commit(change, true)
			}
		}
		c.inTransaction = false
		c.uncommitted = nil
	})
}

// reconnect gives a client a new connection. A service login is replaced by a new one.
func (m *tenantsModel) reconnect(c *tenantClient) {
	if c.inTransaction {
		m.end(c)
	}
	m.note(c.name, "reconnects")
	c.lake.Must(c.Terminate())
	c.Session = c.dial()
}

// A tenantQuestion is a catalog read whose arguments are a schema and a table.
type tenantQuestion struct {
	sql string
	// isAboutSchema is set if the read is about all of the model's tables in that schema.
	isAboutSchema bool
	// answer returns the values that one table adds to the first column of the result.
	answer func(columns []string) []string
}

var tenantQuestions = []tenantQuestion{
	{sql: rig.ColumnsSQL, answer: slices.Clone[[]string]},
	{sql: rig.ExistsSQL, answer: func(columns []string) []string {
		return slices.Repeat([]string{"1"}, min(len(columns), 1))
	}},
	{
		sql: "select column_name from information_schema.columns " +
			"where table_schema = $1 and table_name like $2",
		isAboutSchema: true,
		answer:        slices.Clone[[]string],
	},
}

// ask has a client read the catalog, and ends the test unless the promises allow the answer.
func (m *tenantsModel) ask(c *tenantClient, q tenantQuestion, table place) {
	about := []place{table}
	argument := table.name
	if q.isAboutSchema {
		about = slices.DeleteFunc(slices.Clone(m.tables), func(p place) bool { return p.schema != table.schema })
		argument = c.lake.Expand("@_m%")
	}
	if c.isScoped && table.schema != c.lake.Upstream.Tenancy.ScopedSchema {
		about = nil
	}

	var allowed []string
	for _, state := range m.visibleStates(c, about) {
		var values []string
		for _, p := range about {
			values = append(values, q.answer(state.tables[p])...)
		}
		slices.Sort(values)
		allowed = append(allowed, strings.Join(values, " "))
	}
	replies := c.Try(q.sql, table.schema, argument)
	got := rig.FirstColumn(replies)
	if replies.Err() != nil || !slices.Contains(allowed, got) || c.inTransaction != (replies.Status() == 'T') {
		lately := m.story[max(len(m.story)-25, 0):]
		m.t.Fatalf("%s asked %s about %s.%s and got %q, want one of %q:\n%s\nThe last steps were:\n%s",
			c.name, q.sql, table.schema, argument, got, slices.Compact(allowed), replies, strings.Join(lately, "\n"))
	}
}

// visibleStates returns those that a read about some tables may show, if it begins now.
func (m *tenantsModel) visibleStates(c *tenantClient, about []place) []committed {
	l := c.lake
	if c.inTransaction {
		return []committed{l.history[c.pinned].with(c.uncommitted...)}
	}
	floor := 0
	for _, table := range about {
		floor = max(floor, l.floors[table])
	}
	for floor < l.newest() && time.Since(l.history[floor+1].at) >= m.staleness {
		floor++
	}
	return l.history[floor:]
}
