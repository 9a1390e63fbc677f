package ducklake

import (
	"regexp"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// This file puts a light source into a client's own SELECT:
//
//	WITH catproxy_listed AS MATERIALIZED (SELECT * FROM query('<the tables>')),
//	     catproxy_tables AS NOT MATERIALIZED (SELECT * FROM query('<those in the columns of duckdb_tables()>')),
//	     catproxy_view0 AS NOT MATERIALIZED (SELECT * FROM query('<pg_class_full, reading catproxy_tables>'))
//	SELECT ... FROM catproxy_view0 AS pg_class_full ...
//
// That is still a plain read to duckgres, so it leaves the session on its worker. query() takes
// DuckDB's own syntax past duckgres's parser, and sees the WITH queries before it.

// withNames matches the names of the WITH queries that an Inlining adds to a statement.
var withNames = regexp.MustCompile(`(?i)\bcatproxy_(listed|tables|view\d+)\b`)

// HasInlinedName reports whether a text has one of the names that an Inlining adds to a statement.
func HasInlinedName(text []byte) bool { return withNames.Match(text) }

// An Inlining is a statement that is ready to take a light source.
type Inlining struct {
	outline      *planner.Outline
	replacements []string
	// needs has the views that it reads, each after those that it needs itself.
	needs []*view
}

// Inline returns the Inlining of a statement's outline. It reports false if that is nil, has a name that
// the Inlining needs for itself, or has a Mention whose meaning on this instance is not known.
func (v *Views) Inline(outline *planner.Outline) (Inlining, bool) {
	if outline == nil || withNames.MatchString(outline.SQL()) {
		return Inlining{}, false
	}
	in := Inlining{outline: outline}
	for _, m := range outline.Mentions {
		r := v.replacementFor(m)
		var text string
		switch {
		case len(r.needs) == 0:
			return Inlining{}, false
		case r.relation == nil:
			text = strings.Join(r.around, "("+m.Argument+")")
		case m.NeedsAlias:
			text = r.relation.withName + " AS " + sqltext.QuoteName(r.relation.name)
		default:
			text = r.relation.withName
		}
		in.replacements, in.needs = append(in.replacements, text), addViews(in.needs, r.needs)
	}
	return in, true
}

// Unknown returns those of the main catalog relations whose definitions the instance has not made clear.
func (v *Views) Unknown() (unknown []planner.Source) {
	for _, source := range []planner.Source{planner.Tables, planner.PGTables, planner.PGClass, planner.PGNamespace} {
		if v.bySpelling[string(source)].relation == nil {
			unknown = append(unknown, source)
		}
	}
	return unknown
}

// replacementFor returns the zero replacement if it is in doubt.
func (v *Views) replacementFor(m planner.Mention) replacement {
	translated, isTranslated := v.bySpelling[m.Spelling]
	isPostgresName := strings.HasPrefix(m.Spelling, "pg_") || strings.HasPrefix(m.Spelling, "information_schema.")
	switch {
	case !isTranslated && isPostgresName:
		return replacement{} // duckgres has not been asked about it.
	case !isTranslated:
		return replacementBy(v.inSearchPath(m.Spelling))
	case m.MayBeUntranslated && translated.relation != v.inSearchPath(m.Spelling):
		return replacement{}
	}
	return translated
}

// Over returns the statement with a light source and a comment in it. The comment does not come first,
// since a worker would then run the statement once more just to learn its columns.
func (in Inlining) Over(source Light, comment string) string {
	return in.over(
		comment+hiddenWithQuery("catproxy_listed", "MATERIALIZED", "SELECT * FROM "+source.tables()),
		hiddenWithQuery(listOfTables.withName, "NOT MATERIALIZED", source.rowsFrom("catproxy_listed AS t")),
	)
}

// OverNoTables returns the statement with an empty list of tables in it, which is enough to describe it.
func (in Inlining) OverNoTables() string {
	return in.over(hiddenWithQuery(listOfTables.withName, "NOT MATERIALIZED", noTables))
}

func (in Inlining) over(source ...string) string {
	var with []string
	for _, v := range in.needs {
		if v == listOfTables {
			with = append(with, source...)
		} else {
			with = append(with, v.hidden)
		}
	}
	return in.outline.Rewrite(with, in.replacements)
}

// hiddenWithQuery returns a WITH query that shows duckgres none of its words. duckgres chooses its
// translations by the words of the whole text, so they would change what the client's own part means.
// Even a name of three parts is such a word, unless a comment breaks it up.
func hiddenWithQuery(name, materialized, query string) string {
	const builtIn = "system./**/main."
	text := builtIn + `"decode"(` + builtIn + "from_hex(" + sqltext.Hex(query) + "))"
	return name + " AS " + materialized + " (SELECT * FROM " + builtIn + "query(" + text + "))"
}
