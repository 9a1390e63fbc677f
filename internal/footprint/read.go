package footprint

import (
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
)

// A Read is the footprint of a catalog read: the tables and schemas that its answer depends on. The zero value depends
// on everything.
type Read struct {
	// names has those tables and schemas. It is empty if the answer depends on everything.
	names []name
	// beyondNames is set if the answer has more than the names of tables, for example their columns. If one of the
	// names is a view's, such an answer depends on everything, since a view's columns can come from any table.
	beyondNames bool
}

// OfRead returns the footprint of a planned statement when it runs with the given arguments. There must be an argument
// for each of the statement's parameters, in text format.
func OfRead(plan *planner.Plan, params [][]byte) Read {
	if len(plan.Subjects) == 0 {
		return Read{}
	}
	names := make([]name, len(plan.Subjects))
	for i, subject := range plan.Subjects {
		schema := valueOf(subject.Schema, subject.Pattern, params)
		table := valueOf(subject.Table, subject.Pattern, params)
		names[i] = nameOf(schema, table)
		if names[i].isEverything() {
			return Read{}
		}
	}
	// A new table named like one of these catalog relations would take its place in the statement, and so change the
	// answer.
	for _, relation := range plan.Reach.Hideable {
		names = append(names, nameOf("", relation))
	}
	return Read{names: names, beyondNames: !plan.NamesOnly}
}

// valueOf returns the text with which a statement compares a schema's or table's name. It returns "", which stands for
// any name, if the text is a LIKE pattern with a wildcard or an escape in it.
func valueOf(key planner.Key, isPattern bool, params [][]byte) string {
	text := key.Literal
	if key.Param > 0 {
		text = string(params[key.Param-1])
	}
	if isPattern && strings.ContainsAny(text, `%_\`) {
		return ""
	}
	return text
}

// Narrow reports whether the read is limited to certain tables or schemas, instead of depending on everything.
func (r Read) Narrow() bool {
	return len(r.names) > 0
}

// NeedsViews reports whether the footprint holds only if none of its names is a view's. The caller then has to know the
// lake's views before it relies on the footprint.
func (r Read) NeedsViews() bool {
	return r.Narrow() && r.beyondNames
}

// HasOnlyTables reports whether each of the footprint's names is that of a single table, which accept accepts.
// accept gets the names in lower case, and cut short if they are very long.
func (r Read) HasOnlyTables(accept func(table string) bool) bool {
	for _, n := range r.names {
		if n.table == "" || !accept(n.table) {
			return false
		}
	}
	return r.Narrow()
}
