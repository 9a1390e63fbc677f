package planner

import (
	"slices"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// maxLength is the longest statement that Parse reads.
const maxLength = 60 << 10

// The parser is C code that recurses once per operator, and running out of
// stack there ends the process. These bounds keep it far from that.
const (
	maxOperators = 2000 // tokens other than constants, parameters and commas
	maxDepth     = 64   // of parentheses and brackets
)

// A Plan is what is known of one statement. It is never changed, so any number
// of connections can share it.
type Plan struct {
	// SQL is the text given to Parse.
	SQL string
	// Label is SQL without its constants, fit for a log or a page.
	Label string
	// Reach is for an upstream that runs on DuckDB.
	Reach Reach
	// Culprits are for the operator.
	Culprits Culprits
	// Separable is set if the text has catalog reads beside settings, cursors or transaction control,
	// and duckgres would do the same if each statement came by itself.
	Separable bool
	// Outline is set for a SELECT that scans, if another list of tables can be put into its text.
	Outline *Outline
	// Parts are the statements of a text that has several, if each is a plain read that can be sent by itself.
	Parts []*Plan
	// Describable is set if the statement has the same columns as a subquery.
	Describable bool
	// WhyUncached is empty if the statement reads nothing but the catalog. If it is
	// set, the fields below mean nothing.
	WhyUncached reason.Reason

	// Params is the number of parameters.
	Params int
	// Stats is set for SHOW catproxy.stats, which no upstream can answer.
	Stats bool
	// DuckDBOnly is set if the statement means something else to PostgreSQL, or is a COPY.
	DuckDBOnly bool
	// UsesOIDs is set if the answer holds an OID, or depends on the value of one.
	UsesOIDs bool
	// CannotFail is set if, once it binds, no row of the catalog can make the
	// statement fail, nor any text parameter without a backslash.
	CannotFail bool
	// NamesOnly is set if every relation that the statement reads is a Source.
	NamesOnly bool
	// KeysOnly is set if the plan has Sources, each is [Tables] or [PGTables], and it reads no columns
	// of theirs but those with the names of the catalog, schema and table, and the table's type.
	KeysOnly bool
	// SortColumns has an entry for each key of the statement's ORDER BY: the index of the result's
	// column that holds it, or NotAColumn.
	SortColumns []int
	// Listable is set if the statement asks about one table by name.
	Listable *Listable
	// Batchable is set if the statement is of a form that a [Batch] answers exactly.
	Batchable *Batchable
	// Subjects are all that the answer depends on in a lake, given that a view's columns
	// depend on everything. Without any, the answer does too.
	Subjects []Subject

	sources []sourceRef
	// FailsOnRows is set, whatever the WhyUncached, if some row may make the statement fail.
	FailsOnRows bool
}

// Parse returns the plan for one statement, which has neither comments nor a final semicolon.
func Parse(sql string) *Plan {
	p, _ := analyze(sql)
	return p
}

// A tree is a statement as it was parsed, with the parts that its plan's Listable and Template stand for.
type tree struct {
	stmt      *pg.SelectStmt
	facts     *facts
	question  *questionTree
	variables [][]*pg.Node
}

// analyze is the only way to the parser, so that no text escapes its bounds. It also returns the
// tree, unless the plan is refused.
func analyze(sql string) (p *Plan, t *tree) {
	if len(sql) > maxLength {
		return &Plan{SQL: sql, WhyUncached: reason.TooComplex}, nil
	}
	words := sqltext.Split(sql)
	p = &Plan{WhyUncached: screen(sql, words), Reach: guessReach(words)}
	planAll := func(budget *budget) {
		if len(words.Statements()) > 1 {
			p = planSeveral(budget, sql, words)
		} else {
			p, t = planOne(budget, sql, words)
		}
	}
	if p.WhyUncached == "" && !withinBudget(planAll) {
		p.WhyUncached = reason.TooComplex
	}
	p.SQL, p.Label = sql, label(sql, words)
	return p, t
}

// planOne parses a single statement, walks it, and decides from its facts.
func planOne(budget *budget, sql string, words sqltext.Words) (*Plan, *tree) {
	if p := planUtility(words); p != nil {
		return p, nil
	}
	text, hasDescribe := replaceDescribes(sql, words)
	parsed, err := pg.Parse(text)
	switch {
	case err != nil:
		p := &Plan{WhyUncached: reason.Unparsed, Reach: reachOfUnparsed(words)}
		p.Reach.Moves = true
		return p, nil
	case len(parsed.Stmts) != 1:
		return &Plan{WhyUncached: reason.NotCatalog}, nil
	}
	stmt := parsed.Stmts[0].Stmt
	copied := stmt.GetCopyStmt()
	isCopy := copied.GetQuery() != nil && copied.Filename == "" && !copied.IsProgram
	if isCopy {
		stmt = copied.Query
	}
	f := walk(budget, stmt)
	equations := equationsOf(f)
	found, namesAreKeys := withScalars(f, equations, budget)
	if !readsCatalog(f) {
		found.refuse(reason.NotCatalog)
	}
	if words[0].Symbol == ';' { // Nothing could be put around it or before it.
		found.refuse(reason.Unsupported)
	}

	p := &Plan{WhyUncached: found.whyUncached, Reach: reachOf(stmt, f, linksOf(f, equations)), Culprits: culpritsOf(f, stmt, words[0].Name)}
	p.Reach.Steady, p.Reach.NamesAreKeys = !found.unsteady && !f.unsupported, namesAreKeys
	p.Reach.Bracketed, p.FailsOnRows = p.Reach.Bracketed && !isCopy, found.failsOnRows
	p.Reach.Moves = hasDescribe || isCopy
	// Neither a COPY nor a DESCRIBE is a query that could be put inside another as it is.
	isQuery := stmt.GetSelectStmt() != nil && !hasDescribe && !isCopy && words[0].Symbol != ';'
	p.Describable = isQuery && !f.unusualOutput
	if isQuery && p.Reach.Scans {
		p.Outline = outlineOf(sql, words, stmt.GetSelectStmt(), f)
	}
	if p.WhyUncached != "" {
		return p, nil
	}
	for param := range f.params() {
		p.Params = max(p.Params, int(param.Number))
	}
	p.DuckDBOnly, p.UsesOIDs, p.CannotFail = isCopy || slices.ContainsFunc(f.instances, instance.isDuckDBOnly), f.usesOIDs, !found.fallible
	if !isQuery {
		return p, nil
	}
	use := sourceUseOf(f)
	t := &tree{stmt: stmt.GetSelectStmt(), facts: f}
	p.NamesOnly, p.SortColumns = use.namesOnly, sortColumnsOf(t.stmt, budget)
	if p.Reach.Steady {
		p.Subjects = subjectsOf(f, equations, budget)
		p.Batchable, t.variables = templateOf(sql, words, t.stmt, f)
	}
	if !p.Describable {
		return p, t
	}
	t.question = questionIn(t.stmt, f, equations)
	p.Listable, p.sources = t.question.question(sql, words, f), use.locate(words)
	p.KeysOnly = len(p.sources) > 0 && use.keysOnly
	return p, t
}

func readsCatalog(f *facts) bool {
	return len(f.instances) > 0 || slices.ContainsFunc(f.nodes, func(n *pg.Node) bool { return functions[calledName(n)].result == kindOID })
}

// isDuckDBOnly is true of a listing function, and of a quoted name that only DuckDB folds.
func (in instance) isDuckDBOnly() bool {
	return in.node == nil || in.node.Schemaname != in.schema || in.node.Relname != in.name
}

// screen refuses text that is unsafe to give to the parser, or whose meaning
// may have changed with the loss of its comments.
func screen(sql string, words sqltext.Words) reason.Reason {
	if !utf8.ValidString(sql) || strings.IndexByte(sql, 0) >= 0 {
		return reason.Unparsed
	}
	operators, depth := 0, 0
	for i, w := range words {
		switch {
		case w.Kind == sqltext.String && i > 0 && words[i-1].Kind == sqltext.String:
			return reason.Unsupported // a string that goes on in the next line
		case w.Kind == sqltext.String, w.Kind == sqltext.Number, w.Kind == sqltext.Param, w.Symbol == ',':
			continue
		case w.Symbol == '(', w.Symbol == '[':
			depth++
		case w.Symbol == ')', w.Symbol == ']':
			depth--
		}
		if operators++; operators > maxOperators || depth > maxDepth {
			return reason.TooComplex
		}
	}
	return ""
}

// wordAt returns the index of the first word at or after a tree's location.
func wordAt(words sqltext.Words, location int32) int {
	i, _ := slices.BinarySearchFunc(words, int(location), func(w sqltext.Word, at int) int { return w.Start - at })
	return i
}

// Size returns an upper estimate of the bytes that p keeps alive.
func (p *Plan) Size() int {
	const fixed, perSource, perKey, perNumber = 896, 80, 48, 8
	size := fixed + p.Culprits.size() + len(p.SQL) + 2*len(p.Label) + perSource*cap(p.sources)
	size += 2 * perNumber * (p.Reach.paramCount() + len(p.SortColumns))
	size += p.Outline.size()
	for _, part := range p.Parts {
		size += part.Size()
	}
	for _, name := range slices.Concat(p.Reach.Hideable, p.Reach.Calls, p.Reach.Others) {
		size += perKey + len(name)
	}
	if len(p.Subjects)+len(p.Reach.Unique) > 0 { // their names are parts of the text
		size += len(p.SQL) + 2*perKey*cap(p.Subjects) + perKey*cap(p.Reach.Unique)
	}
	if q := p.Listable; q != nil {
		// The shape's buffer may have twice its length, and the keys' literals are parts of the text.
		size += 2*len(q.Shape) + len(p.SQL) + perKey*cap(q.Keys) + perNumber*cap(q.Others)
	}
	if t := p.Batchable; t != nil {
		size += 2*len(t.Shape) + len(p.SQL) + perKey*cap(t.Keys) + perNumber*cap(t.Others)
	}
	return size + size/4 // the allocator rounds up
}
