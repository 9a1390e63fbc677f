package stats

import (
	"strconv"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
)

var timed = outcome.ScanTiming{Cold: 10 * sec, Repeated: 2 * sec, Source: sec / 2, SourceOverColumns: 3 * sec}

func spared(statement string, kind outcome.ScanKind, took time.Duration) Read {
	read := Read{Outcome: outcome.Probed, Statement: statement, Scans: true, Took: took}
	read.ScanKind = kind
	return read
}

func overLight(took time.Duration, isOverColumns bool) Read {
	read := Read{Outcome: outcome.Light, Statement: "a", Scans: true, Took: took}
	read.OverLight = took
	read.IsOverColumns = isOverColumns
	return read
}

func TestAReadCountsTheSameBeforeAndAfterItsLakeIsTimed(t *testing.T) {
	reloaded := spared("a", outcome.RepeatedScan, 5*sec)
	reloaded.Reloading = 4 * sec
	rerun := spared("a", outcome.ColdScan, sec)
	rerun.Reruns = 3
	hit := Read{Outcome: outcome.Hit, Statement: "a", Scans: true}
	for name, test := range map[string]struct {
		reads []Read
		net   Seconds
	}{
		"a cold scan":               {reads: []Read{spared("a", outcome.ColdScan, sec)}, net: 9},
		"a repeated scan":           {reads: []Read{spared("a", outcome.RepeatedScan, sec)}, net: 1},
		"a lake's first scan":       {reads: []Read{spared("a", outcome.UnknownScan, sec)}, net: 9},
		"a read that is run again":  {reads: []Read{rerun}, net: 9 + 3*2},
		"a slow probe":              {reads: []Read{spared("a", outcome.RepeatedScan, 5*sec)}, net: -3},
		"a reload is no loss":       {reads: []Read{reloaded}, net: 1},
		"a statement's own work":    {reads: []Read{overLight(8*sec, false)}, net: 1.5},
		"its hit saves that too":    {reads: []Read{overLight(8*sec, false), hit}, net: 1.5 + 9.5},
		"a source that is too slow": {reads: []Read{overLight(3*sec, true)}, net: -1},
	} {
		for _, isTimedFirst := range []bool{true, false} {
			r := New("on", nil)
			login := r.Login(etl)
			if isTimedFirst {
				login.NoteScanTiming(timed)
			}
			for _, read := range test.reads {
				login.Read(read)
			}
			if before := r.Snapshot(); !isTimedFirst && (before.NetIsKnown() || before.Faster() > 0) {
				t.Errorf("%s: before the timing, got %+v", name, before.Tally)
			}
			login.NoteScanTiming(timed)

			s := r.Snapshot()
			parts := [3]Tally{s.Statements[0].Tally, s.Tenants[0].Tally, login.account.Tally}
			isSame := parts == [3]Tally{s.Tally, s.Tally, s.Tally}
			if s.Net() != test.net || !s.NetIsKnown() || s.Measured() != uint64(len(test.reads)) || !isSame {
				t.Errorf("%s (timed first: %t): got %+v", name, isTimedFirst, s.Tally)
			}
		}
	}
}

func TestNoLossIsShownWhileAnAvoidedScanIsUntimed(t *testing.T) {
	r := New("on", nil)
	login := r.Login(etl)
	login.NoteScanTiming(outcome.ScanTiming{Repeated: sec})
	for range 5 {
		login.Read(spared("a", outcome.RepeatedScan, 2*sec))
	}
	if s := r.Snapshot(); !s.NetIsKnown() || s.Net() != -5 {
		t.Errorf("with all reads timed: got %+v", s.Tally)
	}
	login.Read(spared("a", outcome.ColdScan, sec))
	if s := r.Snapshot(); s.NetIsKnown() || s.Awaiting != 1 {
		t.Errorf("with a cold scan that is not timed: got %+v", s.Tally)
	}
}

func TestATimingServesOnlyItsTenant(t *testing.T) {
	r := New("on", nil)
	r.Login(etl).Read(spared("a", outcome.ColdScan, sec))
	r.Login(Client{ServerName: "other.test", Login: "etl"}).NoteScanTiming(timed)
	if s := r.Snapshot(); s.Awaiting != 1 || s.Saved != 0 {
		t.Errorf("got %+v", s.Tally)
	}
}

func TestAwaitingReadsTakeBoundedMemoryAndAllCount(t *testing.T) {
	const statements = 10 * maxGroups
	r := New("on", nil)
	login := r.Login(etl)
	for i := range statements {
		login.Read(spared(strconv.Itoa(i), outcome.ColdScan, sec))
	}
	if got := len(login.scans.awaiting); got != maxGroups+1 {
		t.Errorf("%d groups", got)
	}
	login.NoteScanTiming(timed)
	if s := r.Snapshot(); s.Saved != 9*statements || s.Awaiting != 0 || !login.account.NetIsKnown() {
		t.Errorf("got %+v", s.Tally)
	}
}

func TestAReloadIsNamedAsAReadsCause(t *testing.T) {
	r := New("on", nil)
	hit := Read{Outcome: outcome.Hit, Statement: "a", Took: 3 * sec}
	hit.Reloading = 2 * sec
	r.Login(etl).Read(hit)
	if s := r.Snapshot(); s.Statements[0].Causes[CatalogReload].Reads != 1 || s.Reloaded() != 2 {
		t.Errorf("got %+v", s.Statements[0])
	}
}

func TestALateRatingShowsInTheHistoryAtTheTimeOfItsReads(t *testing.T) {
	r := New("on", nil)
	login := r.Login(etl)
	for range 2 {
		r.history = append(r.history, r.sample())
		login.Read(spared("a", outcome.ColdScan, sec))
	}
	r.history = append(r.history, r.sample())
	login.NoteScanTiming(timed)
	for i, sample := range r.History() {
		if reads := uint64(min(i, 2)); sample.SpedUp != reads || sample.Saved != 9*Seconds(reads) {
			t.Errorf("sample %d: got %+v", i, sample)
		}
	}
}
