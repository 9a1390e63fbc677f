package describe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
)

// A shape is a read with placeholders for the values that differ from table to table.
//
// duckgres names a column without an alias after its SQL, so those values can show in a description.
// The shape's description has the placeholders there, and each read puts its own values back.
type shape struct {
	call wire.Call
	// values has each placeholder, followed by the constant that it stands for.
	values []string
}

// argumentPrefix begins the placeholder for an argument.
const argumentPrefix = "catproxy:parameter"

// shapeOf returns the shape of a read. Its arguments matter only if the upstream writes them into the text.
func shapeOf(r *request.Read, inlinesArguments bool) shape {
	s := shape{call: wire.Call{SQL: r.Plan.SQL, Types: r.Types}}
	listable := r.Plan.Listable
	if listable != nil {
		s.call.SQL = listable.Shape
		for i, key := range listable.Keys {
			s.values = append(s.values, planner.Placeholder(i), sqltext.Quote(key.Literal))
		}
	}
	if !r.Bound || !inlinesArguments {
		return s
	}

	hasNull := slices.ContainsFunc(r.Params, func(value []byte) bool { return value == nil })
	if !r.IsPlain() || hasNull || strings.Contains(r.Plan.SQL, argumentPrefix) {
		// Only the upstream knows how it writes and types such values, so it gets the read as it is.
		return shape{call: wire.Call{SQL: r.Plan.SQL, Types: r.Types, Params: r.Params, ParamFormats: r.ParamFormats}}
	}
	for i, value := range r.Params {
		placeholder := fmt.Sprint(argumentPrefix, i)
		s.call.Params = append(s.call.Params, []byte(placeholder))
		s.values = append(s.values, sqltext.Quote(placeholder), sqltext.Quote(string(value)))
	}
	return s
}
