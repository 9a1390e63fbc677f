package proxy

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
)

// A portal is a bound statement that mentions the catalog.
type portal struct {
	// described is set once the client has seen a description of it.
	described bool

	// The rest is set for a portal that was answered here. The upstream does not
	// have it, so a client that comes back to it is served from result.
	bind     []byte
	result   *wire.Result
	born     uint64 // the pipeline's portalsEnded at that time
	offset   int    // in result.Rows
	sent     int    // rows so far
	finished bool
}

var portalSuspended = wire.Encode(&pgproto3.PortalSuspended{})

// serveRows sends a local portal's next rows. Like both servers, it suspends at
// the limit even if that was the last row.
func (s *session) serveRows(p *portal, limit int) {
	rows, count := p.result.Rows[p.offset:], p.result.Count-p.sent
	end := p.result.Complete
	if p.finished = limit <= 0 || count < limit; !p.finished {
		size, n := 0, 0
		for row := range wire.Messages(rows) {
			if size, n = size+len(row), n+1; n == limit {
				break
			}
		}
		rows, count, end = rows[:size], limit, portalSuspended
	} else if p.sent > 0 && !s.traits.PortalsRerun {
		end = wire.SelectComplete(count)
	}
	p.offset, p.sent = p.offset+len(rows), p.sent+count
	s.tell(rows, end)
	if p.finished { // an idle connection must not keep an answer alive
		p.result, p.offset, p.sent = &wire.Result{Description: p.result.Description, Complete: noMoreRows}, 0, 0
	}
}

var noMoreRows = wire.SelectComplete(0)

// alive reports whether def is a local portal that the upstream would still have.
// The pipeline has settled if it is one.
func (s *session) alive(def definition) bool {
	p := def.portal
	return def.owed && p != nil && (p.born == s.pipeline.portalsEnded || p.finished && s.traits.PortalsRerun)
}

// servable is alive for a portal that can also be used now.
func (s *session) servable(def definition) bool {
	return s.alive(def) && !s.pipeline.skipping && (s.pipeline.status != wire.Failed || !s.traits.AtomicBatches)
}

// describeLocalPortal answers a Describe of a local portal if it can.
func (s *session) describeLocalPortal(def definition) bool {
	if !s.servable(def) || def.portal.result.Description == nil {
		return false
	}
	s.tell(def.portal.result.Description)
	def.markDescribed()
	s.answered = true
	return true
}

// resumeLocalPortal answers another Execute of a local portal if it can.
func (s *session) resumeLocalPortal(def definition, execute []byte) bool {
	if !s.servable(def) || len(wire.Body(execute)) != 5 {
		return false
	}
	if def.portal.finished && s.traits.PortalsRerun {
		def.portal.result = nil // the upstream's portal takes over
		return false
	}
	s.serveRows(def.portal, rowLimit(execute))
	s.answered = true
	return true
}

// closeSuspended ends the upstream's unnamed portal, as the Bind that is being held
// back would. While one is suspended, duckgres hangs on any other statement.
func (s *session) closeSuspended() error {
	if !s.pipeline.suspended {
		return nil
	}
	s.pipeline.suspended = false
	s.send(&request{kind: wire.Close, def: undefined, defines: s.pipeline.portals, hidden: true},
		wire.Encode(&pgproto3.Close{ObjectType: wire.Portal}))
	return s.settle()
}

// catchUp tells the upstream of an unnamed statement or portal that it has
// missed, and returns the definition to use from then on.
func (s *session) catchUp(kind byte, def definition) definition {
	send := func(req request, msg pgproto3.Message) {
		req.hidden = true
		s.send(&req, wire.Encode(msg))
	}
	isLocal := s.alive(def)
	def.owed = false
	switch {
	case kind == wire.Statement && def.statement != nil:
		s.send(&request{kind: wire.Parse, def: def, defines: s.pipeline.statements, hidden: true}, def.statement.parse)
	case !isLocal:
		def = undefined
		send(request{kind: wire.Close, def: def, defines: s.table(kind)}, &pgproto3.Close{ObjectType: kind})
	default:
		// The statement's name may stand for another by now.
		var bind pgproto3.Bind
		_ = bind.Decode(wire.Body(def.portal.bind)) // it has been decoded before
		bind.PreparedStatement = ownName
		bound := request{kind: wire.Bind}
		if def.portal.result == nil {
			def.portal = &portal{described: def.portal.described}
			bound.def, bound.defines = def, s.pipeline.portals
		}
		closeOwn := &pgproto3.Close{ObjectType: wire.Statement, Name: ownName}
		send(request{kind: wire.Close}, closeOwn)
		send(request{kind: wire.Parse}, &pgproto3.Parse{Name: ownName, Query: s.sqlOf(def.statement), ParameterOIDs: def.statement.types})
		send(bound, &bind)
		send(request{kind: wire.Close}, closeOwn)
	}
	return def
}

func (s *session) sqlOf(st *statement) string {
	if st.plan.Stats {
		return s.catalog.StatsQuery()
	}
	return st.plan.SQL
}
