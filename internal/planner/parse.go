package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// Parse returns the plan for a text, which must have neither comments nor a final semicolon.
func Parse(sql string) *Plan {
	p, _ := analyze(sql)
	return p
}

// A statement is one parsed statement, with all that has been worked out about its tree. It is too large
// to keep in a Plan, so whoever needs it later parses the text again.
type statement struct {
	sql   string
	words sqltext.Words
	// root is the top of the parse tree. For "COPY (query) TO STDOUT" it is the query.
	root *pg.Node
	// query is the root as a SELECT. It is nil for any other kind of statement.
	query *pg.SelectStmt
	// isCopy is set for "COPY (query) TO STDOUT".
	isCopy bool
	// hasDescribe is set if the text has "(DESCRIBE table)". The parser was then given another text, so the
	// tree's locations do not fit sql.
	hasDescribe bool

	facts     *facts
	equations []equation

	// listable has the parts of the tree from which a listing is made, if the plan is Listable.
	listable *listableQuery
	// batchKeys says where each key of the plan's Batchable stands in the tree.
	batchKeys []keyInTree
}

// analyze returns the plan for a text. If that is a single query which may be cached, it also returns
// the parsed statement.
func analyze(sql string) (*Plan, *statement) {
	if len(sql) > maxLength {
		return &Plan{SQL: sql, WhyUncached: reason.TooComplex}, nil
	}
	words := sqltext.Split(sql)

	// This plan is the one that remains if the text is not parsed, or takes too much work.
	p := &Plan{WhyUncached: whyNotToParse(sql, words), Reach: guessReach(words)}
	var s *statement
	if p.WhyUncached == "" {
		finished := withinBudget(func(budget *budget) {
			if len(words.Statements()) > 1 {
				p = planSeveral(budget, sql, words)
			} else {
				p, s = planOne(budget, sql, words)
			}
		})
		if !finished {
			p.WhyUncached = reason.TooComplex
		}
	}
	p.SQL = sql
	p.Label = label(sql, words)
	return p, s
}

// planOne returns the plan for a single statement. If that is a query which may be cached, it also returns
// the parsed statement.
func planOne(budget *budget, sql string, words sqltext.Words) (*Plan, *statement) {
	utility := planUtility(words)
	if utility != nil {
		return utility, nil
	}
	s, why := parseStatement(sql, words)
	if why == reason.Unparsed {
		reach := reachOfUnparsed(words)
		reach.Moves = true
		return &Plan{WhyUncached: why, Reach: reach}, nil
	}
	if why != "" {
		return &Plan{WhyUncached: why}, nil
	}
	s.facts = collectFacts(budget, s.root)
	s.equations = equationsOf(s.facts)

	p := s.plan(budget)
	if p.WhyUncached != "" || !s.isPlainQuery() {
		return p, nil
	}
	s.addShortcuts(p, budget)
	return p, s
}

// parseStatement gives a text to PostgreSQL's parser. It returns a reason instead of a statement if the
// parser does not find exactly one.
func parseStatement(sql string, words sqltext.Words) (*statement, reason.Reason) {
	text, hasDescribe := replaceDescribes(sql, words)
	parsed, err := pg.Parse(text)
	if err != nil {
		return nil, reason.Unparsed
	}
	if len(parsed.Stmts) != 1 {
		return nil, reason.NotCatalog
	}

	s := &statement{sql: sql, words: words, root: parsed.Stmts[0].Stmt, hasDescribe: hasDescribe}
	copied := s.root.GetCopyStmt()
	if copied.GetQuery() != nil && copied.Filename == "" && !copied.IsProgram {
		s.isCopy = true
		s.root = copied.Query
	}
	s.query = s.root.GetSelectStmt()
	return s, ""
}

// isPlainQuery reports whether the text is a SELECT that could be put inside another query as it is.
func (s *statement) isPlainQuery() bool {
	return s.query != nil && !s.hasDescribe && !s.isCopy && !s.beginsWithSemicolon()
}

func (s *statement) beginsWithSemicolon() bool { return s.words[0].Symbol == ';' }

// plan decides whether the statement may be cached, what it reads and whether it can fail.
func (s *statement) plan(budget *budget) *Plan {
	f := s.facts
	found, namesAreKeys := findingsWithScalars(f, s.equations, budget)
	if !f.readsCatalog() {
		found.noteUncached(reason.NotCatalog)
	}
	if s.beginsWithSemicolon() { // Such a text cannot be wrapped in a subquery, nor given a WITH clause.
		found.noteUncached(reason.Unsupported)
	}

	p := &Plan{
		WhyUncached: found.whyUncached,
		Culprits:    culpritsOf(f, s.query, s.words[0].Name),
		Reach:       reachOf(f, linksOf(f, s.equations)),
		Describable: s.isPlainQuery() && !f.differsAsSubquery,
		FailsOnRows: found.failsOnRows,
	}
	p.Reach.Steady = !found.unsteady && !f.unsupported
	p.Reach.NamesAreKeys = namesAreKeys
	p.Reach.Bracketed = !s.isCopy && isBracketed(s.query)
	p.Reach.Moves = s.hasDescribe || s.isCopy
	if s.isPlainQuery() && p.Reach.Scans {
		p.Outline = outlineOf(s)
	}

	if p.WhyUncached == "" {
		p.Params = f.highestParam()
		p.DuckDBOnly = s.isCopy || slices.ContainsFunc(f.occurrences, occurrence.isDuckDBOnly)
		p.UsesOIDs = f.usesOIDs
		p.ShowsUser = f.showsUser
		p.CannotFail = !found.canFail
	}
	return p
}

// addShortcuts completes the plan of a plain query that may be cached. It adds the cheaper ways to get
// the answer, and what is needed to keep the answer across unrelated DDL.
func (s *statement) addShortcuts(p *Plan, budget *budget) {
	use := sourceUseOf(s.facts)
	p.NamesOnly = use.namesOnly
	p.SortColumns = sortColumnsOf(s.query, budget)

	// An unsteady statement can fail on the rows of tables that it does not ask about. So it depends on
	// all tables, and could fail in a batch.
	if p.Reach.Steady {
		p.Subjects = subjectsOf(s.facts, s.equations, budget)
		p.Batchable, s.batchKeys = batchableOf(s)
	}

	// The answer from a listing or from stand-ins needs the description of the client's own statement.
	if p.Describable {
		p.Listable, s.listable = listableOf(s)
		p.sources = use.places(s.words)
		p.KeysOnly = len(p.sources) > 0 && use.keysOnly
	}
}
