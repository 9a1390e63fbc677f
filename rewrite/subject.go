package rewrite

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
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

// An instance is one mention of a catalog relation in a FROM clause.
type instance struct {
	relation string
	stmt     *pg.SelectStmt
}

// A columnOf is a column of the instance with that index.
type columnOf struct {
	instance int
	name     string
}

// A filter is a condition that discards rows of stmt's instances from first to before end.
type filter struct {
	condition  *pg.Node
	stmt       *pg.SelectStmt
	first, end int
	isWhere    bool
}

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

// findSubjects returns what the statement's answer depends on, or nil for everything. That
// is known if the rows of each relation in it are limited by name, or by OID to those of
// a relation that is.
func findSubjects(b *binder) []Subject {
	if b.findsAnything || b.unsteady || b.readsUnmapped || b.usesOIDs {
		return nil
	}
	limits, links := b.applyFilters()
	b.followLinks(links, limits)

	subjects := slices.Clone(b.foundByName)
	for i, l := range limits {
		switch {
		case l.follows, fixedRelations[b.instances[i].relation]:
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

func (b *binder) applyFilters() (limits []limit, links []link) {
	limits = make([]limit, len(b.instances))
	for _, f := range b.filters {
		for _, term := range conjuncts(f.condition) {
			links = append(links, b.applyFilter(f, term.GetAExpr(), limits)...)
		}
	}
	return limits, links
}

// joinsToLake reports whether the statement keeps only those rows of a relation that have, in
// one of the columns, the OID of a row of pg_class or pg_attribute. On duckgres those are the lake's.
func (b *binder) joinsToLake(relation string, columns ...string) bool {
	_, links := b.applyFilters()
	for i, in := range b.instances {
		b.budget.spend(len(links))
		joined := func(l link) bool {
			to := b.instances[l.to.instance].relation
			return l.from.instance == i && slices.Contains(columns, l.from.name) &&
				l.to.name == ownerColumns[to] && (to == classRelation || to == "pg_catalog.pg_attribute")
		}
		if in.relation == relation && !slices.ContainsFunc(links, joined) {
			return false
		}
	}
	return true
}

func orAny(keys []Key) []Key {
	if keys == nil {
		return []Key{{}}
	}
	return keys
}

// applyFilter notes one term of a filter in limits if it gives names, and returns its links.
func (b *binder) applyFilter(f filter, e *pg.A_Expr, limits []limit) (links []link) {
	op := lastName(e.GetName())
	isPattern := op == "~~" || op == "~~*"
	if kind := e.GetKind(); !isPattern && (op != "=" || kind != pg.A_Expr_Kind_AEXPR_OP && kind != pg.A_Expr_Kind_AEXPR_IN) ||
		kind == pg.A_Expr_Kind_AEXPR_OP_ANY || kind == pg.A_Expr_Kind_AEXPR_OP_ALL {
		return nil
	}
	for _, sides := range [][2]*pg.Node{{e.Lexpr, e.Rexpr}, {e.Rexpr, e.Lexpr}} {
		ref := uncase(sides[0]).GetColumnRef()
		own, isColumn := b.columns[ref]
		if !isColumn || own.instance < f.first || own.instance >= f.end || b.instances[own.instance].stmt != f.stmt {
			continue
		}
		if other, ok := b.columns[sides[1].GetColumnRef()]; ok && !isPattern && sides[0].GetColumnRef() != nil {
			links = append(links, link{own, other})
		}
		keys, l := keysIn(sides[1], b.roles[ref]), &limits[own.instance]
		if keys == nil || !namedRelations[b.instances[own.instance].relation] || isPattern && sides[0] != e.Lexpr {
			continue
		}
		switch l.pattern = l.pattern || isPattern; b.roles[ref] {
		case SchemaKey:
			if f.isWhere || b.instances[own.instance].relation != namespaceRelation { // see followLinks
				l.schemas = keys
			}
		case TableKey:
			l.tables = keys
		}
	}
	return links
}

// followLinks passes limits on from instance to instance.
func (b *binder) followLinks(links []link, limits []limit) {
	is := func(c columnOf, relation, name string) bool {
		return b.instances[c.instance].relation == relation && c.name == name
	}
	isOwner := func(c columnOf) bool { return ownerColumns[b.instances[c.instance].relation] == c.name }
	isLimited := func(c columnOf) bool {
		l := limits[c.instance]
		return l.follows || l.schemas != nil || l.tables != nil
	}

	// A WHERE on the schema's name also discards the tables that are joined to it.
	for _, l := range links {
		for _, pair := range [][2]columnOf{{l.from, l.to}, {l.to, l.from}} {
			class, schema := pair[0].instance, pair[1].instance
			if is(pair[0], classRelation, "relnamespace") && is(pair[1], namespaceRelation, "oid") &&
				b.instances[class].stmt == b.instances[schema].stmt && limits[schema].schemas != nil &&
				b.joinedOnce(links, schema) {
				limits[class].schemas = limits[schema].schemas
				limits[class].pattern = limits[class].pattern || limits[schema].pattern
			}
		}
	}
	for range links {
		b.budget.spend(len(links))
		for _, l := range links {
			schemaOfTable := is(l.from, namespaceRelation, "oid") && is(l.to, classRelation, "relnamespace")
			if isLimited(l.to) && (schemaOfTable || isOwner(l.from) && isOwner(l.to) && !isLimited(l.from)) {
				limits[l.from.instance].follows = true
			}
		}
	}
}

// joinedOnce reports whether the instance is linked to just one other. If it has two, one
// of them may be kept by an outer join that the other does not depend on.
func (b *binder) joinedOnce(links []link, instance int) bool {
	b.budget.spend(len(links))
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

// uncase looks through what changes only the case of a text.
func uncase(n *pg.Node) *pg.Node {
	call := uncast(n).GetFuncCall()
	if name := lastName(call.GetFuncname()); (name == "lower" || name == "upper") && len(call.Args) == 1 {
		return uncase(call.Args[0])
	}
	return uncast(n)
}

// keysIn returns the names in a constant, a parameter or a list of those, or else nil.
func keysIn(n *pg.Node, role Role) []Key {
	items := []*pg.Node{n}
	if list := n.GetList(); list != nil {
		items = list.Items
	}
	var keys []Key
	for _, item := range items {
		switch literal, param := uncase(item).GetAConst().GetSval(), uncase(item).GetParamRef(); {
		case param != nil:
			keys = append(keys, Key{Role: role, Param: int(param.Number)})
		case literal != nil && !strings.Contains(literal.Sval, `\`):
			keys = append(keys, Key{Role: role, Literal: literal.Sval})
		default:
			return nil
		}
	}
	return keys
}

// findsByName notes that the statement looks up the relation that n names. duckgres does
// that by the whole text or by its last part, in every schema.
func (b *binder) findsByName(n *pg.Node) {
	literal := n.GetAConst().GetSval()
	if literal == nil {
		b.findsAnything = true
		return
	}
	for _, name := range []string{literal.Sval, literal.Sval[strings.LastIndexByte(literal.Sval, '.')+1:]} {
		b.foundByName = append(b.foundByName, Subject{Table: Key{Role: TableKey, Literal: name}})
	}
}
