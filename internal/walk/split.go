package walk

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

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

// Split returns the answer for each of a batch's rows of keys, without a description. The batch's
// rows end in extra columns, as a [planner.Batch] has them. Each answer keeps their order.
func Split(rows []byte, keys, extra int) ([]*wire.Result, error) {
	answers := make([]*wire.Result, keys)
	for i := range answers {
		answers[i] = &wire.Result{}
	}
	var values [][]byte
	for row := range wire.Messages(rows) {
		var ok bool
		if values, ok = wire.Values(values[:0], row); !ok || len(values) <= extra {
			return nil, fmt.Errorf("a row of the batch does not end in its %d extra columns", extra)
		}
		i, err := strconv.Atoi(string(values[len(values)-1]))
		if err != nil || i < 0 || i >= keys {
			return nil, fmt.Errorf("a row of the batch is for none of its %d rows of keys", keys)
		}
		answers[i].Rows = wire.Append(answers[i].Rows, &pgproto3.DataRow{Values: values[:len(values)-extra]})
		answers[i].Count++
	}
	for _, answer := range answers {
		answer.Complete = wire.SelectComplete(answer.Count)
	}
	return answers, nil
}
