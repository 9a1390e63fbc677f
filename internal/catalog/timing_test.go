package catalog_test

import (
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/outcome"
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

// readAndReport reads as the proxy does. direct is how long the upstream takes, if the read is forwarded.
func readAndReport(c *scripted.Client, direct time.Duration) outcome.Report {
	d := c.Ask(scripted.Classes)
	report := scripted.Finish(d)
	if !report.Outcome.Forwards() {
		direct = 0
	}
	c.Conn.NoteEnded(&report, d.Circumstances.ScanKind, direct)
	return report
}

// leave ends a connection on which the scans take the given times, and a light read 40 ms. It calls during in
// each scan. It returns the timing, which is zero if there was none, and the number of scans.
func leave(c *scripted.Client, during func(), scans ...time.Duration) (timing outcome.ScanTiming, ran int) {
	c.OnRun = func(purpose runner.Purpose) {
		switch purpose {
		case runner.ForLight:
			c.Pass(40 * ms)
		case runner.ForTiming:
			c.Pass(scans[ran])
			ran++
			during()
		}
	}
	if c.Conn.ClaimTiming(c.Status) {
		timing, _ = c.Conn.TimeScan(c.Status)
	}
	return timing, ran
}

func nothing() {}

func TestWhatATimingSaysOfAColdScan(t *testing.T) {
	for name, test := range map[string]struct {
		workers, hasWritten, hasScanned, isBusy bool
		scans                                   []time.Duration
		cold, repeated                          time.Duration
	}{
		"a new standalone instance": {scans: []time.Duration{90 * ms, 80 * ms}, cold: 90 * ms, repeated: 80 * ms},
		"one that has scanned":      {hasScanned: true, scans: []time.Duration{90 * ms, 80 * ms}, repeated: 80 * ms},
		"a worker that may be warm": {workers: true, scans: []time.Duration{90 * ms, 80 * ms}, repeated: 80 * ms},
		"a worker that was cold": {
			workers: true, scans: []time.Duration{900 * ms, 80 * ms}, cold: 900 * ms, repeated: 80 * ms,
		},
		"a worker after a write": {
			workers: true, hasWritten: true, scans: []time.Duration{90 * ms, 80 * ms}, cold: 90 * ms, repeated: 80 * ms,
		},
		"a busy lake takes one scan": {
			isBusy:   true,
			scans:    []time.Duration{900 * ms},
			cold:     900 * ms,
			repeated: 900 * ms,
		},
		"a warm worker on a busy lake": {
			workers: true, isBusy: true, scans: []time.Duration{80 * ms, 900 * ms}, cold: 900 * ms, repeated: 900 * ms,
		},
	} {
		c := timingWorld(t, 1000).Duck(test.workers)
		readAndReport(c, 0)
		if test.hasWritten {
			c.Status.Writes++
		}
		if test.hasScanned {
			c.Conn.NoteEnded(&outcome.Report{Scans: true}, outcome.RepeatedScan, time.Second)
		}
		during := nothing
		if test.isBusy {
			during = c.Insert
		}
		got, ran := leave(c, during, test.scans...)
		if got.Cold != test.cold || got.Repeated != test.repeated || got.Light != 40*ms || ran != len(test.scans) {
			t.Errorf("%s: got %+v after %d scans", name, got, ran)
		}
	}
}

func TestAScanIsTimedSeldomAndOnlyAfterOneWasAvoided(t *testing.T) {
	w := timingWorld(t, 1000)
	isTimedAfter := func(use func(*scripted.Client)) bool {
		c := w.Duck(true)
		use(c)
		_, ran := leave(c, nothing, 80*ms, 80*ms)
		return ran > 0
	}
	read := func(c *scripted.Client) { readAndReport(c, 0) }
	write := func(c *scripted.Client) { c.Status.Writes++ }
	for i, step := range []struct {
		pause time.Duration
		use   func(*scripted.Client)
		want  bool
	}{
		{use: write, want: false},
		{use: read, want: true},
		{use: read, want: false},
		{use: write, want: true}, // The first timing has not found out what a cold scan takes.
		{use: read, want: false},
		{use: write, want: false},
		{pause: time.Hour, use: write, want: true},
		{pause: time.Hour, use: write, want: false},
	} {
		w.Pass(step.pause)
		got := isTimedAfter(step.use)
		if got != step.want {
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
		readAndReport(c, 0)
		change(&c.Status)
		if c.Conn.ClaimTiming(c.Status) {
			t.Errorf("a connection %s times the scan", name)
		}
	}

	w := timingWorld(t, 1000)
	readAndReport(w.Duck(true), 0)
	unused := w.Connect(dialect.Duckgres)
	if unused.Conn.ClaimTiming(unused.Status) {
		t.Error("a connection that has run nothing would start a worker")
	}
}

func TestAFailedTimingIsNotRepeatedAtOnce(t *testing.T) {
	w := timingWorld(t, 1000)
	failing := w.Duck(false)
	readAndReport(failing, 0)
	failing.Failures[catalog.ExistenceCheck] = scripted.Outage
	got, ran := leave(failing, nothing, ms)
	if got != (outcome.ScanTiming{}) || ran != 1 {
		t.Errorf("got %+v after %d scans", got, ran)
	}
	next := w.Duck(false)
	for _, want := range []bool{false, true} {
		got := next.Conn.ClaimTiming(next.Status)
		if got != want {
			t.Errorf("claimed: %t", got)
		}
		w.Pass(10 * time.Minute)
	}
}

func TestALakeWhoseScanWasTimedAsQuickIsReadDirectly(t *testing.T) {
	for _, test := range []struct {
		tables   int
		scan     time.Duration
		isDirect bool
	}{
		{tables: 300, scan: 70 * ms, isDirect: true},
		{tables: 300, scan: 90 * ms},
		{tables: 3000, scan: 10 * ms}, // If that worker was only warm, the next scan would take ten seconds.
	} {
		w := timingWorld(t, test.tables)
		first := w.Duck(true)
		readAndReport(first, 0)
		leave(first, nothing, test.scan, test.scan)
		got := w.Duck(true).Read(scripted.Exists, "app", "a")
		isDirect := got.WhyScanned == reason.SmallLake
		if isDirect != test.isDirect {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestOneSlowScanEndsTheTrustInAQuickTiming(t *testing.T) {
	w := timingWorld(t, 300)
	first := w.Duck(true)
	readAndReport(first, 0)
	leave(first, nothing, 30*ms, 30*ms)

	for _, step := range []struct {
		direct time.Duration
		want   reason.Reason
	}{{60 * ms, reason.SmallLake}, {1200 * ms, reason.SmallLake}, {0, ""}} {
		w.Flush()
		got := readAndReport(w.Duck(true), step.direct)
		if got.WhyScanned != step.want {
			t.Errorf("%+v: got %+v", step, got)
		}
	}
}

func TestWhichDirectScansWouldHaveBeenCold(t *testing.T) {
	w := timingWorld(t, 1000)
	want := func(c *scripted.Client, when string, kind outcome.ScanKind) {
		t.Helper()
		got := c.Ask(scripted.Classes).Circumstances.ScanKind
		if got != kind {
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
	want(c, "after its own write", outcome.ColdScan)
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
