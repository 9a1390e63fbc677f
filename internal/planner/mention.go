package planner

import (
	"cmp"
	"math"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// This file finds the Mentions of an [Outline] in the text. The parse tree says only where a node begins,
// so its end has to be found from the words.

// mentionsOf returns the places where a statement reads the list of tables, from left to right. It reports false
// if one of them cannot be replaced.
func mentionsOf(s *statement) ([]Mention, bool) {
	var mentions []Mention
	for _, o := range s.facts.occurrences {
		if _, isTableView := o.tableView(); !isTableView {
			continue
		}
		m, ok := mentionOfRelation(s, o)
		if !ok || !fitsInComment(m.original) {
			return nil, false
		}
		mentions = append(mentions, m)
	}
	for _, l := range s.facts.lookups {
		spelling := spellingOfLookup(l.node)
		if spelling == "" {
			continue
		}
		m, ok := mentionOfLookup(s, l, spelling)
		if !ok || !fitsInComment(m.original) {
			return nil, false
		}
		mentions = append(mentions, m)
	}
	slices.SortFunc(mentions, func(a, b Mention) int { return cmp.Compare(a.start, b.start) })
	return mentions, true
}

// fitsInComment reports whether a replaced text can be kept in a block comment, without ending it or opening
// another.
func fitsInComment(text string) bool { return text != "" && !strings.ContainsAny(text, "*/") }

// mentionOfRelation returns the Mention for a relation. It reports false if no other name could take its place.
func mentionOfRelation(s *statement, o occurrence) (Mention, bool) {
	words := s.words
	first := wordAt(words, o.location)
	end := first + words[first:].NameLength()
	if end == first {
		return Mention{}, false
	}

	spelling := words[first:].Name()
	if o.isFunction() {
		hasNoArguments := hasSymbolAt(words, end+1, ')')
		end += 2 // The parentheses are replaced too.
		hasOrdinality := end < len(words) && words[end].Is("with")
		if !hasNoArguments || hasOrdinality {
			return Mention{}, false
		}
		spelling += "()"
	} else {
		// "ONLY pg_class" and "pg_class *" need a table's name.
		if !o.node.Inh || hasSymbolAt(words, end, '*') {
			return Mention{}, false
		}
		if o.schema != "" {
			spelling = o.schema + "." + o.name // duckgres drops a catalog's name before the schema.
		}
	}

	m := Mention{
		Spelling:          spelling,
		NeedsAlias:        !o.hasAlias && !words[first-1].Is("table"), // "TABLE pg_class" allows no alias.
		MayBeUntranslated: !o.isFunction() && o.inOverlookedClause,
		start:             words[first].Start,
		end:               words[end-1].End,
	}
	m.original = s.sql[m.start:m.end]
	return m, true
}

// duckgres searches the list of tables for a cast to regclass only if it can see the argument's type: the
// argument has to be a constant, or a cast to one of these types. It turns any other argument into text.
var (
	nameTypes   = wordSet(`text varchar name bpchar char`)
	numberTypes = wordSet(`oid int4 int8 integer bigint`)
)

// spellingOfLookup returns the Spelling for a lookup. It is empty if duckgres does not read the list of tables
// for that lookup after all.
func spellingOfLookup(n *pg.Node) string {
	if n.GetFuncCall() != nil {
		return toRegclass
	}
	argument := n.GetTypeCast().GetArg()
	text, _ := literal(argument)
	_, isNumber := integer(argument)
	switch {
	case text != "" || nameTypes[castType(argument)]:
		return castOfName
	case isNumber || numberTypes[castType(argument)]:
		return castOfOID
	}
	return ""
}

// mentionOfLookup returns the Mention for a lookup. It reports false if the lookup might mean something else
// once it is replaced.
func mentionOfLookup(s *statement, l lookup, spelling string) (Mention, bool) {
	var whole, argument span
	var isFound bool
	call := l.node.GetFuncCall()
	if call != nil {
		whole, argument, isFound = wordsOfCall(s.words, call)
	} else {
		whole, argument, isFound = wordsOfCast(s.words, s.facts, l.node.GetTypeCast())
	}
	if !isFound || l.untranslated {
		return Mention{}, false
	}
	for _, n := range s.facts.inside(l.node)[1:] {
		if !keepsMeaningInReplacement(n, spelling) {
			return Mention{}, false
		}
	}

	start := s.words[whole.first].Start
	end := s.words[whole.end-1].End
	argumentStart := s.words[argument.first].Start
	argumentEnd := s.words[argument.end-1].End
	return Mention{
		Spelling: spelling,
		Argument: s.sql[argumentStart:argumentEnd],
		start:    start,
		end:      end,
		original: s.sql[start:argumentStart] + s.sql[argumentEnd:end],
	}, true
}

// keepsMeaningInReplacement reports whether a node in a lookup's argument means the same once the lookup has been
// replaced. The replacement is a subquery of pg_class, with the argument inside it.
func keepsMeaningInReplacement(n *pg.Node, spelling string) bool {
	if n.GetSubLink() != nil || isLookup(n) {
		return false
	}
	// duckgres does not translate the argument of a cast that it replaces itself. In catproxy's replacement
	// it would, and it changes casts to other types than these.
	to := castType(n)
	if to != "" && !nameTypes[to] && !numberTypes[to] {
		return false
	}
	// In to_regclass(relname), relname would come to mean the column of the subquery's pg_class. For a cast to
	// regclass that happens without catproxy too, so there only a name such as pg_class.relname is at risk.
	name := n.GetColumnRef().GetFields()
	isUnqualifiedInCall := len(name) == 1 && spelling == toRegclass
	return !isUnqualifiedInCall && !strings.HasPrefix(qualifierOf(name), "pg_class")
}

// wordsOfCall returns which words make up a call, and which its argument. It reports false for anything but
// a plain to_regclass(x).
func wordsOfCall(words sqltext.Words, call *pg.FuncCall) (whole, argument span, ok bool) {
	isToRegclass := lastName(call.Funcname) == "to_regclass" && isBuiltIn(call.Funcname)
	hasPlainArgument := len(call.Args) == 1 && call.Args[0].GetNamedArgExpr() == nil
	if !isToRegclass || !hasPlainArgument || call.Over != nil {
		return span{}, span{}, false
	}
	first := wordAt(words, call.Location)
	opening := first + words[first:].NameLength()
	closing := closingParenthesis(words, opening)
	return span{first, closing + 1}, span{opening + 1, closing}, true
}

// wordsOfCast returns which words make up a cast, and which its argument. It reports false unless the cast is
// written as x::regclass or CAST(x AS regclass).
func wordsOfCast(words sqltext.Words, f *facts, cast *pg.TypeCast) (whole, argument span, ok bool) {
	isTypedLiteral := cast.Location < 0 // The parser gives "regclass 'orders'" no location.
	if isTypedLiteral || isArray(cast.TypeName) || len(cast.TypeName.Typmods) > 0 {
		return span{}, span{}, false
	}
	operator := wordAt(words, cast.Location) // This is the word CAST, or the first colon of "::".
	typeName := wordAt(words, cast.TypeName.Location)
	if words[operator].Is("cast") {
		opening := operator + 1
		as := typeName - 1
		return span{operator, closingParenthesis(words, opening) + 1}, span{opening + 1, as}, true
	}

	// The tree has no parentheses, so in (a || b)::regclass the argument seems to begin at a. Go back by one word
	// for each parenthesis that is closed without having been opened.
	first := wordAt(words, earliestLocation(f.inside(cast.Arg)))
	change := depthChange(words[first:operator])
	if change < 0 {
		first += change
	}
	if first >= operator || depthChange(words[first:operator]) != 0 {
		return span{}, span{}, false
	}
	end := typeName + words[typeName:].NameLength()
	return span{first, end}, span{first, operator}, true
}

// earliestLocation returns the smallest offset at which one of some nodes begins. It uses reflection, since each
// sort of node has a location field of its own.
func earliestLocation(nodes []*pg.Node) int32 {
	earliest := int32(math.MaxInt32)
	for _, n := range nodes {
		wrapper := n.ProtoReflect()
		sorts := wrapper.Descriptor().Oneofs().Get(0)
		inner := wrapper.Get(wrapper.WhichOneof(sorts)).Message()
		field := inner.Descriptor().Fields().ByName("location")
		if field == nil {
			continue
		}
		location := int32(inner.Get(field).Int())
		if location >= 0 {
			earliest = min(earliest, location)
		}
	}
	return earliest
}

// depthChange returns how many more parentheses some words open than they close.
func depthChange(words sqltext.Words) int {
	change := 0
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

// closingParenthesis returns the index of the word that closes the parenthesis with the given index.
func closingParenthesis(words sqltext.Words, opening int) int {
	closing := opening
	depth := 1
	for depth > 0 && closing+1 < len(words) {
		closing++
		depth += depthChange(words[closing : closing+1])
	}
	return closing
}
