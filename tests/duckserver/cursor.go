package duckserver

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/tests/duckserver/internal/dialect"
	"github.com/catproxy/catproxy/tests/duckserver/internal/lake"
)

// A cursor's query runs at its first FETCH, MOVE or Describe, as in duckgres.
type cursor struct {
	query  string
	result *lake.Result
	// atEnd is set once it has been asked for a row that it does not have.
	atEnd bool
}

var errOnlyForward = dialect.Errorf("0A000", "cursor can only scan forward")

func (s *session) runCursorCommand(ctx context.Context, p *portal) error {
	command := p.statement.plan.Cursor
	c := s.cursors[command.Name]
	switch {
	case command.Verb == "DECLARE":
		s.closeCursor(command.Name)
		s.cursors[command.Name] = &cursor{query: command.Query}
	case command.Verb == "CLOSE" && command.Name == "":
		s.closeCursors()
	case command.Scrolls:
		return errOnlyForward
	case c == nil:
		return dialect.Errorf("34000", "cursor %q does not exist", command.Name)
	case command.Verb == "CLOSE":
		s.closeCursor(command.Name)
	default:
		return s.fetch(ctx, c, p)
	}
	s.complete(command.Verb + " CURSOR")
	return nil
}

func (s *session) openCursor(ctx context.Context, c *cursor) error {
	if c.result != nil {
		return nil
	}
	plan, err := dialect.Translate(c.query)
	if err != nil {
		return err
	}
	if err := s.reachWorker(ctx, c.query); err != nil {
		return err
	}
	c.result, err = s.query(ctx, plan.Steps, nil)
	return err
}

// fetch runs a FETCH or MOVE.
func (s *session) fetch(ctx context.Context, c *cursor, p *portal) error {
	command, formats := p.statement.plan.Cursor, p.bind.ResultFormatCodes
	if err := s.openCursor(ctx, c); err != nil {
		return s.cursorFailed(err)
	}
	if command.Count < 0 {
		return errOnlyForward
	}
	sends := command.Verb == "FETCH"
	if sends && !p.described {
		s.sendRowDescription(c.result.Columns, formats)
	}
	var taken int64
	for ; taken < command.Count; taken++ {
		values, err := s.nextRow(c.result, formats)
		c.atEnd = values == nil
		if err != nil && sends {
			return s.cursorFailed(err)
		}
		if c.atEnd {
			break
		}
		if sends {
			s.send(&pgproto3.DataRow{Values: values})
		}
	}
	s.complete(fmt.Sprint(command.Verb, " ", taken))
	return nil
}

// cursorFailed returns the error of a cursor's query, which has one SQLSTATE whatever its cause.
func (s *session) cursorFailed(err error) error {
	cause := dialect.AsError(err)
	if cause.Code != "57014" && !errors.Is(err, errWouldBlock) {
		err = dialect.Errorf("42000", "%s", cause.Message)
	}
	return s.noteFailure(err)
}

// describeCursor opens a cursor, and reports whether it could. A failure is sent as NoData.
func (s *session) describeCursor(ctx context.Context, name string, formats []int16) bool {
	c := s.cursors[name]
	if c == nil || s.openCursor(ctx, c) != nil {
		s.send(&pgproto3.NoData{})
		return false
	}
	s.sendRowDescription(c.result.Columns, formats)
	return true
}

func (s *session) hasCursorWithRowsLeft() bool {
	for _, c := range s.cursors {
		if c.result != nil && !c.atEnd {
			return true
		}
	}
	return false
}

func (s *session) closeCursors() {
	for name := range s.cursors {
		s.closeCursor(name)
	}
}

func (s *session) closeCursor(name string) {
	if c, found := s.cursors[name]; found {
		c.result.Close()
		delete(s.cursors, name)
	}
}
