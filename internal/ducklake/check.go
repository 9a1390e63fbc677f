package ducklake

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/wire"
)

// This file has the statements with which catproxy finds out what a new login may run. They run outside any
// transaction, where a failure does no harm. All are in PostgreSQL's syntax, since a statement in DuckDB's own
// would move the session from duckgres's exploratory tier to a larger worker.

// A Greeting is what catproxy learns about duckgres from its first statement on a login.
type Greeting struct {
	// Passthrough is set if the login sees DuckDB's own catalog views, and not duckgres's.
	Passthrough bool
	// InlinesArguments is set if duckgres writes a statement's arguments into its text before DuckDB sees it.
	InlinesArguments bool
	// Workers is set if duckgres runs in control-plane mode, where DuckDB runs in separate worker processes.
	Workers bool
	// Snapshot is the ID of the snapshot that the connection saw. It is 0 if [Greet] did not ask for it.
	Snapshot int64
}

// greetingArgument is the argument that [Greet] sends. [ParseGreeting] looks for it in a column's name.
const greetingArgument = "catproxy"

// Greet returns the call whose result [ParseGreeting] reads. A login's access policy may deny reading the lake's
// snapshot, but any login may run the call with withSnapshot false.
func Greet(withSnapshot bool) wire.Call {
	snapshot := "0"
	if withSnapshot {
		snapshot = subquery("SELECT id FROM", currentSnapshot)
	}
	sql := selectList(
		snapshot+" AS snapshot",
		// Only DuckDB's own information_schema lists the catalog named system.
		"(SELECT count(*) FROM information_schema.schemata WHERE catalog_name = 'system') AS own_schemas",
		// A UUID loses its type on the way from a worker to the control plane.
		"NULL::uuid AS typed",
		// DuckDB names a column without an alias after its text. So the name shows whether DuckDB was given the
		// placeholder or the argument.
		"$1",
	)
	return wire.Call{SQL: sql, Params: [][]byte{[]byte(greetingArgument)}}
}

// ParseGreeting reads the result of [Greet].
func ParseGreeting(result *wire.Result) (Greeting, error) {
	n, err := parseNumbers(result.Text(), 2)
	if err != nil {
		return Greeting{}, err
	}
	columns := result.Columns()
	if len(columns) < 4 {
		return Greeting{}, errors.New("the upstream did not describe a query")
	}
	// Each of these two happens only in control-plane mode, so either is enough to recognize it.
	uuidLostItsType := columns[2].DataTypeOID != pgtype.UUIDOID
	inlinesArguments := bytes.Contains(columns[3].Name, []byte(greetingArgument))
	return Greeting{
		Snapshot:         n[0],
		Passthrough:      n[1] > 0,
		InlinesArguments: inlinesArguments,
		Workers:          inlinesArguments || uuidLostItsType,
	}, nil
}

// rehearsal returns a query without rows, which fails unless DuckDB can plan all the given queries. If a release
// has changed something that they use, catproxy thus finds out before one of them can fail in a client's
// transaction.
func rehearsal(queries ...string) string {
	from := make([]string, len(queries))
	for i, query := range queries {
		from[i] = fmt.Sprintf("(%s) AS rehearsed_%d", query, i)
	}
	return clauses("SELECT 1 FROM", commaList(from...), "WHERE false")
}

// InstanceRehearsal is a query that fails unless the login can run catproxy's statements about the DuckDB
// instance itself. It has no rows.
var InstanceRehearsal = rehearsal(PinQuery, SurveyQuery, UnboundViews)

// An Inventory says which lake some metadata tables belong to, and how large it is.
type Inventory struct {
	Tables int
	// Identity is zero unless it has been asked for.
	Identity Identity
	// ShowsMetadata is set if this build of DuckLake lists its metadata database among DuckDB's databases.
	ShowsMetadata bool
}

// Inventory returns the statement whose result [ParseInventory] reads. The statement also rehearses catproxy's
// queries of the metadata tables, so it fails unless the login can run those. If the tables are in PostgreSQL,
// it makes DuckDB look up nothing in the lake. Only then may withIdentity be set.
func (m Metadata) Inventory(withIdentity bool) string {
	tables := subquery("SELECT count(*) AS tables", "FROM "+m.table("ducklake_table"), "WHERE end_snapshot IS NULL")
	identity := "(SELECT '' AS origin, '' AS started)"
	if withIdentity {
		identity = m.identity()
	}
	counts := m.query("SELECT counted.*, lake.* FROM " + tables + " AS counted, " + identity + " AS lake")
	// This counts 1 if DuckDB lists the metadata database, and 0 if DuckLake has hidden it.
	shown := subquery(
		"SELECT system.main.count(database_name)",
		"FROM system.main.duckdb_databases()",
		"WHERE database_name = '"+metadataCatalog+"'",
	)
	return clauses(
		selectList(
			"tables",
			shown+" AS shown",
			subquery(m.metadataRehearsal())+" AS rehearsed",
			"origin",
			"started",
		),
		"FROM "+subquery(counts)+" AS inventory",
	)
}

// metadataRehearsal returns a query that fails unless the login can run catproxy's queries of the metadata
// tables. They are only planned, so the snapshots in them do not matter.
func (m Metadata) metadataRehearsal() string {
	withAllFacts := Light{Version: Version{Metadata: m}, RowCounts: true, Comments: true, Widths: true}
	queries := []string{
		m.Audit(0),
		m.changesMade(0, 0),
		m.changedNames(0, 1, nil),
		withAllFacts.LakeTables(),
	}
	if m.InPostgres {
		queries = append(queries, LiftIdleTimeout)
	}
	return rehearsal(queries...)
}

// ParseInventory reads the result of [Metadata.Inventory].
func ParseInventory(result *wire.Result) (Inventory, error) {
	const columnsBeforeIdentity = 3
	rows := result.Text()
	n, err := parseNumbers(rows, 2)
	if err != nil {
		return Inventory{}, err
	}
	identity, err := identityAfter(rows, columnsBeforeIdentity)
	if err != nil {
		return Inventory{}, err
	}
	return Inventory{
		Tables:        int(n[0]),
		Identity:      identity,
		ShowsMetadata: n[1] > 0,
	}, nil
}
