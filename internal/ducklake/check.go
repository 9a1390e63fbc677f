package ducklake

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/wire"
)

// This file has the statements of a login's check, which runs outside any transaction. They are all
// in PostgreSQL's syntax, since any other would move a session off duckgres's exploratory tier.

// A Greeting is what the first of them finds.
type Greeting struct {
	// Passthrough is set if the login sees DuckDB's own catalog views, and not duckgres's.
	Passthrough bool
	// InlinesArguments is set if duckgres writes a statement's arguments into its text.
	InlinesArguments bool
	// Workers is set if duckgres runs in control-plane mode. Either of two signs will do: it inlines
	// arguments, or a UUID has lost its type on the way from the worker.
	Workers  bool
	Snapshot int64
}

const greetingArgument = "catproxy"

// Greet returns the call whose result [ParseGreeting] reads. Any login may run it without the snapshot.
func Greet(withSnapshot bool) wire.Call {
	snapshot := "0"
	if withSnapshot {
		snapshot = "(SELECT id FROM " + currentSnapshot + ")"
	}
	return wire.Call{
		SQL: "SELECT " + snapshot + " AS snapshot, (SELECT count(*) FROM information_schema.schemata WHERE catalog_name = 'system') AS own_schemas, " +
			"NULL::uuid AS typed, $1",
		Params: [][]byte{[]byte(greetingArgument)},
	}
}

// ParseGreeting reads the result of [Greet].
func ParseGreeting(result *wire.Result) (Greeting, error) {
	n, err := parseNumbers(result.Text(), 2)
	if err != nil {
		return Greeting{}, err
	}
	columns := result.Columns()
	if len(columns) != 4 {
		return Greeting{}, errors.New("the upstream did not describe a query")
	}
	inlines := bytes.Contains(columns[3].Name, []byte(greetingArgument))
	return Greeting{
		Snapshot: n[0], Passthrough: n[1] > 0, InlinesArguments: inlines, Workers: inlines || columns[2].DataTypeOID != pgtype.UUIDOID,
	}, nil
}

// rehearsal returns a query without rows that fails unless all of queries bind. A release that has
// changed something which they use is thus found before one of them can fail a client's transaction.
func rehearsal(queries ...string) string {
	from := make([]string, len(queries))
	for i, query := range queries {
		from[i] = fmt.Sprintf("(%s) AS rehearsed_%d", query, i)
	}
	return "SELECT 1 FROM " + strings.Join(from, ", ") + " WHERE false"
}

// InstanceRehearsal fails unless the login can run what catproxy asks of DuckDB itself.
var InstanceRehearsal = rehearsal(PinQuery, SurveyQuery, UnboundViews)

// An Inventory says what a scan of the lake would cost.
type Inventory struct {
	Extent
	// ShowsMetadata is as in a [Survey].
	ShowsMetadata bool
}

// Inventory returns the statement whose result [ParseInventory] reads. It fails unless the login
// can run what catproxy asks of the metadata tables. It looks up nothing in the lake.
func (m Metadata) Inventory() string {
	v := Version{Metadata: m}
	queries := []string{
		m.Audit(0), m.changesMade(0, 0), m.changedNames(0, 1, nil),
		Light{Version: v, RowCounts: true, Comments: true, Widths: true}.LakeTables(),
	}
	if m.InPostgres {
		queries = append(queries, LiftIdleTimeout)
	}
	shown := "SELECT system.main.count(database_name) FROM system.main.duckdb_databases() " +
		"WHERE database_name = '" + metadataCatalog + "'"
	return "SELECT tables, with_statistics, (" + shown + ") AS shown, " +
		"(" + rehearsal(queries...) + ") AS rehearsed FROM (" +
		m.query("SELECT count(*) AS tables, "+m.countColumns()+" AS with_statistics FROM "+m.prefix()+"ducklake_table WHERE end_snapshot IS NULL") + ") AS inventory"
}

// ParseInventory reads the result of [Metadata.Inventory].
func ParseInventory(result *wire.Result) (Inventory, error) {
	n, err := parseNumbers(result.Text(), 3)
	if err != nil {
		return Inventory{}, err
	}
	return Inventory{Extent: Extent{Tables: int(n[0]), Columns: int(n[1])}, ShowsMetadata: n[2] > 0}, nil
}
