package session

import (
	"cmp"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/rewrite"
)

// This file makes the Script of a text. Every text is lexed, and only one that concerns the catalog is also planned.

// A repeatedRead is the latest text whose answer could be cached, together with its script. Clients send the same text
// again and again, to poll a table or to ask about each table in turn, and this saves lexing and planning it each time.
type repeatedRead struct {
	sql string
	// script is the text's script, with its statement left out.
	script Script
	// statement is the script's statement as it was first made. Each use gets a copy, because using one changes it.
	statement statement
}

// scriptOf returns the script of a whole text. It includes a plan if the text concerns the catalog.
func (m *Machine) scriptOf(sql []byte) Script {
	last := &m.repeated
	if last.statement.plan != nil && last.sql == string(sql) {
		script := last.script
		script.statement = new(last.statement)
		return script
	}

	script := m.scanner.Scan(sql, nil)
	if m.rules.ddlHasFootprint && script.effect.Has(rewrite.DDL) {
		script = script.withFootprint(footprint.OfSQL(string(sql)))
	}
	if m.needsPlan(script) {
		return m.planScript(sql, script)
	}
	return script
}

// needsPlan reports whether a text may be a catalog read, or may make duckgres fetch the statistics of every table.
func (m *Machine) needsPlan(s Script) bool {
	if s.mentionsCatalog {
		return true
	}
	// A query that is only stored costs nothing yet, unless another statement of the same text goes on to run it.
	mayRunStoredQuery := s.defers && s.effect.Has(rewrite.Several)
	return m.config.Traits.Lake && (s.listsTables || mayRunStoredQuery)
}

// planScript has the catalog plan a text, and returns the text's script with that plan added.
func (m *Machine) planScript(sql []byte, script Script) Script {
	plan, whyUncached, wanted := m.config.Catalog.PlanOf(sql, script.effect)
	if !script.mentionsCatalog {
		// The text is no catalog read. Its plan is only used to count its scan, or to split it into parts.
		whyUncached = cmp.Or(whyUncached, reason.Unsupported)
		wanted = false
	}
	hasOtherDetails := script.statement != nil
	planned := script.withPlan(plan, whyUncached, wanted)
	if whyUncached == "" && !hasOtherDetails {
		m.repeated = repeatedRead{sql: string(sql), script: script, statement: *planned.statement}
	}
	return planned
}

// A Scanner reads SQL into Scripts. The zero value is ready for use.
type Scanner struct {
	lexical rewrite.Scanner
	// found has the first maxSteps statements of the latest text. Its storage is reused for the next text.
	found []rewrite.Statement
}

// effectsThatNeedText are the effects that can only be followed by reading the statement again once it has run.
const effectsThatNeedText = rewrite.Sets | rewrite.Prepares

// Scan returns the Script of a text. If more is nil, sql is the whole text. Otherwise sql is its start, and more
// returns each further chunk and then an empty one.
func (sc *Scanner) Scan(sql []byte, more func() []byte) Script {
	script := Script{plainRead: true}
	count := 0
	sc.found = sc.found[:0]
	script.effect = sc.lexical.ScanEach(sql, more, func(st rewrite.Statement) {
		count++
		script.addFlags(&st)
		if count == 1 {
			script.moves = st.Moves
		}
		if count <= maxSteps {
			sc.found = append(sc.found, st)
		}
	})
	if !script.needsSteps(count) {
		return script
	}

	if count > maxSteps {
		standForRest(&sc.found[maxSteps-1], script.effect, len(sql))
	}
	textIsWhole := more == nil
	script.statement = listSteps(sc.found, sql, textIsWhole)
	return script
}

// addFlags merges what the lexer has found in one statement into the flags for the whole text.
func (s *Script) addFlags(st *rewrite.Statement) {
	s.plainRead = s.plainRead && st.PlainRead
	s.writes = s.writes || st.Writes
	s.attaches = s.attaches || st.Attaches
	s.namesCursor = s.namesCursor || st.NamesCursor
	s.mentionsCatalog = s.mentionsCatalog || st.Effect.Has(rewrite.MentionsCatalog)
	s.listsTables = s.listsTables || st.ListsTables
	s.defers = s.defers || st.Defers
	s.resumes = s.resumes || st.Resumes
}

// needsSteps reports whether a text with the given number of statements needs a list of them, which is an allocation.
func (s *Script) needsSteps(count int) bool {
	needsText := s.effect.Has(effectsThatNeedText) || s.namesCursor || s.defers || s.resumes
	// If none of the statements has an effect, it does not matter which of them have run.
	hasNoEffect := s.effect == rewrite.Several
	return needsText || (count > 1 && !hasNoEffect)
}

// standForRest widens the last statement that fits in the list of steps, so that it covers the rest of the text too.
// It is given the effect of the whole text.
func standForRest(last *rewrite.Statement, effectOfText rewrite.Effect, endOfText int) {
	last.End = endOfText
	last.Effect = effectOfText
	if last.Effect.Has(rewrite.Begins) {
		// duckgres may have ignored the BEGIN. As Steers, it leaves the transaction's state unknown instead of open.
		last.Effect &^= rewrite.Begins
		last.Effect |= rewrite.Steers
	}
}

// listSteps returns a statement that has a step for each statement found in sql.
// The steps get no texts unless textIsWhole is set, since sql is otherwise only the start of what was scanned.
func listSteps(found []rewrite.Statement, sql []byte, textIsWhole bool) *statement {
	list := &statement{
		steps: make([]step, len(found)),
		size:  bytesPerStatement + bytesPerStep*len(found),
	}
	for i, st := range found {
		list.steps[i] = step{effect: st.Effect, namesCursor: st.NamesCursor, defers: st.Defers, resumes: st.Resumes}
		needsText := st.Effect.Has(effectsThatNeedText) || st.NamesCursor || st.Defers || st.Resumes
		if needsText && textIsWhole {
			list.steps[i].text = string(sql[st.Start:st.End])
			list.size += st.End - st.Start
		}
	}
	return list
}
