package ducklake

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file spells out a result: it writes a query that has the result's rows as constants. A client's cursor can
// then be declared over an answer that catproxy already has.

// A castType is a type to which a spelled-out value is cast from text.
type castType struct {
	// name is the type's name in DuckDB.
	name string
	// safeText matches only texts whose cast cannot fail. It leaves out some valid ones near the type's limits.
	safeText *regexp.Regexp
}

// safeFloat matches numbers that are well within the range of both floating-point types.
var safeFloat = regexp.MustCompile(`^-?\d{1,9}(\.\d+)?(e[+-][012]\d)?$`)

// castTypes has the types that can be spelled out, by their OIDs in PostgreSQL. The only other such type is varchar,
// which needs no cast.
var castTypes = map[uint32]castType{
	pgtype.BoolOID:   {"boolean", regexp.MustCompile(`^[tf]$`)},
	pgtype.Int2OID:   {"smallint", regexp.MustCompile(`^-?[12]?\d{1,4}$`)},
	pgtype.Int4OID:   {"integer", regexp.MustCompile(`^-?1?\d{1,9}$`)},
	pgtype.Int8OID:   {"bigint", regexp.MustCompile(`^-?\d{1,18}$`)},
	pgtype.OIDOID:    {"uinteger", regexp.MustCompile(`^[123]?\d{1,9}$`)},
	pgtype.Float4OID: {"real", safeFloat},
	pgtype.Float8OID: {"double precision", safeFloat},
}

// spelledNull stands for NULL in a list of hexadecimal values. It is not a hexadecimal digit, so no value looks
// like it.
const spelledNull = "n"

// WithPlainNames returns a query with its columns renamed to v0, v1 and so on, so that its description shows their
// true types. For a column with a well-known name, such as relname, duckgres announces the type that PostgreSQL's
// catalog has, whatever type the values are encoded in.
func WithPlainNames(query string, columns int) string {
	names := make([]string, columns)
	for i := range names {
		names[i] = plainColumnName(i)
	}
	return "SELECT * FROM " + subquery(query) + " AS renamed (" + commaList(names...) + ")"
}

func plainColumnName(index int) string {
	return fmt.Sprint("v", index)
}

// SpellOut returns a query that cannot fail, and that has the rows of a result as constants. The result must be in
// text format, and types must describe its columns as they are under [WithPlainNames].
//
// ok is false unless every column is a text, a number or a boolean, and every name and value can be written safely.
// Even then duckgres may describe or print the query's values in another way, so the caller has to compare.
func SpellOut(result *wire.Result, types []pgproto3.FieldDescription) (query string, ok bool) {
	fields := result.Columns()
	if fields == nil || len(types) != len(fields) {
		return "", false
	}
	if slices.ContainsFunc(types, hasUnspellableType) || slices.ContainsFunc(fields, hasUnspellableName) {
		return "", false
	}
	values, ok := hexValuesByColumn(result, types)
	if !ok {
		return "", false
	}

	// The inner query splits one constant for each column into that column's values, and DuckDB lines the columns
	// up row by row. The outer query decodes the values, and gives them their types and names.
	var inner, outer []string
	for i, field := range fields {
		list := strings.Join(values[i], ",")
		if result.Count == 0 {
			list = spelledNull // Splitting always gives at least one row, which the WHERE clause then drops.
		}
		column := plainColumnName(i)
		inner = append(inner, "unnest(system.main.string_split('"+list+"', ',')) AS "+column)
		outer = append(outer, decodedValue(column, types[i])+" AS "+sqltext.QuoteName(string(field.Name)))
	}
	return clauses(
		selectList(outer...),
		"FROM "+subquery(selectList(inner...))+" AS spelt",
		fmt.Sprintf("WHERE %t", result.Count > 0),
	), true
}

func hasUnspellableType(column pgproto3.FieldDescription) bool {
	_, canBeCast := castTypes[column.DataTypeOID]
	return !canBeCast && column.DataTypeOID != pgtype.VarcharOID
}

// hasUnspellableName reports whether a column's name cannot serve as an alias. An empty alias is a syntax error, and
// duckgres would cut a long one short in a cursor's query.
func hasUnspellableName(column pgproto3.FieldDescription) bool {
	return len(column.Name) == 0 || len(column.Name) >= sqltext.MaxName
}

// hexValuesByColumn returns the values of each of a result's columns in hexadecimal. It reports false if a row is
// malformed, or if DuckDB might fail to decode or cast one of the values.
func hexValuesByColumn(result *wire.Result, types []pgproto3.FieldDescription) ([][]string, bool) {
	columns := make([][]string, len(types))
	for row := range wire.Messages(result.Rows) {
		values, ok := wire.Values(nil, row)
		if !ok || len(values) != len(columns) {
			return nil, false
		}
		for i, value := range values {
			switch {
			case value == nil:
				columns[i] = append(columns[i], spelledNull)
			case isSafeValue(value, types[i]):
				columns[i] = append(columns[i], hex.EncodeToString(value))
			default:
				return nil, false
			}
		}
	}
	return columns, true
}

// isSafeValue reports whether DuckDB is sure to accept a value as text, and to cast it to the column's type.
func isSafeValue(value []byte, column pgproto3.FieldDescription) bool {
	if !utf8.Valid(value) {
		return false
	}
	to, needsCast := castTypes[column.DataTypeOID]
	return !needsCast || to.safeText.Match(value)
}

// decodedValue returns the expression that turns the hexadecimal text in the column name back into a value of the
// described type.
func decodedValue(name string, description pgproto3.FieldDescription) string {
	value := sqltext.FromHex("nullif(" + name + ", '" + spelledNull + "')")
	if to, needsCast := castTypes[description.DataTypeOID]; needsCast {
		value += "::" + to.name
	}
	return value
}
