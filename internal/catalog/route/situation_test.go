package route_test

import (
	"strings"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/session"
)

// A situation is what a route is chosen from.
type situation struct {
	read   request.Read
	flags  facts.Flags
	known  facts.Facts
	can    *facts.Abilities
	survey *ducklake.Survey
	audit  *ducklake.Audit
}

// circumstances has, by name, the ways in which a situation can differ from the usual one.
var circumstances = map[string]func(*situation){
	"transaction": func(s *situation) { s.read.Transaction = session.Open },
	"own-ddl":     func(s *situation) { s.read.Transaction = session.Changed },
	"narrow-ddl":  func(s *situation) { s.read.Targets = footprint.OfSQL("create table t (i int)") },
	"written":     func(s *situation) { s.read.MayHaveWritten = true },
	"cursor":      func(s *situation) { s.read.HasCursor = true },
	"temp-table":  func(s *situation) { s.read.HasObjects = true },
	"wide-ddl":    func(s *situation) { s.read.RanWideDDL = true },
	"private":     func(s *situation) { s.read.Private = true },
	"collates":    func(s *situation) { s.read.Collates = true },
	"number":      func(s *situation) { s.read.Params[0] = []byte("16384") },
	"backslash":   func(s *situation) { s.read.Params[0] = []byte(`a\`) },

	"workers":     func(s *situation) { s.can.HasWorkers = true },
	"no-metadata": (*situation).loseMetadata,
	"scoped": func(s *situation) {
		s.loseMetadata()
		s.can.CanUseDuckDB = false
		s.known.Seen.Value.Survey = facts.Without[*ducklake.Survey](facts.NotAllowed)
		s.known.Seen.Value.Pin.Catalog = 0
	},

	"new-column": func(s *situation) { s.survey.OtherColumns = true },
	"leftovers":  func(s *situation) { s.survey.HasLeftovers = true },
	"attached":   func(s *situation) { s.survey.Attached = true },
	"fork":       func(s *situation) { s.survey.ShowsMetadata = true },
	"file-views": func(s *situation) { s.audit.FileViews = 20 },
	"large":      func(s *situation) { s.audit.Tables = 3000 },
	"clashes":    func(s *situation) { s.audit.Clashes = true },
	"hidden": func(s *situation) {
		s.survey.HasLeftovers = true
		s.survey.InMemory = []ducklake.MemoryRelation{{Schema: "main", Name: "duckdb_tables"}}
	},
	"no-survey":      func(s *situation) { s.known.Seen.Value.Survey = facts.Without[*ducklake.Survey](facts.Failed) },
	"no-audit":       func(s *situation) { s.known.Audit = facts.Without[*ducklake.Audit](facts.Failed) },
	"changed-worker": func(s *situation) { s.known.WorkerIsUnchanged = facts.Of(false) },

	"light=off": func(s *situation) { s.flags.Light = false },
	"probe=off": func(s *situation) { s.flags.Probe = facts.ProbeOff },
	"limit0":    func(s *situation) { s.flags.Probe = facts.ProbeLimit0 },
	"cache=off": func(s *situation) { s.flags.CacheIsOff = true },
}

func (s *situation) loseMetadata() {
	s.can.CanReadMetadata = false
	s.known.Audit = facts.Without[*ducklake.Audit](facts.NotAllowed)
}

// situationOf returns the usual situation of a statement, changed by the named circumstances.
func situationOf(sql, names string) *situation {
	q := session.Question{Topic: session.Read, Plan: planner.Parse(sql)}
	q.WhyUncached = q.Plan.WhyUncached
	for range q.Plan.Params {
		q.Params = append(q.Params, []byte("name"))
	}
	s := &situation{
		read:  request.Of(q, dialect.Duckgres),
		flags: facts.Flags{Probe: facts.ProbeAuto, Light: true, MaxStaleness: time.Second, MaxAge: time.Hour},
	}
	s.known = facts.Usual(&s.read, &s.flags, facts.Unrestricted, 0)
	s.can = &s.known.Can.Value
	s.survey = s.known.Seen.Value.Survey.Value
	s.audit = s.known.Audit.Value
	for name := range strings.FieldsSeq(names) {
		circumstances[name](s)
	}
	return s
}

func (s *situation) route() *route.Route { return new(route.Choose(&s.read, s.known)) }

func routeOf(sql, circumstances string) *route.Route { return situationOf(sql, circumstances).route() }
