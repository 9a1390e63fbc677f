package planner

import (
	"cmp"
	"math"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// An Outline says where a SELECT comes to DuckDB's list of tables, so that another list can be put
// in those places. All the rest stays the client's own text, for duckgres to translate as usual.
type Outline struct {
	// Mentions are in the order of the text, and do not overlap.
	Mentions []Mention

	sql string
	// afterWith is the offset of the text's first WITH query, or 0 if it does not begin with one.
	afterWith int
}

// A Mention is a relation that is built on duckdb_tables(), or an expression that looks a table up in one.
type Mention struct {
	// Spelling is one of [Spellings], or else a name in lower case that duckgres leaves as it is.
	Spelling string
	// Argument is the text of a lookup's argument. It is empty for a relation.
	Argument string
	// NeedsAlias is set for a relation that goes by its own name in the statement.
	NeedsAlias bool
	// MayBeUntranslated is set in the clauses that duckgres may overlook when it puts its own views in.
	MayBeUntranslated bool

	start, end int
	// words is its text without the argument.
	words string
}

// The spellings of the lookups, in which LookupArgument stands for the argument.
const (
	LookupArgument = "918273645"

	castOfName = "'" + LookupArgument + "'::regclass"
	castOfOID  = LookupArgument + "::regclass"
	toRegclass = "to_regclass('" + LookupArgument + "')"
)

// Spellings returns the relations and the lookups that duckgres may translate into something else.
func Spellings() (relations, lookups []string) {
	for name := range tableViews {
		switch {
		case name == "tables":
			relations = append(relations, "information_schema.tables")
		case strings.HasPrefix(name, "pg_"):
			relations = append(relations, name, "pg_catalog."+name)
		}
	}
	slices.Sort(relations)
	return relations, []string{castOfName, castOfOID, toRegclass}
}

// Rewrite returns the statement with some WITH queries before its own, and with a replacement for each Mention.
func (o *Outline) Rewrite(withQueries, replacements []string) string {
	var edits []sqltext.Edit
	switch with := strings.Join(withQueries, ", "); {
	case with == "":
	case o.afterWith == 0:
		edits = append(edits, sqltext.Edit{Text: "WITH " + with + " "})
	default:
		edits = append(edits, sqltext.Edit{Start: o.afterWith, End: o.afterWith, Text: with + ", "})
	}
	for i, m := range o.Mentions {
		// duckgres chooses its translations by the words in the text, so a comment keeps those that go.
		text := " /* " + m.words + " */ " + replacements[i] + " "
		edits = append(edits, sqltext.Edit{Start: m.start, End: m.end, Text: text})
	}
	return sqltext.Splice(o.sql, edits)
}

// SQL returns the statement as it is without any replacement.
func (o *Outline) SQL() string { return o.sql }

// size returns an upper estimate of the bytes that o keeps alive beside its plan's text. o may be nil.
func (o *Outline) size() int {
	const fixed, perMention = 64, 160
	if o == nil {
		return 0
	}
	size := fixed + perMention*cap(o.Mentions)
	for _, m := range o.Mentions {
		size += len(m.words) + len(m.Spelling)
	}
	return size
}

// after returns the outline of a text in which the first cut bytes of o's give way to another
// beginning. Neither beginning may have a Mention or begin with WITH. o may be nil.
func (o *Outline) after(beginning string, cut int) *Outline {
	if o == nil {
		return nil
	}
	moved := &Outline{sql: beginning + o.sql[cut:], Mentions: slices.Clone(o.Mentions)}
	for i := range moved.Mentions {
		moved.Mentions[i].start += len(beginning) - cut
		moved.Mentions[i].end += len(beginning) - cut
	}
	return moved
}

// outlineOf returns that of a SELECT, or nil if some way from it to the list of tables cannot be replaced.
func outlineOf(sql string, words sqltext.Words, stmt *pg.SelectStmt, f *facts) *Outline {
	// A whole row or a COLUMNS() would show a replacement in the name of its column.
	mayShowReplacement := f.namesColumnAfterRead && (f.unresolved || f.unsupported || f.choosesColumnsByPattern())
	if f.namesWithQueryLikeCatalog || mayShowReplacement {
		return nil
	}
	o := &Outline{sql: sql}
	if stmt.WithClause != nil {
		rest := words
		if !rest.Take("with") { // It is in parentheses, and a second WITH could not stand outside them.
			return nil
		}
		if stmt.WithClause.Recursive {
			rest = rest[1:]
		}
		o.afterWith = rest[0].Start
	}
	for _, in := range f.instances {
		_, onTables := tableViews[in.name]
		if onTables && isCatalogName(in.schema, in.name) {
			o.Mentions = append(o.Mentions, mentionOfRelation(sql, words, in))
		}
	}
	for _, l := range f.lookups {
		if spelling := spellingOfLookup(l.node); spelling != "" {
			o.Mentions = append(o.Mentions, mentionOfLookup(sql, words, f, l, spelling))
		}
	}
	cannotBeReplaced := func(m Mention) bool { return m.words == "" || strings.ContainsAny(m.words, "*/") }
	if slices.ContainsFunc(o.Mentions, cannotBeReplaced) {
		return nil
	}
	slices.SortFunc(o.Mentions, func(a, b Mention) int { return cmp.Compare(a.start, b.start) })
	return o
}

// mentionOfRelation returns the zero Mention for a relation whose place no other name could take.
func mentionOfRelation(sql string, words sqltext.Words, in instance) Mention {
	first := wordAt(words, in.location)
	last := first + words[first:].NameLength() - 1
	if last < first {
		return Mention{}
	}
	m := Mention{Spelling: words[first:].Name(), NeedsAlias: !in.hasAlias && !words[first-1].Is("table")}
	switch {
	case in.node == nil:
		if last+2 >= len(words) || words[last+2].Symbol != ')' || last+3 < len(words) && words[last+3].Is("with") {
			return Mention{} // It has arguments, or WITH ORDINALITY.
		}
		m.Spelling, last = m.Spelling+"()", last+2
	case !in.node.Inh, last+1 < len(words) && words[last+1].Symbol == '*':
		return Mention{}
	case in.schema != "":
		m.Spelling = in.schema + "." + in.name // duckgres drops the name of a catalog.
	}
	m.MayBeUntranslated = in.node != nil && in.inOverlookedClause
	m.start, m.end = words[first].Start, words[last].End
	m.words = sql[m.start:m.end]
	return m
}

// The types that make duckgres look a value up when it is cast to regclass. It only makes text of any other.
var (
	nameTypes   = wordSet(`text varchar name bpchar char`)
	numberTypes = wordSet(`oid int4 int8 integer bigint`)
)

// spellingOfLookup returns that of a cast or a call, or "" if it does not read the list of tables.
func spellingOfLookup(n *pg.Node) string {
	argument := n.GetTypeCast().GetArg()
	argumentType := lastName(argument.GetTypeCast().GetTypeName().GetNames())
	text, _ := literal(argument)
	_, isNumber := integer(argument)
	switch {
	case n.GetFuncCall() != nil:
		return toRegclass
	case text != "" || nameTypes[argumentType]:
		return castOfName
	case isNumber || numberTypes[argumentType]:
		return castOfOID
	}
	return ""
}

// mentionOfLookup returns the zero Mention for a lookup that might mean something else once it is replaced.
func mentionOfLookup(sql string, words sqltext.Words, f *facts, l lookup, spelling string) Mention {
	whole, argument, ok := spansOfLookup(words, f, l.node)
	if !ok || l.unmapped {
		return Mention{}
	}
	for _, n := range f.inside(l.node)[1:] {
		// duckgres does not translate the argument of a cast that it replaces.
		castTo := lastName(n.GetTypeCast().GetTypeName().GetNames())
		isTranslated := castTo != "" && !nameTypes[castTo] && !numberTypes[castTo]
		// The replacement is a subquery of pg_class, whose columns could take the place of the argument's.
		// With a cast that happens directly too, but then the relation has a name.
		fields := n.GetColumnRef().GetFields()
		mayBeCaptured := len(fields) == 1 && spelling == toRegclass ||
			strings.HasPrefix(qualifierOf(fields), "pg_class")
		if isTranslated || mayBeCaptured || n.GetSubLink() != nil || isLookup(n) {
			return Mention{}
		}
	}
	m := Mention{Spelling: spelling, start: words[whole.first].Start, end: words[whole.end-1].End}
	start, end := words[argument.first].Start, words[argument.end-1].End
	m.Argument, m.words = sql[start:end], sql[m.start:start]+sql[end:m.end]
	return m
}

// spansOfLookup returns which words make up a lookup, and which its argument. The tree has only their beginnings.
func spansOfLookup(words sqltext.Words, f *facts, n *pg.Node) (whole, argument span, ok bool) {
	if call := n.GetFuncCall(); call != nil {
		first := wordAt(words, call.Location)
		open := first + words[first:].NameLength()
		closing := closingOf(words, open)
		isPlain := calledName(n) == "to_regclass" && len(call.Args) == 1 && call.Args[0].GetNamedArgExpr() == nil
		return span{first, closing + 1}, span{open + 1, closing}, isPlain && builtIn(call.Funcname) && call.Over == nil
	}
	cast := n.GetTypeCast()
	if cast.Location < 0 || len(cast.TypeName.ArrayBounds)+len(cast.TypeName.Typmods) > 0 {
		return whole, argument, false
	}
	operator, typeName := wordAt(words, cast.Location), wordAt(words, cast.TypeName.Location)
	if words[operator].Is("cast") {
		return span{operator, closingOf(words, operator+1) + 1}, span{operator + 2, typeName - 1}, true
	}
	first := wordAt(words, earliestLocation(f.inside(cast.Arg)))
	for depth := depthChange(words[first:operator]); depth < 0; depth++ { // The tree has no parentheses.
		first--
	}
	whole = span{first, typeName + words[typeName:].NameLength()}
	return whole, span{first, operator}, first < operator && depthChange(words[first:operator]) == 0
}

// earliestLocation returns the offset at which the first of some expressions begins.
func earliestLocation(nodes []*pg.Node) int32 {
	earliest := int32(math.MaxInt32)
	for _, n := range nodes {
		node := n.ProtoReflect()
		inner := node.Get(node.WhichOneof(node.Descriptor().Oneofs().Get(0))).Message()
		field := inner.Descriptor().Fields().ByName("location")
		if field != nil && inner.Get(field).Int() >= 0 {
			earliest = min(earliest, int32(inner.Get(field).Int()))
		}
	}
	return earliest
}

// depthChange returns how many more parentheses some words open than they close.
func depthChange(words sqltext.Words) (change int) {
	for _, w := range words {
		switch w.Symbol {
		case '(':
			change++
		case ')':
			change--
		}
	}
	return change
}

// closingOf returns the index of the parenthesis that closes the one with the given index.
func closingOf(words sqltext.Words, open int) int {
	closing := open
	for depth := 1; depth > 0 && closing+1 < len(words); {
		closing++
		depth += depthChange(words[closing : closing+1])
	}
	return closing
}

// A lookup is a cast to regclass, or a call of a function that finds a table.
type lookup struct {
	node     *pg.Node
	unmapped bool // as for a site
}

func isLookup(n *pg.Node) bool {
	name := calledName(n)
	return name == "to_regclass" || name == "pg_identify_object" ||
		lastName(n.GetTypeCast().GetTypeName().GetNames()) == "regclass"
}

// showTables has the rows of SHOW TABLES: the tables and views in the search path.
const showTables = `SELECT found AS "name" FROM (` +
	`SELECT table_name AS found, database_name, schema_name, internal FROM duckdb_tables() UNION ALL ` +
	`SELECT view_name, database_name, schema_name, internal FROM duckdb_views()) AS relations ` +
	`WHERE NOT internal AND in_search_path(database_name, schema_name) ORDER BY 1`
