package planner

import (
	"slices"
	"strings"
)

// A Subject is a table, or a whole schema, on which an answer depends. A Key without a
// Role stands for any name. The statement may compare the names without regard to case.
type Subject struct {
	Schema, Table Key
	// Pattern is set if one of the names is a LIKE pattern. With a wildcard or an escape in
	// it, it stands for any name.
	Pattern bool
}

// maxSubjects bounds those of one statement. With more it depends on everything.
const maxSubjects = 32

const (
	classRelation     = string(PGClass)
	namespaceRelation = string(PGNamespace)
)

var (
	// namedRelations have rows that each belong to the table, or the schema, that they name.
	namedRelations = wordSet(`information_schema.tables information_schema.columns information_schema.views
		information_schema.schemata pg_catalog.pg_tables pg_catalog.pg_views pg_catalog.pg_class pg_catalog.pg_namespace`)
	// ownerColumns has the column that holds the OID of the table to which a row belongs.
	ownerColumns = map[string]string{
		classRelation: "oid", "pg_catalog.pg_attribute": "attrelid", "pg_catalog.pg_attrdef": "adrelid",
		"pg_catalog.pg_description": "objoid", "pg_catalog.pg_constraint": "conrelid", "pg_catalog.pg_index": "indrelid",
	}
	// fixedRelations do not change with the lake.
	fixedRelations = wordSet(`pg_catalog.pg_type pg_catalog.pg_am pg_catalog.pg_roles pg_catalog.pg_matviews
		pg_catalog.pg_collation pg_catalog.pg_inherits pg_catalog.pg_enum`)
)

// A limit is what the filters leave of one instance's rows.
type limit struct {
	schemas, tables []Key // nil for any
	pattern         bool
	// follows is set if its rows count only together with those of another, limited instance.
	follows bool
}

// A link is an equality between two instances' columns that discards rows of the first.
type link struct{ from, to columnOf }

// subjectsOf returns what the statement's answer depends on, or nil for everything. That is known if
// the rows of each relation in it are limited by name, or by OID to those of a relation that is.
func subjectsOf(f *facts, equations []equation, budget *budget) []Subject {
	subjects, named := lookedUpSubjects(f)
	if !named || f.findsAnything || f.usesOIDs || f.readsUnmapped() {
		return nil
	}
	for i, l := range followLinks(f, linksOf(f, equations), limitsOf(f, equations), budget) {
		switch {
		case l.follows, fixedRelations[f.instances[i].relation]:
			continue
		case l.schemas == nil && l.tables == nil:
			return nil
		}
		for _, schema := range orAny(l.schemas) {
			for _, table := range orAny(l.tables) {
				if subjects = append(subjects, Subject{schema, table, l.pattern}); len(subjects) > maxSubjects {
					return nil
				}
			}
		}
	}
	return slices.Clip(subjects)
}

// lookedUpSubjects returns the relations that the server looks up by name, if those are constants.
// duckgres goes by the whole text or by its last part, in every schema.
func lookedUpSubjects(f *facts) (subjects []Subject, named bool) {
	for _, n := range f.lookedUp {
		text, ok := literal(n)
		if !ok {
			return nil, false
		}
		for _, name := range []string{text, text[strings.LastIndexByte(text, '.')+1:]} {
			subjects = append(subjects, Subject{Table: Key{Role: TableKey, Literal: name}})
		}
	}
	return subjects, true
}

func orAny(keys []Key) []Key {
	if keys == nil {
		return []Key{{}}
	}
	return keys
}

func linksOf(f *facts, equations []equation) (links []link) {
	for _, e := range equations {
		if other, ok := f.columns[e.partner().GetColumnRef()]; ok {
			links = append(links, link{e.column, other})
		}
	}
	return links
}

// limitsOf returns, for each instance, the names that equations give it.
func limitsOf(f *facts, equations []equation) []limit {
	limits := make([]limit, len(f.instances))
	for _, e := range equations {
		keys, relation, l := keysOf(e), f.instances[e.column.instance].relation, &limits[e.column.instance]
		if keys == nil || !namedRelations[relation] {
			continue
		}
		switch l.pattern = l.pattern || e.isPattern; {
		case e.role == SchemaKey && (e.inWhere || relation != namespaceRelation): // followLinks relies on this.
			l.schemas = keys
		case e.role == TableKey:
			l.tables = keys
		}
	}
	return limits
}

// keysOf returns an equation's operands if all are constants or parameters, or else nil.
func keysOf(e equation) (keys []Key) {
	for _, operand := range e.operands {
		key, ok := keyIn(uncase(operand), e.role)
		if !ok {
			return nil
		}
		keys = append(keys, key)
	}
	return keys
}

// followLinks passes limits on from instance to instance.
func followLinks(f *facts, links []link, limits []limit, budget *budget) []limit {
	budget.spend(2 * len(links) * len(links))
	is := func(c columnOf, relation, name string) bool {
		return f.instances[c.instance].relation == relation && c.name == name
	}
	isOwner := func(c columnOf) bool { return ownerColumns[f.instances[c.instance].relation] == c.name }
	isLimited := func(c columnOf) bool {
		l := limits[c.instance]
		return l.follows || l.schemas != nil || l.tables != nil
	}

	// A WHERE on the schema's name also discards the tables that are joined to it.
	for _, l := range links {
		for _, pair := range [][2]columnOf{{l.from, l.to}, {l.to, l.from}} {
			class, schema := pair[0].instance, pair[1].instance
			if is(pair[0], classRelation, "relnamespace") && is(pair[1], namespaceRelation, "oid") &&
				f.instances[class].stmt == f.instances[schema].stmt && limits[schema].schemas != nil &&
				joinedOnce(links, schema) {
				limits[class].schemas = limits[schema].schemas
				limits[class].pattern = limits[class].pattern || limits[schema].pattern
			}
		}
	}
	for range links {
		for _, l := range links {
			schemaOfTable := is(l.from, namespaceRelation, "oid") && is(l.to, classRelation, "relnamespace")
			if isLimited(l.to) && (schemaOfTable || isOwner(l.from) && isOwner(l.to) && !isLimited(l.from)) {
				limits[l.from.instance].follows = true
			}
		}
	}
	return limits
}

// joinedOnce reports whether the instance is linked to just one other. If it has two, one
// of them may be kept by an outer join that the other does not depend on.
func joinedOnce(links []link, instance int) bool {
	partner := -1
	for _, l := range links {
		for _, pair := range [][2]int{{l.from.instance, l.to.instance}, {l.to.instance, l.from.instance}} {
			if pair[0] == instance && partner >= 0 && partner != pair[1] {
				return false
			} else if pair[0] == instance {
				partner = pair[1]
			}
		}
	}
	return true
}
