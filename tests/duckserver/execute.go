package duckserver

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/tests/duckserver/internal/dialect"
	"github.com/catproxy/catproxy/tests/duckserver/internal/lake"
	"github.com/catproxy/catproxy/tests/duckserver/internal/pgvalue"
)

// execute runs a portal, again if it has finished before, or resumes it.
func (s *session) execute(ctx context.Context, p *portal, maxRows uint32) error {
	if err := s.needWorkerForCursor(ctx, p.statement.sql); err != nil {
		return err
	}
	plan := p.statement.plan
	switch {
	case p.suspended != nil:
		return s.noteFailure(s.sendRows(p, maxRows))
	case plan.Cursor != nil:
		return s.runCursorCommand(ctx, p)
	case plan.Command == "":
		s.send(&pgproto3.EmptyQueryResponse{})
		return nil
	case plan.Command == "BEGIN" && s.status == inTransaction:
		s.send(&pgproto3.NoticeResponse{Severity: "WARNING", Code: "25001", Message: "there is already a transaction in progress"})
		s.complete("BEGIN")
		return nil
	}
	if plan.Command == "COMMIT" || plan.Command == "ROLLBACK" {
		s.closeSuspended()
	}
	if len(plan.Steps) > 0 {
		if err := s.reachWorker(ctx, p.statement.sql); err != nil {
			return err
		}
	}
	args, err := s.arguments(p)
	if err != nil {
		return err
	}
	result, err := s.outcome(ctx, p.statement, args)
	if err != nil {
		return s.noteFailure(err)
	}
	if !plan.Rows {
		s.noteCommand(plan.Command)
		s.complete(plan.Tag(result.Changed))
		return nil
	}
	if !p.described && len(result.Columns) > 0 {
		s.sendRowDescription(result.Columns, p.bind.ResultFormatCodes)
	}
	p.suspended, p.sent = result, 0
	return s.noteFailure(s.sendRows(p, maxRows))
}

// outcome runs a statement, unless a fault strikes it.
func (s *session) outcome(ctx context.Context, st *statement, args []any) (*lake.Result, error) {
	switch f := s.server.fault.Load(); {
	case f.strikes(st.sql):
		return s.suffer(ctx, f, st.plan, args)
	case st.plan.Rows:
		return s.query(ctx, st.plan.Steps, args)
	}
	return s.update(ctx, st.plan.Steps, args)
}

func (s *session) noteFailure(err error) error {
	if err != nil && s.status == inTransaction {
		s.status = failed
	}
	return err
}

func (s *session) noteCommand(command string) {
	switch command {
	case "BEGIN":
		s.status = inTransaction
	case "COMMIT", "ROLLBACK":
		s.status = idle
	}
}

// errWouldBlock stands for a hang: in standalone duckgres a suspended portal or an
// opened cursor holds the session's only DuckDB connection.
var errWouldBlock = dialect.Errorf("55006", "duckgres would block for ever here, because a result has rows left")

// reachWorker returns nil if sql can run now.
func (s *session) reachWorker(ctx context.Context, sql string) error {
	if err := s.needWorker(ctx, sql); err != nil {
		return err
	}
	if s.hasSuspended() && !s.server.config.ControlPlane {
		return errWouldBlock
	}
	return nil
}

func (s *session) hasSuspended() bool {
	for _, p := range s.portals {
		if p.suspended != nil {
			return true
		}
	}
	return s.hasCursorWithRowsLeft()
}

// closeSuspended also closes the cursors.
func (s *session) closeSuspended() {
	s.closeCursors()
	for name, p := range s.portals {
		if p.suspended != nil {
			s.closePortal(name)
		}
	}
}

func (s *session) complete(tag string) {
	s.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
}

func (s *session) sendRowDescription(columns []lake.Column, formats []int16) {
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, c := range columns {
		if c.AsText {
			c.Type = "VARCHAR"
		}
		fields[i] = pgvalue.Field(c.Name, c.Type, pgvalue.Format(formats, i))
	}
	s.send(&pgproto3.RowDescription{Fields: fields})
}

// sendRows sends a portal's next rows. It suspends at the limit without looking
// whether more follow.
func (s *session) sendRows(p *portal, maxRows uint32) error {
	for n := uint32(0); maxRows == 0 || n < maxRows; n++ {
		values, err := s.nextRow(p.suspended, p.bind.ResultFormatCodes)
		if values == nil {
			p.suspended.Close()
			if p.hidesErrors && s.err == nil {
				err = nil
			}
			if p.suspended = nil; err == nil {
				s.complete(p.statement.plan.Tag(p.sent))
			}
			return err
		}
		s.send(&pgproto3.DataRow{Values: values})
		p.sent++
	}
	s.send(&pgproto3.PortalSuspended{})
	return nil
}

// nextRow returns a result's next row in wire form, or nil after the last.
func (s *session) nextRow(result *lake.Result, formats []int16) ([][]byte, error) {
	if s.err != nil {
		return nil, s.err
	}
	row, err := result.Next()
	if row == nil {
		return nil, err
	}
	values := make([][]byte, len(row))
	for i, v := range row {
		column, format := result.Columns[i], pgvalue.Format(formats, i)
		if column.AsText {
			format = pgtype.TextFormatCode
		}
		if values[i], err = s.codec.Encode(v, column.Type, format); err != nil {
			return nil, err
		}
	}
	return values, nil
}
