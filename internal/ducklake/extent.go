package ducklake

// An Extent is the size of a lake, in the terms that decide how long a scan takes.
type Extent struct {
	// Tables is the number of tables in the lake.
	Tables int
	// Columns is the number of columns that have statistics, all of which a scan fetches.
	Columns int
}

// countColumns returns the subquery that gives [Extent.Columns]. It takes no snapshot, since DuckLake keeps only
// the newest statistics.
func (m Metadata) countColumns() string {
	return subquery("SELECT count(*) FROM", m.table("ducklake_table_column_stats"))
}
