package cache

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A draft is a change that an actor is making up: the state after it, and its SQL.
type draft struct {
	*actor
	next *layout
	sql  []string
}

// scopedChanges are the kinds of change. One that does not fit the state adds no SQL.
var scopedChanges = map[string]func(*draft){
	"create table":      (*draft).createTable,
	"add column":        (*draft).addColumn,
	"rename column":     (*draft).renameColumn,
	"replace table":     (*draft).replaceTable,
	"create view":       (*draft).createView,
	"drop":              (*draft).drop,
	"rename":            (*draft).rename,
	"swap":              (*draft).swap,
	"drop schema":       (*draft).dropSchema,
	"replace macro":     (*draft).replaceMacro,
	"change nothing":    (*draft).changeNothing,
	"change under view": (*draft).changeUnderView,
}

func (d *draft) add(format string, args ...any) { d.sql = append(d.sql, fmt.Sprintf(format, args...)) }

// find returns a random place for which ok holds.
func (d *draft) find(ok func(place) bool) (place, bool) {
	for _, i := range d.rand.Perm(len(d.plot.places)) {
		if p := d.plot.places[i]; ok(p) {
			return p, true
		}
	}
	return place{}, false
}

func (d *draft) isTaken(p place) bool { _, ok := d.next.relations[p]; return ok }
func (d *draft) isFree(p place) bool  { return !d.isTaken(p) }
func (d *draft) isTable(p place) bool { return d.isTaken(p) && !d.next.relations[p].isView }

func (d *draft) kind(p place) string {
	if d.isTable(p) {
		return "TABLE"
	}
	return "VIEW"
}

// spell returns one of the names by which duckgres finds an existing relation.
func (d *draft) spell(p place) string {
	return choose(d.rand, []string{p.String(), "ducklake." + p.String(), fmt.Sprintf("%q.%q", strings.ToUpper(p.schema), strings.ToUpper(p.name))})
}

func (d *draft) newColumn() string {
	d.columnsMade++
	return fmt.Sprintf("c%07d", d.columnsMade)
}

func (d *draft) put(p place, r relation) {
	if !d.next.schemas[p.schema] {
		d.add("CREATE SCHEMA %s", p.schema)
	}
	r.told = d.next.told
	d.next.schemas[p.schema], d.next.relations[p] = true, r
}

func (d *draft) createTable() {
	for range 3 { // which makes up for what other changes drop
		if p, ok := d.find(d.isFree); ok && len(d.next.relations) < len(d.plot.places)-3 {
			column := d.newColumn()
			d.put(p, relation{columns: column})
			d.add("CREATE TABLE %s%s (%s int)", choose(d.rand, []string{"", "IF NOT EXISTS "}), p, column)
		}
	}
}

func (d *draft) addColumn() {
	if p, ok := d.find(d.isTable); ok {
		d.widen(p)
	}
}

func (d *draft) widen(p place) {
	table, column := d.next.relations[p], d.newColumn()
	table.columns += " " + column
	d.next.relations[p] = table
	d.add("ALTER TABLE %s ADD COLUMN %s int", d.spell(p), column)
}

func (d *draft) changeUnderView() {
	if view, ok := d.find(func(p place) bool { return d.isTable(d.next.relations[p].source) }); ok {
		d.widen(d.next.relations[view].source)
	}
}

func (d *draft) renameColumn() {
	if p, ok := d.find(d.isTable); ok {
		table, column := d.next.relations[p], d.newColumn()
		old := strings.Fields(table.columns)
		table.columns = strings.Join(append(slices.Clone(old[1:]), column), " ")
		d.next.relations[p] = table
		d.add("ALTER TABLE %s RENAME COLUMN %s TO %s", d.spell(p), old[0], column)
	}
}

func (d *draft) replaceTable() {
	if p, ok := d.find(d.isTable); ok {
		column := d.newColumn()
		d.put(p, relation{columns: column})
		d.add("CREATE OR REPLACE TABLE %s (%s int)", p, column)
	}
}

// createView makes or replaces a view of a table, of a view of a table, or of the macro.
func (d *draft) createView() {
	p, ok := d.find(func(p place) bool { return !d.isTable(p) })
	source, found := d.find(func(s place) bool { return s != p && (d.isTable(s) || d.isTable(d.next.relations[s].source)) })
	if !ok || !found {
		return
	}
	from := source.String()
	if d.next.macroColumn != "" && d.rand.IntN(5) == 0 {
		source, from = place{}, d.plot.macro+"()"
	}
	d.put(p, relation{isView: true, source: source})
	d.add("CREATE OR REPLACE VIEW %s AS SELECT * FROM %s", p, from)
}

func (d *draft) drop() {
	if p, ok := d.find(d.isTaken); ok {
		d.add("DROP %s %s", d.kind(p), d.spell(p))
		delete(d.next.relations, p)
	}
}

func (d *draft) move(from, to place) {
	d.add("ALTER %s %s RENAME TO %s", d.kind(from), d.spell(from), to.name)
	d.put(to, d.next.relations[from])
	delete(d.next.relations, from)
}

func (d *draft) rename() {
	from, ok := d.find(d.isTaken)
	if to, found := d.find(func(p place) bool { return p.schema == from.schema && d.isFree(p) }); ok && found {
		d.move(from, to)
	}
}

func (d *draft) swap() {
	a, ok := d.find(d.isTable)
	if b, found := d.find(func(p place) bool { return p.schema == a.schema && p != a && d.isTable(p) }); ok && found {
		aside := place{a.schema, "aside"}
		d.move(a, aside)
		d.move(b, a)
		d.move(aside, b)
	}
}

func (d *draft) dropSchema() {
	if schema := choose(d.rand, d.plot.schemas); d.next.schemas[schema] {
		d.add("DROP SCHEMA %s CASCADE", schema)
		delete(d.next.schemas, schema)
		maps.DeleteFunc(d.next.relations, func(p place, _ relation) bool { return p.schema == schema })
	}
}

// replaceMacro is rare, since it empties the cache and would hide what else is amiss.
func (d *draft) replaceMacro() {
	if d.next.macroColumn == "" || d.rand.IntN(4) == 0 {
		d.next.macroColumn = d.newColumn()
		d.add("CREATE OR REPLACE MACRO %s() AS TABLE SELECT 1 AS %s", d.plot.macro, d.next.macroColumn)
	}
}

// changeNothing is what a sink sends with each batch.
func (d *draft) changeNothing() {
	if p, ok := d.find(d.isTable); ok {
		d.add("CREATE SCHEMA IF NOT EXISTS %s", p.schema)
		d.add("CREATE TABLE IF NOT EXISTS %s (unused int)", p)
		d.add("INSERT INTO %s (%s) VALUES (1)", p, strings.Fields(d.next.relations[p].columns)[0])
	}
}
