package planner

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

// This file walks casts and calls.

var (
	oidTypes   = wordSet(`regclass regnamespace`)
	otherTypes = wordSet(`bool bpchar char int2 int4 int8 float4 float8 numeric oid regtype regproc json jsonb int2vector`)
)

func (w walker) cast(c *pg.TypeCast, at site) kind {
	from, name := w.expr(c.Arg, at), lastName(c.TypeName.Names)
	if isPlainText(c.TypeName) {
		w.reveal(from)
		return kindText
	}
	for _, modifier := range c.TypeName.Typmods {
		w.value(modifier, at)
	}
	isArray, toOID := len(c.TypeName.ArrayBounds) > 0, name == "oid" || oidTypes[name]
	if calledName(c.Arg) != "count" || name != "int4" && name != "int8" || isArray {
		w.convert(w.castIsSteady(c, from, at), at)
	}
	switch {
	case !builtIn(c.TypeName.Names):
		w.refuse(reason.Volatile)
	case from == kindNull && toOID:
		return kindNull
	case from == kindOID && toOID:
		w.findsAnything = w.findsAnything || name != "oid" && c.Arg.GetColumnRef() == nil
		return kindOID
	case from == kindText && oidTypes[name]:
		w.findsObjects, w.lookedUp = true, append(w.lookedUp, c.Arg)
		if name == "regclass" && c.Arg.GetParamRef() == nil { // duckgres does not look a bare parameter up.
			w.noteVariable(uncast(c.Arg), RelationKey, at)
		}
		return kindOID
	case !textTypes[name] && !oidTypes[name] && !otherTypes[name]:
		w.refuse(reason.Volatile) // It may be 'now'::timestamp, or a type with a user's input function.
	}
	switch w.reveal(from); {
	case characters[name] && isArray:
		return kindTexts
	case characters[name]:
		return kindText
	}
	return kindOther
}

// functionOf returns what is known of the function that c calls, and whether it is on the allow-list.
func functionOf(c *pg.FuncCall) (f function, allowed bool) {
	name := lastName(c.Funcname)
	f, allowed = functions[name]
	switch {
	case name == "current_setting" && len(c.Args) == 1:
		setting, _ := literal(c.Args[0])
		f.result, allowed = kindText, fixedSettings[setting]
	case name == "md5":
		f.result = kindText
	case !allowed:
		f.result = kindOther
	}
	return f, allowed
}

func (w walker) call(c *pg.FuncCall, at site) kind {
	name := lastName(c.Funcname)
	f, allowed := functionOf(c)
	if !allowed || !builtIn(c.Funcname) || c.Funcname[len(c.Funcname)-1].GetString_().GetSval() != name {
		w.refuse(reason.Volatile)
	}
	w.mayWrite = w.mayWrite || !IsPure(name) || !builtIn(c.Funcname)
	if f.aggregate || c.Over != nil {
		w.aggregated[at.stmt] = true
	}
	if f.result == kindOID {
		w.lookedUp, w.findsAnything = append(w.lookedUp, c.Args...), w.findsAnything || name != "to_regclass"
	}
	if name == "to_regclass" && len(c.Args) == 1 {
		w.noteVariable(uncast(c.Args[0]), RelationKey, at)
	}

	if name == "pg_table_is_visible" && len(c.Args) == 1 && c.Args[0].GetColumnRef() != nil {
		_, column := w.resolve(c.Args[0].GetColumnRef(), at) // On duckgres it is true of any OID, so it reads none.
		w.match(column.kind)
	} else {
		w.findsObjects = w.findsObjects || f.takesOID || f.result == kindOID
		w.arguments(c, f, at)
	}
	w.boolean(c.AggFilter, at.whereUnmapped())
	for _, n := range c.AggOrder {
		w.value(w.sortKey(n), at.whereUnmapped())
	}
	w.window(c.Over, at)

	if !allowed && !unfailingFunctions[name] || failingFunctions[name] && !w.isFixedSeries(c) {
		w.mayFail(at)
	} else if !f.total {
		w.mayBeRejected()
	}
	return f.result
}

func (w walker) arguments(c *pg.FuncCall, f function, at site) {
	name := lastName(c.Funcname)
	for i, arg := range c.Args {
		k := w.expr(arg, at)
		if i == 0 && comparesOID[name] {
			// The argument need not be the OID of a row that the statement is about.
			w.findsAnything = w.findsAnything || name != "format_type"
			w.unsteady = k == kindText && !w.takeAsNumber(arg) && !at.onResultRows || w.unsteady
		}
		switch {
		case k == kindOID && (f.takesOID || name == "count"):
		case i == 0 && f.takesOID && !strings.HasPrefix(name, "has_") && arg.GetColumnRef() == nil:
			w.usesOIDs = true // It is given one.
			w.match(k)
		default:
			w.reveal(k)
		}
	}
}

// isFixedSeries reports whether a call, which has been walked, counts up between two numbers that come
// from neither a row nor a parameter, as drivers do to number the schemas of the search path.
func (f *facts) isFixedSeries(c *pg.FuncCall) bool {
	varies := func(n *pg.Node) bool {
		constant := n.GetAConst()
		return n.GetColumnRef() != nil || n.GetParamRef() != nil || n.GetSubLink() != nil ||
			constant != nil && constant.GetIval() == nil && constant.GetBoolval() == nil
	}
	return lastName(c.Funcname) == "generate_series" && len(c.Args) == 2 &&
		!slices.ContainsFunc(f.inside(c.Args[0]), varies) && !slices.ContainsFunc(f.inside(c.Args[1]), varies)
}
