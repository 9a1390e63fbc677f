package ducklake

// A Macro is a pair of statements for a temporary table macro, which hides one of DuckDB's own functions for as long
// as it exists.
type Macro struct {
	// Create makes the macro. It must run in a transaction, so that the macro is never committed.
	Create string
	// Drop removes the macro. It succeeds also if there is none.
	Drop string
}

// tableMacro returns the statements for a temporary macro that takes no arguments and has the rows of query.
func tableMacro(name, query string) Macro {
	return Macro{
		Create: "CREATE OR REPLACE TEMP MACRO " + name + "() AS TABLE " + query,
		Drop:   "DROP MACRO TABLE IF EXISTS temp.main." + name,
	}
}

// HideMacros takes the place of duckdb_functions(), and leaves catproxy's own two macros out of that list. A
// statement that lists functions would otherwise show the light source to the client.
var HideMacros = tableMacro("duckdb_functions", clauses(
	"SELECT * FROM system.main.duckdb_functions()",
	"WHERE database_name <> 'temp' OR function_name NOT IN ('duckdb_tables', 'duckdb_functions')",
))

// NoTables takes the place of duckdb_tables(), and has no rows. It spares standalone duckgres the scan that it
// would run after a disconnect, only to see whether the lake can still be reached.
var NoTables = tableMacro("duckdb_tables", noTables)

// Macro returns the light source as a macro, for a transaction of catproxy's own. That transaction must stay open
// for as long as the macro exists.
func (l Light) Macro() Macro {
	return tableMacro("duckdb_tables", l.rowsFrom(l.listedTables()))
}

// MacroFor returns the light source as a macro, for the client's transaction in which pin was read.
//
// A worker can end an idle transaction without telling anyone, and the light source would then show an old state of
// the lake. So the macro checks when the current transaction began. In any but the pin's transaction, it has the rows
// of DuckDB's own duckdb_tables().
func (l Light) MacroFor(pin Pin) Macro {
	// DuckDB works these conditions out while it plans, and drops the branch that has no rows.
	inOtherTransaction := transactionStart + " <> " + number(pin.Began)
	inPinnedTransaction := transactionStart + " = " + number(pin.Began)
	return tableMacro("duckdb_tables", unionAll(
		scannedTables+" WHERE "+inOtherTransaction,
		l.rowsFrom(l.listedTables())+" WHERE "+inPinnedTransaction,
	))
}
