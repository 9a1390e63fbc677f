package ducklake

import (
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// result returns a result with one row for each text. Commas separate the values of a row.
func result(rows ...string) *wire.Result {
	r := &wire.Result{Count: len(rows)}
	for _, row := range rows {
		var values [][]byte
		for value := range strings.SplitSeq(row, ",") {
			values = append(values, []byte(value))
		}
		r.Rows = wire.Append(r.Rows, &pgproto3.DataRow{Values: values})
	}
	return r
}

func TestParseHistory(t *testing.T) {
	first, last, err := ParseHistory(result("1,2,3,4,5,6"))
	if err != nil || first != (snapshotcache.Snapshot{ID: 1, SchemaVersion: 2, Time: 3}) ||
		last != (snapshotcache.Snapshot{ID: 4, SchemaVersion: 5, Time: 6}) {
		t.Errorf("got %v, %v and error %v", first, last, err)
	}
	if _, _, err := ParseHistory(result(",,,,,")); !errors.Is(err, snapshotcache.ErrNoSnapshot) {
		t.Errorf("an empty range gave error %v", err)
	}
	for _, rows := range [][]string{nil, {"1,2,3"}, {"1,2,3,4,5,x"}, {"1,2,,4,5,6"}, {"1,2,3,4,5,6", "1,2,3,4,5,6"}} {
		if _, _, err := ParseHistory(result(rows...)); err == nil || errors.Is(err, snapshotcache.ErrNoSnapshot) {
			t.Errorf("%q gave error %v", rows, err)
		}
	}
}
