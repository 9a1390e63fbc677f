package cache

import (
	"fmt"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestShadowModeForeseesWhatModeOnDoesInTransactions(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewDuck(t))
	lake.CreateTables(6)
	for size, smallLake := range map[string]string{"large": "0", "small": "20"} {
		figures := map[string]string{}
		for _, mode := range []string{"shadow", "on"} {
			r := lake.WithProxy(t, "--mode", mode, "--small-lake", smallLake)
			s := r.Dial(t)
			for batch := range 4 {
				r.Run(s, "BEGIN")
				r.Tap.Reset()
				r.WantExists(s, "orders", true)
				r.WantColumns(s, "orders", "id note")
				r.Run(s, fmt.Sprintf("select relname from pg_class where relkind = 'r' and %d >= 0", batch/2), "select sql from duckdb_tables()")
				for table := 0; batch == 3 && size == "large" && table < 6; table++ {
					const unsorted = "select attname from pg_attribute a join pg_class c on c.oid = attrelid where relname = $1"
					r.Must(r.Try(s, unsorted, fmt.Sprint("t", table)).Err())
					r.Must(r.Try(s, unsorted+" order by attnum", fmt.Sprint("t", table)).Err())
				}
				if mode == "shadow" {
					r.WantSent(0, "statements of catproxy's own in a transaction", func(s harness.Statement) bool { return s.Purpose != "" })
				}
				r.Run(s, "INSERT INTO @.orders VALUES (1, '')", "COMMIT")
			}
			shown := showStats(s)
			for row := range strings.FieldsSeq("reads_hit reads_probed reads_light reads_listed reads_miss reads_passed scans_avoided scans_paid") {
				figures[mode] += row + "=" + shown[row] + " "
			}
			r.Must(s.Close())
		}
		if figures["shadow"] != figures["on"] {
			t.Errorf("on a %s lake, shadow mode says\n%s\nand mode on\n%s", size, figures["shadow"], figures["on"])
		}
	}
}

func TestAStatementThatIsRefusedIsNoScan(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t), "--light-source=false")
	s := r.Connect()
	for _, sql := range []string{"select relname from pg_class where", "select absent from pg_class", "select relname from pg_class order by 2"} {
		for _, w := range []way{simple, extended} {
			if s.Do(w.messages(sql, nil)...).Err() == nil {
				t.Fatalf("%s has run", sql)
			}
		}
	}
	if paid := scansPaid(r, s); len(paid) > 0 {
		t.Errorf("scans were counted: %v", paid)
	}
}

func TestEveryStatementOfCatproxysOwnSaysSo(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		r.CreateTables(walkTables)
		const classes = "select relname from pg_class"
		s := r.Dial(t)
		walk(r, s, extended, rig.ExistsSQL)
		walk(r, s, inTransaction(extended), rig.ColumnsSQL)
		r.Run(s, classes)
		clients := map[string]bool{rig.ExistsSQL: true, rig.ColumnsSQL: true, classes: true, "BEGIN": true, "ROLLBACK": true}
		for _, sent := range r.Tap.Statements() {
			if sent.Purpose == "" && !clients[sent.SQL] {
				t.Errorf("it has sent %.100s", sent.SQL)
			}
		}
		r.WantSent(walkTables+1, "the client's own BEGINs", func(s harness.Statement) bool { return s.SQL == "BEGIN" && s.Purpose == "" })
	})
}
