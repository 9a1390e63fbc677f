package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
)

// DirectLink returns a Link over a connection that has no client behind it, for
// [Conn.Check].
func DirectLink(ctx context.Context, conn *pgconn.PgConn) Link { return directLink{ctx, conn} }

type directLink struct {
	ctx  context.Context
	conn *pgconn.PgConn
}

func (d directLink) Run(call wire.Call, _ int) (*wire.Result, error) {
	read := d.conn.ExecParams(d.ctx, call.SQL, call.Params, call.Types, call.ParamFormats, call.ResultFormats).Read()
	if read.Err != nil {
		return nil, asServerError(read.Err)
	}
	result := &wire.Result{Count: len(read.Rows)}
	for _, row := range read.Rows {
		result.Rows = wire.Append(result.Rows, &pgproto3.DataRow{Values: row})
	}
	return result, nil
}

func (d directLink) Describe(sql string, types []uint32) (*wire.Result, error) {
	prepared, err := d.conn.Prepare(d.ctx, "", sql, types)
	if err != nil {
		return nil, asServerError(err)
	}
	var description pgproto3.RowDescription
	for _, f := range prepared.Fields {
		description.Fields = append(description.Fields, pgproto3.FieldDescription{Name: []byte(f.Name), DataTypeOID: f.DataTypeOID})
	}
	return &wire.Result{Description: wire.Encode(&description)}, nil
}

func (directLink) Forward(int, func()) (*wire.Result, error) {
	return nil, errors.New("there is no client whose messages could be forwarded")
}

func (directLink) Deliver() {}

// Wait does not wait: no other connection shares the cache.
func (directLink) Wait(<-chan struct{}, time.Duration) bool { return false }

func asServerError(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return &wire.ServerError{Code: server.Code, Message: server.Message}
	}
	return err
}
