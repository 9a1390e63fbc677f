package cache

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/catproxy/catproxy/tests/internal/rig"
)

// A place is where a table or view can be.
type place struct{ schema, name string }

func (p place) String() string { return p.schema + "." + p.name }

// A relation is a table, or a view of all columns of its source.
type relation struct {
	columns string // a table's, in alphabetical order
	source  place  // a view's; without a name it stands for the plot's macro
	isView  bool
	told    bool // It got its place through the proxy.
}

// A layout is one state of a plot. It is never changed once others can see it.
type layout struct {
	schemas     map[string]bool
	relations   map[place]relation
	macroColumn string // what the plot's table macro returns; empty before it is made
	told        bool   // It was committed through the proxy.
}

func (l *layout) clone() *layout {
	return &layout{schemas: maps.Clone(l.schemas), relations: maps.Clone(l.relations), macroColumn: l.macroColumn}
}

// columns returns those of a table or view. A broken view has none.
func (l *layout) columns(p place) string {
	for range len(l.relations) { // A longer chain of views is a circle.
		switch r := l.relations[p]; {
		case !r.isView:
			return r.columns
		case r.source.name == "":
			return l.macroColumn
		default:
			p = r.source
		}
	}
	return ""
}

// A topic is a kind of catalog read, and what its first column holds in a layout.
type topic struct {
	name      string
	spellings []string // They take the schema, and then the relation unless ofSchema is set.
	ofSchema  bool
	answer    func(*layout, place) string
}

var (
	existence = &topic{name: "existence", spellings: []string{
		rig.ExistsSQL,
		"select 1 from pg_class c join pg_namespace n on n.oid = c.relnamespace where n.nspname = $1 and c.relname = $2",
	}, answer: func(l *layout, p place) string {
		if _, ok := l.relations[p]; ok {
			return "1"
		}
		return ""
	}}
	columnNames = &topic{name: "columns", spellings: []string{
		rig.ColumnsSQL,
		"select a.attname from pg_attribute a join pg_class c on c.oid = a.attrelid join pg_namespace n on n.oid = c.relnamespace " +
			"where n.nspname = $1 and c.relname = $2",
	}, answer: (*layout).columns}
	schemaContents = &topic{name: "contents", ofSchema: true, spellings: []string{
		"select table_name from information_schema.tables where table_schema = $1",
	}, answer: func(l *layout, p place) string {
		var names []string
		for other := range l.relations {
			if other.schema == p.schema {
				names = append(names, other.name)
			}
		}
		slices.Sort(names)
		return strings.Join(names, " ")
	}}
	schemaExistence = &topic{name: "schema", ofSchema: true, spellings: []string{
		"select 1 from information_schema.schemata where schema_name = $1",
	}, answer: func(l *layout, p place) string {
		if l.schemas[p.schema] {
			return "1"
		}
		return ""
	}}

	topics = []*topic{existence, columnNames, schemaContents, schemaExistence}
)

// A plot is the part of the lake that one actor changes and all of them read. With a
// single writer its states have a known order, however the actors interleave.
type plot struct {
	schemas []string
	places  []place
	macro   string

	mu      sync.Mutex
	history []*layout // The last may still be on its way to the upstream.
	settled int       // the newest whose commit has been acknowledged
}

// propose announces a state whose commit is about to be sent.
func (p *plot) propose(l *layout) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.history = append(p.history, l)
}

// settle notes that the commit has been acknowledged.
func (p *plot) settle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settled = len(p.history) - 1
}

func (p *plot) states() (history []*layout, settled int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.history, p.settled
}

// mustShow reports whether promise 2 obliges a read to show the step from one state to
// the next. A view's columns are bound by a change to its source only if the proxy had
// to know of the view, and of any view between the two.
func mustShow(before, after *layout, about *topic, p place) bool {
	if !after.told || about.answer(before, p) == about.answer(after, p) {
		return false
	}
	for range len(after.relations) {
		r := after.relations[p]
		if about != columnNames || !r.isView || r != before.relations[p] {
			break
		}
		if !r.told {
			return false
		}
		p = r.source
	}
	return true
}
