package session

import (
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// An assignment is one SET, RESET, USE or PRAGMA statement.
type assignment struct {
	// name is the variable's name, in lower case. It is "use" for USE, and "pragma" for any PRAGMA.
	name string
	// level is "session", "local" or "global" if the statement has that word, and otherwise empty.
	level string
	// value is the statement's first value, such as the first entry of a search path. It is in lower case and has no
	// quotes. It may be empty.
	value string
	// text is the whole statement. It can hold a secret.
	text string
}

// assignmentsIn returns the statements of sql that change a setting, in order.
func assignmentsIn(sql string) []assignment {
	var all []assignment
	for _, words := range sqltext.Split(sql).Statements() {
		set := assignment{text: words.Text(sql)}
		verb := words[0]
		var values sqltext.Words
		switch {
		case verb.Is("use"), verb.Is("pragma"):
			set.name = verb.Name
			values = words[1:]
		case verb.Is("set"), verb.Is("reset"):
			set.level, set.name, values = splitSet(words[1:])
		default:
			continue
		}
		set.value = firstValue(sql, values)
		all = append(all, set)
	}
	return all
}

// splitSet takes apart the words that follow SET or RESET, as in "SESSION search_path TO a, b".
func splitSet(words sqltext.Words) (level, name string, values sqltext.Words) {
	if len(words) > 1 && isLevel(words[0]) {
		level = words[0].Name
		words = words[1:]
	}
	name = words.Name()
	values = words[words.NameLength():]
	if len(values) > 0 && (values[0].Is("to") || values[0].Symbol == '=') {
		values = values[1:]
	}
	return level, name, values
}

func isLevel(word sqltext.Word) bool {
	return word.Is("session") || word.Is("local") || word.Is("global")
}

// firstValue returns the first of the values in an assignment, in lower case and without quotes.
// If that is a string which holds a list, such as 'a, b', it returns the list's first entry.
func firstValue(sql string, values sqltext.Words) string {
	if len(values) == 0 || values[0].Kind != sqltext.String {
		return values.Name()
	}
	literal := sql[values[0].Start:values[0].End]
	first, _, _ := strings.Cut(literal, ",")
	dropQuotesAndSpaces := strings.NewReplacer(`'`, "", `"`, "", " ", "")
	return strings.ToLower(dropQuotesAndSpaces.Replace(first))
}
