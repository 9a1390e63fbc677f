package duckserver

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/tests/duckserver/internal/dialect"
	"github.com/catproxy/catproxy/tests/duckserver/internal/lake"
	"github.com/catproxy/catproxy/tests/duckserver/internal/pgvalue"
)

type statement struct {
	sql       string
	plan      *dialect.Plan
	paramOIDs []uint32
	described bool // itself or through one of its portals
}

type portal struct {
	statement *statement
	bind      pgproto3.Bind
	described bool         // If not, Execute volunteers a RowDescription.
	suspended *lake.Result // the rest of a result that hit a row limit
	sent      int64
	// hidesErrors makes an error in mid-result look like the result's end, as
	// duckgres does for each query in a batch.
	hidesErrors bool
}

func (s *session) extendedQuery(ctx context.Context, f frame) error {
	switch f.kind {
	case 'P':
		return decoded(f, func(m *pgproto3.Parse) error { return s.parse(ctx, m) })
	case 'B':
		return decoded(f, s.bind)
	case 'D':
		return decoded(f, func(m *pgproto3.Describe) error {
			if m.ObjectType == 'S' {
				return s.describeStatement(ctx, m.Name)
			}
			return s.describePortal(ctx, m.Name)
		})
	case 'E':
		return decoded(f, func(m *pgproto3.Execute) error {
			p, err := s.portal(m.Portal)
			if err != nil {
				return err
			}
			return s.execute(ctx, p, m.MaxRows)
		})
	default:
		return decoded(f, s.close)
	}
}

// decoded hands a frame to the handler for its type of message.
func decoded[M any, P interface {
	*M
	pgproto3.FrontendMessage
}](f frame, handle func(P) error) error {
	m := P(new(M))
	if err := m.Decode(f.body); err != nil {
		return dialect.Errorf("08P01", "invalid message: %v", err)
	}
	return handle(m)
}

func (s *session) statement(name string) (*statement, error) {
	if st, ok := s.statements[name]; ok {
		return st, nil
	}
	return nil, dialect.Errorf("26000", "prepared statement %q does not exist", name)
}

func (s *session) portal(name string) (*portal, error) {
	if p, ok := s.portals[name]; ok {
		return p, nil
	}
	return nil, dialect.Errorf("34000", "portal %q does not exist", name)
}

// parse replaces a statement of the same name without complaint.
func (s *session) parse(ctx context.Context, m *pgproto3.Parse) error {
	if err := s.authorize(m.Query); err != nil {
		return err
	}
	plan, err := dialect.Translate(m.Query)
	if err != nil {
		return err
	}
	if plan.Cursor != nil && (plan.Cursor.Scrolls || plan.Cursor.Count < 0) {
		return errOnlyForward
	}
	if err := s.check(ctx, m.Query, plan); err != nil {
		return dialect.Errorf("42601", "syntax error: %v", s.fromWorker(dialect.AtUpdate, err))
	}
	s.statements[m.Name] = &statement{sql: m.Query, plan: plan, paramOIDs: m.ParameterOIDs}
	s.send(&pgproto3.ParseComplete{})
	return nil
}

func (s *session) bind(m *pgproto3.Bind) error {
	st, err := s.statement(m.PreparedStatement)
	if err != nil {
		return err
	}
	s.closePortal(m.DestinationPortal)
	s.portals[m.DestinationPortal] = &portal{statement: st, bind: *m, described: st.described}
	s.send(&pgproto3.BindComplete{})
	return nil
}

func (s *session) describeStatement(ctx context.Context, name string) error {
	st, err := s.statement(name)
	if err != nil {
		return err
	}
	oids := make([]uint32, max(len(st.paramOIDs), st.plan.Params))
	if len(st.paramOIDs) == len(oids) { // Too few types count as none.
		copy(oids, st.paramOIDs)
	}
	for i := range oids {
		oids[i] = cmp.Or(oids[i], pgtype.TextOID)
	}
	s.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
	return s.describe(ctx, &portal{statement: st}, make([]any, st.plan.Params))
}

func (s *session) describePortal(ctx context.Context, name string) error {
	if s.portals[name] == nil && s.cursors[name] != nil {
		s.describeCursor(ctx, name, nil)
		return nil
	}
	p, err := s.portal(name)
	if err != nil {
		return err
	}
	args, err := s.arguments(p)
	if err != nil {
		return err
	}
	return s.describe(ctx, p, args)
}

// describe learns the columns by running the query. A failure is sent as NoData.
func (s *session) describe(ctx context.Context, p *portal, args []any) error {
	if command := p.statement.plan.Cursor; command != nil && command.Verb == "FETCH" {
		if s.describeCursor(ctx, command.Name, p.bind.ResultFormatCodes) {
			p.described, p.statement.described = true, true
		}
		return nil
	}
	steps, err := p.statement.plan.DescribeSteps()
	if err != nil {
		return err
	}
	if len(steps) > 0 {
		if err := s.reachWorker(ctx, p.statement.sql); err != nil {
			return err
		}
	}
	result, _ := s.query(ctx, steps, args)
	defer result.Close()
	if result == nil || len(result.Columns) == 0 {
		s.send(&pgproto3.NoData{})
		return nil
	}
	s.sendRowDescription(result.Columns, p.bind.ResultFormatCodes)
	p.described, p.statement.described = true, true
	return nil
}

func (s *session) arguments(p *portal) ([]any, error) {
	args := make([]any, len(p.bind.Parameters))
	for i, data := range p.bind.Parameters {
		var oid uint32
		if i < len(p.statement.paramOIDs) {
			oid = p.statement.paramOIDs[i]
		}
		var err error
		if args[i], err = s.codec.Decode(data, oid, pgvalue.Format(p.bind.ParameterFormatCodes, i)); err != nil {
			return nil, dialect.Errorf("08P01", "invalid parameter %d: %v", i+1, err)
		}
	}
	return args, nil
}

func (s *session) close(m *pgproto3.Close) error {
	if m.ObjectType == 'S' {
		delete(s.statements, m.Name)
	} else {
		s.closePortal(m.Name)
	}
	s.send(&pgproto3.CloseComplete{})
	return nil
}

func (s *session) closePortal(name string) {
	if p, ok := s.portals[name]; ok {
		p.suspended.Close()
		delete(s.portals, name)
	}
}
