package ducklake

import (
	"regexp"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// This file puts a light source into the text of a client's own SELECT, as WITH queries:
//
//	WITH catproxy_listed AS MATERIALIZED (SELECT * FROM query('<the tables>')),
//	     catproxy_tables AS NOT MATERIALIZED (SELECT * FROM query('<the same, with the columns of duckdb_tables()>')),
//	     catproxy_view0 AS NOT MATERIALIZED (SELECT * FROM query('<pg_class_full, reading catproxy_tables>'))
//	SELECT ... FROM catproxy_view0 AS pg_class_full ...
//
// DuckDB's query() runs a text as a subquery, which can read the WITH queries before it. duckgres's parser sees only
// a constant there, so DuckDB's own syntax gets past it. To duckgres the whole is still a plain read, and so the
// session stays on its worker.

// withNames matches the names of the WITH queries that an [Inlining] adds to a statement.
var withNames = regexp.MustCompile(`(?i)\bcatproxy_(listed|tables|view\d+)\b`)

// HasInlinedName reports whether a text contains the name of a WITH query that an [Inlining] adds. DuckDB names a
// column without an alias after its expression, so such a name can show up in a result's description.
func HasInlinedName(text []byte) bool {
	return withNames.Match(text)
}

// An Inlining is a client's statement that is ready to take a light source. It knows what to write in each place
// where the statement reads duckdb_tables(), directly or through a view.
type Inlining struct {
	outline *planner.Outline
	// replacements has the new text for each of the outline's mentions, in the same order.
	replacements []string
	// needs has the views that become WITH queries. Each comes after the views that it reads.
	needs []*view
}

// Inline prepares a statement to take a light source. It reports false if the statement has no outline, if it already
// uses a name that the WITH queries need, or if it mentions something whose definition on this instance is not known.
func (v *Views) Inline(outline *planner.Outline) (Inlining, bool) {
	if outline == nil || withNames.MatchString(outline.SQL()) {
		return Inlining{}, false
	}
	in := Inlining{outline: outline}
	for _, mention := range outline.Mentions {
		r := v.replacementFor(mention)
		if !r.isKnown() {
			return Inlining{}, false
		}
		in.replacements = append(in.replacements, r.textFor(mention))
		in.needs = addViews(in.needs, r.needs)
	}
	return in, true
}

// replacementFor returns what can take the place of a mention in a statement. It returns the zero replacement if it
// is not certain what duckgres and DuckDB would make of the mention.
func (v *Views) replacementFor(mention planner.Mention) replacement {
	spelling := mention.Spelling
	translated, wasAsked := v.bySpelling[spelling]
	if !wasAsked {
		// duckgres may translate any name from PostgreSQL's catalog, and the survey has not seen into what.
		if strings.HasPrefix(spelling, "pg_") || strings.HasPrefix(spelling, "information_schema.") {
			return replacement{}
		}
		return replacementBy(v.inSearchPath(spelling))
	}
	// In some clauses duckgres may leave a name untranslated. That is harmless only if both ways lead to one view.
	if mention.MayBeUntranslated && translated.relation != v.inSearchPath(spelling) {
		return replacement{}
	}
	return translated
}

// textFor returns the text that is written into a statement in the place of a mention.
func (r replacement) textFor(mention planner.Mention) string {
	switch {
	case r.relation == nil: // The mention is a lookup, such as 'orders'::regclass.
		return strings.Join(r.aroundArgument, "("+mention.Argument+")")
	case mention.NeedsAlias:
		return r.relation.withName + " AS " + sqltext.QuoteName(r.relation.name)
	default:
		return r.relation.withName
	}
}

// bindsAgain keeps a statement's joins by OIDs whole. Outside a transaction, DuckDB binds a statement in one snapshot
// and runs it in another. If DDL has come between them, each list in the statement loads the new catalog by itself,
// with OIDs of its own. A call of now() makes DuckDB bind the statement again when it runs, and that loads the
// catalog once for all lists. It makes the statement about a tenth slower.
const bindsAgain = " WHERE system.main.now() IS NOT NULL"

// Over returns the statement's text with a light source in it.
//
// comment is an SQL comment that marks the statement as catproxy's. It is put before the light source's WITH query.
// At the very start of the text, it would make a worker run the statement once more just to learn its columns.
func (in Inlining) Over(source Light, comment string) string {
	query := "SELECT * FROM " + source.listedTables()
	// A source with real OIDs is a join by OIDs in itself.
	if source.RealOIDs || source.JoinedByOIDs {
		query += bindsAgain
	}
	listed := hiddenWithQuery("catproxy_listed", "MATERIALIZED", query)
	tables := hiddenWithQuery(listOfTables.withName, "NOT MATERIALIZED", source.rowsFrom("catproxy_listed AS t"))
	return in.rewrite(comment+listed, tables)
}

// OverNoTables returns the statement's text with an empty list of tables in it. That is enough to learn the
// statement's columns, and reads no metadata tables.
func (in Inlining) OverNoTables() string {
	return in.rewrite(hiddenWithQuery(listOfTables.withName, "NOT MATERIALIZED", noTables))
}

// rewrite returns the statement's text with its mentions replaced, and with a WITH query for each view that it needs.
// source has the WITH queries that take the place of duckdb_tables() itself.
func (in Inlining) rewrite(source ...string) string {
	var withQueries []string
	for _, needed := range in.needs {
		if needed == listOfTables {
			withQueries = append(withQueries, source...)
		} else {
			withQueries = append(withQueries, needed.withQuery)
		}
	}
	return in.outline.Rewrite(withQueries, in.replacements)
}

// hiddenWithQuery returns a WITH query whose body is written in hexadecimal. duckgres chooses its translations by the
// words in the whole text, so the body's words could otherwise change what the client's own part means.
func hiddenWithQuery(name, materialized, query string) string {
	// duckgres also reacts to any name of three parts, and to decode followed by a parenthesis. The empty comment
	// breaks up the first, and the quotes break up the second.
	const (
		fromHex  = `system./**/main.from_hex`
		decode   = `system./**/main."decode"`
		runQuery = `system./**/main.query`
	)
	text := decode + "(" + fromHex + "(" + sqltext.Hex(query) + "))"
	return name + " AS " + materialized + " (SELECT * FROM " + runQuery + "(" + text + "))"
}
