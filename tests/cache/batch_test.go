package cache

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
	"github.com/catproxy/catproxy/tests/testdata"
)

// A toolWalk sends one statement about table after table, and then again with catproxy:bypass.
type toolWalk struct {
	*rig.Rig
	session *harness.Session
	shape   testdata.Shape
	way     way
}

func (w toolWalk) paramsFor(table string) (params []string) {
	for _, what := range w.shape.Params {
		switch what {
		case "schema":
			params = append(params, w.Schema)
		case "name":
			params = append(params, table)
		default:
			params = append(params, w.session.Value("select coalesce(max(c.oid), 1) from pg_class c join pg_namespace n on n.oid = relnamespace "+
				"where nspname = $1 and relname = $2 /* catproxy:bypass */", w.Schema, table))
		}
	}
	return params
}

func (w toolWalk) ask(table string) {
	w.T.Helper()
	params := w.paramsFor(table)
	got := w.session.Do(w.way.messages(w.shape.SQL, params)...)
	want := w.session.Do(w.way.messages(w.shape.SQL+" /* catproxy:bypass */", params)...)
	w.Equal(fmt.Sprintf("%s about %q (%s): %s", w.shape.ID, table, w.way.name, w.shape.SQL), got, want)
}

func TestEveryToolsWalkIsReadInBatches(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	const tables = 8
	r.CreateTables(tables)
	r.Outside("COMMENT ON TABLE @.t5 IS 'remark'", "ALTER TABLE @.t6 ADD COLUMN c1 int DEFAULT 7")
	for i, shape := range testdata.WalkShapes() {
		for _, inTransaction := range rig.Sample([]bool{false, true}, 2, i) {
			w := toolWalk{r, r.Connect(), shape, []way{simple, extended, inBinary}[(i+rig.Turn())%3]}
			if r.Flush(); inTransaction {
				w.session.Run("BEGIN")
			}
			before := r.Metric(listedReads)
			for table := range tables {
				w.ask(fmt.Sprint("t", table))
			}
			if listed := r.Metric(listedReads) - before; listed != tables-3 {
				t.Errorf("%s (%s, in a transaction: %t): %v of %d answers came from a batch", shape.ID, w.way.name, inTransaction, listed, tables)
			}
			r.Must(w.session.Close())
		}
	}
}

var oddNames = []string{"a_b", "aXb", "a%", "It's", `q"q`, `back\slash`, "a.b", "with space", "größe", "select", "$1", "--"}

func TestWalksAgreeWithBypassWhateverTheNamesAndTheDDL(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	relation := func(name string) string { return "@." + sqltext.QuoteName(name) }
	exists := map[string]bool{}
	r.Outside("BEGIN")
	for i, name := range oddNames {
		r.Outside(fmt.Sprintf("CREATE TABLE %s (c%d int, id bigint NOT NULL)", relation(name), i))
		exists[name] = true
	}
	r.Outside("COMMIT", `CREATE VIEW @.b_view AS SELECT * FROM @.orders`)

	shapes, writer := testdata.WalkShapes(), r.Connect()
	for _, seed := range rig.Sample([]int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21}, 4, 0) {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		w := toolWalk{r, r.Connect(), shapes[seed%len(shapes)], []way{simple, extended, inBinary}[random.IntN(3)]}
		changer := writer
		if random.IntN(2) == 0 {
			if w.session.Run("BEGIN"); random.IntN(2) == 0 {
				changer = w.session
			}
		}
		names := append(slices.Sorted(maps.Keys(exists)), "b_view", "orders")
		if slices.Sort(names); random.IntN(3) == 0 {
			random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		}
		for i, name := range names {
			if ahead := names[min(i+random.IntN(3), len(names)-1)]; i > 3 && random.IntN(4) == 0 {
				ddl := fmt.Sprintf("ALTER TABLE %s ADD COLUMN n%d_%d int", relation(ahead), seed, i)
				switch known := slices.Contains(oddNames, ahead); {
				case !known:
					ddl = strings.Replace(ddl, relation(ahead), "@.orders", 1) // The view follows it.
				case !exists[ahead]:
					ddl, exists[ahead] = "CREATE TABLE "+relation(ahead)+" (c1 text)", true
				case random.IntN(2) == 0:
					ddl, exists[ahead] = "DROP TABLE "+relation(ahead), false
				}
				r.Run(changer, ddl)
			}
			w.ask(name)
		}
		w.session.Try("COMMIT")
		r.Must(w.session.Close())
	}
	if r.Metric(listedReads) == 0 {
		t.Error("no answer came from a batch")
	}
}

func TestABatchCanBeCanceled(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	r.CreateTables(5)
	s := r.Connect()
	for _, table := range []string{"t0", "t1", "t2"} {
		r.Same(s, rig.ColumnsSQL, "@", table)
	}
	hold := r.Tap.HoldStatement(rig.Listing)
	finish := r.Start(s, rig.ColumnsSQL, "@", "t3")
	r.Await(hold)
	r.Must(s.Cancel(t.Context()))
	hold.Release()
	if got := finish(); got.Code() != "57014" {
		t.Errorf("got %s", got)
	}
	r.Same(s, rig.ColumnsSQL, "@", "t4")
}
