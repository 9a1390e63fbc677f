package ahead

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/planner"
)

// idOf returns the ID of a walk whose arguments all have to stay the same.
func idOf(shape string, arguments ...[]byte) walkID {
	template := planner.Template{Shape: shape}
	for i := range arguments {
		template.Others = append(template.Others, i+1)
	}
	var r request.Read
	r.Params = arguments
	return walkIDOf(&r, &template)
}

func TestAWalkCountsOnlyNewTablesAndEndsWhenIdle(t *testing.T) {
	var walks walks
	now := time.Unix(1, 0)
	past := func(shape, tables string) (got string) {
		for table := range strings.FieldsSeq(tables) {
			if walks.add(idOf(shape), []string{table}, now).isPastSingles() {
				got += table
			}
		}
		return got
	}
	got := past("one", "a a b a c") + past("other", "x y") + past("one", "d e")
	if got != "de" {
		t.Errorf("got %q", got)
	}
	now = now.Add(idleAfter)
	if past("one", "f g h i") != "i" {
		t.Error("a walk has outlived its pause")
	}
}

func TestManyShortWalksDoNotEndALongOne(t *testing.T) {
	var walks walks
	for i := range 3 * maxWalks {
		table := []string{fmt.Sprint(i)}
		now := time.Unix(int64(i), 0)
		column := [][]byte{fmt.Append(nil, "column", i)}
		if walks.add(idOf("check", column...), table, now).hasMoved() {
			t.Fatal("questions with different arguments are in one walk")
		}
		long := walks.add(idOf("long"), table, now)
		if long.isPastSingles() != (i >= Singles) {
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
		"constant": {func(int) time.Duration { return time.Second }, 10 * time.Second},
		"linear": {
			func(size int) time.Duration { return time.Second + time.Duration(size)*10*time.Millisecond },
			40 * time.Second,
		},
		"quadratic": {
			func(size int) time.Duration { return time.Second + time.Duration(size*size)*20*time.Millisecond },
			1000 * time.Second,
		},
	} {
		var walks walks
		total := time.Duration(0)
		ahead := 0
		pays := true
		for i := range 1000 {
			w := walks.add(0, []string{fmt.Sprint(i)}, time.Unix(1, 0))
			switch {
			case ahead > 0:
				ahead--
			case !w.isPastSingles() || !pays:
				w.noteSingle(time.Second)
				total += time.Second
			default:
				size := w.nextBatchSize(1 << 30)
				total += c.cost(size)
				ahead = size - 1
				pays = w.noteBatch(size, size, c.cost(size))
			}
		}
		if total > c.most+c.most/10 {
			t.Errorf("%s: the walk took %s", name, total)
		}
	}
}

func TestABatchFitsItsMemory(t *testing.T) {
	var w walk
	w.noteBatch(100, 100<<10, 0)
	got := w.nextBatchSize(100 << 10)
	if got < firstBatch || got > 50 {
		t.Errorf("got %d tables of 1 KiB for 100 KiB", got)
	}
}
