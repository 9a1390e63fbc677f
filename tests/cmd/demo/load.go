package main

import (
	"context"
	"errors"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/sink"
)

// A loader runs the sink and watches the server.
type loader struct {
	server harness.Endpoint
	tap    *harness.Tap
	file   string
}

// An outcome is what one route's batches did.
type outcome struct {
	times      []time.Duration
	statements []harness.Statement // that reached the server
	rows       [][]string          // that were stored
}

// load runs the batches over one connection to route. The batch that creates the
// table comes before them, and goes straight to the server.
func (l loader) load(ctx context.Context, route harness.Endpoint, schema string) (o outcome, err error) {
	admin, err := l.server.Connect(ctx)
	if err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, admin.Close(ctx)) }()
	s := sink.Sink{Schema: schema, Table: "events", File: l.file}
	if err := sink.WriteFile(ctx, admin.PgConn(), l.file); err != nil {
		return o, err
	}
	if err := s.Batch(ctx, admin.PgConn(), 0); err != nil {
		return o, err
	}

	l.tap.Reset()
	conn, err := route.Connect(ctx)
	if err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()
	for id := range batches {
		began := time.Now()
		if err := s.Batch(ctx, conn.PgConn(), id+1); err != nil {
			return o, err
		}
		o.times = append(o.times, time.Since(began))
	}
	o.statements = l.tap.Statements()
	o.rows, err = sink.Query(ctx, admin.PgConn(), "SELECT * FROM "+schema+".events ORDER BY id")
	return o, err
}
