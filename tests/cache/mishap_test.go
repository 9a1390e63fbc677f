package cache

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// A mishap strikes while one of catproxy's own statements is held on its way upstream.
type mishap struct {
	name   string
	strike func(*trial, *harness.Hold, harness.Statement)
	// failsLike is a statement whose error does to a direct connection what the mishap may do to the client's read.
	failsLike string
	// fatal is set if the client's connection ends, and told if it is then to get a FATAL error.
	fatal, told bool
	// only is the kind of upstream that can have it, if not all can.
	only harness.Kind
}

const aborts, failsOnly = "select cast('x' as integer)", "select * from @.absent"

var mishaps = []mishap{
	{name: "cancel", failsLike: aborts, strike: func(c *trial, _ *harness.Hold, _ harness.Statement) { c.Must(c.client.Cancel(c.T.Context())) }},
	{name: "error", failsLike: failsOnly, only: harness.TestServer, strike: func(c *trial, _ *harness.Hold, s harness.Statement) {
		c.mend = c.Upstream.Server.FailOnce(s.SQL, "Binder Error: Failed to query most recent snapshot for DuckLake: lock timeout", false)
	}},
	{name: "error that aborts", failsLike: aborts, only: harness.TestServer, strike: func(c *trial, _ *harness.Hold, s harness.Statement) {
		c.mend = c.Upstream.Server.FailOnce(s.SQL, "IO Error: out of order", true)
	}},
	{name: "metadata connections die", only: harness.Duckgres, strike: func(c *trial, _ *harness.Hold, _ harness.Statement) {
		inMetadata(c.Rig, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
	}},
	{name: "upstream drops", fatal: true, told: true, strike: func(_ *trial, hold *harness.Hold, _ harness.Statement) { hold.Cut() }},
	{name: "client drops", fatal: true, strike: func(c *trial, _ *harness.Hold, _ harness.Statement) { c.Must(c.client.Close()) }},
	{name: "proxy is killed", fatal: true, strike: func(c *trial, _ *harness.Hold, _ harness.Statement) {
		c.Must(c.Proxy.Kill())
		c.killed = true
	}},
}

// A job writes, reads the catalog, and writes again, whatever it is told.
type job struct {
	name string
	// end is empty outside a transaction. The client's statements are in lower case, unlike catproxy's own.
	end       string
	ddl       string
	read      string
	way       way
	pipelined bool
	newLogin  bool // The proxy has yet to check the login.
}

var jobs = []job{
	{name: "existence", read: "select 1 from pg_tables where schemaname = $1 and tablename = 'orders'", way: extended},
	{name: "comments, pipelined", read: commentsSQL, way: simple, pipelined: true},
	{name: "columns", read: "select column_name from information_schema.columns where table_schema = $1 order by 1", way: simple},
	{name: "a new login's transaction, pipelined", end: "rollback", read: "select 1 from pg_tables where schemaname = $1", way: extended, pipelined: true, newLogin: true},
	{name: "names in a transaction", end: "commit", read: "select c.relname" + ownClasses + " where n.nspname = $1 order by 1", way: simple},
	{name: "comments after DDL, pipelined", end: "commit", ddl: "create or replace table @.made (i int)", read: commentsSQL, way: extended, pipelined: true},
}

// A trial runs a job again and again, with a mishap at each of catproxy's statements in turn.
type trial struct {
	*rig.Rig
	job
	client *harness.Session
	at     string     // the step, for messages
	mend   func() int // ends an injected error
	killed bool
	runs   int
	// idleSessions is how many sessions the upstream has between two runs.
	idleSessions int
}

func TestMishapAtAnyOfCatproxysStatementsHarmsNoTransactionAndLeavesNoTrace(t *testing.T) {
	rig.Parallel(t)
	for turn, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			rig.Parallel(t)
			up := harness.NewDuck(t)
			c := &trial{Rig: rig.New(t, up), job: j}
			c.Outside("CREATE TABLE @.made (i int)", "CREATE TABLE @.counted AS SELECT * FROM range(3)", up.Comment("TABLE @.counted", "three"))
			possible := slices.DeleteFunc(slices.Clone(mishaps), func(m mishap) bool { return m.only != "" && m.only != up.Kind })
			c.idleSessions = c.sessions()
			step := 0
			for more := true; more && !t.Failed(); step++ {
				for _, m := range rig.Sample(possible, 3, turn+step) {
					if more = c.try(m, step); !more {
						break
					}
				}
			}
			if step < 3 {
				t.Errorf("catproxy ran only %d statements of its own", step-1)
			}
		})
	}
}

