package cache

import (
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

const listedReads = `catproxy_reads_total{outcome="listed"}`

func TestABatchKeepsEveryRowAndItsOrderOrIsNotUsed(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	createUnevenTables(r)
	const (
		ofColumns = " from information_schema.columns where table_schema = $1 and table_name = $2"
		ofList    = " from duckdb_columns() where schema_name = $1 and table_name = $2"
		ofClass   = " from pg_attribute a join pg_class c on c.oid = attrelid join pg_namespace n on n.oid = relnamespace " +
			"where nspname = $1 and relname = $2"
		typeOfID = "select 'id', max(data_type)" + ofColumns + " and column_name = 'id'"
		// fewest stands for a walk whose control has a tie. How soon another is tried depends on time.
		fewest = -1
	)
	s := r.Connect()
	for sql, wantListed := range map[string]int{
		typeOfID:                            8,
		typeOfID + " union all " + typeOfID: 0,
		"select distinct max(data_type)" + ofColumns + " and column_name = 'id'": 0,
		"select column_name" + ofList:                                            8,
		"select column_name" + ofList + " limit 1":                               8,
		"select string_agg(column_name, ',')" + ofList:                           0,
		"select string_agg(column_name, ',' order by column_index)" + ofList:     8,
		// The tables t3, t4, t7 and t9 have two columns of one type.
		"select column_name" + ofList + " order by data_type":                      4,
		"select string_agg(column_name, ',' order by data_type)" + ofList:          4,
		"select row_number() over (order by data_type) as n" + ofList + " limit 9": fewest,
		"select attname" + ofClass:                                                 3, // Only tables with one column have a known order.
	} {
		before := r.Metric(listedReads)
		for i := range unevenTables {
			params := []string{r.Schema, fmt.Sprintf("t%x", i)}
			got, want := s.Try(sql, params...), s.Try(sql+" /* catproxy:bypass */", params...)
			if !got.Equal(want) {
				t.Errorf("%s about %s\nthrough the proxy:\n%s\ndirectly:\n%s", sql, params[1], got, want)
			}
		}
		if listed := int(r.Metric(listedReads) - before); listed != wantListed && wantListed != fewest {
			t.Errorf("%s: %d answers came from a batch, want %d", sql, listed, wantListed)
		}
	}
}

// A request executes the prepared statement s for the table with some number.
type request struct {
	described, inBinary bool
	label               string
}

func (q request) messages(schema string, table int) []harness.Message {
	bind := &pgproto3.Bind{PreparedStatement: "s", Parameters: harness.Values(schema, fmt.Sprint("t", table), q.label)}
	if q.inBinary {
		bind.ResultFormatCodes = []int16{1}
	}
	messages := []harness.Message{bind, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Sync{}}
	if !q.described {
		return slices.Delete(messages, 1, 2)
	}
	return messages
}

func TestAWalkThatChangesItsRequestGetsThatRequestsAnswers(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	const tables = 16
	r.CreateTables(tables)
	prepare := []harness.Message{
		&pgproto3.Parse{Name: "s", Query: "select column_name, ordinal_position, data_type = $3 from information_schema.columns " +
			"where table_schema = $1 and table_name = $2 order by 2"},
		&pgproto3.Describe{ObjectType: 'S', Name: "s"}, &pgproto3.Sync{},
	}
	r.Must(r.Direct.Do(prepare...).Err())
	for name, c := range map[string]struct {
		before, after request
		changesAt     int
		singles       int
	}{
		"to a described portal":     {request{}, request{described: true}, 3, 4},
		"to binary, as pgjdbc does": {request{described: true}, request{inBinary: true}, 5, 4},
		"to another argument":       {request{described: true, label: "a"}, request{described: true, label: "b"}, 3, 6},
	} {
		r.Flush()
		s, before := r.Connect(), r.Metric(listedReads)
		r.Must(s.Do(prepare...).Err())
		for table := range tables {
			messages := c.before.messages(r.Schema, table)
			if table >= c.changesAt {
				messages = c.after.messages(r.Schema, table)
			}
			r.Equal(fmt.Sprintf("%s, table %d, order by", name, table), s.Do(messages...), r.Direct.Do(messages...))
		}
		if singles := tables - int(r.Metric(listedReads)-before); singles != c.singles {
			t.Errorf("%s: %d tables were read by themselves, want %d", name, singles, c.singles)
		}
	}
}

func TestChecksOfAnotherColumnInEachTableCauseNoBatch(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	r.CreateTables(6)
	s := r.Connect()
	for i := range 6 {
		r.Same(s, rig.ColumnsSQL+" and column_name = $3", "@", fmt.Sprint("t", i), fmt.Sprint("c", i))
	}
	r.WantSent(0, "batches", rig.Batch)
}

func TestABatchThatIsUnsafeInATransactionStillRunsOutside(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	r.CreateTables(6)
	walk := func(s *harness.Session, sql string, tables int) {
		for i := range tables {
			r.Must(r.Try(s, sql, "@", fmt.Sprint("t", i)).Err())
		}
	}

	const mayFail = "select ordinal_position + 1 as next from information_schema.columns where table_schema = $1 and table_name = $2"
	s := r.Connect()
	s.Run("BEGIN")
	walk(s, mayFail, 4)
	s.Run("ROLLBACK")
	r.WantSent(0, "batches that could abort the transaction", rig.Batch)
	walk(r.Connect(), mayFail, 6)
	r.WantMetric(listedReads, 2)
}
