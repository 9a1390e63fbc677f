package snapshotcache

import (
	"errors"
	"slices"
	"testing"
)

// A history is a lake's snapshot table.
type history struct {
	snapshots []Snapshot
	commits   int64
	reads     int
	during    func() // runs once, after a read has seen the table
}

func (h *history) commit(ddl bool) int64 {
	h.commits++
	s := Snapshot{Time: h.commits}
	n := len(h.snapshots)
	if n > 0 {
		s.ID = h.snapshots[n-1].ID + 1
		s.SchemaVersion = h.snapshots[n-1].SchemaVersion
	}
	if ddl {
		s.SchemaVersion++
	}
	h.snapshots = append(h.snapshots, s)
	return s.ID
}

func (h *history) read(from, to int64) (first, last Snapshot, err error) {
	h.reads++
	found := slices.DeleteFunc(slices.Clone(h.snapshots), func(s Snapshot) bool { return s.ID < from || s.ID > to })
	during := h.during
	if during != nil {
		h.during = nil
		during()
	}
	if len(found) == 0 {
		return first, last, ErrNoSnapshot
	}
	return found[0], found[len(found)-1], nil
}

type fixture struct {
	*testing.T
	*history
	cache *Cache
	clock *clock
	lake  *Lake
}

// newFixture returns a lake of two snapshots with "k" cached.
func newFixture(t *testing.T) fixture {
	f := fixture{T: t, history: &history{}}
	f.cache, f.clock = newCache(1 << 20)
	f.lake = f.cache.NewLake()
	f.commit(true)
	f.commit(true)
	f.cache.Put(f.confirm(), "k", text("v"))
	return f
}

func (f fixture) confirm() Generation {
	f.Helper()
	g, err := f.lake.Confirm(f.read)
	if err != nil {
		f.Fatal(err)
	}
	return g
}

func (f fixture) pinned(id int64) Generation {
	f.Helper()
	g, err := f.lake.Pinned(id, f.read)
	if err != nil {
		f.Fatal(err)
	}
	return g
}

func (f fixture) wantCurrent(want bool) {
	f.Helper()
	if _, got := f.lake.Current(); got != want {
		f.Fatalf("current is %v, want %v", got, want)
	}
}

func TestDataCommitsAndNoOpDDLKeepTheCacheWarm(t *testing.T) {
	f := newFixture(t)
	f.commit(false)
	change(f.cache)
	f.wantCurrent(false)
	wantHit(t, f.cache, f.confirm(), true)
	f.wantCurrent(true)

	f.commit(true)
	wantHit(t, f.cache, f.confirm(), false)
}

func TestConfirmationLastsMaxStalenessAndEntriesMaxAge(t *testing.T) {
	f := newFixture(t)
	f.clock.advance(staleness - 1)
	f.wantCurrent(true)
	f.clock.advance(1)
	f.wantCurrent(false)
	wantHit(t, f.cache, f.confirm(), true)
	f.clock.advance(maxAge)
	wantHit(t, f.cache, f.confirm(), false)
}

func TestOnlyAReadThatBeganAfterAChangeConfirms(t *testing.T) {
	f := newFixture(t)
	f.during = func() { change(f.cache) }
	f.confirm()
	f.wantCurrent(false)

	f.cache.BeginChange()
	f.during = f.cache.EndChange
	f.confirm()
	f.wantCurrent(false)
}

func TestSlowReadDoesNotTurnTheLakeBack(t *testing.T) {
	f := newFixture(t)
	f.during = func() {
		f.commit(true)
		f.confirm()
	}
	f.confirm()
	g, _ := f.lake.Current()
	id, _ := g.Snapshot()
	if id != 2 {
		t.Errorf("at snapshot %d, want 2", id)
	}
}

func TestBrokenHistoryDiscardsEntries(t *testing.T) {
	breaks := map[string]func(fixture){
		"expiry":  func(f fixture) { f.commit(false); f.snapshots = f.snapshots[2:] },
		"restore": func(f fixture) { f.snapshots = f.snapshots[:1]; f.commit(true) },
	}
	for name, breakIt := range breaks {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			breakIt(f)
			wantHit(t, f.cache, f.confirm(), false)
		})
		t.Run(name+" seen from a transaction", func(t *testing.T) {
			f := newFixture(t)
			breakIt(f)
			wantHit(t, f.cache, f.pinned(f.commit(false)), false)
		})
	}
	t.Run("restore to before the last snapshot seen", func(t *testing.T) {
		f := newFixture(t)
		f.snapshots = f.snapshots[:1]
		id, _ := f.confirm().Snapshot()
		if id != 0 {
			t.Errorf("at snapshot %d, want 0", id)
		}
	})
}

func TestTransactionGetsItsOwnSnapshotsGeneration(t *testing.T) {
	f := newFixture(t)
	reads := f.reads
	wantHit(t, f.cache, f.pinned(1), true)
	if f.reads != reads {
		t.Error("a snapshot that was just seen was read again")
	}
	data, ddl := f.commit(false), f.commit(true)
	wantHit(t, f.cache, f.pinned(ddl), false)
	wantHit(t, f.cache, f.pinned(data), true)
	wantHit(t, f.cache, f.pinned(0), false)
	if _, err := f.lake.Pinned(ddl+1, f.read); !errors.Is(err, ErrNoSnapshot) {
		t.Errorf("a snapshot that history does not show: %v", err)
	}
}

func TestLakesShareNoEntries(t *testing.T) {
	f := newFixture(t)
	f.lake = f.cache.NewLake()
	wantHit(t, f.cache, f.confirm(), false)
}

func TestReadersShareAConfirmationOnlyIfItBeganAfterTheLastChange(t *testing.T) {
	f := newFixture(t)
	change(f.cache)
	_, release := f.lake.Join()
	if release == nil {
		t.Fatal("the first reader does not lead")
	}
	done, _ := f.lake.Join()
	if done == nil {
		t.Error("the second reader does not wait")
	}
	change(f.cache)
	_, release = f.lake.Join()
	if release == nil {
		t.Error("a reader waits for a read that began before a change")
	}
}

func TestFlushAlsoDropsTheConfirmation(t *testing.T) {
	f := newFixture(t)
	f.cache.Flush()
	f.wantCurrent(false)
	wantHit(t, f.cache, f.confirm(), false)
	f.wantCurrent(true)
}