// steps returns the job's messages, with the read at readAt. Its rows have a note that no other run's have.
func (c *trial) steps(read string) (steps [][]harness.Message, readAt int, note string) {
	c.runs++
	note = fmt.Sprint("run ", c.runs)
	add := func(sql string) {
		if sql != "" {
			steps = append(steps, []harness.Message{harness.Query(c.Expand(sql))})
		}
	}
	if c.end != "" {
		add("begin")
	}
	add(c.ddl)
	add("insert into @.orders values (1, '" + note + "')")
	readAt, steps = len(steps), append(steps, c.way.messages(c.Expand(read), []string{c.Schema}[:strings.Count(read, "$1")]))
	add("insert into @.orders values (2, '" + note + "')")
	add(c.end)
	return steps, readAt, note
}

// exchange returns the replies to each step, as far as the connection has lasted.
func (c *trial) exchange(s *harness.Session, steps [][]harness.Message) (all []harness.Replies, err error) {
	if c.pipelined {
		err = s.Send(slices.Concat(steps...)...)
	}
	for _, step := range steps {
		if !c.pipelined {
			err = s.Send(step...)
		}
		replies, lost := s.ReceiveUntil(1, 'Z')
		if all, err = append(all, replies), errors.Join(err, lost); err != nil {
			break
		}
	}
	return all, err
}

// try reports whether catproxy ran that many statements of its own.
func (c *trial) try(m mishap, step int) bool {
	if c.newLogin || c.killed {
		c.Must(c.Proxy.Kill())
		c.Rig, c.killed = c.WithProxy(c.T), false
	}
	c.awaitIdle()
	if c.client, c.mend = c.Dial(c.T), func() int { return 0 }; !c.newLogin {
		c.WarmUp(c.client)
	}
	defer func() { _ = c.client.Close() }() // The mishap may have closed it.
	c.Flush()

	steps, readAt, note := c.steps(c.read)
	seen, done := 0, make(chan struct{})
	hold := c.Tap.HoldStatement(func(s harness.Statement) bool {
		if s.Light || s.SQL[0] < 'a' {
			seen++
		}
		return seen > step
	})
	defer hold.Release()
	var (
		replies []harness.Replies
		lost    error
	)
	go func() {
		defer close(done)
		replies, lost = c.exchange(c.client, steps)
	}()
	select {
	case <-done:
		c.Must(lost)
		return false
	case <-hold.Reached():
	}
	held, err := hold.Wait(c.T.Context())
	c.Must(err)
	c.at = fmt.Sprintf("%s at step %d (%.60s)", m.name, step, held.SQL)
	m.strike(c, hold, held)
	hold.Release()
	<-done
	c.mend()

	switch last := replies[len(replies)-1]; {
	case m.told && last.Code() != "08006":
		c.T.Errorf("%s: the connection ended with %v after:\n%s", c.at, lost, last)
	case m.fatal:
		c.awaitIdle()
		c.wantNoUncommittedRows(note)
	case lost != nil:
		c.T.Errorf("%s: the connection was lost: %v", c.at, lost)
	default:
		c.wantAsDirectly(m, replies, readAt, note)
		c.wantFastAgain()
	}
	c.wantNextSessionClean()
	return true
}

func (c *trial) ledger(note string) string {
	c.T.Helper()
	var replies harness.Replies
	c.Eventually("the direct connection has a metadata connection again", func() bool {
		replies = c.Try(c.Direct, "SELECT id FROM @.orders WHERE note = $1", note)
		return replies.Err() == nil
	})
	return rig.FirstColumn(replies)
}

