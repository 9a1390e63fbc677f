package request

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

// A plan is made from a statement's text alone, so its promises come with assumptions about the
// arguments. This file checks those assumptions.

var (
	// textTypes include 0, with which a client leaves the type to the server.
	textTypes      = []uint32{0, pgtype.TextOID, pgtype.VarcharOID, pgtype.NameOID}
	textArrayTypes = []uint32{pgtype.TextArrayOID, pgtype.VarcharArrayOID, pgtype.NameArrayOID}
	integerTypes   = []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID}

	// stableTypes are those in which a value always means the same. A timestamp is not one, because of 'now'.
	stableTypes = slices.Concat(textTypes, textArrayTypes, integerTypes, []uint32{
		pgtype.UnknownOID, pgtype.BPCharOID, pgtype.QCharOID, pgtype.BoolOID, pgtype.NumericOID,
		pgtype.QCharArrayOID, pgtype.OIDArrayOID, pgtype.Int2ArrayOID, pgtype.Int4ArrayOID, pgtype.Int8ArrayOID,
	})

	// smallInteger matches a number that fits every integer type that an OID is compared with.
	smallInteger = regexp.MustCompile(`^\d{1,9}$`)
)

// HasStableTypes reports whether the same arguments will mean the same at any later time.
func (r *Read) HasStableTypes() bool {
	for _, paramType := range r.Types {
		if !slices.Contains(stableTypes, paramType) {
			return false
		}
	}
	return true
}

// IsWellFormed reports whether there is one argument for each parameter, each in a known format.
func (r *Read) IsWellFormed() bool {
	count := len(r.Params)
	return count == r.Plan.Params && len(r.Types) <= count && AreFormatsValid(r.ParamFormats, count)
}

// AreFormatsValid reports whether the protocol allows a list of format codes for count values.
func AreFormatsValid(codes []int16, count int) bool {
	for _, code := range codes {
		if code != pgtype.TextFormatCode && code != pgtype.BinaryFormatCode {
			return false
		}
	}
	return len(codes) <= 1 || len(codes) == count
}

// IsPlain reports whether every argument is plain text, which [planner.Plan.CannotFail] assumes.
// Only such arguments can be passed on to a statement of catproxy's own.
func (r *Read) IsPlain() bool {
	if !r.IsWellFormed() {
		return false
	}
	for i := range r.Params {
		if !r.isPlainText(i) {
			return false
		}
	}
	return true
}

// isPlainText reports whether argument i is text that no upstream rejects. A pattern for LIKE
// must not end in a backslash, so such a text does not count.
func (r *Read) isPlainText(i int) bool {
	isUntypedText := r.Type(i) == pgtype.UnknownOID && wire.Format(r.ParamFormats, i) == pgtype.TextFormatCode
	if !isUntypedText && !slices.Contains(textTypes, r.Type(i)) {
		return false
	}
	value := r.Params[i]
	return utf8.Valid(value) && bytes.IndexByte(value, 0) < 0 && !bytes.HasSuffix(value, []byte(`\`))
}

// IsSteady reports whether the statement is [planner.Reach.Steady], and has the arguments which that assumes.
// Such a statement fails over the light source only if it would fail without it.
func (r *Read) IsSteady() bool {
	for i := range r.Params {
		if !r.isSteadyArgument(i) {
			return false
		}
	}
	return r.Plan.Reach.Steady
}

func (r *Read) isSteadyArgument(i int) bool {
	value := r.Params[i]
	reach := &r.Plan.Reach
	switch {
	case value == nil:
		return true
	case slices.Contains(reach.Regexps, i+1) && !isRegexp(value):
		return false
	case slices.Contains(reach.Numbers, i+1):
		return slices.Contains(integerTypes, r.Type(i)) || r.isPlainText(i) && smallInteger.Match(value)
	}
	return r.isPlainText(i) || slices.Contains(textArrayTypes, r.Type(i))
}

// isRegexp reports whether DuckDB is sure to accept a regular expression. DuckDB and Go both use RE2's syntax.
func isRegexp(value []byte) bool {
	const longest = 1 << 10 // DuckDB refuses an expression that takes too much memory.
	if len(value) > longest {
		return false
	}
	_, err := regexp.Compile(string(value))
	return err == nil
}

// KeyValues returns the value of each key of one of the plan's templates, as text. It reports false
// if a value is NULL, or might mean something else once catproxy has written it into a statement.
func (r *Read) KeyValues(template *planner.Template) ([]string, bool) {
	if !r.IsWellFormed() {
		return nil, false
	}
	values := make([]string, len(template.Keys))
	for i, key := range template.Keys {
		value, ok := r.keyValue(key)
		if !ok {
			return nil, false
		}
		isOddOID := key.Role == planner.OIDKey && !smallInteger.MatchString(value)
		isEmptyRelation := key.Role == planner.RelationKey && value == ""
		if isOddOID || isEmptyRelation {
			return nil, false
		}
		values[i] = value
	}
	return values, true
}

func (r *Read) keyValue(key planner.Key) (string, bool) {
	if key.Param == 0 {
		return key.Literal, true
	}
	i := key.Param - 1
	switch {
	case r.Params[i] == nil:
		return "", false
	case r.isPlainText(i):
		return string(r.Params[i]), true
	case key.Role == planner.OIDKey && slices.Contains(integerTypes, r.Type(i)):
		var oid int64
		err := pgtype.NewMap().Scan(r.Type(i), wire.Format(r.ParamFormats, i), r.Params[i], &oid)
		return strconv.FormatInt(oid, 10), err == nil
	}
	return "", false
}

// NameOf returns the name of the schema or the table that a [planner.Listable] statement asks about.
// It reports false if the statement has no such name, or its arguments are not plain.
func (r *Read) NameOf(role planner.Role) (string, bool) {
	if r.Plan.Listable == nil || !r.IsPlain() {
		return "", false
	}
	values, ok := r.KeyValues(&r.Plan.Listable.Template)
	if !ok {
		return "", false
	}
	for i, key := range r.Plan.Listable.Keys {
		if key.Role == role {
			return values[i], true
		}
	}
	return "", false
}

// UniqueNames returns the names that the statement takes to be those of a single relation, as a cast
// to regclass does. The statement fails if two relations have one of these names.
func (r *Read) UniqueNames() []string {
	names := slices.Clone(r.Plan.Reach.Unique)
	for i, value := range r.Params {
		if slices.Contains(r.Plan.Reach.UniqueParams, i+1) {
			names = append(names, string(value))
		}
	}
	return names
}
