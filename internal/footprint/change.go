package footprint

import (
	"slices"
	"strings"
)

// A Change is the footprint of some DDL: the tables, views and schemas that it may create, alter or drop. A nil *Change
// stands for a change of everything, and all methods accept it. No method modifies a Change, so it can be shared.
type Change struct{ names []name }

// Nothing is the footprint of statements that have no DDL. It touches no read.
var Nothing = &Change{}

// maxNames is the most names that a Change holds. DDL with more counts as a change of everything, which keeps the
// comparison with a read cheap.
const maxNames = 64

// catalogNames are the qualifiers that duckgres may take for a catalog instead of a schema, as in ducklake.orders. Such
// a table can be in any schema.
var catalogNames = []string{"ducklake", "memory", "temp", "pg_temp", "system"}

// OfSQL returns the footprint of the DDL in a text, which may have several statements, as duckgres would run it. It
// returns nil if the DDL may change anything.
func OfSQL(sql string) *Change {
	targets, known := Targets(sql)
	if !known || len(targets) > maxNames {
		return nil
	}
	names := make([]name, len(targets))
	for i, target := range targets {
		names[i] = nameOfTarget(target)
	}
	return &Change{names: names}
}

// nameOfTarget returns the name under which a target of DDL goes into a footprint.
func nameOfTarget(target Target) name {
	// The target's strings are parts of the statement. Copies keep a Change from holding on to that whole text.
	n := nameOf(strings.Clone(target.Schema), strings.Clone(target.Table))
	isSchema := n.table == ""
	switch {
	case isSchema && !target.Contents:
		n.table = schemaItself
	case !isSchema && slices.Contains(catalogNames, n.schema):
		n.schema = ""
	}
	return n
}

// And returns the footprint of two changes together.
func (c *Change) And(other *Change) *Change {
	if c == nil || other == nil {
		return nil
	}
	if len(c.names) == 0 {
		return other
	}
	// Clip makes the first append copy the names, so that it cannot write into an array that another Change uses.
	names := slices.Clip(c.names)
	for _, n := range other.names {
		if !slices.Contains(names, n) {
			names = append(names, n)
		}
	}
	switch {
	case len(names) == len(c.names):
		return c
	case len(names) > maxNames:
		return nil
	default:
		return &Change{names: names}
	}
}

// Size returns an estimate of the bytes that the change keeps alive. It is generous for names of a usual length.
func (c *Change) Size() int {
	const perName = 256
	if c == nil {
		return 0
	}
	return perName * len(c.names)
}

// TouchesTable reports whether the change may create, alter or drop a table or view. An empty schema stands for any.
func (c *Change) TouchesTable(schema, table string) bool {
	if c == nil {
		return true
	}
	return slices.ContainsFunc(c.names, nameOf(schema, table).overlaps)
}

// Touches reports whether the change may alter the answer of a read with the footprint r.
//
// It only compares names, and so does not notice that a view's columns change with the tables beneath it. The caller
// has to rule that out, for example with [Log.Isolated].
func (c *Change) Touches(r Read) bool {
	if c == nil {
		return true
	}
	if !r.Narrow() {
		return len(c.names) > 0
	}
	for _, changed := range c.names {
		if slices.ContainsFunc(r.names, changed.overlaps) {
			return true
		}
	}
	return false
}
