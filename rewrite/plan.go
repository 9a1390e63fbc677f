package rewrite

import (
	"slices"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// maxLength is the longest statement that Parse reads.
const maxLength = 60 << 10

// The parser is C code that recurses once per operator, and running out of
// stack there ends the process. These bounds keep it far from that.
const (
	maxOperators = 2000 // tokens other than constants, parameters and commas
	maxDepth     = 64   // of parentheses and brackets
)

// A Refusal says why a statement is not a catalog read.
type Refusal string

// The refusals.
const (
	TooComplex    Refusal = "too_complex"
	Unparsed      Refusal = "unparsed"
	NotCatalog    Refusal = "not_catalog"
	DataColumn    Refusal = "statistics"
	UnknownColumn Refusal = "unknown_column"
	Volatile      Refusal = "volatile_function"
	Unsupported   Refusal = "unsupported_syntax"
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
	// Refusal is empty if the statement reads nothing but the catalog. If it is
	// set, the fields below mean nothing.
	Refusal Refusal

	// Params is the number of parameters.
	Params int
	// Stats is set for SHOW catproxy.stats, which no upstream can answer.
	Stats bool
	// DuckDBOnly is set if the statement means something else to PostgreSQL.
	DuckDBOnly bool
	// UsesOIDs is set if the answer holds an OID, or depends on the value of one.
	UsesOIDs bool
	// Total is set if, once it binds, no row of the catalog can make the
	// statement fail, nor any text parameter without a backslash.
	Total bool
	// NamesOnly is set if every relation that the statement reads is a Source.
	NamesOnly bool
	// KeysOnly is set if the plan is Probeable, each Source is [Tables] or
	// [PGTables], and the answer depends on no columns of theirs but those with
	// the names of the catalog, schema and table, and the table's type. The select list
	// of an EXISTS may still name others.
	KeysOnly bool
	// Describable is set if the statement has the same columns as a subquery.
	Describable bool
	// Question is set if the statement asks about one table by name.
	Question *Question
	// Subjects are all that the answer depends on in a lake, given that a view's columns
	// depend on everything. Without any, the answer does too.
	Subjects []Subject

	sources []sourceRef // in order; empty unless Probeable
	located string      // the text that sources point into, should a caller replace SQL
}

// A sourceRef is the place where a statement names a Source.
type sourceRef struct {
	source     Source
	start, end int
	alias      string // the name to give a stand-in; empty if an alias follows
}

// Parse returns the plan for one statement, which [Normalize] has been through.
func Parse(sql string) *Plan {
	p, _, _ := analyze(sql)
	return p
}

// analyze is the only way to the parser, so that no text escapes its bounds. It
// also returns the tree and its binder, if the plan has a Question.
func analyze(sql string) (p *Plan, stmt *pg.SelectStmt, b *binder) {
	if !withinBudget(func(budget *budget) { p, stmt, b = analyzeWithin(budget, sql) }) {
		words := split(sql)
		return &Plan{SQL: sql, Label: label(sql, words), Reach: guessReach(words), Refusal: TooComplex}, nil, nil
	}
	return p, stmt, b
}

func analyzeWithin(budget *budget, sql string) (*Plan, *pg.SelectStmt, *binder) {
	p := &Plan{SQL: sql}
	if len(sql) > maxLength {
		p.Refusal = TooComplex
		return p, nil, nil
	}
	words := split(sql)
	p.Label = label(sql, words)
	p.Reach = guessReach(words)
	if p.Refusal = screen(sql, words); p.Refusal != "" || p.recognizeUtility(words) {
		return p, nil, nil
	}

	if all := statements(words); len(all) > 1 {
		p.Refusal, p.Reach = NotCatalog, reachOfSeveral(budget, sql, all)
		return p, nil, nil
	}

	text, described := replaceDescribes(sql, words)
	stmt, b := bind(budget, text)
	if b.refusal != Unparsed {
		p.Reach = b.reach
	}
	if len(words) > 0 && words[0].symbol == ';' { // so that nothing can be put around or before it
		b.refuse(Unsupported)
	}
	if p.Refusal = b.refusal; p.Refusal != "" {
		return p, nil, nil
	}
	p.Params = b.paramCount()
	p.DuckDBOnly, p.UsesOIDs, p.Total = b.duckDBOnly, b.usesOIDs, !b.fallible
	if described {
		return p, nil, nil // the tree's locations are not those of sql
	}
	p.NamesOnly, p.Subjects = !b.beyondNames, findSubjects(b)
	if p.Describable = !b.unusualOutput; p.Describable {
		p.Question = findQuestion(sql, words, stmt, b)
		if !p.UsesOIDs && !b.needsRealRelations {
			p.sources, p.located = locateSources(words, b.sources), sql
			p.KeysOnly = p.Probeable() && !b.beyondKeys
		}
	}
	return p, stmt, b
}

// screen refuses text that is unsafe to give to the parser, or whose meaning
// may have changed with the loss of its comments.
func screen(sql string, words []word) Refusal {
	if !utf8.ValidString(sql) || strings.IndexByte(sql, 0) >= 0 {
		return Unparsed
	}
	operators, depth := 0, 0
	for i, w := range words {
		switch {
		case w.kind == tokenString && i > 0 && words[i-1].kind == tokenString:
			return Unsupported // a string that goes on in the next line
		case w.kind == tokenString, w.kind == tokenNumber, w.kind == tokenParam, w.symbol == ',':
			continue
		case w.symbol == '(', w.symbol == '[':
			depth++
		case w.symbol == ')', w.symbol == ']':
			depth--
		}
		if operators++; operators > maxOperators || depth > maxDepth {
			return TooComplex
		}
	}
	return ""
}

// bind parses sql and checks it against the allow-lists.
func bind(budget *budget, sql string) (*pg.SelectStmt, *binder) {
	b := &binder{budget: budget}
	tree, err := pg.Parse(sql)
	if err != nil {
		b.refuse(Unparsed)
		return nil, b
	}
	if len(tree.Stmts) != 1 {
		b.refuse(NotCatalog)
		return nil, b
	}
	stmt := tree.Stmts[0].Stmt.GetSelectStmt()
	b.statement(stmt)
	b.reach = reachOf(tree.Stmts[0].Stmt, b)
	return stmt, b
}

func reachOfSeveral(budget *budget, sql string, all [][]word) Reach {
	r := Reach{ReadOnly: true, Steady: true}
	for _, words := range all {
		text := sql[words[0].start:words[len(words)-1].end]
		var one Plan
		if !one.recognizeUtility(words) {
			_, b := bind(budget, text)
			one.Reach = b.reach
		}
		budget.spend(len(r.Hideable) + len(r.Calls) + len(r.Numbers) + len(r.Unique))
		r = r.and(one.Reach)
	}
	return r
}

func locateSources(words []word, found []foundSource) []sourceRef {
	var refs []sourceRef
	for _, f := range found {
		i := wordAt(words, f.node.Location)
		n := nameLength(words[i:])
		// Neither "TABLE name" nor "name *" takes a subquery.
		if n == 0 || i == 0 || words[i-1].is("table") || i+n < len(words) && words[i+n].symbol == '*' {
			return nil
		}
		ref := sourceRef{source: f.source, start: words[i].start, end: words[i+n-1].end}
		if f.node.Alias == nil {
			ref.alias = strings.ToLower(f.node.Relname)
		}
		refs = append(refs, ref)
	}
	slices.SortFunc(refs, func(a, b sourceRef) int { return a.start - b.start })
	return refs
}

// wordAt returns the index of the first word at or after a tree's location.
func wordAt(words []word, location int32) int {
	i, _ := slices.BinarySearchFunc(words, int(location), func(w word, at int) int { return w.start - at })
	return i
}

// Size returns an upper estimate of the bytes that p keeps alive.
func (p *Plan) Size() int {
	const fixed, perSource, perKey, perNumber = 768, 80, 48, 8
	size := fixed + len(p.SQL) + 2*len(p.Label) + perSource*cap(p.sources)
	size += perNumber * cap(p.Reach.Numbers)
	for _, name := range slices.Concat(p.Reach.Hideable, p.Reach.Calls) {
		size += perKey + len(name)
	}
	if len(p.Subjects)+len(p.Reach.Unique) > 0 { // their names are parts of the text
		size += len(p.SQL) + 2*perKey*cap(p.Subjects) + perKey*cap(p.Reach.Unique)
	}
	if q := p.Question; q != nil {
		// The shape's buffer may have twice its length, and the keys' literals are parts of the text.
		size += 2*len(q.Shape) + len(p.SQL) + perKey*cap(q.Keys) + perNumber*cap(q.Others)
	}
	return size + size/4 // the allocator rounds up
}

// Probeable reports whether [Plan.Substitute] gives a statement with the same
// rows. Unless the plan is Total, that statement may fail.
func (p *Plan) Probeable() bool { return len(p.sources) > 0 && p.SQL == p.located }

// Sources returns those that [Plan.Substitute] replaces, in order.
func (p *Plan) Sources() []Source {
	if !p.Probeable() {
		return nil
	}
	sources := make([]Source, len(p.sources))
	for i, ref := range p.sources {
		sources[i] = ref.source
	}
	return sources
}

// OnlySource returns the statement's relation if it has just one, a Source.
func (p *Plan) OnlySource() (Source, bool) {
	if !p.Probeable() || len(p.sources) != 1 || !p.NamesOnly {
		return "", false
	}
	return p.sources[0].source, true
}

// Substitute returns the statement with each Source replaced by the query that
// standIn gives for it. Everything else stays the client's own text, so the
// upstream still evaluates its predicates, casts, order and limit. If the plan
// is not Probeable, or standIn is nil, the statement is returned as it is.
func (p *Plan) Substitute(standIn func(Source) string) string {
	if !p.Probeable() || standIn == nil {
		return p.SQL
	}
	edits := make([]edit, len(p.sources))
	for i, ref := range p.sources {
		text := "(" + standIn(ref.source) + ")"
		if ref.alias != "" {
			text += " AS " + ref.alias
		}
		edits[i] = edit{ref.start, ref.end, text}
	}
	return splice(p.SQL, edits)
}
