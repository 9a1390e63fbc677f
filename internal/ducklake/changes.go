package ducklake

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/wire"
)

// The most snapshots, and the most altered tables, that are worth following one by one.
const maxSnapshots, maxAltered = 20_000, 1000

// ErrWideChange reports that anything in the catalog may have changed.
var ErrWideChange = errors.New("the changes are too many, have expired, or may touch anything")

// rowChanges are DuckLake's words for the changes that leave the catalog as it is.
const rowChanges = `inserted_into_table|deleted_from_table|inlined_insert|inlined_delete|inline_flush|flushed_inlined|` +
	`compacted_table|merge_adjacent|rewrite_delete`

// changeMade matches the first entry of a snapshot's changes_made: its kind, and an ID or a quoted name.
var changeMade = regexp.MustCompile(`^([a-z_]+):(\d+|(?:"[^"]*"\.?)+)(?:,|$)`)

var rowChange = regexp.MustCompile(`^(?:` + rowChanges + `)$`)

// Step reads what was committed after the snapshot from, up to and including to. Its work
// grows with those snapshots and with the lake's views. Only the metadata database itself
// goes through the rows of all tables, since they have no index.
func (m Metadata) Step(from, to int64, query func(sql string) (*wire.Result, error)) (*footprint.Step, error) {
	if to-from > maxSnapshots {
		return nil, ErrWideChange
	}
	var altered []string
	if to > from {
		result, err := query(m.changesMade(from, to))
		if err != nil {
			return nil, err
		}
		if altered, err = alteredTables(result.Text()); err != nil {
			return nil, err
		}
	}
	result, err := query(m.changedNames(from, to, altered))
	if err != nil {
		return nil, err
	}
	return parseStep(result.Text(), to-from+1)
}

// changesMade returns the statement whose rows alteredTables reads. All changes of rows alone give one.
func (m Metadata) changesMade(from, to int64) string {
	return m.query(fmt.Sprintf("SELECT DISTINCT regexp_replace(coalesce(changes_made, ''), '^((%s):[0-9]+,?)+$', 'inlined_insert:0') AS changes "+
		"FROM %sducklake_snapshot_changes WHERE snapshot_id > %d AND snapshot_id <= %d", rowChanges, m.prefix(), from, to))
}

// alteredTables returns the IDs of the tables that have changed without a new row for their
// name. All other names are found by their rows, since changes_made lacks a rename's old one.
func alteredTables(changes [][]string) (ids []string, err error) {
	if len(changes) == 0 {
		return nil, ErrWideChange
	}
	for _, row := range changes {
		for rest := row[0]; ; {
			entry := changeMade.FindStringSubmatch(rest)
			if entry == nil {
				return nil, ErrWideChange
			}
			switch entry[1] {
			case "altered_table", "altered_view":
				if _, err := strconv.ParseInt(entry[2], 10, 64); err != nil {
					return nil, ErrWideChange
				}
				ids = append(ids, entry[2])
			case "created_table", "created_view", "created_schema", "dropped_table", "dropped_view", "dropped_schema":
			default: // such as a macro, which can take the place of a function in any statement
				if !rowChange.MatchString(entry[1]) {
					return nil, ErrWideChange
				}
			}
			if rest = rest[len(entry[0]):]; rest == "" {
				break
			}
		}
	}
	slices.Sort(ids)
	if ids = slices.Compact(ids); len(ids) > maxAltered {
		return nil, ErrWideChange
	}
	return ids, nil
}

// changedNames returns the statement whose rows parseStep reads. Expiry deletes the rows that
// only expired snapshots see, so it also counts the snapshots, in the same transaction.
func (m Metadata) changedNames(from, to int64, altered []string) string {
	within := func(column string) string { return fmt.Sprintf("%s > %d AND %[1]s <= %[3]d", column, from, to) }
	// Each condition has a branch of its own, so that each can use an index.
	var conditions []string
	if to > from {
		conditions = []string{within("begin_snapshot"), within("end_snapshot")}
	}
	viewChanged := fmt.Sprintf("begin_snapshot > %d OR end_snapshot <= %d", from, to)
	if ids := strings.Join(altered, ", "); ids != "" {
		conditions, viewChanged = append(conditions, "table_id IN ("+ids+")"), viewChanged+" OR view_id IN ("+ids+")"
	}
	overlapping := fmt.Sprintf("begin_snapshot <= %d AND (end_snapshot IS NULL OR end_snapshot > %d)", to, from)
	rows := []string{
		fmt.Sprintf("SELECT 'snapshots' AS kind, count(*) AS id, '' AS name, false AS changed, false AS is_live_view "+
			"FROM %sducklake_snapshot WHERE snapshot_id >= %d AND snapshot_id <= %d", m.prefix(), from, to),
		fmt.Sprintf("SELECT 'schema', schema_id, schema_name, coalesce(begin_snapshot > %d OR end_snapshot <= %d, false), false FROM %sducklake_schema WHERE %s",
			from, to, m.prefix(), overlapping),
		fmt.Sprintf("SELECT 'relation', schema_id, view_name, coalesce(%s, false), coalesce(end_snapshot > %d, true) FROM %sducklake_view WHERE %s",
			viewChanged, to, m.prefix(), overlapping),
	}
	for _, condition := range conditions {
		rows = append(rows, fmt.Sprintf("SELECT 'relation', schema_id, table_name, true, false FROM %sducklake_table WHERE %s AND %s",
			m.prefix(), condition, overlapping))
	}
	return m.query(strings.Join(rows, " UNION ALL "))
}

func parseStep(rows [][]string, snapshots int64) (*footprint.Step, error) {
	step, schemas, whole := &footprint.Step{}, map[string][]string{}, false
	for _, row := range rows {
		if len(row) != 5 {
			return nil, fmt.Errorf("a row of the changes has %d values, not 5", len(row))
		}
		switch kind, id, name, changed := row[0], row[1], row[2], row[3] == "t"; kind {
		case "snapshots":
			whole = id == strconv.FormatInt(snapshots, 10)
		case "schema":
			if schemas[id] = append(schemas[id], name); changed {
				step.Schemas = append(step.Schemas, name)
			}
		}
	}
	for _, row := range rows {
		kind, id, name, changed, isLiveView := row[0], row[1], row[2], row[3] == "t", row[4] == "t"
		if kind != "relation" {
			continue
		}
		if len(schemas[id]) == 0 {
			return nil, ErrWideChange
		}
		relation := footprint.Relation{Schema: schemas[id][0], Name: name}
		if changed {
			step.Relations = append(step.Relations, relation)
		}
		if isLiveView {
			step.Views = append(step.Views, relation)
		}
	}
	for _, names := range schemas {
		whole = whole && len(names) == 1 // a schema with two names has been renamed, with all its tables
	}
	if !whole {
		return nil, ErrWideChange
	}
	return step, nil
}
