package planner

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

// This file visits casts and calls.

// A cached statement may cast to the textTypes and to the types in these two lists.
var (
	// objectTypes are the types whose cast finds an object by its name, as 'orders'::regclass does.
	objectTypes = wordSet(`regclass regnamespace`)
	// otherTypes are further types to which a value converts in the same way at any time.
	otherTypes = wordSet(`bool bpchar char int2 int4 int8 float4 float8 numeric oid regtype regproc json jsonb
		int2vector`)
)

// cast visits "x::type" or "CAST(x AS type)", and returns the result's kind.
func (v visitor) cast(c *pg.TypeCast, at site) kind {
	from := v.expr(c.Arg, at)
	if isPlainText(c.TypeName) {
		v.noteValueUsed(from)
		return kindText
	}
	for _, modifier := range c.TypeName.Typmods {
		v.value(modifier, at)
	}
	v.noteCastFailure(c, from, at)

	to := lastName(c.TypeName.Names)
	toOID := to == "oid" || objectTypes[to]
	switch {
	case !isBuiltIn(c.TypeName.Names):
		v.noteUncached(reason.Volatile)
	case from == kindNull && toOID:
		return kindNull
	case from == kindOID && toOID:
		if objectTypes[to] && c.Arg.GetColumnRef() == nil { // A computed OID may be that of any object.
			v.findsAnyObject = true
		}
		return kindOID
	case from == kindText && objectTypes[to]:
		v.findsObjects = true
		v.searchedNames = append(v.searchedNames, c.Arg)
		// duckgres looks the name up in $1::text::regclass, but not in $1::regclass.
		if to == "regclass" && !isParam(c.Arg) {
			v.noteCandidate(withoutTextCasts(c.Arg), RelationKey, at)
		}
		return kindOID
	case !textTypes[to] && !objectTypes[to] && !otherTypes[to]:
		// The result may change from run to run, as with 'now'::timestamp or a type that a user has defined.
		v.noteUncached(reason.Volatile)
	}

	v.noteValueUsed(from)
	switch {
	case characterTypes[to] && isArray(c.TypeName):
		return kindTexts
	case characterTypes[to]:
		return kindText
	}
	return kindOther
}

// call visits the call of a function, and returns the result's kind.
func (v visitor) call(c *pg.FuncCall, at site) kind {
	name := lastName(c.Funcname)
	f, isCacheable := functionOf(c)
	// To PostgreSQL, a quoted name with capitals, such as "Lower", is not that of the built-in function.
	hasCapitals := c.Funcname[len(c.Funcname)-1].GetString_().GetSval() != name
	if !isCacheable || !isBuiltIn(c.Funcname) || hasCapitals {
		v.noteUncached(reason.Volatile)
	}
	if !IsPure(name) || !isBuiltIn(c.Funcname) {
		v.mayWrite = true
	}
	if f.isAggregate || c.Over != nil {
		v.aggregated[at.level.query] = true
	}
	if f.result == kindOID {
		v.noteSearchByName(c, at)
	}

	v.arguments(c, f, at)
	v.boolean(c.AggFilter, at.overlooked())
	for _, item := range c.AggOrder {
		v.value(v.sortKey(item), at.overlooked())
	}
	v.window(c.Over, at)

	isUnknown := !isCacheable && !unfailingFunctions[name]
	failsOnSomeValues := failingFunctions[name] && !v.isFixedSeries(c)
	if isUnknown || failsOnSomeValues {
		v.noteMayFailOnRows(at)
	} else if !f.neverFails {
		v.noteMayBeRejected()
	}
	return f.result
}

// noteSearchByName records a call that finds an object by its name, such as to_regclass('orders').
func (v visitor) noteSearchByName(c *pg.FuncCall, at site) {
	v.searchedNames = append(v.searchedNames, c.Args...)
	if lastName(c.Funcname) != "to_regclass" { // Only the name of a table can become one of the plan's Subjects.
		v.findsAnyObject = true
		return
	}
	if len(c.Args) == 1 {
		v.noteCandidate(withoutTextCasts(c.Args[0]), RelationKey, at)
	}
}

// arguments visits the arguments of a call of the function f.
func (v visitor) arguments(c *pg.FuncCall, f function, at site) {
	name := lastName(c.Funcname)
	if name == "pg_table_is_visible" && len(c.Args) == 1 && c.Args[0].GetColumnRef() != nil {
		// On duckgres this function is true of any OID. So it finds no object, and the column is not really read.
		_, column := v.resolve(c.Args[0].GetColumnRef(), at)
		v.noteEqualityTest(column.kind)
		return
	}
	if f.takesOID || f.result == kindOID {
		v.findsObjects = true
	}

	for i, arg := range c.Args {
		k := v.expr(arg, at)
		if i == 0 && oidSearchingFunctions[name] {
			v.noteSearchByOID(name, arg, k, at)
		}
		// A function such as has_table_privilege may take a name as its first argument.
		namesObjectByOID := i == 0 && f.takesOID && !strings.HasPrefix(name, "has_")
		switch {
		case k == kindOID && (f.takesOID || name == "count"):
			// The result of obj_description(c.oid) or count(c.oid) is the same whatever number the OID is.
		case namesObjectByOID && arg.GetColumnRef() == nil:
			// In obj_description(16384) the client supplies the OID, so its value matters.
			v.usesOIDs = true
			v.noteEqualityTest(k)
		default:
			v.noteValueUsed(k)
		}
	}
}

// noteSearchByOID records the first argument, of kind k, of one of the oidSearchingFunctions.
func (v visitor) noteSearchByOID(function string, arg *pg.Node, k kind, at site) {
	// The OID need not belong to a table that the statement is about. format_type finds only types.
	if function != "format_type" {
		v.findsAnyObject = true
	}
	if k != kindText {
		return
	}
	// The text is converted to a number when it is compared with the catalog's OIDs.
	isNumber := v.assumeNumber(arg)
	if !isNumber && !at.onResultRows {
		v.unsteady = true
	}
}

// isFixedSeries reports whether a call is a generate_series between two numbers that come from neither a row
// nor a parameter. Drivers number the schemas of the search path that way. The call must have been visited.
func (f *facts) isFixedSeries(c *pg.FuncCall) bool {
	if lastName(c.Funcname) != "generate_series" || len(c.Args) != 2 {
		return false
	}
	mayBeAnything := func(n *pg.Node) bool {
		constant := n.GetAConst()
		if constant != nil {
			return constant.GetIval() == nil && constant.GetBoolval() == nil
		}
		return n.GetColumnRef() != nil || isParam(n) || n.GetSubLink() != nil
	}
	return !slices.ContainsFunc(f.inside(c.Args[0]), mayBeAnything) &&
		!slices.ContainsFunc(f.inside(c.Args[1]), mayBeAnything)
}
