package catalog_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/tests/scripted"
)

const ms = time.Millisecond

func timingWorld(t *testing.T, tables int) *scripted.World {
	w := scripted.NewWorld(t, catalog.Options{Light: true, SmallLake: 20, TimeScans: true})
	w.TableCount = tables
	return w
}

// spareScan makes a read that is spared its scan, and reports it as the proxy does.
func spareScan(c *scripted.Client) {
	report := c.Read(scripted.Classes)
	c.Conn.NoteEnded(&report, 0)
}

// write leaves a connection as an INSERT would.
func write(c *scripted.Client) {
	c.Status.Writes++
	c.Status.Worker = session.LastWorker
}

// leave ends a connection on which the scans take the given milliseconds, and a light read 40. commits says how
// many there are during each scan. It returns the timing, which is zero if there was none, and the number of scans.
func leave(c *scripted.Client, scans []int, commits ...int) (timing outcome.ScanTiming, ran int) {
	commits = append(commits, make([]int, len(scans))...)
	c.OnRun = func(purpose runner.Purpose) {
		switch purpose {
		case runner.ForLight:
			c.Pass(40 * ms)
		case runner.ForTiming:
			c.Pass(time.Duration(scans[ran]) * ms)
			for range commits[ran] {
				c.Insert()
			}
			ran++
		}
	}
	if c.Conn.ClaimTiming(c.Status) {
		timing, _ = c.Conn.TimeScan(c.Status)
	}
	return timing, ran
}

func TestWhatATimingSaysOfAColdScan(t *testing.T) {
	for name, test := range map[string]struct {
		workers, hasWritten, hasScanned bool
		// scans has the milliseconds of each that is to run, and commits those of others during it.
		scans, commits []int
		cold, repeated time.Duration
	}{
		"a new standalone instance": {scans: []int{90, 80}, cold: 90, repeated: 80},
		"one that has scanned":      {hasScanned: true, scans: []int{90, 80}, repeated: 80},
		"a worker that may be warm": {workers: true, scans: []int{90, 80}, repeated: 80},
		"one with noise":            {workers: true, scans: []int{21, 10}, repeated: 10},
		"a worker that was cold":    {workers: true, scans: []int{900, 80}, cold: 900, repeated: 80},
		"a worker after a write":    {workers: true, hasWritten: true, scans: []int{90, 80}, cold: 90, repeated: 80},
		"a busy lake":               {scans: []int{900}, commits: []int{2}, cold: 900, repeated: 900},
		"a single write":            {scans: []int{900, 800, 80}, commits: []int{1}, cold: 900, repeated: 80},
		"a write in each scan":      {scans: []int{900, 800, 700}, commits: []int{1, 1, 1}, cold: 900, repeated: 700},
		"a warm worker on a busy lake": {
			workers: true, scans: []int{80, 900}, commits: []int{1, 9}, cold: 900, repeated: 900,
		},
	} {
		c := timingWorld(t, 1000).Duck(test.workers)
		spareScan(c)
		if test.hasWritten {
			write(c)
		}
		if test.hasScanned {
			c.Conn.NoteEnded(&outcome.Report{Scans: true}, time.Second)
		}
		got, ran := leave(c, test.scans, test.commits...)
		hasTimes := got.Cold == test.cold*ms && got.Repeated == test.repeated*ms && got.Light == 40*ms
		if !hasTimes || ran != len(test.scans) {
			t.Errorf("%s: got %+v after %d scans", name, got, ran)
		}
	}
}

func TestAScanIsTimedSeldomAndOnlyAfterOneWasAvoided(t *testing.T) {
	w := timingWorld(t, 1000)
	isTimedAfter := func(use func(*scripted.Client)) bool {
		c := w.Duck(true)
		use(c)
		_, ran := leave(c, []int{80, 80})
		return ran > 0
	}
	for i, step := range []struct {
		pause time.Duration
		use   func(*scripted.Client)
		want  bool
	}{
		{use: write, want: false},
		{use: spareScan, want: true},
		{use: spareScan, want: false},
		{use: write, want: true}, // The first timing has not found out what a cold scan takes.
		{use: spareScan, want: false},
		{use: write, want: false},
		{pause: time.Hour, use: write, want: true},
		{pause: time.Hour, use: write, want: false},
	} {
		w.Pass(step.pause)
		if got := isTimedAfter(step.use); got != step.want {
			t.Errorf("connection %d: timed %t", i, got)
		}
	}
}

