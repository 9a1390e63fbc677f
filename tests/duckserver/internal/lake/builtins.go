package lake

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/tests/duckserver/internal/compat"
	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// A session must see DuckDB as its worker's own instance would show it. So some
// built-in functions have replacements in a hidden catalog. A temporary macro
// leads to each, because those are found whatever the search path is.
const (
	builtinCatalog = "__builtin"
	// ownMark is in the definition of each of those temporary macros, and keeps
	// it out of duckdb_functions().
	ownMark = "__own"

	ownPrefix = "getvariable('worker_prefix')::VARCHAR"
	// Rows of the worker's memory catalog that the shared one has too.
	repeated      = "database_name = " + ownPrefix + " || 'memory'"
	repeatedTable = repeated + " AND table_name = '" + ownTable + "'"
)

// listing says how a function that lists catalog entries is changed.
type listing struct {
	oids   []string // columns that are private to a worker for entries in the lake
	sql    string   // a column that can hold made-up names
	hidden string   // a condition for rows to leave out
	other  string   // one more changed column
	source string   // what is read in place of the function
	extra  string   // an added column
}

var listings = map[string]listing{
	"duckdb_databases":   {hidden: repeated},
	"duckdb_schemas":     {oids: []string{"oid"}, hidden: "internal AND " + repeated},
	"duckdb_tables":      {oids: []string{"schema_oid", "table_oid"}, sql: "sql", source: countedTables, hidden: repeatedTable},
	"duckdb_views":       {oids: []string{"schema_oid", "view_oid"}, sql: "sql"},
	"duckdb_columns":     {oids: []string{"schema_oid", "table_oid"}, hidden: "f.comment = '" + brokenMark + "' OR " + repeatedTable},
	"duckdb_constraints": {oids: []string{"schema_oid", "table_oid"}},
	"duckdb_indexes":     {oids: []string{"schema_oid", "table_oid", "index_oid"}, sql: "sql"},
	"duckdb_sequences":   {oids: []string{"schema_oid", "sequence_oid"}, sql: "sql"},
	"duckdb_functions": {
		sql: "macro_definition",
		// duckgres needs no variable to scope a login, so its macros show none.
		source: "(SELECT * REPLACE (replace(macro_definition, 'getvariable(''" + compat.ScopeVariable + "'')', " +
			"'scope()') AS macro_definition) FROM system.main.duckdb_functions())",
		hidden: "function_name = '" + countScan + "' OR database_name = 'temp' AND contains(macro_definition, '" + ownMark + "')",
	},
	"duckdb_types": {
		oids: []string{"schema_oid"}, hidden: "internal AND " + repeated,
		// DuckDB gives the built-in types' OIDs in the first database alone, which here may be a hidden one.
		source: "(SELECT * REPLACE (CASE WHEN database_name = '" + metaCatalog + "' AND NOT internal THEN (hash(" + ownPrefix + ") % 100000)::BIGINT " +
			"WHEN NOT internal THEN type_oid WHEN database_name = 'ducklake' AND schema_name = 'main' " +
			"THEN max(type_oid) FILTER (WHERE internal) OVER (PARTITION BY lower(type_name)) END AS type_oid) FROM system.main.duckdb_types())",
		// A built-in type is spelled as it was first looked up, which here can depend on other workers.
		other: "CASE WHEN internal THEN lower(type_name) ELSE type_name END AS type_name",
	},
}

// query returns the replacement's body.
func (l listing) query(function string) string {
	columns := []string{withoutPrefix("database_name") + " AS database_name"}
	for _, oid := range l.oids {
		columns = append(columns, fmt.Sprintf(
			"CASE database_name WHEN 'ducklake' THEN %s + getvariable('oid_offset')::BIGINT ELSE %[1]s END AS %[1]s", oid))
	}
	if l.sql != "" {
		columns = append(columns, fmt.Sprintf(`replace(%s, '%s', '"system"') AS %s`, withoutPrefix(l.sql), builtinCatalog, l.sql))
	}
	if l.other != "" {
		columns = append(columns, l.other)
	}
	where := fmt.Sprintf("(starts_with(f.database_name, %s) OR NOT starts_with(f.database_name, '%s'))", ownPrefix, privatePrefix)
	if l.hidden != "" {
		where += " AND (" + l.hidden + ") IS NOT TRUE"
	}
	return fmt.Sprintf("SELECT * REPLACE (%s), %s FROM %s f WHERE %s",
		strings.Join(columns, ", "), l.extra, cmp.Or(l.source, "system.main."+function+"()"), where)
}

func withoutPrefix(column string) string { return "replace(" + column + ", " + ownPrefix + ", '')" }

// isReplaced reports whether a built-in function has a replacement.
func isReplaced(function string) bool {
	_, ok := listings[function]
	return ok
}

// createBuiltins fills the hidden catalog.
func (l *Lake) createBuiltins(ctx context.Context, opts Options) error {
	if err := l.scans.register(ctx, l.connector); err != nil {
		return err
	}
	var s script
	s.add("ATTACH ':memory:' AS %s (HIDDEN true)", builtinCatalog)
	for function, listing := range listings {
		if opts.ExtraColumn && function == "duckdb_tables" {
			listing.extra = "column_count AS stored_column_count"
		}
		if opts.Fork && function == "duckdb_tables" {
			listing.other = "CASE WHEN estimated_size > 0 OR database_name <> 'ducklake' THEN estimated_size END AS estimated_size"
		}
		if opts.UnboundViews && function == "duckdb_views" {
			listing.other = "database_name <> 'ducklake' AS is_bound"
		}
		if function == "duckdb_databases" {
			// In duckgres this is the address of the metadata database, and so differs between lakes.
			listing.other = "if(database_name = 'ducklake', " + sqltext.QuoteString(opts.Dir) + ", path) AS path"
		}
		s.add("CREATE MACRO %s.%s() AS TABLE %s", builtinCatalog, function, listing.query(function))
	}
	return l.keeper.exec(ctx, strings.Join(s, ";\n"))
}

const createOwn = "CREATE TEMP MACRO IF NOT EXISTS "

// ownMacros returns the SQL that gives a connection those of the temporary macros that it lacks.
func (l *Lake) ownMacros() script {
	var s script
	for _, function := range slices.Sorted(maps.Keys(listings)) {
		s.add(createOwn+"%s() AS TABLE FROM %s.main.%[1]s() %[3]s", function, builtinCatalog, ownMark)
	}
	s.add(createOwn+"ducklake_current_snapshot(lake) AS TABLE FROM (SELECT getvariable('pinned_snapshot')::UBIGINT AS id) %s", ownMark)
	s.add(createOwn+"ducklake_snapshots(lake) AS TABLE SELECT snapshot_id, snapshot_time, schema_version FROM %s.ducklake_snapshot %s",
		l.qualifiedMetaSchema(), ownMark)
	return s
}

// restoreMacro makes the temporary macro again that a statement has dropped, if it is one of those.
func (s *Session) restoreMacro(ctx context.Context, drop statement) error {
	for _, create := range s.lake.ownMacros() {
		if name, _, _ := strings.Cut(strings.TrimPrefix(create, createOwn), "("); drop.tokens.Mentions(name) {
			return s.conn.exec(context.WithoutCancel(ctx), create)
		}
	}
	return nil
}
