package walk

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

func TestAWalkCountsOnlyNewTablesAndEndsWhenIdle(t *testing.T) {
	var walks Walks[struct{}]
	now := time.Unix(1, 0)
	past := func(shape, tables string) (got string) {
		for table := range strings.FieldsSeq(tables) {
			if walks.Ask(IDOf(shape, nil, nil), []string{table}, now).PastSingles() {
				got += table
			}
		}
		return got
	}
	if got := past("one", "a a b a c") + past("other", "x y") + past("one", "d e"); got != "de" {
		t.Errorf("got %q", got)
	}
	if now = now.Add(idleAfter); past("one", "f g h i") != "i" {
		t.Error("a walk has outlived its pause")
	}
}

func TestManyShortWalksDoNotEndALongOne(t *testing.T) {
	var walks Walks[struct{}]
	for i := range 3 * maxWalks {
		table, now := []string{fmt.Sprint(i)}, time.Unix(int64(i), 0)
		column := [][]byte{fmt.Append(nil, "column", i)}
		if walks.Ask(IDOf("check", column, []int{1}), table, now).HasMoved() {
			t.Fatal("questions with different arguments are in one walk")
		}
		if long := walks.Ask(IDOf("long", nil, nil), table, now); long.PastSingles() != (i >= Singles) {
			t.Fatalf("the long walk has begun again at table %d", i)
		}
	}
}

// The walk is of 1,000 tables, and a single read takes a second.
func TestBatchesNeverCostMuchMoreThanSingleReads(t *testing.T) {
	for name, c := range map[string]struct {
		cost func(size int) time.Duration
		most time.Duration
	}{
		"constant":  {func(int) time.Duration { return time.Second }, 10 * time.Second},
		"linear":    {func(size int) time.Duration { return time.Second + time.Duration(size)*10*time.Millisecond }, 40 * time.Second},
		"quadratic": {func(size int) time.Duration { return time.Second + time.Duration(size*size)*20*time.Millisecond }, 1000 * time.Second},
	} {
		var walks Walks[struct{}]
		total, ahead, pays := time.Duration(0), 0, true
		for i := range 1000 {
			w := walks.Ask(0, []string{fmt.Sprint(i)}, time.Unix(1, 0))
			switch {
			case ahead > 0:
				ahead--
			case !w.PastSingles() || !pays:
				w.NoteSingle(time.Second)
				total += time.Second
			default:
				size := w.NextSize(1 << 30)
				total, ahead, pays = total+c.cost(size), size-1, w.NoteBatch(size, size, c.cost(size))
			}
		}
		if total > c.most+c.most/10 {
			t.Errorf("%s: the walk took %s", name, total)
		}
	}
}

func TestABatchFitsItsMemory(t *testing.T) {
	var w Walk[struct{}]
	w.NoteBatch(100, 100<<10, 0)
	if got := w.NextSize(100 << 10); got < firstBatch || got > 50 {
		t.Errorf("got %d tables of 1 KiB for 100 KiB", got)
	}
}

func TestTheNextTablesAreForeseenAsTheClientWritesThem(t *testing.T) {
	tables := []Table{{"b", "t_1", "4"}, {"a", "t_3", "3"}, {"a", "t_1", "1"}, {"b", "U 4", "5"}, {"a", "t_2", "2"}}
	byName := []planner.Key{{Role: planner.SchemaKey}, {Role: planner.TableKey}}
	for _, c := range []struct {
		variables    []planner.Key
		recent, want string
	}{
		{byName, "a,t_1;a,t_2", "a,t_3;b,U 4;b,t_1;a,t_1"},
		{byName, "a,t_3;a,t_2", "a,t_1;a,t_3;b,U 4;b,t_1"},
		{byName, `%,t\_2;%,t\_3`, `%,U 4;%,t\_1;%,t\_2;%,t\_1`},
		{byName, "a,t_1;a,absent", ""},
		{[]planner.Key{{Role: planner.OIDKey}}, "2;3", "5;4;2;1"},
		{[]planner.Key{{Role: planner.RelationKey}}, `"a"."t_2";"a"."t_3"`, `"b"."U 4";"b"."t_1";"a"."t_2";"a"."t_1"`},
	} {
		var recent [][]string
		for values := range strings.SplitSeq(c.recent, ";") {
			recent = append(recent, strings.Split(values, ","))
		}
		var got []string
		for values := range Foresee(c.variables, recent, tables) {
			got = append(got, strings.Join(values, ","))
		}
		if got := strings.Join(got, ";"); got != c.want {
			t.Errorf("after %s: got %s, want %s", c.recent, got, c.want)
		}
	}
}

func TestNamesThatSeveralTablesHaveAreAmbiguous(t *testing.T) {
	isAmbiguous := Ambiguous([]planner.Key{{Role: planner.RelationKey}}, []Table{{"a", "t", ""}, {"b", "t", ""}, {"a", "u", ""}})
	for name, want := range map[string]bool{"t": true, "a.t": true, "u": false, "t.u": false} {
		if got := isAmbiguous([]string{name}); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

// encode takes rows such as "value key - 0". A - is NULL.
func encode(rows ...string) (all []byte) {
	for _, row := range rows {
		var values [][]byte
		for value := range strings.FieldsSeq(row) {
			values = append(values, []byte(value))
			if value == "-" {
				values[len(values)-1] = nil
			}
		}
		all = wire.Append(all, &pgproto3.DataRow{Values: values})
	}
	return all
}

func TestSplitGivesEachKeyItsRowsUnlessTheyAreTied(t *testing.T) {
	// The keys 0 to 5 have: rows in order, none, a tie, equal rows with equal keys, a reported tie, one row.
	rows := encode("z 1 - 0", "a 1 - 2", "b 1 - 2", "c 1 - 3", "c 1 - 3", "x 2 - 0", "d 1 1 4", "y 3 - 0", "e 1 - 5")
	for want, layout := range map[string]planner.Layout{
		"[[z] [x] [y]] [] none [[c] [c]] none [[e]]":      {SortKeys: []int{-3}, Limit: 9},
		"[[x]] [] none [[c]] none []":                     {SortKeys: []int{-3}, Offset: 1, Limit: 1},
		"[[z] [x] [y]] [] [[a] [b]] [[c] [c]] none [[e]]": {AnyOrder: true, Limit: 9},
		"none [] none [[c] [c]] none [[e]]":               {Limit: 9},
	} {
		layout.Extra = 3
		answers, err := Split(rows, 6, layout)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, answer := range answers {
			if answer == nil {
				got = append(got, "none")
				continue
			}
			got = append(got, fmt.Sprint(answer.Text()))
			if !slices.Equal(answer.Complete, wire.SelectComplete(len(answer.Text()))) {
				t.Errorf("%+v: got the tag %q for %q", layout, answer.Complete, answer.Text())
			}
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("%+v: got %s, want %s", layout, got, want)
		}
	}
	for _, row := range []string{"x - 3", "x - -1", "x - none", "- 0"} {
		if _, err := Split(encode(row), 3, planner.Layout{Extra: 2}); err == nil {
			t.Errorf("%s: no error", row)
		}
	}
}