func TestWhichConnectionsTimeNoScan(t *testing.T) {
	for name, change := range map[string]func(*session.Status){
		"in a transaction":          func(s *session.Status) { s.Transaction = session.Open },
		"with a cursor":             func(s *session.Status) { s.HasCursor = true },
		"with an attached database": func(s *session.Status) { s.HasObjects = true },
	} {
		c := timingWorld(t, 1000).Duck(false)
		spareScan(c)
		change(&c.Status)
		if c.Conn.ClaimTiming(c.Status) {
			t.Errorf("a connection %s times the scan", name)
		}
	}

	w := timingWorld(t, 1000)
	spareScan(w.Duck(true))
	pinged := w.Connect(dialect.Duckgres)
	pinged.Status.Statements++
	if pinged.Conn.ClaimTiming(pinged.Status) {
		t.Error("a connection that has only been pinged would start a worker")
	}
}

func TestAFailedTimingIsNotRepeatedAtOnce(t *testing.T) {
	w := timingWorld(t, 1000)
	failing := w.Duck(false)
	spareScan(failing)
	failing.Failures[catalog.ExistenceCheck] = scripted.Outage
	if got, ran := leave(failing, []int{1}); got != (outcome.ScanTiming{}) || ran != 1 {
		t.Errorf("got %+v after %d scans", got, ran)
	}
	next := w.Duck(false)
	write(next)
	for _, want := range []bool{false, true} {
		if got := next.Conn.ClaimTiming(next.Status); got != want {
			t.Errorf("claimed: %t", got)
		}
		w.Pass(10 * time.Minute)
	}
}

