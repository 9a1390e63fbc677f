package duckserver

import (
	"context"
	"errors"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/catproxy/catproxy/tests/duckserver/internal/dialect"
	"github.com/catproxy/catproxy/tests/duckserver/internal/lake"
)

// query runs steps for the rows of the last.
//
// A control plane asks its worker twice, for the columns and then for the rows.
// An error in the second run therefore comes after the RowDescription.
func (s *session) query(ctx context.Context, steps []string, args []any) (*lake.Result, error) {
	if !s.server.config.ControlPlane || len(steps) == 0 {
		return s.runSteps(ctx, steps, args, true)
	}
	if s.isStreaming() {
		return nil, dialect.AtPrepare.Busy()
	}
	steps, args = s.forWorker(steps, args)
	result, err := s.runTwice(ctx, steps, args)
	if err != nil {
		return nil, err
	}
	for i, c := range result.Columns {
		result.Columns[i].AsText = c.Type == "UUID" || c.Type == "JSON"
	}
	return result, nil
}

// shapes has the columns of the queries with LIMIT 0 that have succeeded on any server.
var shapes, _ = lru.New[string, []lake.Column](4096) // Only a size below 1 is an error.

// runTwice runs steps for their columns and then for their rows. A first run with LIMIT 0 has no
// effect but its error. So once it has succeeded it is put off, and only tells whose an error is.
func (s *session) runTwice(ctx context.Context, steps []string, args []any) (*lake.Result, error) {
	shapeSteps := dialect.ShapeSteps(steps)
	findColumns := func() ([]lake.Column, error) {
		shape, err := s.runSteps(ctx, shapeSteps, args, true)
		if err != nil {
			return nil, err
		}
		if shape.Close(); len(steps) == 1 && len(args) == 0 && strings.HasSuffix(shapeSteps[0], " LIMIT 0") && !strings.Contains(steps[0], "--") {
			shapes.Add(shapeSteps[0], shape.Columns)
		}
		return shape.Columns, nil
	}
	columns, putOff := shapes.Get(shapeSteps[0])
	if !putOff {
		var err error
		if columns, err = findColumns(); err != nil {
			return nil, dialect.AtPrepare.Wrap(err)
		}
	}
	result, err := s.runSteps(ctx, steps, args, true)
	switch {
	case err == nil:
		return result, nil
	case errors.Is(err, context.Canceled):
		return nil, dialect.InResult.Wrap(err)
	case putOff:
		switch found, first := findColumns(); {
		case first == nil:
			columns = found
		case !isAborted(first) || isAborted(err): // Otherwise it is the second run that has aborted the transaction.
			return nil, dialect.AtPrepare.Wrap(first)
		}
	}
	result = &lake.Result{Columns: slices.Clone(columns)}
	result.Fail(dialect.InResult.Wrap(err))
	return result, nil
}

func isAborted(err error) bool {
	return strings.Contains(err.Error(), "Current transaction is aborted")
}

// forWorker returns steps and their arguments as a control plane passes them on.
func (s *session) forWorker(steps []string, args []any) ([]string, []any) {
	if s.server.config.BindsArguments {
		return steps, args
	}
	return dialect.Inline(steps, args), nil
}

// update runs steps for the number of rows that the last one changes.
func (s *session) update(ctx context.Context, steps []string, args []any) (*lake.Result, error) {
	if s.server.config.ControlPlane && len(steps) > 0 {
		if s.isStreaming() {
			return nil, dialect.AtUpdate.Busy()
		}
		steps, args = s.forWorker(steps, args)
	}
	result, err := s.runSteps(ctx, steps, args, false)
	return result, s.fromWorker(dialect.AtUpdate, err)
}

// rowsInFlight is how many rows are taken to fit in the buffers between a worker
// and its control plane.
const rowsInFlight = 10_000

// isStreaming reports whether the worker is still busy with a suspended portal or a cursor.
func (s *session) isStreaming() bool {
	for _, p := range s.portals {
		if p.suspended != nil && p.suspended.Exceeds(rowsInFlight) {
			return true
		}
	}
	for _, c := range s.cursors {
		if c.result != nil && c.result.Exceeds(rowsInFlight) {
			return true
		}
	}
	return false
}

// fromWorker returns one of DuckDB's errors as the client gets it.
func (s *session) fromWorker(stage dialect.Stage, err error) error {
	if err == nil || !s.server.config.ControlPlane {
		return err
	}
	return stage.Wrap(err)
}

// runSteps runs statements in turn and returns the result of the last.
func (s *session) runSteps(ctx context.Context, steps []string, args []any, wantRows bool) (*lake.Result, error) {
	if len(steps) == 0 {
		return &lake.Result{}, nil
	}
	last := len(steps) - 1
	for _, step := range steps[:last] {
		if _, err := s.db.Run(ctx, step, nil, false); err != nil {
			return nil, err
		}
	}
	result, err := s.db.Run(ctx, steps[last], args, wantRows)
	if sql, ok := dialect.RetryOnView(steps[last], err); ok {
		return s.db.Run(ctx, sql, args, wantRows)
	}
	return result, err
}
