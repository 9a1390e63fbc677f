package cache

import (
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// fetching is how pgjdbc runs a statement with a fetch size: through a named portal.
func fetching(then ...harness.Message) way {
	return way{"through a named portal", func(sql string, params []string) []harness.Message {
		messages := append([]harness.Message{
			&pgproto3.Parse{Query: sql}, &pgproto3.Bind{DestinationPortal: "C_1", Parameters: harness.Values(params...)},
			&pgproto3.Describe{ObjectType: 'P', Name: "C_1"}, &pgproto3.Execute{Portal: "C_1", MaxRows: 1}, &pgproto3.Sync{},
		}, then...)
		return append(messages, &pgproto3.Close{ObjectType: 'P', Name: "C_1"}, &pgproto3.Sync{})
	}}
}

func TestANamedPortalIsProbedOnDuckgres(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	r.CreateTables(3)
	s := r.Connect()
	rest := fetching(&pgproto3.Execute{Portal: "C_1", MaxRows: 2}, &pgproto3.Execute{Portal: "C_1"}, &pgproto3.Sync{})
	tables := comparison{sql: "select table_name from information_schema.tables where table_schema = $1 order by 1", params: []string{"@"}, want: probed}
	compare(r, s, tables, fetching(), rest, inTransaction(rest))
}

func TestSQLCanReachANamedPortalOnPostgreSQL(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	s := r.Connect()
	columns := comparison{sql: rig.ColumnsSQL + " order by 1", params: []string{"@", "orders"}}
	compare(r, s, columns, inTransaction(fetching(harness.Query(`FETCH ALL FROM "C_1"`))))
}
