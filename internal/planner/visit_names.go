package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

// This file works out which column a name in the statement refers to.

// A level holds the names that one SELECT brings in. A name that it lacks is looked for in the levels of
// the enclosing queries.
type level struct {
	outer *level
	query *pg.SelectStmt
	// withQueries has the columns of the query's WITH queries, by name.
	withQueries map[string][]column
	// items are the entries of the query's FROM clause that have been visited so far.
	items []fromItem
}

// A fromItem is one entry of a FROM clause: a relation, a subquery, a WITH query or a function.
type fromItem struct {
	// name is what the query calls the item, which is its alias if it has one.
	name    string
	columns []column
	// isOccurrence is set if the item is among the facts' occurrences. occurrence is then its index there.
	isOccurrence bool
	occurrence   int
}

// answersTo reports whether a reference with the given qualifier, which may be empty, can mean the item.
func (item fromItem) answersTo(qualifier string) bool {
	return qualifier == "" || qualifier == item.name
}

// findWithQuery returns the columns of the innermost WITH query that has the given name.
func (l *level) findWithQuery(name string) (columns []column, found bool) {
	for ; l != nil; l = l.outer {
		if columns, ok := l.withQueries[name]; ok {
			return columns, true
		}
	}
	return nil, false
}

// hasItem reports whether this level or an enclosing one has a FROM item with the given name.
func (l *level) hasItem(name string) bool {
	for ; l != nil; l = l.outer {
		if slices.ContainsFunc(l.items, func(item fromItem) bool { return item.name == name }) {
			return true
		}
	}
	return false
}

// findColumn looks for a column in one level, and not in the enclosing ones. The qualifier may be empty.
func (v visitor) findColumn(l *level, qualifier, name string) (fromItem, column, bool) {
	v.budget.spend(len(l.items))
	for _, item := range l.items {
		if !item.answersTo(qualifier) {
			continue
		}
		if c, ok := v.columnCalled(name, item.columns); ok {
			return item, c, true
		}
	}
	return fromItem{}, column{}, false
}

// columnCalled returns the first of some columns that has the given name.
func (v visitor) columnCalled(name string, columns []column) (column, bool) {
	v.budget.spend(len(columns))
	for _, c := range columns {
		if c.name == name {
			return c, true
		}
	}
	return column{}, false
}

// columnRef visits a reference to a column, and returns the column's kind.
func (v visitor) columnRef(ref *pg.ColumnRef, at site) kind {
	item, c := v.resolve(ref, at)
	v.noteRead(item, c.name)
	if item.isOccurrence {
		v.columns[ref] = columnOf{item.occurrence, c.name}
	}
	return c.kind
}

// noteRead records that the statement reads a column of a FROM item, if that item is a relation.
func (v visitor) noteRead(item fromItem, name string) {
	if item.isOccurrence {
		o := &v.occurrences[item.occurrence]
		o.reads = append(o.reads, name)
	}
}

// resolve returns the column that a reference means, and the FROM item that has it. If there is no such
// column, the item is empty and the statement is not cached.
func (v visitor) resolve(ref *pg.ColumnRef, at site) (fromItem, column) {
	qualifier := qualifierOf(ref.Fields)
	name := lastName(ref.Fields)
	v.columnNames[name] = true
	for l := at.level; l != nil; l = l.outer {
		item, c, found := v.findColumn(l, qualifier, name)
		if found && !isStar(ref) {
			return item, c
		}
	}
	v.noteUnknownColumn(ref, at)
	return fromItem{}, column{kind: kindOther}
}

// noteUnknownColumn records a reference that could not be resolved. Any part of it may be what the statement
// reads: to DuckDB, a.b can be the field b of a column a, and c or c.* can be the whole row of an item c.
func (v visitor) noteUnknownColumn(ref *pg.ColumnRef, at site) {
	parts := ref.Fields
	if !isStar(ref) && at.level.hasItem(nameIn(parts[0])) {
		parts = parts[1:] // The first part only says which FROM item is meant.
	}
	for _, part := range parts {
		v.columnNames[nameIn(part)] = true
	}
	v.noteUncached(reason.UnknownColumn)
	v.noteMayFailOnRows(at) // The column's type is not known, so any use of it may be a conversion.
}

// star visits * or alias.* in a select list, and returns the columns that it stands for.
func (v visitor) star(ref *pg.ColumnRef, use rowUse, at site) []column {
	qualifier := qualifierOf(ref.Fields)
	var columns []column
	for _, item := range at.level.items {
		if !item.answersTo(qualifier) {
			continue
		}
		v.budget.spend(len(item.columns))
		columns = append(columns, item.columns...)
		if item.isOccurrence && use != asProof { // "EXISTS (SELECT * ...)" reads no column.
			v.occurrences[item.occurrence].readsAll = true
		}
	}
	if columns == nil {
		v.noteUncached(reason.UnknownColumn)
		v.columnNames[qualifier] = true // The qualifier may be an item of an outer query, or a struct column.
	}
	return columns
}
