package cache

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

var (
	walkCount = flag.Int("walks.count", 30, "how many random statements are sent about table after table")
	walkSeed  = flag.Uint64("walks.seed", 0, "their seed; by default the commit chooses one of 1 to 4")
)

// unevenTables have the columns of @.t0 and so on. Each of the generator's conditions leaves some of
// them no rows, and each of its sort keys has ties in some.
var unevenTables = []string{
	"id bigint, name text, size int", "note text", "id bigint", "name text, note text, id int, n int", "a int, b int, c int",
	"size bigint", "note text, id bigint, name boolean", "id text, seen timestamp, b int, c int, n text", "name text", "n int, id int", "z date",
}

func createUnevenTables(r *rig.Rig) {
	r.Outside("BEGIN", "CREATE SCHEMA @_too", "CREATE TABLE @_too.t1 (id int, note text)", "CREATE TABLE @_too.t6 (n int)")
	for i, columns := range unevenTables {
		r.Outside(fmt.Sprintf("CREATE TABLE @.t%x (%s)", i, columns))
	}
	r.Outside("COMMIT")
	r.Outside(r.Upstream.Comment("COLUMN @.t3.note", "remark"), r.Upstream.Comment("COLUMN @.t6.id", "key"))
	r.Afterwards("DROP SCHEMA IF EXISTS @_too CASCADE")
}

// Every answer that comes from a batch has to have the direct one's very bytes. Only the rows of
// information_schema.columns may come in any order, as they do directly.
func TestRandomWalksGetTheDirectAnswers(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	createUnevenTables(r)
	seed := *walkSeed
	if seed == 0 {
		seed = uint64(1 + rig.Turn()%4)
	}
	g := &walkGenerator{Rand: rand.New(rand.NewPCG(seed, 0))}
	s, compared := r.Connect(), 0
	for range *walkCount {
		sql, isSorted := g.statement()
		for planner.Parse(sql).Batchable == nil { // It would be read table by table.
			sql, isSorted = g.statement()
		}
		inTransaction := g.IntN(3) == 0
		if inTransaction {
			s.Run("BEGIN")
		}
		anyOrder := !isSorted && strings.Contains(sql, "information_schema.columns")
		compared += compareWalk(r, s, []way{simple, extended, inBinary}[g.IntN(3)], sql, g.IntN(len(unevenTables)), anyOrder)
		if inTransaction {
			s.Run("SELECT 1") // A batch has not aborted it.
			s.Run("ROLLBACK")
		}
		if t.Failed() {
			t.Fatalf("that was with -walks.seed %d", seed)
		}
	}
	t.Logf("seed %d: %d statements sent, %d answered from a batch", seed, *walkCount*len(unevenTables), compared)
	if compared < *walkCount {
		t.Errorf("with -walks.seed %d only %d answers came from a batch", seed, compared)
	}
}

// compareWalk asks about each of the unevenTables, from the given one on. It compares the answers that
// come from a batch with the direct ones, and returns their number.
func compareWalk(r *rig.Rig, s *harness.Session, w way, sql string, first int, anyOrder bool) (compared int) {
	before := r.Metric(listedReads)
	for i := range unevenTables {
		params := []string{r.Schema, fmt.Sprintf("t%x", (first+i)%len(unevenTables))}
		got := s.Do(w.messages(sql, params)...)
		if r.Metric(listedReads) == before+float64(compared) {
			continue
		}
		compared++
		want := s.Do(w.messages(sql+" /* catproxy:bypass */", params)...)
		if anyOrder {
			got, want = got.Sorted(), want.Sorted()
		}
		if !got.Equal(want) {
			r.T.Errorf("%s about %s (%s)\nfrom a batch:\n%s\ndirectly:\n%s", sql, params[1], w.name, got, want)
		}
	}
	return compared
}