func TestALakeWhoseScanWasTimedAsQuickIsReadDirectly(t *testing.T) {
	for _, test := range []struct {
		tables   int
		scan     int
		isDirect bool
	}{
		{tables: 300, scan: 70, isDirect: true},
		{tables: 300, scan: 90},
		{tables: 3000, scan: 10}, // If that worker was only warm, the next scan would take ten seconds.
	} {
		w := timingWorld(t, test.tables)
		first := w.Duck(true)
		spareScan(first)
		leave(first, []int{test.scan, test.scan})
		got := w.Duck(true).Read(scripted.Exists, "app", "a")
		if isDirect := got.WhyScanned == reason.SmallLake; isDirect != test.isDirect {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestOneSlowScanEndsTheTrustInAQuickTiming(t *testing.T) {
	w := timingWorld(t, 300)
	first := w.Duck(true)
	spareScan(first)
	leave(first, []int{30, 30})

	c := w.Duck(true)
	for i, step := range []struct {
		direct time.Duration
		want   reason.Reason
	}{{60 * ms, reason.SmallLake}, {1200 * ms, reason.SmallLake}, {0, ""}} {
		report := c.Read(fmt.Sprint(scripted.Classes, " limit ", i+1))
		c.Conn.NoteEnded(&report, step.direct)
		if report.WhyScanned != step.want {
			t.Errorf("%+v: got %+v", step, report)
		}
	}
}

func TestASlowScanIsNotCheapBesideASlowLightRead(t *testing.T) {
	timing := outcome.ScanTiming{Cold: 1600 * ms, Light: time.Second}
	if got := route.ScanSpeedup(&timing, 400); 400/got < 20 {
		t.Errorf("400 tables count as %.0f", 400/got)
	}
}

func TestALakeThatIsReadDirectlyStillHasItsLightReadTimed(t *testing.T) {
	w := timingWorld(t, 300)
	for range 2 {
		c := w.Duck(true)
		write(c)
		c.Conn.NoteEnded(&outcome.Report{Outcome: outcome.Hit, Scans: true}, 0)
		leave(c, []int{30, 30})
		if !c.Ran(runner.ForLight) {
			t.Errorf("it ran %q", c.Purposes)
		}
		w.Pass(time.Hour)
	}
}

func TestWhichDirectScansWouldHaveBeenCold(t *testing.T) {
	w := timingWorld(t, 1000)
	want := func(c *scripted.Client, when string, kind outcome.ScanKind) {
		t.Helper()
		if got := c.Ask(scripted.Classes).Circumstances.ScanKind; got != kind {
			t.Errorf("%s: got kind %d, want %d", when, got, kind)
		}
	}
	c := w.Duck(true)
	want(c, "at first", outcome.UnknownScan)
	want(c, "again", outcome.RepeatedScan)
	want(w.Duck(true), "on another connection", outcome.RepeatedScan)
	w.Alter("a")
	want(c, "after DDL", outcome.RepeatedScan)

	c.Status.Writes++
	w.Insert()
	want(c, "after its own write", outcome.WritersScan)
	w.Pass(time.Minute)
	want(c, "once that write is observed", outcome.RepeatedScan)

	w.Insert()
	w.Pass(time.Minute)
	want(w.Duck(true), "on a new connection after a write", outcome.ColdScan)
	c.Begin()
	want(c, "in a transaction after another's write", outcome.ColdScan)
	c.Status.Writes++
	want(c, "after an uncommitted write", outcome.RepeatedScan)

	want(timingWorld(t, 1000).Duck(false), "on a new standalone instance", outcome.ColdScan)
}

func TestASlowCheckIsAReloadOnlyOnceAfterDDL(t *testing.T) {
	c := timingWorld(t, 1000).Duck(true)
	c.Read(scripted.Exists, "app", "a")
	c.OnRun = func(purpose runner.Purpose) {
		if purpose == runner.ForGeneration {
			c.Pass(2400 * ms)
		}
	}
	c.Alter("b")
	for _, want := range []time.Duration{2380 * ms, 0} {
		d := c.Ask(scripted.Exists, "app", "a")
		if d.Outcome != outcome.Hit || !c.Ran(runner.ForGeneration) || d.Circumstances.Reloading != want {
			t.Errorf("got %+v after %q, want a reload of %v", d, c.Purposes, want)
		}
		c.Pass(time.Minute)
	}
}

func TestASlowCheckLongAfterDDLIsNoReload(t *testing.T) {
	c := timingWorld(t, 1000).Duck(true)
	for range 3 {
		c.Read(scripted.Exists, "app", "a")
		c.Pass(time.Minute)
	}
	c.OnRun = func(runner.Purpose) { c.Pass(2400 * ms) }
	if d := c.Ask(scripted.Exists, "app", "a"); !c.Ran(runner.ForGeneration) || d.Circumstances.Reloading != 0 {
		t.Errorf("got %+v after %q", d, c.Purposes)
	}
}

func TestAWriterSavesLessWhereItsCommitFetchesTheStatistics(t *testing.T) {
	for cold, want := range map[int]time.Duration{300: 70 * ms, 6000: 6000 * ms} {
		c := timingWorld(t, 3000).Duck(false)
		spareScan(c)
		timing, _ := leave(c, []int{cold, 70})
		if got, _ := timing.Of(outcome.WritersScan); got != want {
			t.Errorf("with a cold scan of %d ms, it saves %v", cold, got)
		}
	}
}

func TestHowOftenDuckgresWouldRunADirectReadAgain(t *testing.T) {
	const limited = scripted.Classes + " limit 1"
	for _, test := range []struct {
		sql               string
		isSimple, workers bool
		want              int
	}{
		{sql: scripted.Classes, workers: true, want: 0},
		{sql: limited, isSimple: true, want: 0},
		{sql: limited, want: 1},
		{sql: limited, isSimple: true, workers: true, want: 1},
		{sql: limited, workers: true, want: 3},
	} {
		c := timingWorld(t, 1000).Duck(test.workers)
		q := session.Question{Described: true, Simple: test.isSimple}
		q.Plan = planner.Parse(test.sql)
		if got := c.Decide(q).Circumstances.Reruns; got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}
