package catalog

import (
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// This file checks the arguments of a read that is to take the light source in a client's transaction.

var (
	integerTypes   = []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID}
	textArrayTypes = []uint32{pgtype.TextArrayOID, pgtype.VarcharArrayOID, pgtype.NameArrayOID}
	smallInteger   = regexp.MustCompile(`^\d{1,9}$`)
)

// isSteady reports whether the read is [planner.Reach.Steady], and has the arguments which that assumes.
func isSteady(r *read) bool {
	for i, value := range r.Params {
		isText, isNumber := isPlainText(r.Call, i), slices.Contains(r.Plan.Reach.Numbers, i+1)
		switch {
		case value == nil:
		case slices.Contains(r.Plan.Reach.Regexps, i+1) && !isRegexp(value):
			return false
		case isNumber && (slices.Contains(integerTypes, r.Type(i)) || isText && smallInteger.Match(value)):
		case !isNumber && (isText || slices.Contains(textArrayTypes, r.Type(i))):
		default:
			return false
		}
	}
	return r.Plan.Reach.Steady
}

func isRegexp(value []byte) bool {
	const longest = 1 << 10 // DuckDB refuses one that takes too much memory.
	if len(value) > longest {
		return false
	}
	_, err := regexp.Compile(string(value)) // Both follow RE2.
	return err == nil
}
