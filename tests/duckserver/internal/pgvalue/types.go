// Package pgvalue converts between DuckDB's types and values and their forms
// on the Postgres wire.
package pgvalue

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// Type is a PostgreSQL type.
type Type struct {
	OID      uint32
	size     int16
	modifier int32
	arrayOID uint32
}

var (
	textType = Type{pgtype.TextOID, -1, -1, pgtype.TextArrayOID}
	nameType = Type{pgtype.NameOID, 64, -1, 0}
	charType = Type{pgtype.QCharOID, 1, -1, 0}
	int2Type = Type{pgtype.Int2OID, 2, -1, pgtype.Int2ArrayOID}
	int4Type = Type{pgtype.Int4OID, 4, -1, pgtype.Int4ArrayOID}
)

func numericType(precision, scale int32) Type {
	return Type{pgtype.NumericOID, -1, precision<<16 + scale + 4, pgtype.NumericArrayOID}
}

var types = map[string]Type{
	"BOOLEAN":     {pgtype.BoolOID, 1, -1, pgtype.BoolArrayOID},
	"TINYINT":     int2Type,
	"SMALLINT":    int2Type,
	"UTINYINT":    int4Type,
	"USMALLINT":   int4Type,
	"INTEGER":     int4Type,
	"UINTEGER":    {pgtype.OIDOID, 4, -1, 0},
	"BIGINT":      {pgtype.Int8OID, 8, -1, pgtype.Int8ArrayOID},
	"UBIGINT":     numericType(20, 0),
	"HUGEINT":     numericType(38, 0),
	"FLOAT":       {pgtype.Float4OID, 4, -1, pgtype.Float4ArrayOID},
	"DOUBLE":      {pgtype.Float8OID, 8, -1, pgtype.Float8ArrayOID},
	"VARCHAR":     {pgtype.VarcharOID, -1, -1, pgtype.VarcharArrayOID},
	"BLOB":        {pgtype.ByteaOID, -1, -1, 0},
	"DATE":        {pgtype.DateOID, 4, -1, pgtype.DateArrayOID},
	"TIME":        {pgtype.TimeOID, 8, -1, pgtype.TimeArrayOID},
	"TIMESTAMP":   {pgtype.TimestampOID, 8, -1, pgtype.TimestampArrayOID},
	"TIMESTAMPTZ": {pgtype.TimestamptzOID, 8, -1, pgtype.TimestamptzArrayOID},
	"INTERVAL":    {pgtype.IntervalOID, 16, -1, pgtype.IntervalArrayOID},
	"UUID":        {pgtype.UUIDOID, 16, -1, pgtype.UUIDArrayOID},
	"JSON":        {pgtype.JSONOID, -1, -1, 0},
}

// TypeOf returns the type in which values of a DuckDB type are sent.
func TypeOf(duckType string) Type {
	if element, ok := strings.CutSuffix(duckType, "[]"); ok {
		if t := TypeOf(element); t.arrayOID != 0 {
			return Type{t.arrayOID, -1, t.modifier, 0}
		}
		return textType
	}
	if t, ok := types[duckType]; ok {
		return t
	}
	var precision, scale int32
	if _, err := fmt.Sscanf(duckType, "DECIMAL(%d,%d)", &precision, &scale); err == nil {
		return numericType(precision, scale)
	}
	return textType
}

// namedTypes overrides the described type, but not the encoding, of any column
// with one of these names.
var namedTypes = map[string]Type{
	"attname": nameType, "collname": nameType, "conname": nameType, "current_database": nameType,
	"current_database()": nameType, "datname": nameType, "nspname": nameType, "proname": nameType,
	"relname": nameType, "rolname": nameType, "table_name": nameType, "table_schem": nameType,
	"typname": nameType, "usename": nameType, "TABLE_CATALOG": nameType, "TABLE_SCHEM": nameType,

	"attgenerated": charType, "attidentity": charType, "relkind": charType, "relpersistence": charType,
	"typalign": charType, "typcategory": charType, "typstorage": charType, "typtype": charType,

	"adsrc": textType, "description": textType, "table_type": textType,

	"attlen": int2Type,
}

// Field describes a result column.
func Field(name, duckType string, format int16) pgproto3.FieldDescription {
	name = strings.TrimPrefix(name, "memory.main.")
	actual := TypeOf(duckType)
	shown, ok := namedTypes[name]
	if !ok {
		shown = actual
	}
	return pgproto3.FieldDescription{
		Name: []byte(name), DataTypeOID: shown.OID, DataTypeSize: shown.size, TypeModifier: actual.modifier, Format: format,
	}
}

// Format returns the format of value i under a Bind message's format codes.
func Format(codes []int16, i int) int16 {
	switch {
	case len(codes) == 1:
		return codes[0]
	case i < len(codes):
		return codes[i]
	}
	return pgtype.TextFormatCode
}
