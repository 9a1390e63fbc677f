package proxy

import (
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/stats"
	"github.com/catproxy/catproxy/internal/wire"
)

// showStats answers SHOW catproxy.stats with the figures of one login.
func showStats(figures *stats.Login, formats []int16) *wire.Result {
	var columns []pgproto3.FieldDescription
	for i, name := range []string{"name", "value"} {
		columns = append(columns, pgproto3.FieldDescription{
			Name: []byte(name), DataTypeOID: pgtype.VarcharOID, DataTypeSize: -1, TypeModifier: -1,
			Format: wire.Format(formats, i),
		})
	}
	var rows [][][]byte
	for _, row := range figures.Rows() {
		rows = append(rows, [][]byte{[]byte(row[0]), []byte(row[1])})
	}
	return wire.NewResult(columns, rows)
}

// statsQuery returns a query for the upstream to hold in place of SHOW catproxy.stats,
// with the same columns and the figures as they are now.
func statsQuery(figures *stats.Login) string {
	var values []string
	for _, row := range figures.Rows() {
		values = append(values, "("+sqltext.Quote(row[0])+"::varchar, "+sqltext.Quote(row[1])+"::varchar)")
	}
	return `SELECT * FROM (VALUES ` + strings.Join(values, ", ") + `) AS stats ("name", "value")`
}
