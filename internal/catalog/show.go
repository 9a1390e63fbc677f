package catalog

import (
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/wire"
)

// showStats answers SHOW catproxy.stats with the figures of the connection's login.
func (c *Conn) showStats(r *Read) *wire.Result {
	var description pgproto3.RowDescription
	for i, name := range []string{"name", "value"} {
		description.Fields = append(description.Fields, pgproto3.FieldDescription{
			Name: []byte(name), DataTypeOID: pgtype.VarcharOID, DataTypeSize: -1, TypeModifier: -1,
			Format: wire.Format(r.ResultFormats, i),
		})
	}
	rows := c.figures.Rows()
	result := &wire.Result{Description: wire.Encode(&description), Count: len(rows), Complete: wire.SelectComplete(len(rows))}
	for _, row := range rows {
		result.Rows = wire.Append(result.Rows, &pgproto3.DataRow{Values: [][]byte{[]byte(row[0]), []byte(row[1])}})
	}
	return result
}

// StatsQuery returns a query for the upstream to hold in place of
// SHOW catproxy.stats, with the same columns and the figures as they are now.
func (c *Conn) StatsQuery() string {
	quote := strings.NewReplacer(`'`, `''`)
	var values []string
	for _, row := range c.figures.Rows() {
		values = append(values, "('"+quote.Replace(row[0])+"'::varchar, '"+quote.Replace(row[1])+"'::varchar)")
	}
	return `SELECT * FROM (VALUES ` + strings.Join(values, ", ") + `) AS stats ("name", "value")`
}
