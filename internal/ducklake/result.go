package ducklake

import (
	"fmt"
	"strconv"

	"github.com/catproxy/catproxy/snapshotcache"
)

// parseNumbers reads the first count values of a result's only row as integers. It ignores later values, such
// as the column that [WithFingerprint] adds.
//
// If the first value is NULL, the error is [snapshotcache.ErrNoSnapshot]. That is how a query of snapshots says
// that it has found none.
func parseNumbers(rows [][]string, count int) ([]int64, error) {
	if len(rows) != 1 || len(rows[0]) < count {
		return nil, fmt.Errorf("expected one row of %d numbers, got %q", count, rows)
	}
	row := rows[0]
	if row[0] == "" {
		return nil, snapshotcache.ErrNoSnapshot
	}
	numbers := make([]int64, count)
	for i := range numbers {
		n, err := strconv.ParseInt(row[i], 10, 64)
		if err != nil {
			return nil, fmt.Errorf("read a number in the metadata: %w", err)
		}
		numbers[i] = n
	}
	return numbers, nil
}

// isInteger reports whether a text from the upstream is a 64-bit integer, and so is safe to write into SQL.
func isInteger(text string) bool {
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil
}
