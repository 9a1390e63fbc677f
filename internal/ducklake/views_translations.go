package ducklake

import (
	"regexp"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// duckgres translates a name such as pg_class into that of a view of its own, and the translations change from
// release to release. This file finds them out by trying. The survey's statement has each spelling in it once, and
// reads its own text back with current_query(). By then duckgres has translated that text.

// afterSpelling follows each spelling in [askTranslations], so that the translated text can be split there.
const afterSpelling = " AS catproxy_spelling, "

// askTranslations is a WITH query whose columns are the spellings that duckgres may translate: first the lookups,
// and then the relations. Nothing reads it, so DuckDB does not even look its names up, and they cannot make it fail
// or scan.
var askTranslations = func() string {
	relations, lookups := planner.Spellings()
	var columns strings.Builder
	for _, lookup := range lookups {
		columns.WriteString(lookup + afterSpelling)
	}
	for _, relation := range relations {
		columns.WriteString("(SELECT 1 FROM " + relation + ")" + afterSpelling)
	}
	// The last column only marks the end for readTranslations.
	return "catproxy_asked AS (SELECT " + columns.String() + "1 AS catproxy_asked)"
}()

// readTranslations is an expression that cuts the translated columns of [askTranslations] out of the running statement.
const readTranslations = `regexp_extract(current_query(), 'catproxy_asked AS [(]SELECT (.*?)1 AS catproxy_asked', 1)`

var (
	// askedRelation matches a relation's column in [askTranslations], and captures the relation's name.
	askedRelation = regexp.MustCompile(`^\(SELECT 1 FROM ([\w."]+)\)$`)
	// callOfToRegclass matches a lookup that duckgres leaves to its macro to_regclass.
	callOfToRegclass = regexp.MustCompile(`^(memory\.main\.)?to_regclass\('` + planner.LookupArgument + `'\)$`)
	// lookupArgument matches the placeholder for a lookup's argument, whether it is a number or a string constant.
	lookupArgument = regexp.MustCompile(`'?` + planner.LookupArgument + `'?`)
)

// addSpellings works out a replacement for each way to write a catalog relation or a regclass lookup
// ([planner.Spellings]), from what duckgres translates that into. It adds none if the number of translations is
// wrong, since they could then not be matched with the spellings.
func (m viewMaker) addSpellings() {
	relations, lookups := planner.Spellings()
	// The text ends in afterSpelling, so its last piece is empty.
	translated := strings.Split(m.found.translated, afterSpelling)
	if len(translated) != len(lookups)+len(relations)+1 {
		return
	}
	for i, spelling := range lookups {
		m.made.bySpelling[spelling] = m.replacementOfLookup(translated[i])
	}
	for i, spelling := range relations {
		m.made.bySpelling[spelling] = m.replacementOfRelation(translated[len(lookups)+i])
	}
}

// replacementOfRelation returns the replacement for a relation, given its translated column of [askTranslations].
func (m viewMaker) replacementOfRelation(translated string) replacement {
	match := askedRelation.FindStringSubmatch(translated)
	if match == nil {
		return replacement{}
	}
	name := sqltext.Split(match[1]).Name()
	return replacementBy(m.made.inSearchPath(name))
}

// replacementOfLookup returns the replacement for a lookup, given the expression that duckgres has translated it into.
func (m viewMaker) replacementOfLookup(translated string) replacement {
	if callOfToRegclass.MatchString(translated) {
		// The macro reads duckgres's real view, which would scan. Its body can be rewritten to read the WITH query.
		translated = m.bodyOfToRegclass()
	}
	expression, needs := m.rewrite(translated, inMemoryMain)
	if len(needs) == 0 {
		return replacement{}
	}
	// The expression goes into the client's own text. If it is outside PostgreSQL's grammar, the statement would move
	// the session to another worker.
	if planner.Parse("SELECT " + expression).Reach.Moves {
		return replacement{}
	}
	return replacement{aroundArgument: lookupArgument.Split(expression, -1), needs: needs}
}

// bodyOfToRegclass returns the expression of duckgres's macro to_regclass, with [planner.LookupArgument] in the place
// of its parameter.
func (m viewMaker) bodyOfToRegclass() string {
	parameter, body, _ := strings.Cut(m.found.toRegclass, " ")
	var uses []sqltext.Edit
	for _, word := range sqltext.Split(body) {
		if word.IsName() && word.Name == parameter {
			uses = append(uses, sqltext.Edit{Start: word.Start, End: word.End, Text: planner.LookupArgument})
		}
	}
	return sqltext.Splice(body, uses)
}
