package planner

import (
	"errors"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"
	"github.com/pganalyze/pg_query_go/v5/parser"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// SyntaxError returns the parser's first complaint about the statements of sql, and the
// byte offset at which it arises. The message is empty if there is none. What [Parse]
// keeps from the parser, such as a text that is too complex, raises none.
func SyntaxError(sql string) (message string, offset int) {
	for _, words := range sqltext.Split(sql).Statements() {
		start, end := words[0].Start, words[len(words)-1].End
		if end-start > maxLength || screen(sql[start:end], words) != "" || planUtility(words) != nil {
			continue
		}
		text := maskDescribes(sql[:end], words)[start:]
		_, err := pg.Parse(text)
		if fault, ok := errors.AsType[*parser.Error](err); ok {
			// The parser counts characters, from 1. It gives 0 for a fault that has no place.
			before := min(max(fault.Cursorpos-1, 0), utf8.RuneCountInString(text))
			return fault.Message, start + len(string([]rune(text)[:before]))
		}
	}
	return "", 0
}

// maskDescribes hides from the parser what replaceDescribes does, without moving the rest.
func maskDescribes(sql string, words sqltext.Words) string {
	const query = "SELECT" // no longer than "DESC t"
	var edits []sqltext.Edit
	for i := 1; i < len(words); i++ {
		if n := describedTable(words[i+1:]); n > 0 && words[i-1].Symbol == '(' && isDescribe(words[i]) {
			start, end := words[i].Start, words[i+n].End
			edits = append(edits, sqltext.Edit{Start: start, End: end, Text: query + strings.Repeat(" ", max(end-start-len(query), 0))})
		}
	}
	return sqltext.Splice(sql, edits)
}
