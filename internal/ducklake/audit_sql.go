package ducklake

// Audit returns the statement that audits the lake's catalog as of a snapshot. [ParseAudit] reads its result.
// Each row has two texts: a kind, such as 'ghost', and a detail whose meaning depends on the kind.
func (m Metadata) Audit(snapshot int64) string {
	a := auditSQL{Metadata: m, snapshot: snapshot}
	return m.query(clauses(
		"WITH "+commaList(
			"ghosts AS "+a.ghosts(),
			"names AS "+a.names(),
		),
		unionAll(
			a.snapshotRow(),
			"SELECT 'ghost', CAST(table_id AS text) FROM ghosts",
			a.clashRows(),
			a.hidingRows(),
			a.viewRows(),
		),
	))
}

// An auditSQL writes the parts of the statement that [Metadata.Audit] returns.
type auditSQL struct {
	Metadata
	snapshot int64
}

// fromLive returns the FROM and WHERE clauses for those rows of a metadata table that the audited snapshot sees.
func (a auditSQL) fromLive(table string) string {
	return clauses("FROM", a.table(table), "WHERE", liveAt(a.snapshot))
}

// ghosts returns a subquery with the IDs of the tables that have a name but no columns.
func (a auditSQL) ghosts() string {
	itsColumns := subquery(
		"SELECT 1 FROM "+a.table("ducklake_column")+" AS c",
		"WHERE c.table_id = t.table_id AND "+liveAt(a.snapshot),
	)
	return subquery(
		"SELECT table_id FROM "+a.table("ducklake_table")+" AS t",
		"WHERE "+liveAt(a.snapshot),
		"AND NOT EXISTS "+itsColumns,
	)
}

// names returns a subquery with the kind, ID, parent and name of each table, view and schema. The parent of a
// table or view is its schema's ID, and that of a schema is -1.
func (a auditSQL) names() string {
	tables := clauses(
		"SELECT 'relation' AS kind, table_id AS id, schema_id AS parent, table_name AS name",
		a.fromLive("ducklake_table"),
		"AND table_id NOT IN (SELECT table_id FROM ghosts)",
	)
	views := "SELECT 'relation', view_id, schema_id, view_name " + a.fromLive("ducklake_view")
	schemas := "SELECT 'schema', schema_id, -1, schema_name " + a.fromLive("ducklake_schema")

	// DuckDB ignores the case of ASCII letters in names, but not that of other letters, as lower() would.
	const foldedName = "translate(name, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz')"
	return subquery(
		"SELECT kind, id, parent, "+foldedName+" AS name",
		"FROM "+subquery(unionAll(tables, views, schemas))+" AS spelt",
	)
}

// snapshotRow returns a query of the row 'snapshot', which has the number of tables. It is missing if the
// snapshot has expired.
func (a auditSQL) snapshotRow() string {
	countTables := subquery("SELECT CAST(count(*) AS text)", a.fromLive("ducklake_table"))
	return clauses(
		"SELECT 'snapshot' AS kind, "+countTables+" AS detail",
		"FROM "+a.table("ducklake_snapshot"),
		"WHERE snapshot_id = "+number(a.snapshot),
	)
}

// clashRows returns a query with a row 'clash' for each case in which the metadata tables contradict themselves.
func (a auditSQL) clashRows() string {
	const (
		oneNameTwice = "SELECT 'clash', '' FROM names GROUP BY parent, name HAVING count(*) > 1"
		oneIDTwice   = "SELECT 'clash', '' FROM names GROUP BY kind, id HAVING count(*) > 1"
	)
	twoComments := clauses(
		"SELECT 'clash', ''",
		a.fromLive("ducklake_tag"),
		"AND key = 'comment'",
		"GROUP BY object_id HAVING count(DISTINCT value) > 1",
	)
	return unionAll(oneNameTwice, oneIDTwice, twoComments)
}

// hidingRows returns a query of the lake's objects that could take the place of a catalog relation or a function.
// It has a row 'relation' for each table or view that is named like a catalog relation, and a row 'macro' for
// every macro.
func (a auditSQL) hidingRows() string {
	relations := clauses(
		"SELECT kind, name FROM names",
		"WHERE kind = 'relation' AND (name LIKE 'pg%' OR name LIKE 'duckdb%' OR name LIKE 'sqlite%')",
	)
	macros := "SELECT 'macro', lower(macro_name) " + a.fromLive("ducklake_macro")
	return unionAll(relations, macros)
}

// viewRows returns a query with two rows for each view: 'view name' has its name, and 'view' has its query.
func (a auditSQL) viewRows() string {
	return unionAll(
		"SELECT 'view name', view_name "+a.fromLive("ducklake_view"),
		"SELECT 'view', sql "+a.fromLive("ducklake_view"),
	)
}
