package ducklake

// changesMade returns the statement that reads DuckLake's own notes on what was changed, in the snapshots after
// from and up to to. Each row is one snapshot's list of changes, which [alteredTables] reads.
func (m Metadata) changesMade(from, to int64) string {
	// Most snapshots only change rows. Their lists are all replaced by the same short one, so that DISTINCT
	// leaves a single row for them, however many there are.
	const onlyRowChanges = "^((" + rowChanges + "):[0-9]+,?)+$"
	const shortened = "regexp_replace(coalesce(changes_made, ''), '" + onlyRowChanges + "', 'inlined_insert:0')"
	return m.query(clauses(
		"SELECT DISTINCT "+shortened+" AS changes",
		"FROM "+m.table("ducklake_snapshot_changes"),
		"WHERE snapshot_id > "+number(from)+" AND snapshot_id <= "+number(to),
	))
}

// changedNames returns the statement that reads the names of what has changed after the snapshot from and up to
// to, along with all schemas and views. altered has the IDs from [alteredTables]. Each row is a [stepRow].
func (m Metadata) changedNames(from, to int64, altered []string) string {
	s := stepSQL{Metadata: m, from: from, to: to, altered: altered}
	queries := []string{s.snapshotCount(), s.schemas(), s.views()}
	queries = append(queries, s.changedTables()...)
	return m.query(unionAll(queries...))
}

// A stepSQL writes the parts of the statement that [Metadata.changedNames] returns.
type stepSQL struct {
	Metadata
	// from is the last snapshot whose changes are already known.
	from int64
	// to is the last snapshot whose changes are wanted.
	to int64
	// altered has the IDs of the tables and views that have changed under the same name.
	altered []string
}

// snapshotCount returns a query of one row, which counts the step's snapshots with both ends included. When a
// snapshot expires, the rows that only it could see are deleted. The count shows whether that may have happened,
// and being in the same statement it sees the same state as the other rows.
func (s stepSQL) snapshotCount() string {
	return clauses(
		"SELECT 'snapshots' AS kind, count(*) AS id, '' AS name, false AS changed, false AS is_live_view",
		"FROM "+s.table("ducklake_snapshot"),
		"WHERE snapshot_id >= "+number(s.from)+" AND snapshot_id <= "+number(s.to),
	)
}

// addedOrEnded returns the condition that a row was added or ended during the step. Apply it only to rows that one
// of the step's snapshots sees. It is NULL instead of false for a row that has not ended.
func (s stepSQL) addedOrEnded() string {
	return "begin_snapshot > " + number(s.from) + " OR end_snapshot <= " + number(s.to)
}

// schemas returns a query of every schema that existed during the step. The unchanged ones are needed too, to
// turn a relation's schema ID into a name.
func (s stepSQL) schemas() string {
	changed := "coalesce(" + s.addedOrEnded() + ", false)"
	return clauses(
		selectList("'schema'", "schema_id", "schema_name", changed, "false"),
		"FROM "+s.table("ducklake_schema"),
		"WHERE "+liveAtAnyOf(s.from, s.to),
	)
}

// views returns a query of every view that existed during the step. The unchanged ones are needed too, since a
// step also reports which views there are at its end.
func (s stepSQL) views() string {
	hasChanged := s.addedOrEnded()
	if len(s.altered) > 0 {
		hasChanged += " OR view_id IN (" + commaList(s.altered...) + ")"
	}
	changed := "coalesce(" + hasChanged + ", false)"
	isLiveView := "coalesce(end_snapshot > " + number(s.to) + ", true)"
	return clauses(
		selectList("'relation'", "schema_id", "view_name", changed, isLiveView),
		"FROM "+s.table("ducklake_view"),
		"WHERE "+liveAtAnyOf(s.from, s.to),
	)
}

// changedTables returns the queries of the tables that were added, ended or altered during the step. Each of the
// three has a query of its own instead of an OR, so that each can use an index if the database has one.
func (s stepSQL) changedTables() []string {
	var conditions []string
	if s.to > s.from {
		conditions = append(conditions, s.duringStep("begin_snapshot"), s.duringStep("end_snapshot"))
	}
	if len(s.altered) > 0 {
		conditions = append(conditions, "table_id IN ("+commaList(s.altered...)+")")
	}
	var queries []string
	for _, condition := range conditions {
		queries = append(queries, clauses(
			"SELECT 'relation', schema_id, table_name, true, false",
			"FROM "+s.table("ducklake_table"),
			"WHERE "+condition,
			"AND "+liveAtAnyOf(s.from, s.to),
		))
	}
	return queries
}

// duringStep returns the condition that a column holds a snapshot after the step's first, up to and including its
// last.
func (s stepSQL) duringStep(column string) string {
	return column + " > " + number(s.from) + " AND " + column + " <= " + number(s.to)
}
