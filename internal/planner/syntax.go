package planner

import (
	"errors"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"
	"github.com/pganalyze/pg_query_go/v5/parser"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// SyntaxError returns the parser's first complaint about the statements of a text, and the byte offset at which
// it arises. The message is empty if there is none. It skips the statements that [Parse] would not give to the
// parser, such as SHOW or one that is too complex.
func SyntaxError(sql string) (message string, offset int) {
	for _, words := range sqltext.Split(sql).Statements() {
		start := words[0].Start
		end := words[len(words)-1].End
		isSafeToParse := end-start <= maxLength && whyNotToParse(sql[start:end], words) == ""
		if !isSafeToParse || planUtility(words) != nil {
			continue
		}

		text := maskDescribes(sql[:end], words)[start:]
		_, err := pg.Parse(text)
		if fault, ok := errors.AsType[*parser.Error](err); ok {
			return fault.Message, start + byteOffset(text, fault.Cursorpos)
		}
	}
	return "", 0
}

// byteOffset converts the position of an error to an offset in the text. The parser counts characters from 1,
// and gives 0 for an error that has no position.
func byteOffset(text string, position int) int {
	charactersBefore := min(max(position-1, 0), utf8.RuneCountInString(text))
	return len(string([]rune(text)[:charactersBefore]))
}

// maskDescribes replaces the inside of each "(DESCRIBE table)" by an empty SELECT, which the parser accepts.
// It pads that with spaces, so that the positions of errors in the rest of the text stay right.
func maskDescribes(sql string, words sqltext.Words) string {
	const mask = "SELECT" // This is no longer than the shortest thing that it replaces, "DESC t".
	var edits []sqltext.Edit
	for _, describe := range describeSubqueries(words) {
		start := words[describe.first].Start
		end := words[describe.end-1].End
		padding := strings.Repeat(" ", max(end-start-len(mask), 0))
		edits = append(edits, sqltext.Edit{Start: start, End: end, Text: mask + padding})
	}
	return sqltext.Splice(sql, edits)
}
