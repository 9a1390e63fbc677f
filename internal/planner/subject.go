package planner

import (
	"slices"
	"strings"
)

// This file works out which tables an answer depends on, so that DDL on other tables need not discard it.
// That is known if the statement restricts each of its relations, either by name or by a join on OIDs:
//
//	SELECT attname FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid WHERE c.relname = 'orders'

// A Subject is a table, or a whole schema, on which an answer depends. The statement may compare its names
// without regard to case.
type Subject struct {
	// Schema and Table give the names. A Key without a Role stands for any name.
	Schema, Table Key
	// Pattern is set if one of the names may be a LIKE pattern. A name with a wildcard or an escape in it then
	// has to be taken for any name.
	Pattern bool
}

// maxSubjects bounds the subjects that conditions may give a statement. One with more depends on everything.
const maxSubjects = 32

// These relations have rules of their own in several files.
const (
	classRelation       = string(PGClass)
	namespaceRelation   = string(PGNamespace)
	attributeRelation   = "pg_catalog.pg_attribute"
	attrdefRelation     = "pg_catalog.pg_attrdef"
	descriptionRelation = "pg_catalog.pg_description"
)

// An answer that reads a relation which is in none of these three lists depends on every table.
var (
	// namedRelations are the relations in which each row belongs to the table, or the schema, that it names.
	namedRelations = wordSet(`information_schema.tables information_schema.columns information_schema.views
		information_schema.schemata pg_catalog.pg_tables pg_catalog.pg_views pg_catalog.pg_class
		pg_catalog.pg_namespace`)

	// ownerColumns has, for each relation whose rows belong to a table, the column with that table's OID.
	ownerColumns = map[string]string{
		classRelation:              "oid",
		attributeRelation:          "attrelid",
		attrdefRelation:            "adrelid",
		descriptionRelation:        "objoid",
		"pg_catalog.pg_constraint": "conrelid",
		"pg_catalog.pg_index":      "indrelid",
	}

	// constantRelations are the relations that no DDL in a lake can change.
	constantRelations = wordSet(`pg_catalog.pg_type pg_catalog.pg_am pg_catalog.pg_roles pg_catalog.pg_matviews
		pg_catalog.pg_collation pg_catalog.pg_inherits pg_catalog.pg_enum`)
)

// isOwnerColumn reports whether a column holds the OID of the table to which its row belongs.
func (f *facts) isOwnerColumn(c columnOf) bool { return ownerColumns[f.relationOf(c)] == c.name }

// A restriction says which rows of one occurrence can affect the answer.
type restriction struct {
	// schemas has the schemas to which those rows belong. It is nil if they can be in any schema.
	schemas []Key
	// tables has the tables to which those rows belong. It is nil if they can belong to any table.
	tables []Key
	// hasPattern is set if one of the names may be a LIKE pattern.
	hasPattern bool
	// byJoin is set if a row counts only when it is joined to a row of another, restricted occurrence.
	// That one's subjects then cover this one too.
	byJoin bool
}

func (r restriction) hasNames() bool { return r.schemas != nil || r.tables != nil }

func (r restriction) restricts() bool { return r.byJoin || r.hasNames() }

// subjectsOf returns the tables and schemas on which a statement's answer depends, or nil if it may depend on any.
func subjectsOf(f *facts, equations []equation, budget *budget) []Subject {
	subjects, areKnown := searchedSubjects(f)
	if !areKnown || f.findsAnyObject || f.usesOIDs || f.readsUntranslated() {
		return nil
	}

	restrictions := restrictionsByName(f, equations)
	links := linksOf(f, equations)
	budget.spend(2 * len(links) * len(links))
	restrictTablesBySchema(f, links, restrictions)
	restrictByJoins(f, links, restrictions)

	for i, r := range restrictions {
		if r.byJoin || constantRelations[f.occurrences[i].relation] {
			continue
		}
		if !r.hasNames() {
			return nil
		}
		for _, schema := range orAnyName(r.schemas) {
			for _, table := range orAnyName(r.tables) {
				subjects = append(subjects, Subject{Schema: schema, Table: table, Pattern: r.hasPattern})
				if len(subjects) > maxSubjects {
					return nil
				}
			}
		}
	}
	return slices.Clip(subjects)
}

