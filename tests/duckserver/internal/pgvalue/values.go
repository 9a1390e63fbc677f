package pgvalue

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/jackc/pgx/v5/pgtype"
)

// Codec converts values. It is not safe for concurrent use.
type Codec struct{ types *pgtype.Map }

// NewCodec returns a Codec.
func NewCodec() *Codec { return &Codec{types: pgtype.NewMap()} }

// Encode returns the wire form of a value of a DuckDB type; nil for NULL.
func (c *Codec) Encode(v any, duckType string, format int16) ([]byte, error) {
	if v == nil {
		return nil, nil
	}
	data := append([]byte{}, text(v, duckType)...)
	// duckgres sends a UBIGINT, such as a snapshot id, as text whatever is asked for.
	if format == pgtype.TextFormatCode || duckType == "UBIGINT" {
		return data, nil
	}
	return c.convert(TypeOf(duckType).OID, data, pgtype.TextFormatCode, pgtype.BinaryFormatCode)
}

// BinaryToText turns a value in PostgreSQL's binary form into its text form.
func (c *Codec) BinaryToText(oid uint32, data []byte) ([]byte, error) {
	return c.convert(oid, data, pgtype.BinaryFormatCode, pgtype.TextFormatCode)
}

func (c *Codec) convert(oid uint32, data []byte, from, to int16) ([]byte, error) {
	t, ok := c.types.TypeForOID(oid)
	if !ok || oid == pgtype.JSONOID {
		return data, nil
	}
	v, err := t.Codec.DecodeValue(c.types, oid, from, data)
	if err != nil {
		return nil, err
	}
	return c.types.Encode(oid, to, v, []byte{})
}

// Decode returns a parameter as an argument for DuckDB. Text stays text, for
// DuckDB to cast, and so does binary data of an unknown type.
func (c *Codec) Decode(data []byte, oid uint32, format int16) (any, error) {
	if data == nil {
		return nil, nil
	}
	t, ok := c.types.TypeForOID(oid)
	if !ok || format == pgtype.TextFormatCode {
		return string(data), nil
	}
	v, err := t.Codec.DecodeValue(c.types, oid, format, data)
	if err != nil {
		return nil, err
	}
	switch v.(type) {
	case bool, int16, int32, int64, float32, float64, string, []byte, time.Time:
		return v, nil
	}
	data, err = c.BinaryToText(oid, data)
	return string(data), err
}

var timeLayouts = map[string]string{
	"DATE":        time.DateOnly,
	"TIME":        "15:04:05.999999",
	"TIMESTAMPTZ": "2006-01-02 15:04:05.999999+00",
}

func text(v any, duckType string) string {
	if duckType == "JSON" {
		if data, err := json.Marshal(v); err == nil {
			return string(data)
		}
	}
	switch v := v.(type) {
	case string:
		return v
	case bool:
		return fmt.Sprint(v)[:1]
	case []byte:
		if duckType == "UUID" && len(v) == 16 {
			return fmt.Sprintf("%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
		}
		return fmt.Sprintf(`\x%x`, v)
	case time.Time:
		if layout, ok := timeLayouts[duckType]; ok {
			return v.UTC().Format(layout)
		}
		return v.UTC().Format("2006-01-02 15:04:05.999999")
	case duckdb.Decimal:
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(v.Scale)), nil)
		return new(big.Rat).SetFrac(v.Value, unit).FloatString(int(v.Scale))
	case duckdb.Interval:
		value, _ := pgtype.Interval{Months: v.Months, Days: v.Days, Microseconds: v.Micros, Valid: true}.Value()
		return fmt.Sprint(value)
	case []any:
		return arrayText(v, strings.TrimSuffix(duckType, "[]"))
	}
	return fmt.Sprint(v)
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func arrayText(values []any, elementType string) string {
	elements := make([]string, len(values))
	for i, v := range values {
		if v == nil {
			elements[i] = "NULL"
			continue
		}
		s := text(v, elementType)
		if _, nested := v.([]any); !nested && (s == "" || strings.EqualFold(s, "NULL") || strings.ContainsAny(s, "{},\"\\ \t\n")) {
			s = `"` + arrayEscapes.Replace(s) + `"`
		}
		elements[i] = s
	}
	return "{" + strings.Join(elements, ",") + "}"
}
