package listing

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

const ofTable = " from information_schema.columns where table_name = $1"

// rows encodes words such as "value,table". A value of - is NULL.
func rows(words string) (encoded []byte) {
	for row := range strings.FieldsSeq(words) {
		var values [][]byte
		for value := range strings.SplitSeq(row, ",") {
			if values = append(values, []byte(value)); value == "-" {
				values[len(values)-1] = nil
			}
		}
		encoded = wire.Append(encoded, &pgproto3.DataRow{Values: values})
	}
	return encoded
}

func cut(l *Listing, q *planner.TableQuestion, table string) string {
	return fmt.Sprint(l.Cut(q, []string{table}, nil).Text())
}

func TestEachTableGetsItsOwnAnswer(t *testing.T) {
	for sql, want := range map[string]string{
		"select column_name" + ofTable:              "[[i] [k]] []",
		"select column_name" + ofTable + " limit 1": "[[i]] []",
		"select count(*)" + ofTable:                 "[[2]] [[0]]",
		"select exists (select 1" + ofTable + ")":   "[[t]] [[f]]",
	} {
		q := planner.Parse(sql).TableQuestion
		l, err := New(q, rows("i,a j,b k,a l,-"))
		if err != nil {
			t.Fatal(err)
		}
		if got := cut(l, q, "a") + " " + cut(l, q, ""); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}