// searchedSubjects returns the tables that the server has to find by name, as for 'app.orders'::regclass.
// It reports false if some name is not a constant.
func searchedSubjects(f *facts) (subjects []Subject, areKnown bool) {
	for _, n := range f.searchedNames {
		whole, isLiteral := literal(n)
		if !isLiteral {
			return nil, false
		}
		// duckgres looks in every schema for a table that is called either "app.orders" or "orders".
		lastPart := whole[strings.LastIndexByte(whole, '.')+1:]
		for _, name := range []string{whole, lastPart} {
			subjects = append(subjects, Subject{Table: Key{Role: TableKey, Literal: name}})
		}
	}
	return subjects, true
}

// orAnyName returns the keys, or if there are none, the one key that stands for any name.
func orAnyName(keys []Key) []Key {
	if keys == nil {
		return []Key{{}}
	}
	return keys
}

// restrictionsByName returns a restriction for each occurrence, with the names that equations ask of it.
func restrictionsByName(f *facts, equations []equation) []restriction {
	restrictions := make([]restriction, len(f.occurrences))
	for _, e := range equations {
		relation := f.relationOf(e.column)
		names := namesIn(e)
		if names == nil || !namedRelations[relation] {
			continue
		}
		r := &restrictions[e.column.occurrence]
		r.hasPattern = r.hasPattern || e.isPattern

		// restrictTablesBySchema passes pg_namespace's names on to pg_class. That is right only for a condition
		// in WHERE: one in the ON clause of a LEFT JOIN would keep the tables of other schemas.
		isNamespaceInOn := relation == namespaceRelation && !e.inWhere
		switch {
		case e.role == SchemaKey && !isNamespaceInOn:
			r.schemas = names
		case e.role == TableKey:
			r.tables = names
		}
	}
	return restrictions
}

// namesIn returns an equation's operands as keys. It is nil unless all are parameters or plain strings.
func namesIn(e equation) []Key {
	var names []Key
	for _, operand := range e.operands {
		value := withoutCaseChanges(operand)
		if !isPlainName(value) {
			return nil
		}
		names = append(names, keyOf(value, e.role))
	}
	return names
}

// joinsTableToSchema reports whether two columns are pg_class.relnamespace and pg_namespace.oid.
func (f *facts) joinsTableToSchema(table, schema columnOf) bool {
	return f.relationOf(table) == classRelation && table.name == "relnamespace" &&
		f.relationOf(schema) == namespaceRelation && schema.name == "oid"
}

// restrictTablesBySchema gives a pg_class the schema names of the pg_namespace that is joined to it.
// "WHERE nspname = 'app'" discards the tables of other schemas too.
func restrictTablesBySchema(f *facts, links []link, restrictions []restriction) {
	passOn := func(table, schema columnOf) {
		if !f.joinsTableToSchema(table, schema) {
			return
		}
		from := restrictions[schema.occurrence]
		inSameQuery := f.occurrences[table.occurrence].query == f.occurrences[schema.occurrence].query
		if inSameQuery && from.schemas != nil && hasOnePartner(links, schema.occurrence) {
			to := &restrictions[table.occurrence]
			to.schemas = from.schemas
			to.hasPattern = to.hasPattern || from.hasPattern
		}
	}
	for _, l := range links {
		passOn(l.from, l.to)
		passOn(l.to, l.from)
	}
}

// hasOnePartner reports whether an occurrence is linked to no more than one other. With two partners, an outer
// join may keep the rows of one of them although they match no row of this occurrence.
func hasOnePartner(links []link, occurrence int) bool {
	var partners []int
	for _, l := range links {
		if l.from.occurrence == occurrence {
			partners = append(partners, l.to.occurrence)
		}
		if l.to.occurrence == occurrence {
			partners = append(partners, l.from.occurrence)
		}
	}
	return len(slices.Compact(partners)) <= 1
}

// restrictByJoins marks the occurrences whose rows count only when they are joined to a restricted one. Those are
// the schema of a restricted table, and the rows that belong to such a table by its OID.
func restrictByJoins(f *facts, links []link, restrictions []restriction) {
	// Each round takes a restriction at least one link further, so no chain needs more rounds than there are links.
	for range links {
		for _, l := range links {
			if !restrictions[l.to.occurrence].restricts() {
				continue
			}
			from := &restrictions[l.from.occurrence]
			isItsSchema := f.joinsTableToSchema(l.to, l.from)
			hasSameOwner := f.isOwnerColumn(l.from) && f.isOwnerColumn(l.to)
			// An occurrence with names of its own keeps them. Otherwise two could each rely on the other.
			if isItsSchema || (hasSameOwner && !from.restricts()) {
				from.byJoin = true
			}
		}
	}
}
