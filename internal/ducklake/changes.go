package ducklake

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/wire"
)

// A step with more snapshots or more altered tables than these limits counts as a change of everything. Reading
// so many changes one by one would cost more than the cached answers are worth.
const (
	maxSnapshots = 20_000
	maxAltered   = 1000
)

// ErrWideChange reports that the changes cannot be narrowed down to some tables, so that the caller has to assume
// that anything in the catalog has changed.
var ErrWideChange = errors.New("the changes are too many, have expired, or may touch anything")

// Step finds out which tables, views and schemas were changed after the snapshot from, up to and including the
// snapshot to. It runs at most two statements through query.
//
// Their results grow with the changes and with the lake's schemas and views, but not with its unchanged tables.
// The metadata database itself still goes through the rows of all tables, since DuckLake makes no index on them.
func (m Metadata) Step(from, to int64, query func(sql string) (*wire.Result, error)) (*footprint.Step, error) {
	if to-from > maxSnapshots {
		return nil, ErrWideChange
	}
	var altered []string
	if to > from {
		changes, err := query(m.changesMade(from, to))
		if err != nil {
			return nil, err
		}
		altered, err = alteredTables(changes.Text())
		if err != nil {
			return nil, err
		}
	}
	names, err := query(m.changedNames(from, to, altered))
	if err != nil {
		return nil, err
	}
	return parseStep(names.Text(), to-from+1)
}

// rowChanges is a pattern for the kinds of change, in DuckLake's words, that affect only a table's rows or files.
// They leave the catalog as it is.
const rowChanges = `inserted_into_table|deleted_from_table|` +
	`inlined_insert|inlined_delete|inline_flush|flushed_inlined|` +
	`compacted_table|merge_adjacent|rewrite_delete`

var (
	// rowChange matches one whole kind of change that leaves the catalog as it is.
	rowChange = regexp.MustCompile(`^(?:` + rowChanges + `)$`)
	// firstChange matches the first entry in a snapshot's list of changes, such as altered_table:12 or
	// created_table:"s"."t", and the comma after it. It captures the kind, and the ID or quoted name.
	firstChange = regexp.MustCompile(`^([a-z_]+):(\d+|(?:"[^"]*"\.?)+)(?:,|$)`)
)

// alteredTables reads the rows of [Metadata.changesMade], and returns the IDs of the tables and views that were
// altered under the same name. Such a change adds no row to ducklake_table or ducklake_view, so only these lists
// show it.
func alteredTables(changes [][]string) ([]string, error) {
	if len(changes) == 0 {
		return nil, ErrWideChange // Every snapshot has a list of changes, so these have expired.
	}
	var ids []string
	for _, row := range changes {
		inSnapshot, err := alteredInSnapshot(row[0])
		if err != nil {
			return nil, err
		}
		ids = append(ids, inSnapshot...)
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	if len(ids) > maxAltered {
		return nil, ErrWideChange
	}
	return ids, nil
}

// alteredInSnapshot returns the IDs of the altered tables and views in one snapshot's list of changes. The error is
// [ErrWideChange] if the list is empty or has an entry that is not understood.
func alteredInSnapshot(list string) ([]string, error) {
	var ids []string
	for {
		entry := firstChange.FindStringSubmatch(list)
		if entry == nil {
			return nil, ErrWideChange
		}
		kind := entry[1]
		subject := entry[2]
		switch kind {
		case "altered_table", "altered_view":
			if !isInteger(subject) {
				return nil, ErrWideChange
			}
			ids = append(ids, subject)
		case "created_table", "created_view", "created_schema", "dropped_table", "dropped_view", "dropped_schema":
			// These names are read from the metadata tables instead, since the list lacks a rename's old name.
		default:
			// Any other change of the catalog may affect any statement. A new macro, for example, can take the
			// place of a function.
			if !rowChange.MatchString(kind) {
				return nil, ErrWideChange
			}
		}
		list = list[len(entry[0]):]
		if list == "" {
			return ids, nil
		}
	}
}

// A stepRow is one row of the result of [Metadata.changedNames].
type stepRow struct {
	// kind is "schema", "relation" for a table or view, or "snapshots" for the row that counts the snapshots.
	kind string
	// id is a schema's own ID, the ID of a relation's schema, or the count of snapshots.
	id string
	// name is the stored name of the schema or relation.
	name string
	// changed is set if the schema or relation was created, altered, renamed or dropped during the step.
	changed bool
	// isLiveView is set for a view that exists at the end of the step.
	isLiveView bool
}

// parseStep reads the rows of [Metadata.changedNames]. snapshots is how many the step has if none has expired.
func parseStep(texts [][]string, snapshots int64) (*footprint.Step, error) {
	rows, err := parseStepRows(texts)
	if err != nil {
		return nil, err
	}
	if countedSnapshots(rows) != number(snapshots) {
		return nil, ErrWideChange
	}
	schemaNames, err := schemaNamesByID(rows)
	if err != nil {
		return nil, err
	}

	step := &footprint.Step{}
	for _, row := range rows {
		switch row.kind {
		case "schema":
			if row.changed {
				step.Schemas = append(step.Schemas, row.name)
			}
		case "relation":
			schema, ok := schemaNames[row.id]
			if !ok {
				return nil, ErrWideChange
			}
			relation := footprint.Relation{Schema: schema, Name: row.name}
			if row.changed {
				step.Relations = append(step.Relations, relation)
			}
			if row.isLiveView {
				step.Views = append(step.Views, relation)
			}
		}
	}
	return step, nil
}

func parseStepRows(texts [][]string) ([]stepRow, error) {
	rows := make([]stepRow, len(texts))
	for i, text := range texts {
		if len(text) != 5 {
			return nil, fmt.Errorf("a row of the changes has %d values, not 5", len(text))
		}
		rows[i] = stepRow{
			kind:       text[0],
			id:         text[1],
			name:       text[2],
			changed:    text[3] == "t",
			isLiveView: text[4] == "t",
		}
	}
	return rows, nil
}

// countedSnapshots returns how many of a step's snapshots the upstream has found, or "" if no row says so.
func countedSnapshots(rows []stepRow) string {
	count := ""
	for _, row := range rows {
		if row.kind == "snapshots" {
			count = row.id
		}
	}
	return count
}

// schemaNamesByID maps the ID of each schema in a step to its name. A schema with two rows has been renamed, which
// changes the full name of every table in it, so the error is then [ErrWideChange].
func schemaNamesByID(rows []stepRow) (map[string]string, error) {
	names := map[string]string{}
	for _, row := range rows {
		if row.kind != "schema" {
			continue
		}
		if _, seen := names[row.id]; seen {
			return nil, ErrWideChange
		}
		names[row.id] = row.name
	}
	return names, nil
}
