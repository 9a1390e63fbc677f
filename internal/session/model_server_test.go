package session

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/wire"
)

// A modelServer is a small server that behaves like PostgreSQL or like duckgres. It shares no logic with the Machine.
// It knows BEGIN, COMMIT and SELECT FAIL, which fails. Any other statement returns three rows.
type modelServer struct {
	// duck is set if the server behaves like duckgres.
	duck bool
	// status is the transaction status for the next ReadyForQuery.
	status byte
	// skipping is set from an error in the extended protocol until the end of its batch.
	skipping   bool
	statements map[string]*modelStatement
	portals    map[string]*modelPortal
	// held has the replies that the server has made but not flushed.
	held [][]byte
	// flushed has the replies that are on their way to the client.
	flushed [][]byte
}

type modelStatement struct {
	sql       string
	described bool
}

type modelPortal struct {
	*modelStatement
	described bool
	suspended bool
	// sent counts the rows that the portal has returned.
	sent int
}

func newModelServer(traits *dialect.Traits) *modelServer {
	return &modelServer{
		duck:       traits.Lake,
		status:     wire.Idle,
		statements: map[string]*modelStatement{},
		portals:    map[string]*modelPortal{},
	}
}

func (s *modelServer) send(messages ...[]byte) {
	for _, chunk := range messages {
		s.held = slices.AppendSeq(s.held, wire.Messages(chunk))
	}
}

func (s *modelServer) flush() {
	s.flushed = append(s.flushed, s.held...)
	s.held = nil
}

// fail sends an error with the given code. It always returns false, for its caller to return in turn.
func (s *modelServer) fail(code string) bool {
	s.send(wire.Error(code, ""))
	// duckgres reports a failed transaction only after an error from running a statement.
	failsTransaction := !s.duck || code == "XX000"
	if s.status == wire.InTransaction && failsTransaction {
		s.status = wire.Failed
	}
	s.flush()
	return false
}

func (s *modelServer) receive(msg []byte) {
	backend := pgproto3.NewBackend(strings.NewReader(string(msg)), nil)
	m, err := backend.Receive()
	if err != nil {
		panic(err)
	}
	query, isQuery := m.(*pgproto3.Query)
	runsQuery := isQuery && (s.duck || !s.skipping)
	switch {
	case msg[0] == wire.Flush:
		s.flush()
	case msg[0] == wire.Sync, runsQuery:
		s.skipping = false
		if isQuery {
			s.query(query.String)
		}
		if !s.duck && s.status == wire.Idle {
			clear(s.portals)
		}
		s.send(wire.Ready(s.status))
		s.flush()
	case !s.skipping:
		ok := s.extended(m)
		s.skipping = !ok
	}
}

func (s *modelServer) query(sql string) {
	ran := s.execute(&modelPortal{modelStatement: &modelStatement{sql: sql}}, 0, true)
	if s.duck {
		return
	}
	delete(s.statements, "")
	if ran {
		delete(s.portals, "")
	}
}

// refuses reports whether the server turns a statement down because its transaction has failed.
func (s *modelServer) refuses(sql string) bool {
	return !s.duck && s.status == wire.Failed && sql != "COMMIT"
}

// extended acts on a message of the extended protocol, and reports whether it has succeeded.
func (s *modelServer) extended(m pgproto3.FrontendMessage) (ok bool) {
	switch m := m.(type) {
	case *pgproto3.Parse:
		return s.parse(m)
	case *pgproto3.Bind:
		return s.bind(m)
	case *pgproto3.Describe:
		return s.describe(m)
	case *pgproto3.Execute:
		if s.portals[m.Portal] == nil {
			return s.fail("34000")
		}
		return s.execute(s.portals[m.Portal], int(m.MaxRows), s.duck)
	case *pgproto3.Close:
		if m.ObjectType == wire.Statement {
			delete(s.statements, m.Name)
		} else {
			delete(s.portals, m.Name)
		}
		s.send(wire.Encode(&pgproto3.CloseComplete{}))
	}
	return true
}

func (s *modelServer) parse(m *pgproto3.Parse) bool {
	if !s.duck && m.Name == "" {
		delete(s.statements, "")
	}
	switch {
	case s.refuses(m.Query):
		return s.fail("25P02")
	case !s.duck && s.statements[m.Name] != nil:
		return s.fail("42P05")
	}
	s.statements[m.Name] = &modelStatement{sql: m.Query}
	s.send(parseComplete)
	return true
}

func (s *modelServer) bind(m *pgproto3.Bind) bool {
	st := s.statements[m.PreparedStatement]
	switch {
	case st == nil:
		return s.fail("26000")
	case s.refuses(st.sql):
		return s.fail("25P02")
	case !s.duck && m.DestinationPortal != "" && s.portals[m.DestinationPortal] != nil:
		return s.fail("42P03")
	}
	s.portals[m.DestinationPortal] = &modelPortal{modelStatement: st, described: st.described}
	s.send(bindComplete)
	return true
}

func (s *modelServer) describe(m *pgproto3.Describe) bool {
	p := s.portals[m.Name]
	if m.ObjectType == wire.Statement {
		st := s.statements[m.Name]
		if st == nil {
			return s.fail("26000")
		}
		p = &modelPortal{modelStatement: st}
	}
	switch {
	case p == nil:
		return s.fail("34000")
	case s.refuses(p.sql):
		return s.fail("25P02")
	case m.ObjectType == wire.Statement:
		s.send(threeRows().Parameters)
	}
	if !strings.HasPrefix(p.sql, "SELECT") {
		s.send(wire.Encode(&pgproto3.NoData{}))
		return true
	}
	p.described = true
	p.modelStatement.described = true
	s.send(threeRows().Description)
	return true
}

// execute runs a portal. If volunteer is set, rows that have not been described get a description first.
func (s *modelServer) execute(p *modelPortal, limit int, volunteer bool) bool {
	switch {
	case s.refuses(p.sql):
		return s.fail("25P02")
	case p.sql == "SELECT FAIL":
		return s.fail("XX000")
	case p.sql == "BEGIN":
		if s.status != wire.Failed {
			s.status = wire.InTransaction
		}
	case p.sql == "COMMIT":
		s.status = wire.Idle
		for name, other := range s.portals {
			if !s.duck || other.suspended {
				delete(s.portals, name)
			}
		}
	default:
		s.sendRows(p, limit, volunteer)
		return true
	}
	s.send(wire.Encode(&pgproto3.CommandComplete{CommandTag: []byte(p.sql)}))
	return true
}

func (s *modelServer) sendRows(p *modelPortal, limit int, volunteer bool) {
	if s.duck && !p.suspended {
		p.sent = 0
	}
	if volunteer && !p.described && !p.suspended {
		s.send(threeRows().Description)
	}
	rows := slices.Collect(wire.Messages(threeRows().Rows))[p.sent:]
	p.suspended = limit > 0 && len(rows) >= limit
	if p.suspended {
		rows = rows[:limit]
	}
	s.send(rows...)
	p.sent += len(rows)
	switch {
	case p.suspended:
		s.send(portalSuspended)
	case s.duck:
		s.send(wire.SelectComplete(p.sent))
	default:
		s.send(wire.SelectComplete(len(rows)))
	}
}
