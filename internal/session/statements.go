package session

// This file reads the statements that change a setting or the prepared statements.

import (
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// An assignment is one SET, RESET, USE or PRAGMA statement.
type assignment struct {
	// Name is the variable, in lower case. It is "use" for USE, and "pragma"
	// for any PRAGMA.
	Name string
	// Scope is "session", "local" or "global" if the statement says so.
	Scope string
	// Value is the statement's first value, in lower case and without quotes,
	// such as the first entry of a search path. It may be empty.
	Value string
	// Text is the whole statement. It can hold a secret.
	Text string
}

// assignmentsIn returns the statements of sql that change a setting, in order.
func assignmentsIn(sql string) []assignment {
	var all []assignment
	for _, words := range sqltext.Split(sql).Statements() {
		s := assignment{Text: words.Text(sql)}
		switch first := words[0]; {
		case first.Is("use"), first.Is("pragma"):
			s.Name, words = first.Name, words[1:]
		case first.Is("set"), first.Is("reset"):
			s.Scope, s.Name, words = variable(words[1:])
		default:
			continue
		}
		s.Value = firstValue(sql, words)
		all = append(all, s)
	}
	return all
}

// variable splits what follows SET or RESET into the scope, the variable and its values.
func variable(words sqltext.Words) (scope, name string, values sqltext.Words) {
	if len(words) > 1 && (words[0].Is("session") || words[0].Is("local") || words[0].Is("global")) {
		scope, words = words[0].Name, words[1:]
	}
	name, values = words.Name(), words[words.NameLength():]
	if len(values) > 0 && (values[0].Is("to") || values[0].Symbol == '=') {
		values = values[1:]
	}
	return scope, name, values
}

func firstValue(sql string, words sqltext.Words) string {
	if len(words) == 0 || words[0].Kind != sqltext.String {
		return words.Name()
	}
	first, _, _ := strings.Cut(sql[words[0].Start:words[0].End], ",")
	return strings.ToLower(strings.NewReplacer(`'`, "", `"`, "", " ", "").Replace(first))
}

// preparedIn returns the prepared statements that sql makes or drops, or reports
// that it may drop them all.
func preparedIn(sql string) (names []string, all bool) {
	for _, words := range sqltext.Split(sql).Statements() {
		if len(words) < 2 {
			continue
		}
		var name sqltext.Word
		switch {
		case words[0].Is("prepare"):
			name = words[1]
		case words[0].Is("deallocate"), words[0].Is("discard") && words[1].Is("all"):
			name = words[len(words)-1]
		default:
			continue
		}
		if name.Is("all") || !name.IsName() {
			return nil, true
		}
		names = append(names, nameOf(name, sql))
	}
	return names, false
}
