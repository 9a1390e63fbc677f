package session

import (
	"cmp"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A Script is what is known of the SQL of a Query or Parse. That of a single
// ordinary statement holds no pointer, and costs no allocation.
type Script struct {
	effect    rewrite.Effect // of all its statements together
	plainRead bool           // all its statements are
	moves     bool           // its first statement does, as in a [rewrite.Statement]
	// These are set if one of them does.
	attaches, namesCursor, mentionsCatalog, listsTables, defers, resumes bool
	statement                                                            *statement // set if there is more to know
}

// A statement is the part of a Script that takes memory.
type statement struct {
	// steps has each statement of the text, if there are several or the text of one is needed.
	steps []step
	// targets is the scope of its DDL, or nil for everything.
	targets *footprint.Change

	// The rest is set for a statement that mentions the catalog.
	plan        *planner.Plan
	whyUncached reason.Reason // why its answer is never kept, if it is not
	wanted      bool          // the catalog wants a say in it
	types       []uint32      // of its parameters, as declared
	// parse is the Parse message, once the upstream has missed it.
	parse []byte
	// described is set once the client has seen a description of it.
	described bool

	size  int // the bytes that it keeps alive
	users int // the names that stand for it
}

// The sizes of a statement and of a step, without what they refer to.
const perStatement, perStep = 144, 32

// A step is one statement of a text.
type step struct {
	effect rewrite.Effect
	text   string // kept only for the effects in needsText, and if a field below is set
	// These are as in a [rewrite.Statement].
	namesCursor, defers, resumes bool
}

const needsText = rewrite.Sets | rewrite.Prepares

func (st *statement) asks() bool { return st != nil && st.wanted }

// targets returns the scope of the text's possible DDL.
func (s Script) targets() *footprint.Change {
	if s.statement == nil {
		return nil
	}
	return s.statement.targets
}

func (s Script) stepCount() int {
	if s.statement == nil {
		return 1
	}
	return max(len(s.statement.steps), 1)
}

// step returns statement i. Without a list, the one step stands for the whole text.
func (s Script) step(i int) step {
	if s.statement == nil || s.statement.steps == nil {
		return step{effect: s.effect}
	}
	return s.statement.steps[i]
}

// singleStep is step, but returns the zero value unless step i exists and stands for one statement.
func (s Script) singleStep(i int) step {
	if i >= s.stepCount() || s.step(i).effect.Has(rewrite.Several) {
		return step{}
	}
	return s.step(i)
}

func (s Script) size() int {
	if s.statement == nil {
		return 0
	}
	return s.statement.size
}

// effectOnly returns s without anything that takes memory.
func (s Script) effectOnly() Script {
	if s.statement = nil; s.mentionsCatalog {
		s.statement = &statement{whyUncached: reason.ConnectionMemory}
	}
	return s
}

// A Scanner reads SQL into Scripts. The zero value is ready for use.
type Scanner struct {
	lexical rewrite.Scanner
	found   []rewrite.Statement
}

// Scan reads the text that begins with sql and goes on with what more returns, as
// [rewrite.Scanner.Scan] does. If more is nil the text is whole.
func (sc *Scanner) Scan(sql []byte, more func() []byte) Script {
	s, count := Script{plainRead: true}, 0
	sc.found = sc.found[:0]
	s.effect = sc.lexical.ScanEach(sql, more, func(st rewrite.Statement) {
		s.plainRead = s.plainRead && st.PlainRead
		s.attaches = s.attaches || st.Attaches
		s.namesCursor = s.namesCursor || st.NamesCursor
		s.mentionsCatalog = s.mentionsCatalog || st.Effect.Has(rewrite.MentionsCatalog)
		s.listsTables, s.defers, s.resumes = s.listsTables || st.ListsTables, s.defers || st.Defers, s.resumes || st.Resumes
		s.moves = s.moves || count == 0 && st.Moves
		if count++; count <= maxSteps {
			sc.found = append(sc.found, st)
		}
	})
	// A list would say nothing new of statements that have no effect.
	keepsText := s.effect.Has(needsText) || s.namesCursor || s.defers || s.resumes
	if !keepsText && (count < 2 || s.effect == rewrite.Several) {
		return s
	}

	s.statement = &statement{steps: make([]step, len(sc.found)), size: perStatement + perStep*len(sc.found)}
	text := func(start, end int) string {
		if more != nil {
			return ""
		}
		s.statement.size += end - start
		return string(sql[start:end])
	}
	for i, st := range sc.found {
		if count > maxSteps && i == maxSteps-1 { // it stands for all the rest
			st.Effect, st.End = s.effect, len(sql)
			if st.Effect.Has(rewrite.Begins) { // which may have been ignored
				st.Effect = st.Effect&^rewrite.Begins | rewrite.Steers
			}
		}
		s.statement.steps[i] = step{
			effect: st.Effect, namesCursor: st.NamesCursor, defers: st.Defers, resumes: st.Resumes,
		}
		if st.Effect.Has(needsText) || st.NamesCursor || st.Defers || st.Resumes {
			s.statement.steps[i].text = text(st.Start, st.End)
		}
	}
	return s
}

// A repeatedRead is the last text that could be answered here. Clients send the
// same one again and again, to poll a table or to ask about each in turn.
type repeatedRead struct {
	sql    string
	script Script // without its statement
	// statement is as it was made. Each use gets a copy, since that changes.
	statement statement
}

// scriptOf returns the script of a whole text, with its plan if it mentions the catalog.
func (m *Machine) scriptOf(sql []byte) Script {
	if last := &m.repeated; last.statement.plan != nil && last.sql == string(sql) {
		s := last.script
		s.statement = new(last.statement)
		return s
	}
	s := m.scanner.Scan(sql, nil)
	if m.rules.followsTargets && s.effect.Has(rewrite.DDL) {
		s = s.targeted(footprint.OfSQL(string(sql)))
	}
	if !m.needsPlan(s) {
		return s
	}
	plan, refusal, wanted := m.config.Catalog.PlanOf(sql, s.effect)
	if !s.mentionsCatalog { // Its plan serves only to count its scan, or to take it apart.
		refusal, wanted = cmp.Or(refusal, reason.Unsupported), false
	}
	planned := s.planned(plan, refusal, wanted)
	if refusal == "" && s.statement == nil {
		m.repeated = repeatedRead{string(sql), s, *planned.statement}
	}
	return planned
}

// needsPlan reports whether a text may be a catalog read, or may cause a scan.
func (m *Machine) needsPlan(s Script) bool {
	return s.mentionsCatalog || m.config.Traits.Lake && (s.listsTables || s.defers && s.effect.Has(rewrite.Several))
}

func (s Script) targeted(targets *footprint.Change) Script {
	if s.statement == nil {
		s.statement = &statement{size: perStatement}
	}
	s.statement.targets = targets
	s.statement.size += targets.Size()
	return s
}

// planned adds what the catalog has said of the text. plan may be nil.
func (s Script) planned(plan *planner.Plan, refusal reason.Reason, wanted bool) Script {
	if s.statement == nil {
		s.statement = &statement{}
	}
	s.statement.plan, s.statement.whyUncached, s.statement.wanted = plan, refusal, wanted
	if s.statement.size += perStatement; plan != nil {
		s.statement.size += plan.Size()
	}
	return s
}

// sqlOf returns the text of a Query, and whether the message holds nothing else.
func sqlOf(query []byte) (sql []byte, wellFormed bool) {
	sql, rest := wire.CString(wire.Body(query))
	return sql, rest != nil && len(rest) == 0
}
