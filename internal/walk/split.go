package walk

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

// Varying returns the indexes of the variables that differ between some rows of keys, and those rows without the others.
func Varying(keys [][]string) (varying []int, rows [][]string) {
	rows = make([][]string, len(keys))
	for i, first := range keys[0] {
		if !slices.ContainsFunc(keys, func(values []string) bool { return values[i] != first }) {
			continue
		}
		varying = append(varying, i)
		for row, values := range keys {
			rows[row] = append(rows[row], values[i])
		}
	}
	return varying, rows
}

// Split returns the answer for each of a batch's rows of keys, without a description. An answer is
// nil if its order, or one of its values, depends on how the upstream has broken a tie. Directly it
// might break that tie otherwise.
func Split(rows []byte, keys int, layout planner.Layout) ([]*wire.Result, error) {
	groups := make([][]row, keys)
	for message := range wire.Messages(rows) {
		values, ok := wire.Values(nil, message)
		if !ok || len(values) <= layout.Extra {
			return nil, fmt.Errorf("a row of the batch does not end in its %d extra columns", layout.Extra)
		}
		i, err := strconv.Atoi(string(row(values).at(indexColumn)))
		if err != nil || i < 0 || i >= keys {
			return nil, fmt.Errorf("a row of the batch is for none of its %d rows of keys", keys)
		}
		groups[i] = append(groups[i], values)
	}
	answers := make([]*wire.Result, keys)
	for i, group := range groups {
		if !hasTie(group, layout) {
			answers[i] = answerOf(group, layout)
		}
	}
	return answers, nil
}

// MayBeBatched reports whether a batch could give an answer like this one. It cannot put rows that
// differ into the direct order unless the statement says what that is.
func MayBeBatched(template *planner.Batchable, answer *wire.Result) bool {
	if !template.IsUnsorted {
		return true
	}
	return len(slices.CompactFunc(slices.Collect(wire.Messages(answer.Rows)), bytes.Equal)) <= 1
}

// A row is the values of one row of a batch. NULL is nil.
type row [][]byte

// The last two columns of a batch, as [planner.Layout] describes them.
const tieColumn, indexColumn = -2, -1

// at returns a column's value. A negative column counts from the end.
func (r row) at(column int) []byte {
	if column < 0 {
		column += len(r)
	}
	return r[column]
}

// hasTie reports whether the upstream has reported a tie in some value, or the order of the rows is left open.
func hasTie(rows []row, layout planner.Layout) bool {
	for i, current := range rows {
		if current.at(tieColumn) != nil {
			return true
		}
		if i > 0 && !layout.AnyOrder && Tied(rows[i-1], current, layout.Extra, layout.SortKeys) {
			return true
		}
	}
	return false
}

// Tied reports whether the sort keys leave the order of two rows open, although a client could tell them
// apart. The client does not get the last extra values of a row. A negative key counts from the end.
func Tied(a, b [][]byte, extra int, sortKeys []int) bool {
	shown := len(a) - extra
	if slices.EqualFunc(a[:shown], b[:shown], wire.SameValue) {
		return false
	}
	return !slices.ContainsFunc(sortKeys, func(key int) bool { return !wire.SameValue(row(a).at(key), row(b).at(key)) })
}

func answerOf(rows []row, layout planner.Layout) *wire.Result {
	rows = rows[min(layout.Offset, len(rows)):]
	rows = rows[:min(layout.Limit, len(rows))]
	answer := &wire.Result{Count: len(rows), Complete: wire.SelectComplete(len(rows))}
	for _, r := range rows {
		answer.Rows = wire.Append(answer.Rows, &pgproto3.DataRow{Values: r[:len(r)-layout.Extra]})
	}
	return answer
}
