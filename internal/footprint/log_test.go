package footprint

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/snapshotcache"
)

var (
	existence = planner.Parse("select 1 from pg_tables where schemaname = $1 and tablename = $2")
	columns   = planner.Parse("select 1 from information_schema.columns where table_schema = $1 and table_name like $2")
)

func read(plan *planner.Plan, schema, table string) Read {
	return OfRead(plan, [][]byte{[]byte(schema), []byte(table)})
}

// generations returns the generation of each of a lake's first snapshots. Every snapshot has a new schema version.
func generations(t *testing.T, count int) (all []snapshotcache.Generation) {
	lake := snapshotcache.New(snapshotcache.Options{MaxAge: time.Hour}).NewLake()
	for id := range int64(count) {
		g, err := lake.Confirm(func(from, _ int64) (first, last snapshotcache.Snapshot, err error) {
			first = snapshotcache.Snapshot{ID: from, SchemaVersion: from}
			last = snapshotcache.Snapshot{ID: id, SchemaVersion: id}
			return first, last, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, g)
	}
	return all
}

// Each version of the lake changes one table. The Log gets steps of up to three versions, and now and then a nil step,
// which does not say what has changed.
func TestAnAnswerIsNeverFoundAcrossAChangeOfItsTable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tables := []string{"a", "b", "c", "d", "e"}
	gens := generations(t, 200)
	changed := []string{""} // the table that each version has changed
	outlived := 0
	var log Log
	log.Behind(gens[0], false)
	for heard := 0; heard < len(gens)-4; {
		step := &Step{}
		for range 1 + random.IntN(3) {
			changed = append(changed, tables[random.IntN(len(tables))])
			step.Relations = append(step.Relations, Relation{"main", changed[len(changed)-1]})
		}
		if random.IntN(20) == 0 {
			step = nil
		}
		log.Advance(gens[heard], gens[len(changed)-1], step)
		heard = len(changed) - 1

		for version := max(0, heard-10); version <= heard; version++ {
			for _, table := range tables {
				since, _ := log.Since(gens[version], read(existence, "public", table)).Snapshot()
				outlived += version - int(since)
				for between := int(since) + 1; between <= version; between++ {
					if changed[between] == table {
						t.Fatalf("%s changed in %d, but %d is given the answer of %d", table, between, version, since)
					}
				}
			}
		}
	}
	if outlived == 0 {
		t.Error("no answer outlived its generation")
	}
}

func TestWhatAStepTouches(t *testing.T) {
	gens := generations(t, 2)
	var log Log
	log.Behind(gens[0], false)
	log.Advance(gens[0], gens[1], &Step{
		Relations: []Relation{{"s", "Orders"}},
		Schemas:   []string{"new"},
		Views:     []Relation{{"main", "v"}},
	})
	for _, c := range []struct {
		plan          *planner.Plan
		schema, table string
		touched       bool
	}{
		{existence, "s", "orders", true},
		{existence, "s", "other", false},
		{existence, "other", "orders", false},
		{existence, "public", "v", false},
		{columns, "public", "v", true},
		{columns, "public", "t", false},
		{columns, "s", "ord%", true},
		{columns, "other", "ord%", false},
		{columns, "public", "%", true},
		{columns, "new", "%", true},
	} {
		touched := log.Since(gens[1], read(c.plan, c.schema, c.table)).Same(gens[1])
		if touched != c.touched {
			t.Errorf("%s with %s and %s: touched is %t", c.plan.SQL, c.schema, c.table, touched)
		}
	}
}

func TestPendingThatHaveBeenForgottenTouchEverything(t *testing.T) {
	var doubts Pending
	r := read(existence, "s", "t")
	other := OfSQL("drop table other")
	for range len(doubts.recent) {
		doubts.Begin(other)
		doubts.End(other)
	}
	if doubts.Touches(r, 0) {
		t.Error("a change of another table touches it")
	}
	doubts.Begin(other)
	doubts.End(other)
	if !doubts.Touches(r, 0) || doubts.Touches(r, 1) {
		t.Error("it does not go by the changes that it still knows")
	}
}
