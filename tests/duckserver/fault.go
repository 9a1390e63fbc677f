package duckserver

import (
	"errors"
	"strings"
	"sync/atomic"
)

// A fault fails the statements that have a text in them.
type fault struct {
	text, message string
	failed        atomic.Int64
}

// Fail makes each statement that contains text fail with one of DuckDB's
// messages, as during an outage, until stop is called. stop returns how many did.
// It ends any earlier Fail.
func (s *Server) Fail(text, message string) (stop func() int) {
	f := &fault{text: text, message: message}
	s.fault.Store(f)
	return func() int {
		s.fault.CompareAndSwap(f, nil)
		return int(f.failed.Load())
	}
}

// strike returns the error that sql is to get, if any. f may be nil.
func (f *fault) strike(sql string) error {
	if f == nil || !strings.Contains(sql, f.text) {
		return nil
	}
	f.failed.Add(1)
	return errors.New(f.message)
}
