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

// A spelledType is DuckDB's name for one of PostgreSQL's types, and texts that are sure to convert to it.
type spelledType struct {
	name     string
	converts *regexp.Regexp
}

var (
	decimal      = regexp.MustCompile(`^-?\d{1,9}(\.\d+)?(e[+-][012]\d)?$`)
	spelledTypes = map[uint32]spelledType{
		pgtype.BoolOID:   {"boolean", regexp.MustCompile(`^[tf]$`)},
		pgtype.Int2OID:   {"smallint", regexp.MustCompile(`^-?[12]?\d{1,4}$`)},
		pgtype.Int4OID:   {"integer", regexp.MustCompile(`^-?1?\d{1,9}$`)},
		pgtype.Int8OID:   {"bigint", regexp.MustCompile(`^-?\d{1,18}$`)},
		pgtype.OIDOID:    {"uinteger", regexp.MustCompile(`^[123]?\d{1,9}$`)},
		pgtype.Float4OID: {"real", decimal},
		pgtype.Float8OID: {"double precision", decimal},
	}
)

// WithPlainNames returns a query whose columns duckgres describes with the types in which it encodes
// their values. For a column with a name such as relname, it announces PostgreSQL's type instead.
func WithPlainNames(query string, columns int) string {
	names := make([]string, columns)
	for i := range names {
		names[i] = fmt.Sprint("v", i)
	}
	return fmt.Sprintf("SELECT * FROM (%s) AS renamed (%s)", query, strings.Join(names, ", "))
}

func cannotBeSpelled(column pgproto3.FieldDescription) bool {
	_, isTyped := spelledTypes[column.DataTypeOID]
	return !isTyped && column.DataTypeOID != pgtype.VarcharOID
}

// SpellOut returns a query that cannot fail, and that may have the same columns and rows as a result
// in text format. types describes those columns as under [WithPlainNames]. Each has to be a text, a
// number or a boolean.
func SpellOut(result *wire.Result, types []pgproto3.FieldDescription) (query string, ok bool) {
	fields := result.Columns()
	if fields == nil || len(types) != len(fields) || slices.ContainsFunc(types, cannotBeSpelled) {
		return "", false
	}
	const null = "n" // That is no hexadecimal digit.
	lists := make([][]string, len(fields))
	for row := range wire.Messages(result.Rows) {
		values, ok := wire.Values(nil, row)
		if !ok || len(values) != len(lists) {
			return "", false
		}
		for i, value := range values {
			converts := spelledTypes[types[i].DataTypeOID].converts
			switch {
			case value == nil:
				lists[i] = append(lists[i], null)
			case !utf8.Valid(value), converts != nil && !converts.Match(value):
				return "", false
			default:
				lists[i] = append(lists[i], hex.EncodeToString(value))
			}
		}
	}

	var columns, sources []string
	for i, field := range fields {
		if result.Count == 0 {
			lists[i] = []string{null}
		}
		if len(field.Name) == 0 || len(field.Name) >= sqltext.MaxName { // duckgres would cut it in a cursor's query.
			return "", false
		}
		value := sqltext.FromHex(fmt.Sprintf("nullif(v%d, '%s')", i, null))
		if to, isTyped := spelledTypes[types[i].DataTypeOID]; isTyped {
			value += "::" + to.name
		}
		columns = append(columns, value+" AS "+sqltext.QuoteName(string(field.Name)))
		sources = append(sources, fmt.Sprintf("unnest(system.main.string_split('%s', ',')) AS v%d", strings.Join(lists[i], ","), i))
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT %s) AS spelt WHERE %t", strings.Join(columns, ", "), strings.Join(sources, ", "), result.Count > 0), true
}
