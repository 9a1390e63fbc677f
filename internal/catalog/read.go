package catalog

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A read is a question of the session's, with the tests that its arguments have to pass.
type read struct{ session.Question }

var (
	textTypes = []uint32{0, pgtype.TextOID, pgtype.VarcharOID, pgtype.NameOID}
	// stableTypes have no value, such as 'now', whose meaning changes.
	stableTypes = append([]uint32{
		pgtype.UnknownOID, pgtype.BPCharOID, pgtype.QCharOID, pgtype.BoolOID, pgtype.OIDOID, pgtype.NumericOID,
		pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.TextArrayOID, pgtype.VarcharArrayOID,
		pgtype.NameArrayOID, pgtype.QCharArrayOID, pgtype.OIDArrayOID, pgtype.Int2ArrayOID, pgtype.Int4ArrayOID,
		pgtype.Int8ArrayOID,
	}, textTypes...)
)

// shortLabel returns enough of the statement's label to find it on the status page.
func (r *read) shortLabel() string { return fmt.Sprintf("%.1000s", r.Plan.Label) }

func (r *read) hasStableTypes() bool {
	return !slices.ContainsFunc(r.Types, func(t uint32) bool { return !slices.Contains(stableTypes, t) })
}

// isWellFormed reports whether there is one argument for each parameter.
func (r *read) isWellFormed() bool {
	return len(r.Params) == r.Plan.Params && len(r.Types) <= len(r.Params) && validFormats(r.ParamFormats, len(r.Params))
}

// isPlain reports whether the arguments are what Plan.Total assumes, so that
// they can be given to a statement of catproxy's own.
func (r *read) isPlain() bool {
	if !r.isWellFormed() {
		return false
	}
	for i := range r.Params {
		if !isPlainText(r.Call, i) {
			return false
		}
	}
	return true
}

func isPlainText(call wire.Call, i int) bool {
	value := call.Params[i]
	isText := slices.Contains(textTypes, call.Type(i)) ||
		call.Type(i) == pgtype.UnknownOID && wire.Format(call.ParamFormats, i) == pgtype.TextFormatCode
	return isText && utf8.Valid(value) && bytes.IndexByte(value, 0) < 0 && !bytes.HasSuffix(value, []byte(`\`))
}

func validFormats(codes []int16, count int) bool {
	return (len(codes) <= 1 || len(codes) == count) &&
		!slices.ContainsFunc(codes, func(code int16) bool { return code != 0 && code != 1 })
}

// names returns the value of each key of the plan's Question, if the read is
// plain and none is NULL.
func (r *read) names() ([]string, bool) {
	q := r.Plan.Question
	if q == nil || !r.isPlain() {
		return nil, false
	}
	names := make([]string, len(q.Keys))
	for i, key := range q.Keys {
		if names[i] = key.Literal; key.Param > 0 {
			if r.Params[key.Param-1] == nil {
				return nil, false
			}
			names[i] = string(r.Params[key.Param-1])
		}
	}
	return names, true
}

// named returns those of names whose key has the given role.
func named(q *rewrite.Question, names []string, role rewrite.Role) []string {
	var found []string
	for i, key := range q.Keys {
		if key.Role == role {
			found = append(found, names[i])
		}
	}
	return found
}
