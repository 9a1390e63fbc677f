package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// A directLink is a [runner.Link] over a connection that has no client behind it.
type directLink struct {
	ctx  context.Context
	conn *pgconn.PgConn
}

// Run runs the calls in order, and stops at the first that fails. It runs even a call that is only to be described,
// since the catalog writes such calls to cost nothing.
func (d directLink) Run(_ runner.Purpose, limit int, calls ...wire.Call) []wire.Reply {
	replies := slices.Repeat([]wire.Reply{{Err: wire.ErrSkipped}}, len(calls))
	for i, call := range calls {
		replies[i].Result, replies[i].Err = d.run(call, limit)
		if replies[i].Err != nil {
			break
		}
	}
	return replies
}

func (d directLink) run(call wire.Call, limit int) (*wire.Result, error) {
	reader := d.conn.ExecParams(d.ctx, call.SQL, call.Params, call.Types, call.ParamFormats, call.ResultFormats)
	fields := slices.Clone(reader.FieldDescriptions())
	read := reader.Read()
	if read.Err != nil {
		return nil, asServerError(read.Err)
	}
	var columns []pgproto3.FieldDescription
	for _, f := range fields {
		columns = append(columns, pgproto3.FieldDescription{Name: []byte(f.Name), DataTypeOID: f.DataTypeOID})
	}
	result := wire.NewResult(columns, read.Rows)
	if len(result.Rows) > limit && call.Manner != wire.Described {
		return nil, wire.ErrTooLarge
	}
	return result, nil
}

func (directLink) Pause(d time.Duration) { time.Sleep(d) }

func (directLink) Canceled() bool { return false }

func (directLink) Deliver() {}

// Wait does not wait: no other connection shares the cache.
func (directLink) Wait(<-chan struct{}, time.Duration) bool { return false }

func asServerError(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return &wire.ServerError{Code: server.Code, Message: server.Message}
	}
	return err
}
