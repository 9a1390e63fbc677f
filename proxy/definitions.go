package proxy

import (
	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/rewrite"
)

// A definition is what a statement's or a portal's name stands for. That of an
// ordinary statement holds no pointer, and costs no allocation.
type definition struct {
	effect rewrite.Effect
	text   string // the SQL, if effect needs it

	statement *statement // if it mentions the catalog
	portal    *portal    // if it is a portal of such a statement

	// owed is set if the definition was made, or dropped, in an exchange that was
	// answered here. The upstream has to catch up before it sees the name again.
	owed bool
}

// undefined stands for a name that the proxy has not seen defined. The upstream
// may know it all the same, as a cursor or from PREPARE.
var undefined = definition{effect: rewrite.Unknown}

// A statement is a prepared statement that mentions the catalog.
type statement struct {
	plan    *rewrite.Plan
	refusal catalog.Reason // why it is always forwarded, if it is
	types   []uint32
	parse   []byte // the Parse message, once it is owed
	// described is set once the client has seen a description of it.
	described bool
}

func (st *statement) answerable() bool { return st != nil && st.refusal == "" }

// A slot is one name. It has two definitions, since a Parse or Bind that is on
// its way may yet fail or be skipped.
type slot struct {
	name    string
	table   *table
	held    definition // as the upstream last confirmed
	sent    definition // as last requested
	pending int        // requests that would change it
	batch   uint64     // of the last of them
	// disowned is set once the client has deallocated the name, which duckgres keeps.
	disowned bool
}

// A table holds the names of statements or of portals. The pipeline's mutex guards it.
type table struct {
	unnamed slot
	named   map[string]*slot
}

func newTable() *table { return &table{unnamed: slot{held: undefined}, named: map[string]*slot{}} }

func (t *table) find(name []byte) *slot {
	if len(name) == 0 {
		return &t.unnamed
	}
	return t.named[string(name)]
}

func (t *table) findOrAdd(name []byte) *slot {
	s := t.find(name)
	if s == nil {
		s = &slot{name: string(name), table: t, held: undefined}
		t.named[s.name] = s
	}
	return s
}

// set changes what the upstream holds, and lets go of a name that is no longer in use.
func (s *slot) set(def definition) {
	s.held = def
	if def == undefined && s.pending == 0 && s.table != nil {
		delete(s.table.named, s.name)
	}
}

func (t *table) forgetDisowned() {
	for _, s := range t.named {
		if s.disowned {
			s.set(undefined)
		}
	}
}

func (t *table) forgetNamed() {
	for _, s := range t.named {
		s.set(undefined)
	}
}