// wantNoUncommittedRows is for a job that was cut off before its second write.
func (c *trial) wantNoUncommittedRows(note string) {
	// A client that has sent everything may have it all run, as on a direct connection.
	mayCommit := c.pipelined && c.end != "rollback"
	if got, want := c.ledger(note), map[bool]string{true: "1"}[c.end == ""]; got != want && (!mayCommit || got != "1 2") {
		c.T.Errorf("%s: the ledger has %q, want %q", c.at, got, want)
	}
}

// wantAsDirectly compares a job with the same on a direct connection, whose read fails if the client's has.
func (c *trial) wantAsDirectly(m mishap, got []harness.Replies, readAt int, note string) {
	failed := got[readAt].Err() != nil
	if m.failsLike == "" { // The client's own statements may have failed too, so only what it was told can be checked.
		allWell := !slices.ContainsFunc(got, func(r harness.Replies) bool { return r.Err() != nil })
		if ledger := c.ledger(note); c.end == "rollback" && ledger != "" || c.end != "rollback" && allWell && ledger != "1 2" {
			c.T.Errorf("%s: the ledger has %q after %v", c.at, ledger, got)
		}
		if c.end != "" {
			c.client.Try("start transaction") // After a failed COMMIT, this puts duckgres's status right.
			c.client.Try("rollback")
		} else if status := got[len(got)-1].Status(); status != 'I' {
			c.T.Errorf("%s: the status is %c", c.at, status)
		}
		return
	}
	if failed && c.end == "" && m.name != "cancel" {
		c.T.Errorf("%s: outside a transaction the read failed:\n%s", c.at, got[readAt])
	}
	steps, _, directNote := c.steps(map[bool]string{false: c.read, true: m.failsLike}[failed])
	want, err := c.exchange(c.Direct, steps)
	c.Must(err)
	for i := range want {
		if i != readAt || !failed {
			wantAsBypassed(c.Rig, fmt.Sprintf("%s: statement %d", c.at, i), got[i], want[i])
		} else if got[i].Status() != want[i].Status() {
			c.T.Errorf("%s: the read gave\n%s\nand directly\n%s", c.at, got[i], want[i])
		}
	}
	if got, want := c.ledger(note), c.ledger(directNote); got != want {
		c.T.Errorf("%s: the ledger has %q, and %q after a direct connection", c.at, got, want)
	}
}

// wantFastAgain runs the job once more on the same connection, and expects true answers without a scan.
func (c *trial) wantFastAgain() {
	c.Flush()
	c.Tap.Reset()
	steps, readAt, _ := c.steps(c.read)
	got, err := c.exchange(c.client, steps)
	c.Must(err)
	c.WantSent(0, c.at+": scans afterwards", rig.Scan)
	c.Equal(c.at+": the next read", got[readAt][:len(got[readAt])-1], slices.DeleteFunc(c.Direct.Do(steps[readAt]...), isReady))
	c.wantClean("the client", c.client)
}

func isReady(r harness.Reply) bool { return r.Type() == 'Z' }

// wantClean expects a session to have the built-in duckdb_tables(), which alone knows a table's SQL.
func (c *trial) wantClean(who string, s *harness.Session) {
	const sql = bypass + "select estimated_size, sql like 'CREATE TABLE%', (select count(*) from duckdb_functions() " +
		"where database_name = 'temp' and function_name = 'duckdb_tables') from duckdb_tables() where schema_name = '@' and table_name = 'counted'"
	wantRows(c.Rig, c.at+": row count, SQL and macros for "+who, c.Try(s, sql), "[[3 t 0]]")
}

// wantNextSessionClean looks at what the client left. A control plane gives its worker to the next session.
func (c *trial) wantNextSessionClean() {
	if c.Upstream.ControlPlane {
		_ = c.client.Terminate() // The mishap may have closed it.
		s := c.DialDirect(c.T)
		c.wantClean("the next session", s)
		c.Must(s.Terminate())
	}
}

func (c *trial) awaitIdle() {
	c.Eventually("the upstream has ended the client's session", func() bool { return c.sessions() <= c.idleSessions })
}

// sessions returns how many the upstream has.
func (c *trial) sessions() int {
	if c.Upstream.Server != nil {
		return c.Upstream.Server.Sessions()
	}
	return len(c.Direct.Run("SELECT * FROM pg_stat_activity").Rows())
}
