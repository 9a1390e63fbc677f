package ducklake

// A Version is the lake's catalog as of one snapshot. Its methods write the SQL that reads that catalog from the
// metadata tables.
//
// When snapshots expire, DuckLake deletes the rows that only they could see. So the caller may trust a result
// only if it finds afterwards that the snapshot, or a later one with the same catalog, is still there.
type Version struct {
	Metadata
	// Snapshot is the ID of the snapshot whose catalog is read.
	Snapshot int64
	// Audit is the audit of the same catalog, which names the rows that DuckLake skips. Results cannot be trusted
	// if it has [Audit.Clashes] set. If it is nil, no rows are skipped.
	Audit *Audit
}

// liveRows returns a subquery with those rows of a metadata table that the version's snapshot sees.
func (v Version) liveRows(table string) string {
	return subquery("SELECT * FROM", v.table(table), "WHERE", liveAt(v.Snapshot))
}

// tables returns a FROM item that joins the tables that DuckLake shows, as t, to their schemas, as s.
func (v Version) tables() string {
	from := clauses(
		v.liveRows("ducklake_table")+" AS t",
		"JOIN "+v.liveRows("ducklake_schema")+" AS s ON s.schema_id = t.schema_id",
	)
	if v.Audit != nil && len(v.Audit.ghosts) > 0 {
		from += " AND t.table_id NOT IN (" + commaList(v.Audit.ghosts...) + ")"
	}
	return from
}

// comments returns a subquery with the columns object_id and remark, which has the comment of each object that
// has one. DuckLake stores a comment as a tag, and skips a tag that has no value.
func (v Version) comments() string {
	return subquery(
		"SELECT object_id, min(value) AS remark",
		"FROM "+v.liveRows("ducklake_tag")+" AS g",
		"WHERE key = 'comment' AND value IS NOT NULL",
		"GROUP BY object_id",
	)
}

// rowCounts returns a subquery with the columns table_id, least_rows and most_rows. DuckLake keeps no history of
// row counts, so they are those of the newest snapshot.
//
// A table can have several rows of statistics. DuckLake skips those that lack a count or a size, and takes
// whichever of the rest comes first. So the count that it shows is known only if the least and the most agree.
func (v Version) rowCounts() string {
	return subquery(
		"SELECT table_id, min(record_count) AS least_rows, max(record_count) AS most_rows",
		"FROM "+v.table("ducklake_table_stats"),
		"WHERE record_count IS NOT NULL AND file_size_bytes IS NOT NULL",
		"GROUP BY table_id",
	)
}

// widths returns a subquery with the columns table_id and width, which is the table's number of columns. The
// fields of a nested column have rows of their own in the metadata, and are not counted.
func (v Version) widths() string {
	return subquery(
		"SELECT table_id, count(*) AS width",
		"FROM "+v.liveRows("ducklake_column")+" AS c",
		"WHERE parent_column IS NULL",
		"GROUP BY table_id",
	)
}

// CommentedTables returns a query of the schema and name of each table that has a comment.
func (v Version) CommentedTables() string {
	return v.query(clauses(
		"SELECT schema_name, table_name",
		"FROM "+v.tables(),
		"JOIN "+v.comments()+" AS c ON c.object_id = t.table_id",
	))
}

// RowCountsInDoubt returns a query that has a row if the row counts in the metadata tables may differ from those
// that DuckLake shows at the version's snapshot.
func (v Version) RowCountsInDoubt() string {
	// Any later commit may have overwritten a count.
	laterSnapshots := subquery(
		"SELECT 1 FROM "+v.table("ducklake_snapshot"),
		"WHERE snapshot_id > "+number(v.Snapshot),
	)
	// If a table has two different counts, nothing tells which of them DuckLake has taken.
	tablesWithTwoCounts := subquery(
		"SELECT 1 FROM "+v.rowCounts()+" AS n",
		"JOIN "+v.liveRows("ducklake_table")+" AS t ON t.table_id = n.table_id",
		"WHERE least_rows < most_rows",
	)
	return v.query(clauses(
		"SELECT 1 AS doubt",
		"WHERE EXISTS "+laterSnapshots,
		"OR EXISTS "+tablesWithTwoCounts,
	))
}
