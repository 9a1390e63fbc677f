package session

import (
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/rewrite"
)

// A Script is what is known of the SQL text in a Query or Parse. The text may have several statements.
// The Script of an ordinary statement points to nothing, so making one costs no allocation.
type Script struct {
	// effect is what all the text's statements together may do.
	effect rewrite.Effect
	// plainRead is set if every statement is a SHOW, or a query that writes nothing.
	plainRead bool
	// moves is set if the first statement is sure to make duckgres move the session off its exploratory worker.
	moves bool
	// writes is set if any statement is known to change a table's rows.
	writes bool
	// attaches is set if any statement is an ATTACH.
	attaches bool
	// namesCursor is set if any statement is a DECLARE, FETCH, MOVE or CLOSE.
	namesCursor bool
	// mentionsCatalog is set if any statement may be a catalog read.
	mentionsCatalog bool
	// listsTables is set if any statement names a relation for which DuckDB goes through all tables.
	listsTables bool
	// defers is set if any statement stores a query over all tables to be run later, as DECLARE and PREPARE can.
	defers bool
	// resumes is set if any statement is a FETCH, MOVE or EXECUTE, which runs a query that was stored earlier.
	resumes bool

	// statement has the details that need an allocation. It is nil for an ordinary text.
	statement *statement
}

// A statement holds those details of a Script that take memory. A prepared statement shares it with its portals.
type statement struct {
	// steps lists the text's statements. It is nil if the Script's effect says all that is needed about them.
	steps []step
	// footprint says which tables the text's DDL may touch. nil stands for every table.
	footprint *footprint.Change

	// plan is set for a text that mentions the catalog, unless the text was too long or there was no room for it.
	plan *planner.Plan
	// whyUncached says why the answer to a catalog read is never cached. It is empty if the answer may be cached.
	whyUncached reason.Reason
	// wanted is set if the catalog wants a Question before the text runs.
	wanted bool
	// types are the parameter types that the Parse of a catalog read has declared.
	types []uint32
	// parse is the Parse message if that was answered locally. It is kept in case the upstream needs it later.
	parse []byte
	// described is set once the client has been sent a description of the statement's columns.
	described bool

	// size is how many bytes the statement keeps alive.
	size int
	// users counts the names of prepared statements and portals that stand for the statement.
	users int
}

// These are roughly the sizes of a statement and of a step, without the plans and texts that they point to.
const (
	bytesPerStatement = 144
	bytesPerStep      = 32
)

// A step is one statement of a text.
type step struct {
	effect rewrite.Effect
	// text is the statement's SQL. It is kept only for statements about settings, prepared statements and cursors, and
	// is empty even for those if the message was too long to hold.
	text string
	// namesCursor is set for DECLARE, FETCH, MOVE and CLOSE.
	namesCursor bool
	// defers is set if the statement stores a query over all tables to be run later, as DECLARE and PREPARE can.
	defers bool
	// resumes is set for FETCH, MOVE and EXECUTE, which run a query that was stored earlier.
	resumes bool
}

// mayRaiseQuestion reports whether the catalog wants to be asked before the statement runs. st may be nil.
func (st *statement) mayRaiseQuestion() bool { return st != nil && st.wanted }

// footprint returns which tables the text's DDL may touch, if it has any DDL. nil stands for every table.
func (s Script) footprint() *footprint.Change {
	if s.statement == nil {
		return nil
	}
	return s.statement.footprint
}

// stepCount returns how many steps the text has. A text whose statements are not listed counts as one step.
func (s Script) stepCount() int {
	if s.statement == nil {
		return 1
	}
	return max(len(s.statement.steps), 1)
}

// step returns the text's step number i, counted from 0.
// If the statements are not listed, it returns one step that stands for the whole text.
func (s Script) step(i int) step {
	if s.statement == nil || s.statement.steps == nil {
		return step{effect: s.effect}
	}
	return s.statement.steps[i]
}

// singleStep returns the text's step number i if that exists and stands for exactly one statement.
// Otherwise it returns an empty step.
func (s Script) singleStep(i int) step {
	if i >= s.stepCount() || s.step(i).effect.Has(rewrite.Several) {
		return step{}
	}
	return s.step(i)
}

// size returns how many bytes the Script keeps alive.
func (s Script) size() int {
	if s.statement == nil {
		return 0
	}
	return s.statement.size
}

// effectOnly returns the Script without its plan, steps and footprint, for a connection that has no room for them.
// A catalog read is marked so that it is reported as uncached for lack of memory.
func (s Script) effectOnly() Script {
	s.statement = nil
	if s.mentionsCatalog {
		s.statement = &statement{whyUncached: reason.ConnectionMemory}
	}
	return s
}

// withFootprint returns the Script with the footprint of its DDL added.
func (s Script) withFootprint(change *footprint.Change) Script {
	if s.statement == nil {
		s.statement = &statement{size: bytesPerStatement}
	}
	s.statement.footprint = change
	s.statement.size += change.Size()
	return s
}

// withPlan returns the Script with the results of [Catalog.PlanOf] added. plan may be nil.
func (s Script) withPlan(plan *planner.Plan, whyUncached reason.Reason, wanted bool) Script {
	if s.statement == nil {
		s.statement = &statement{}
	}
	st := s.statement
	st.plan = plan
	st.whyUncached = whyUncached
	st.wanted = wanted
	st.size += bytesPerStatement
	if plan != nil {
		st.size += plan.Size()
	}
	return s
}
