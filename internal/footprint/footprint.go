// Package footprint says which catalog answers a change can touch, so that the others outlive
// it. It does no I/O.
//
// A [Read] is what an answer depends on. A [Change] comes from a statement's text, and
// [Pending] keeps those that are under way or recent. A [Log] keeps what DuckLake's
// metadata says has been committed. Everything here errs towards the wider footprint.
//
// An answer depends on the tables or schemas to which its statement limits every relation, also while
// they are absent. A name counts if it is compared by =, IN, or a LIKE without wildcards. Any other answer
// depends on everything, and so does one about a view's columns, which can come from anywhere.
//
// A change touches everything if its text does not name its targets, if it is to a macro, or if it
// cannot be followed: more than 20,000 snapshots or 1,000 altered tables at once, expiry, or a restore.
package footprint

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/catproxy/catproxy/internal/planner"
)

// A name is a table or view, in a form that is equal for all spellings that may mean
// it. An empty part stands for any.
type name struct{ schema, table string }

// schemaItself is the table in the name of a schema without its contents. No SQL can spell it.
const schemaItself = "\x00"

func nameOf(schema, table string) name {
	if schema = fold(schema); schema == "public" {
		schema = "main"
	}
	return name{schema, fold(table)}
}

// fold also cuts a name, since duckgres's parser cuts those beyond 63 bytes in some
// statements and not in others.
func fold(text string) string {
	const kept = 56
	text = text[:min(len(text), kept)]
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		text = strings.ToUpper(text) // some letters have two lower-case forms
	}
	return strings.ToLower(text)
}

func (n name) overlaps(other name) bool {
	return (n.schema == "" || other.schema == "" || n.schema == other.schema) &&
		(n.table == "" || other.table == "" || n.table == other.table)
}

// A Read is the tables and schemas that an answer depends on. The zero value depends on everything.
type Read struct {
	names []name
	// columns is set if it depends on more than their names, and so, for a view, on everything.
	columns bool
}

// OfRead returns the footprint of a plan's answer for the given arguments, which must be text.
func OfRead(plan *planner.Plan, params [][]byte) Read {
	r := Read{names: make([]name, len(plan.Subjects)), columns: !plan.NamesOnly}
	for i, subject := range plan.Subjects {
		value := func(key planner.Key) string {
			text := key.Literal
			if key.Param > 0 {
				text = string(params[key.Param-1])
			}
			if subject.Pattern && strings.ContainsAny(text, `%_\`) {
				return ""
			}
			return text
		}
		if r.names[i] = nameOf(value(subject.Schema), value(subject.Table)); r.names[i] == (name{}) {
			return Read{}
		}
	}
	for _, relation := range plan.Reach.Hideable {
		if r.Narrow() { // A new table of that name would take the relation's place.
			r.names = append(r.names, nameOf("", relation))
		}
	}
	return r
}

// Narrow reports whether r depends on less than everything.
func (r Read) Narrow() bool { return len(r.names) > 0 }

// NeedsViews reports whether it matters to r which names are those of views.
func (r Read) NeedsViews() bool { return r.Narrow() && r.columns }

// A Change is what some statements may create, alter or drop. It is never changed itself.
// A nil one stands for everything.
type Change struct{ names []name }

// Nothing is the Change of no statement.
var Nothing = &Change{}

// maxNames bounds those of one Change.
const maxNames = 64

// catalogs are the names that duckgres may take for a catalog's, where a schema's could stand.
var catalogs = []string{"ducklake", "memory", "temp", "pg_temp", "system"}

// OfSQL returns the footprint of the DDL in a text for duckgres.
func OfSQL(sql string) *Change {
	targets, known := Targets(sql)
	if !known || len(targets) > maxNames {
		return nil
	}
	c := &Change{names: make([]name, len(targets))}
	for i, target := range targets {
		n := nameOf(strings.Clone(target.Schema), strings.Clone(target.Table))
		switch {
		case n.table != "" && slices.Contains(catalogs, n.schema):
			n.schema = ""
		case n.table == "" && !target.Contents:
			n.table = schemaItself
		}
		c.names[i] = n
	}
	return c
}

// And returns the footprint of both changes.
func (c *Change) And(other *Change) *Change {
	switch {
	case c == nil || other == nil:
		return nil
	case len(c.names) == 0:
		return other
	}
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
	}
	return &Change{names}
}

// Size returns an upper estimate of the bytes that c keeps alive.
func (c *Change) Size() int {
	const perName = 256
	if c == nil {
		return 0
	}
	return perName * len(c.names)
}

// TouchesTable reports whether c may change the table of that name.
func (c *Change) TouchesTable(schema, table string) bool {
	return c == nil || slices.ContainsFunc(c.names, nameOf(schema, table).overlaps)
}

// Touches reports whether c may change an answer of footprint r, which must not be about a view.
func (c *Change) Touches(r Read) bool {
	if c == nil {
		return true
	}
	return slices.ContainsFunc(c.names, func(n name) bool { return !r.Narrow() || slices.ContainsFunc(r.names, n.overlaps) })
}
