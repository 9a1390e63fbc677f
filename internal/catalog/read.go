package catalog

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// A read is a statement to be answered: a question of the session's, or a listing that stands for many.
type read struct {
	session.Question
	// scans is set if the upstream would fetch every table's statistics for it.
	scans bool
	// isListing is set for a statement that catproxy has written. Its rows need no description.
	isListing bool
	// limit bounds the bytes of its result.
	limit int
}

// inTransaction reports whether an error would have consequences for the client's other statements.
func (r *read) inTransaction() bool { return r.Transaction != session.NoTransaction }

// seesOwnObjects reports whether a name may mean something to the connection that it does not to others.
func (r *read) seesOwnObjects() bool {
	return r.Transaction == session.Changed || r.HasObjects || r.Private
}

// isExistenceCheck reports whether it asks one of the probed relations about one table.
func (r *read) isExistenceCheck() bool {
	source, _ := r.Plan.OnlySource()
	return r.Plan.TableQuestion != nil && ducklake.HasStandIn(source)
}

// usesHideableNames reports whether a user's table or macro could change what the statement means.
func (r *read) usesHideableNames() bool {
	return len(r.Plan.Reach.Hideable)+len(r.Plan.Reach.Calls) > 0
}

// purpose returns that of the statements which answer r, given that of the way.
func (r *read) purpose(way runner.Purpose) runner.Purpose {
	switch {
	case r.isListing:
		return runner.ForListing
	case r.Topic == session.Description:
		return runner.ForDescribe
	}
	return way
}

// withSQL returns r's arguments with a text.
func (r *read) withSQL(sql string) wire.Call {
	call := r.Call
	call.SQL = sql
	return call
}

// transactionOf returns the value for [runner.Turn.Transaction].
func transactionOf(status *session.Status) uint64 {
	if status.Transaction == session.NoTransaction {
		return 0
	}
	return status.TransactionNumber + 1
}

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

// isPlain reports whether the arguments are what Plan.CannotFail assumes, so that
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

// names returns the value of each key of the plan's TableQuestion, if the read is
// plain and none is NULL.
func (r *read) names() ([]string, bool) {
	q := r.Plan.TableQuestion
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

// named returns the first of names whose key has the given role, and whether there is one.
func named(q *planner.TableQuestion, names []string, role planner.Role) (string, bool) {
	i := slices.IndexFunc(q.Keys, func(key planner.Key) bool { return key.Role == role })
	if i < 0 {
		return "", false
	}
	return names[i], true
}

// whyUnshared says why no connection may share the answer to a read, on any upstream.
func whyUnshared(r *read) reason.Reason {
	switch {
	case r.Transaction == session.Unclear:
		return reason.FailedTransaction
	case r.Refusal != "":
		return r.Refusal
	case !r.hasStableTypes():
		return reason.ParameterType
	case r.Transaction == session.Changed && (r.Targets == nil || len(r.Plan.Subjects) == 0):
		return reason.ChangedInTransaction
	}
	return ""
}
