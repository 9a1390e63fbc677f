package duckserver

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/catproxy/catproxy/tests/duckserver/internal/dialect"
	"github.com/catproxy/catproxy/tests/duckserver/internal/lake"
)

// A fault fails the statements that have a text in them.
type fault struct {
	text, message string
	midResult     bool
	once, aborts  bool
	failed        atomic.Int64
}

// Fail makes each statement that contains text fail with one of DuckDB's
// messages, as during an outage, until stop is called. stop returns how many did.
// It ends any earlier Fail. A control plane wraps the message as it does DuckDB's own.
func (s *Server) Fail(text, message string) (stop func() int) {
	return s.inject(&fault{text: text, message: message})
}

// FailMidResult is like Fail, but a query gets as far as its RowDescription and
// then fails with SQLSTATE 42000, whatever the message.
func (s *Server) FailMidResult(text, message string) (stop func() int) {
	return s.inject(&fault{text: text, message: message, midResult: true})
}

// FailOnce is like Fail for only the next such statement. With aborts it also
// aborts the open transaction, as all but DuckDB's parser, binder and catalog errors do.
func (s *Server) FailOnce(text, message string, aborts bool) (stop func() int) {
	return s.inject(&fault{text: text, message: message, once: true, aborts: aborts})
}

func (s *Server) inject(f *fault) (stop func() int) {
	s.fault.Store(f)
	return func() int {
		s.fault.CompareAndSwap(f, nil)
		return int(f.failed.Load())
	}
}

// strikes reports whether sql is to fail, and counts it if so. f may be nil.
func (f *fault) strikes(sql string) bool {
	if f == nil || !strings.Contains(sql, f.text) {
		return false
	}
	if f.once {
		return f.failed.CompareAndSwap(0, 1)
	}
	f.failed.Add(1)
	return true
}

// suffer returns what a plan yields under a fault.
func (s *session) suffer(ctx context.Context, f *fault, plan *dialect.Plan, args []any) (*lake.Result, error) {
	cause := errors.New(f.message)
	if f.aborts && s.db != nil {
		_, _ = s.db.Run(ctx, "SELECT error('aborted')", nil, false)
	}
	switch {
	case !plan.Rows:
		return nil, s.fromWorker(dialect.AtUpdate, cause)
	case !f.midResult || plan.Command != "SELECT":
		return nil, s.fromWorker(dialect.AtPrepare, cause)
	}
	result, err := s.query(ctx, dialect.ShapeSteps(plan.Steps), args)
	if err == nil {
		result.Fail(dialect.Errorf("42000", "%v", s.fromWorker(dialect.InResult, cause)))
	}
	return result, err
}
