package rewrite

import "strings"

// A Setting is one SET, RESET, USE or PRAGMA statement.
type Setting struct {
	// Name is the variable, in lower case. It is "use" for USE, and "pragma"
	// for any PRAGMA.
	Name string
	// Value is the statement's first value, in lower case and without quotes,
	// such as the first entry of a search path. It may be empty.
	Value string
	// Text is the whole statement. It can hold a secret.
	Text string
}

// Settings returns the statements of sql that change a setting, in order.
func Settings(sql string) []Setting {
	var all []Setting
	for _, words := range statements(split(sql)) {
		s := Setting{Text: sql[words[0].start:words[len(words)-1].end]}
		switch first := words[0]; {
		case first.is("use"), first.is("pragma"):
			s.Name, words = first.name, words[1:]
		case first.is("set"), first.is("reset"):
			s.Name, words = variable(words[1:])
		default:
			continue
		}
		s.Value = firstValue(sql, words)
		all = append(all, s)
	}
	return all
}

// variable splits what follows SET or RESET into the variable and its values.
func variable(words []word) (name string, values []word) {
	if len(words) > 1 && (words[0].is("session") || words[0].is("local") || words[0].is("global")) {
		words = words[1:]
	}
	n := nameLength(words)
	name, values = joinName(words[:n]), words[n:]
	if len(values) > 0 && (values[0].is("to") || values[0].symbol == '=') {
		values = values[1:]
	}
	return name, values
}

func firstValue(sql string, words []word) string {
	if len(words) == 0 || words[0].kind != tokenString {
		return joinName(words[:nameLength(words)])
	}
	first, _, _ := strings.Cut(sql[words[0].start:words[0].end], ",")
	return strings.ToLower(strings.NewReplacer(`'`, "", `"`, "", " ", "").Replace(first))
}

func joinName(words []word) string {
	var parts []string
	for _, w := range words {
		if w.isName() {
			parts = append(parts, w.name)
		}
	}
	return strings.Join(parts, ".")
}

// Prepared returns the prepared statements that sql makes or drops, or reports
// that it may drop them all.
func Prepared(sql string) (names []string, all bool) {
	for _, words := range statements(split(sql)) {
		if len(words) < 2 {
			continue
		}
		var name word
		switch {
		case words[0].is("prepare"):
			name = words[1]
		case words[0].is("deallocate"), words[0].is("discard") && words[1].is("all"):
			name = words[len(words)-1]
		default:
			continue
		}
		switch {
		case name.is("all") || !name.isName():
			return nil, true
		case name.kind == tokenQuoted:
			quoted := strings.TrimSuffix(sql[name.start+1:name.end], `"`)
			names = append(names, strings.ReplaceAll(quoted, `""`, `"`))
		default:
			names = append(names, name.name)
		}
	}
	return names, false
}
