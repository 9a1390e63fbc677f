package ducklake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file finds out whether one table exists, for a login that cannot read the metadata tables. It selects nothing
// from the table, and sees whether that fails.

// A Relation is the name of a table or view, as information_schema spells it.
type Relation struct{ Schema, Name string }

// unprobeableSchemas are the schemas in which a relation can be selected although information_schema.tables does not
// list it there. The empty name is among them because it is a syntax error.
var unprobeableSchemas = []string{"", "main", "pg_catalog", "information_schema"}

// Probeable reports whether [Relation.Find] can tell if information_schema.tables lists the relation. It cannot for a
// name that duckgres may hide or invent, nor for one that cannot be quoted safely.
func (r Relation) Probeable() bool {
	isOrdinaryName := r.Name != "" && !Special(r.Name)
	isOrdinarySchema := !slices.Contains(unprobeableSchemas, r.Schema)
	canBeQuoted := !strings.ContainsAny(r.Schema+r.Name, "\\\x00")
	return isOrdinaryName && isOrdinarySchema && canBeQuoted
}

// storedSchema returns the name that the relation's schema has in the lake. duckgres shows the schema main as public.
func (r Relation) storedSchema() string {
	if r.Schema == "public" {
		return "main"
	}
	return r.Schema
}

// Probe returns a statement that selects nothing from the relation, and so fails if the lake does not have it. It
// must not run in a transaction, where such a failure can lose the client's writes.
func (r Relation) Probe() string {
	fullName := sqltext.QuoteName(catalog) + "." + sqltext.QuoteName(r.storedSchema()) + "." + sqltext.QuoteName(r.Name)
	return "SELECT 1 FROM " + fullName + " LIMIT 0"
}

// A runFunc runs one statement on the client's connection, and returns its result.
type runFunc = func(wire.Call) (*wire.Result, error)

// Find looks for the relation with statements that fetch no statistics. It returns a set that holds the relation if
// that exists, and is empty otherwise. After an error, nothing is known about whether it exists.
//
// maybeInMemory says that DuckDB's memory catalog may have a table of that name. information_schema lists such a
// table, but [Relation.Probe] does not find it.
func (r Relation) Find(maybeInMemory bool, run func(wire.Call) (*wire.Result, error)) (Names, error) {
	_, probeErr := run(wire.Call{SQL: r.Probe()})
	if probeErr != nil && !r.isReportedMissing(probeErr) {
		return Names{}, probeErr
	}

	// Even a failed probe does not rule out a view. If a view's base table has the same name and is missing, the
	// error reads as if the view itself were missing.
	isView, err := r.askIfListedIn("views", run)
	if err != nil {
		return Names{}, err
	}
	if isView {
		return r.asNames(aView), nil
	}

	// For the schema public the probe looks in main, so it misses a schema that is really stored as public.
	mayBeTable := probeErr == nil || r.Schema == "public" || maybeInMemory
	if !mayBeTable {
		return r.asNames(absent), nil
	}
	kind, err := r.confirmTable(run)
	if err != nil {
		return Names{}, err
	}
	return r.asNames(kind), nil
}

// A relationKind is what [Relation.Find] has found under a name.
type relationKind int

const (
	absent relationKind = iota
	aTable
	aView
)

// confirmTable asks information_schema about a relation that may be a table. A successful probe is not enough, since
// DuckDB ignores the case of names while information_schema compares them exactly.
func (r Relation) confirmTable(run runFunc) (relationKind, error) {
	hasColumns, err := r.askIfListedIn("columns", run)
	if err != nil || !hasColumns {
		return absent, err
	}
	// Views have columns too, and one may have been created since information_schema.views was first asked.
	isView, err := r.askIfListedIn("views", run)
	if err != nil {
		return absent, err
	}
	if isView {
		return aView, nil
	}
	return aTable, nil
}

// askIfListedIn asks the upstream whether one of information_schema's views, such as columns, has a row for the
// relation.
func (r Relation) askIfListedIn(view string, run runFunc) (bool, error) {
	result, err := run(wire.Call{
		SQL:    "SELECT 1 FROM information_schema." + view + " WHERE table_schema = $1 AND table_name = $2 LIMIT 1",
		Params: [][]byte{[]byte(r.Schema), []byte(r.Name)},
	})
	if err != nil {
		return false, err
	}
	return result.Count > 0, nil
}

// asNames returns the set that holds only this relation, or the empty set if the relation is absent.
func (r Relation) asNames(kind relationKind) Names {
	row := selectList(
		sqltext.Quote(r.storedSchema())+" AS schema_name",
		sqltext.Quote(r.Name)+" AS relation_name",
		fmt.Sprintf("%t AS is_view", kind == aView),
	)
	return Names{
		all:    fmt.Sprintf("%s WHERE %t", row, kind != absent),
		tables: fmt.Sprintf("%s WHERE %t", row, kind == aTable),
	}
}

// isReportedMissing reports whether a probe's error says that this very relation, or its schema, does not exist.
//
// It goes by the message, since the SQLSTATE is no guide. duckgres derives that from words anywhere in the message,
// and gives the same codes for a missing catalog, secret or other table.
func (r Relation) isReportedMissing(err error) bool {
	const start = "Catalog Error: Table with name "
	message := duckerr.Message(err)
	schema := r.storedSchema()

	noSchema := start + `"` + schema + "." + r.Name + `" does not exist because schema "` + schema + `" does not exist.`
	if strings.HasPrefix(message, noSchema) {
		return true
	}
	// If one of DuckLake's own metadata tables is missing, the words are the same as for a user's table of that name.
	if strings.HasPrefix(r.Name, "ducklake_") {
		return false
	}
	noTable := start + r.Name + " does not exist!"
	return strings.HasPrefix(message, noTable)
}
