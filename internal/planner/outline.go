package planner

import (
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// An Outline says where a SELECT reads DuckDB's list of tables, so that a faster list can be put in those places.
// All the rest stays the client's own text, for duckgres to translate as usual.
type Outline struct {
	// Mentions are the places to replace. They are in the order of the text, and do not overlap.
	Mentions []Mention

	sql string
	// firstWithQuery is the offset of the text's first WITH query. It is 0 if the text does not begin with WITH.
	firstWithQuery int
}

// A Mention is a place where a statement reads the list of tables. It is either a relation that is built on
// duckdb_tables(), such as pg_class, or a lookup, such as 'orders'::regclass.
type Mention struct {
	// Spelling says what is mentioned. It is one of [Spellings], or else a name in lower case that duckgres
	// leaves as it is.
	Spelling string
	// Argument is the text of a lookup's argument. It is empty for a relation.
	Argument string
	// NeedsAlias is set for a relation without an alias. Its replacement has to be given the relation's name.
	NeedsAlias bool
	// MayBeUntranslated is set for a relation in a clause that duckgres may overlook when it puts its own
	// views in.
	MayBeUntranslated bool

	// start and end are the offsets of the text to replace.
	start, end int
	// original is the text to replace, without a lookup's argument.
	original string
}

// LookupArgument stands for the argument in the Spelling of a lookup. It is valid both as a name and as an OID.
const LookupArgument = "918273645"

// These are the spellings of the three lookups.
const (
	castOfName = "'" + LookupArgument + "'::regclass"
	castOfOID  = LookupArgument + "::regclass"
	toRegclass = "to_regclass('" + LookupArgument + "')"
)

// Spellings returns the ways to write a Mention that duckgres may translate into something else.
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

// Rewrite returns the statement with replacements[i] in the place of Mentions[i], and with some WITH queries
// before any that it has itself.
func (o *Outline) Rewrite(withQueries, replacements []string) string {
	var edits []sqltext.Edit
	with := strings.Join(withQueries, ", ")
	if with != "" {
		edit := sqltext.Edit{Start: o.firstWithQuery, End: o.firstWithQuery, Text: with + ", "}
		if o.firstWithQuery == 0 {
			edit.Text = "WITH " + with + " "
		}
		edits = append(edits, edit)
	}
	for i, m := range o.Mentions {
		// duckgres chooses its translations by the words in the text, so the replaced words stay in a comment.
		text := " /* " + m.original + " */ " + replacements[i] + " "
		edits = append(edits, sqltext.Edit{Start: m.start, End: m.end, Text: text})
	}
	return sqltext.Splice(o.sql, edits)
}

// SQL returns the statement without any replacement. For SHOW TABLES, that is a SELECT with the same rows.
func (o *Outline) SQL() string { return o.sql }

// size returns an upper estimate of the bytes that an outline keeps alive beside its plan's text. It is 0 for nil.
func (o *Outline) size() int {
	const (
		outlineSize = 64
		mentionSize = 160
	)
	if o == nil {
		return 0
	}
	size := outlineSize + mentionSize*cap(o.Mentions)
	for _, m := range o.Mentions {
		size += len(m.original) + len(m.Spelling)
	}
	return size
}

// withHead returns a copy of an outline, which may be nil, whose text begins with head instead of its first
// oldLength bytes. Neither the old head nor the new one may have a Mention or begin with WITH.
func (o *Outline) withHead(head string, oldLength int) *Outline {
	if o == nil {
		return nil
	}
	moved := &Outline{sql: head + o.sql[oldLength:], Mentions: slices.Clone(o.Mentions)}
	shift := len(head) - oldLength
	for i := range moved.Mentions {
		moved.Mentions[i].start += shift
		moved.Mentions[i].end += shift
	}
	return moved
}

// outlineOf returns the Outline of a SELECT. It is nil if some place where the statement reads the list of tables
// cannot be replaced.
func outlineOf(s *statement) *Outline {
	f := s.facts
	// DuckDB names a column without an alias after its SQL, which would then have the replacement in it.
	// A whole row, as in row_to_json(t), or a COLUMNS() could bring that name into the answer.
	mayShowReplacement := f.namesColumnAfterRead && (f.lostTrack() || f.choosesColumnsByPattern())
	if mayShowReplacement || f.withQueryHidesCatalog {
		return nil
	}
	firstWithQuery, ok := offsetOfFirstWithQuery(s)
	if !ok {
		return nil
	}
	mentions, ok := mentionsOf(s)
	if !ok {
		return nil
	}
	return &Outline{Mentions: mentions, sql: s.sql, firstWithQuery: firstWithQuery}
}

// offsetOfFirstWithQuery returns where a statement's first WITH query begins, or 0 if it has no WITH clause.
// It reports false for "(WITH ... SELECT ...)", since a second WITH cannot stand outside the parentheses.
func offsetOfFirstWithQuery(s *statement) (offset int, ok bool) {
	with := s.query.WithClause
	switch {
	case with == nil:
		return 0, true
	case !s.words[0].Is("with"):
		return 0, false
	case with.Recursive:
		return s.words[2].Start, true
	}
	return s.words[1].Start, true
}
