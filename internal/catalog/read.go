package catalog

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/walk"
	"github.com/catproxy/catproxy/internal/wire"
)

// A read is a statement to be answered: a question of the session's, or one of catproxy's own.
type read struct {
	session.Question
	// scans is set if the upstream would fetch every table's statistics for it.
	scans bool
	// isOwn is set for a statement that catproxy has written. Its rows need no description.
	isOwn bool
	// forMany is set if that is a listing or a batch.
	forMany bool
	// began is when the client's question came.
	began time.Time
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
	return r.Plan.Listable != nil && ducklake.HasStandIn(source)
}

// usesHideableNames reports whether a user's table or macro could change what the statement means.
func (r *read) usesHideableNames() bool {
	return len(r.Plan.Reach.Hideable)+len(r.Plan.Reach.Calls) > 0
}

// purpose returns that of the statements which answer r, given that of the way.
func (r *read) purpose(way runner.Purpose) runner.Purpose {
	if r.Topic == session.Description {
		return runner.ForDescribe
	}
	return way
}

// mainPurpose is purpose for the one statement that gives r's rows.
func (r *read) mainPurpose(way runner.Purpose) runner.Purpose {
	if r.forMany {
		return runner.ForListing
	}
	return r.purpose(way)
}

// withSQL returns r's arguments with a text.
func (r *read) withSQL(sql string) wire.Call {
	call := r.Call
	call.SQL = sql
	return call
}

// asWritten returns the call that runs r's own text.
func (r *read) asWritten() wire.Call {
	call := r.withSQL(r.Plan.SQL)
	call.Verbatim = !r.isOwn
	if r.Simple { // Only then does duckgres heed a cancel, and give each statement's result.
		call.Manner = wire.Simple
	}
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

// names returns the value of each key of the plan's Listable, if the read is
// plain and none is NULL.
func (r *read) names() ([]string, bool) {
	q := r.Plan.Listable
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

// variables returns the value of each of the Variables of the plan's Template, as text. It reports
// false if there is none, or if a value is not one that a batch would take as the upstream does.
func (r *read) variables() (values []string, ok bool) {
	if r.Plan.Batchable == nil || !r.isWellFormed() {
		return nil, false
	}
	for _, v := range r.Plan.Batchable.Keys {
		value, i := v.Literal, v.Param-1
		switch {
		case v.Param == 0:
		case r.Params[i] == nil:
			return nil, false
		case isPlainText(r.Call, i):
			value = string(r.Params[i])
		case v.Role == planner.OIDKey && slices.Contains(integerTypes, r.Type(i)):
			var n int64
			if err := pgtype.NewMap().Scan(r.Type(i), wire.Format(r.ParamFormats, i), r.Params[i], &n); err != nil {
				return nil, false
			}
			value = strconv.FormatInt(n, 10)
		default:
			return nil, false
		}
		if v.Role == planner.OIDKey && !smallInteger.MatchString(value) || v.Role == planner.RelationKey && value == "" {
			return nil, false
		}
		values = append(values, value)
	}
	return values, true
}

// walkID is equal for reads that differ only in their variables. The read must have those.
func (r *read) walkID() walk.ID {
	return walk.IDOf(r.Plan.Batchable.Shape, r.Params, r.Plan.Batchable.Others)
}

// questionID is equal for reads that differ only in their names. The read must have those.
func (r *read) questionID() walk.ID {
	return walk.IDOf(r.Plan.Listable.Shape, r.Params, r.Plan.Listable.Others)
}

// uniqueNames returns the names that no two relations may share, or the read could fail.
func (r *read) uniqueNames() []string {
	names := slices.Clone(r.Plan.Reach.Unique)
	for i, value := range r.Params {
		if slices.Contains(r.Plan.Reach.UniqueParams, i+1) {
			names = append(names, string(value))
		}
	}
	return names
}

// named returns the first of names whose key has the given role, and whether there is one.
func named(q *planner.Listable, names []string, role planner.Role) (string, bool) {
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
	case r.WhyUncached != "":
		return r.WhyUncached
	case !r.hasStableTypes():
		return reason.ParameterType
	case r.Transaction == session.Changed && (r.Targets == nil || len(r.Plan.Subjects) == 0):
		return reason.ChangedInTransaction
	}
	return ""
}
