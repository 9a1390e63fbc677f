package ahead

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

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
		answers, err := split(rows, 6, layout)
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
		joined := strings.Join(got, " ")
		if joined != want {
			t.Errorf("%+v: got %s, want %s", layout, joined, want)
		}
	}
	for _, row := range []string{"x - 3", "x - -1", "x - none", "- 0"} {
		if _, err := split(encode(row), 3, planner.Layout{Extra: 2}); err == nil {
			t.Errorf("%s: no error", row)
		}
	}
}
