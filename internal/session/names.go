package session

import (
	"crypto/sha256"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A definition is what the name of a statement or portal stands for.
type definition struct {
	Script
	portal *portal // set for a portal whose statement mentions the catalog
}

// undefined stands for a name that has not been seen defined. The upstream may
// know it all the same, as a cursor or from PREPARE.
var undefined = definition{Script: Script{effect: rewrite.Unknown | rewrite.Copies}}

// A slot is one name. The unnamed statement and portal have the name "".
type slot struct {
	table *names // nil for the unnamed one, which is never removed
	key   string

	// current is the definition after the replies so far. requested is the last one
	// that was sent, which may yet fail or be skipped.
	current, requested definition
	pending            int    // the requests in the queue that refer to the slot
	redefining         int    // those of them that would change it
	requestedInBatch   uint64 // the batch of the last of those

	// upstreamBehind is set if current comes of a request that was answered here.
	// The upstream has to catch up before it sees the name again.
	upstreamBehind bool
	// suspendedUpstream is set while the upstream's portal has rows left.
	suspendedUpstream bool
	// deallocated is set once the client has deallocated a name that duckgres keeps.
	deallocated bool
}

// names are the slots of all statements, or of all portals.
type names struct {
	unnamed slot
	named   map[string]*slot
}

func (m *Machine) namesOf(kind byte) *names {
	if kind == wire.Statement {
		return &m.statements
	}
	return &m.portals
}

// key returns the map key of a name, which has a bounded length.
func (m *Machine) key(name []byte) []byte {
	if m.rules.nameLength > 0 {
		name = name[:min(len(name), m.rules.nameLength)]
	}
	if len(name) <= maxKeyLength {
		return name
	}
	digest := sha256.Sum256(name)
	return digest[:]
}

// find returns the slot of a name, or nil.
func (m *Machine) find(table *names, name []byte) *slot {
	if len(name) == 0 {
		return &table.unnamed
	}
	return table.named[string(m.key(name))]
}

func (m *Machine) findOrAdd(table *names, name []byte) *slot {
	if s := m.find(table, name); s != nil {
		return s
	}
	if table == &m.portals && len(table.named) >= maxPortals {
		m.forget(table, func(s *slot) bool { return !s.upstreamBehind })
	}
	if table.named == nil {
		table.named = map[string]*slot{}
	}
	s := &slot{table: table, key: string(m.key(name)), current: undefined}
	table.named[s.key] = s
	return s
}

// expected returns what the slot will stand for when the upstream reaches the next
// request, if the requests before it succeed. s may be nil.
func (s *slot) expected() definition {
	switch {
	case s == nil:
		return undefined
	case s.redefining > 0:
		return s.requested
	}
	return s.current
}

// certain reports whether expected holds whatever replies are still to come. Within
// one batch it does, since the failure of a definition skips its use as well.
func (m *Machine) certain(s *slot) bool {
	switch {
	case s == nil:
		return true
	case m.queue.prepares > 0:
		return false
	case s.redefining > 0:
		return s.requestedInBatch == m.batches
	}
	return !s.upstreamBehind // what the upstream is told depends on all that came before
}

// define changes what a name stands for. local says that the upstream does not know.
func (m *Machine) define(s *slot, def definition, local bool) {
	m.countUse(def, 1)
	m.countUse(s.current, -1)
	s.current, s.upstreamBehind, s.deallocated = def, local, false
	s.suspendedUpstream = s.suspendedUpstream && local
	s.tidy()
}

// countUse keeps keptBytes up to date. A statement counts once, however many
// portals it has.
func (m *Machine) countUse(def definition, delta int) {
	if st := def.statement; st != nil {
		if st.users += delta; st.users == max(delta, 0) {
			m.keptBytes += delta * st.size
		}
	}
	if def.portal != nil {
		m.keptBytes += delta * def.portal.size
	}
}

func (m *Machine) hasRoomFor(bytes int) bool { return m.keptBytes+bytes <= maxKeptBytes }

// tidy lets go of what nothing needs any more.
func (s *slot) tidy() {
	if s.redefining == 0 {
		s.requested = definition{}
	}
	if s.table != nil && s.current == undefined && s.pending == 0 && !s.upstreamBehind && !s.suspendedUpstream {
		delete(s.table.named, s.key)
	}
}

// forget stops following the named slots that match.
func (m *Machine) forget(table *names, match func(*slot) bool) {
	for _, s := range table.named {
		if match(s) {
			m.define(s, undefined, false)
		}
	}
}

// findRoomFor reports whether a statement of that name is within MaxStatements, once
// those that SQL has dropped are forgotten.
func (m *Machine) findRoomFor(name []byte) bool {
	if m.find(&m.statements, name) != nil {
		return true
	}
	if len(m.statements.named) >= m.config.MaxStatements {
		m.forget(&m.statements, func(s *slot) bool { return s.deallocated })
	}
	return len(m.statements.named) < m.config.MaxStatements
}

// deallocate applies SQL that makes or drops prepared statements. Without the
// text, it may have dropped any.
func (m *Machine) deallocate(sql string) {
	drop := func(s *slot) {
		if s.deallocated = true; m.rules.sqlSeesNames {
			m.define(s, undefined, false)
		}
	}
	dropped, all := preparedIn(sql)
	if all || sql == "" {
		for _, s := range m.statements.named {
			drop(s)
		}
	}
	for _, name := range dropped {
		if s := m.find(&m.statements, []byte(name)); s != nil {
			drop(s)
		}
	}
}

func (m *Machine) hasSuspendedPortal() bool {
	for _, s := range m.portals.named {
		if s.suspendedUpstream {
			return true
		}
	}
	return m.portals.unnamed.suspendedUpstream
}

// endPortals drops the portals that the end of a transaction drops upstream.
func (m *Machine) endPortals() {
	end := func(s *slot) {
		unfinished := s.current.portal.hasRowsLeft() || s.suspendedUpstream && !s.upstreamBehind
		if s.suspendedUpstream = false; unfinished || !m.rules.portalsRerun {
			m.define(s, undefined, s.upstreamBehind)
		}
	}
	end(&m.portals.unnamed)
	for _, s := range m.portals.named {
		end(s)
	}
}
