package ducklake

// An Extent says how much a scan of the lake has to fetch.
type Extent struct {
	Tables int
	// Columns counts those that have statistics.
	Columns int
}

// countColumns returns the expression for [Extent.Columns]. Statistics have no history.
func (m Metadata) countColumns() string {
	return "(SELECT count(*) FROM " + m.prefix() + "ducklake_table_column_stats)"
}
