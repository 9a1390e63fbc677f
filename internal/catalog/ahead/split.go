package ahead

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

// A row is the values of one row of a result. NULL is nil.
type row [][]byte

// The last two columns of a batch, counted from the end. [planner.Layout] describes them.
const (
	tieColumn   = -2
	indexColumn = -1
)

// at returns a column's value. A negative column counts from the end.
func (r row) at(column int) []byte {
	if column < 0 {
		column += len(r)
	}
	return r[column]
}

// split cuts a batch's rows into the answer about each of its tables. The answers have no description.
// An answer is nil if its order, or one of its values, depends on how the upstream has broken a tie.
// A direct read might break that tie differently.
func split(rows []byte, tables int, layout planner.Layout) ([]*wire.Result, error) {
	byTable := make([][]row, tables)
	for message := range wire.Messages(rows) {
		values, ok := wire.Values(nil, message)
		if !ok || len(values) <= layout.Extra {
			return nil, fmt.Errorf("a row of the batch does not end in its %d extra columns", layout.Extra)
		}
		i, err := strconv.Atoi(string(row(values).at(indexColumn)))
		if err != nil || i < 0 || i >= tables {
			return nil, fmt.Errorf("a row of the batch is for none of its %d tables", tables)
		}
		byTable[i] = append(byTable[i], values)
	}
	results := make([]*wire.Result, tables)
	for i, ofTable := range byTable {
		if !hasTie(ofTable, layout) {
			results[i] = resultOf(ofTable, layout)
		}
	}
	return results, nil
}

// hasTie reports whether a direct read might give one table other rows than these. That is so if one of their values
// depends on how DuckDB has broken a tie, or if the sort keys leave the order of two rows open.
func hasTie(rows []row, layout planner.Layout) bool {
	for i, current := range rows {
		if current.at(tieColumn) != nil {
			return true
		}
		if i > 0 && !layout.AnyOrder && areTied(rows[i-1], current, layout.Extra, layout.SortKeys) {
			return true
		}
	}
	return false
}

// areTied reports whether the sort keys leave the order of two rows open, although a client could tell them
// apart. The client does not get the last extra values of a row.
func areTied(a, b row, extra int, sortKeys []int) bool {
	shown := len(a) - extra
	if slices.EqualFunc(a[:shown], b[:shown], wire.SameValue) {
		return false
	}
	decidesOrder := func(key int) bool { return !wire.SameValue(a.at(key), b.at(key)) }
	return !slices.ContainsFunc(sortKeys, decidesOrder)
}

// resultOf applies the client's OFFSET and LIMIT to one table's rows, and drops the batch's extra columns.
func resultOf(rows []row, layout planner.Layout) *wire.Result {
	rows = rows[min(layout.Offset, len(rows)):]
	rows = rows[:min(layout.Limit, len(rows))]
	result := &wire.Result{Count: len(rows), Complete: wire.SelectComplete(len(rows))}
	for _, r := range rows {
		result.Rows = wire.Append(result.Rows, &pgproto3.DataRow{Values: r[:len(r)-layout.Extra]})
	}
	return result
}
