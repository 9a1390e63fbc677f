package rewrite

import (
	"slices"
	"strings"
)

// A Target is something in DuckDB's catalog that DDL names. The names are as they were
// written, without quotes. Schema is empty if the statement leaves it to the search path,
// and may be a catalog's name. Table is empty for a schema itself.
type Target struct {
	Schema, Table string
	// Contents is set for a schema whose tables may go with it.
	Contents bool
}

// Targets returns all that the statements of sql can create, alter or drop on duckgres. It
// reports false if they may change more, or if that cannot be told.
func Targets(sql string) (targets []Target, known bool) {
	var scanner Scanner
	known = true
	scanner.ScanEach([]byte(sql), nil, func(st Statement) {
		if !st.Effect.Has(DDL) {
			return
		}
		text := sql[st.Start:st.End]
		r := targetReader{sql: text, words: split(text)}
		known = known && !st.Effect.Has(Opaque|Shadows) && !slices.ContainsFunc(r.words, mayRunSQL) && r.statement()
		targets = append(targets, r.targets...)
	})
	if !known {
		return nil, false
	}
	return targets, true
}

func mayRunSQL(w word) bool { return w.isName() && callEffect([]byte(w.name), false).Has(DDL) }

// A targetReader takes one statement's words from the front. Its methods report whether
// they found what they expect.
type targetReader struct {
	sql     string
	words   []word
	targets []Target
}

func (r *targetReader) take(keywords ...string) bool {
	if len(r.words) < len(keywords) || !slices.EqualFunc(r.words[:len(keywords)], keywords, word.is) {
		return false
	}
	r.words = r.words[len(keywords):]
	return true
}

func (r *targetReader) takeOneOf(keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return r.take(keyword) })
}

func (r *targetReader) statement() bool {
	switch {
	case r.take("create"):
		r.take("or", "replace")
		r.takeOneOf("local", "global")
		r.takeOneOf("temp", "temporary", "unlogged")
		if r.take("schema") {
			r.take("if", "not", "exists")
			return r.schema(false) && len(r.words) == 0
		}
		if !r.takeOneOf("table", "view") {
			return false
		}
		r.take("if", "not", "exists")
		return r.table()
	case r.take("drop", "schema"):
		r.take("if", "exists")
		return r.list(func() bool { return r.schema(true) })
	case r.take("drop"):
		if !r.takeOneOf("table", "view") {
			return false
		}
		r.take("if", "exists")
		return r.list(r.table)
	case r.take("truncate"):
		r.take("table")
		return r.list(r.table)
	case r.take("alter"):
		return r.takeOneOf("table", "view") && r.alteration()
	}
	return false
}

func (r *targetReader) alteration() bool {
	r.take("if", "exists")
	r.take("only")
	if !r.table() {
		return false
	}
	for schema := r.targets[0].Schema; len(r.words) > 0; {
		switch {
		case r.take("set", "schema"):
			return false
		case r.take("rename", "to"):
			if !r.table() {
				return false
			}
			r.targets[len(r.targets)-1].Schema = schema
		default:
			r.words = r.words[1:]
		}
	}
	return true
}

// list reads items between commas, up to the statement's end.
func (r *targetReader) list(item func() bool) bool {
	for item() {
		if len(r.words) == 0 || r.words[0].symbol != ',' {
			r.takeOneOf("cascade", "restrict")
			return len(r.words) == 0
		}
		r.words = r.words[1:]
	}
	return false
}

func (r *targetReader) table() bool {
	parts := r.name()
	if len(parts) == 0 {
		return false
	}
	target := Target{Table: parts[len(parts)-1]}
	if len(parts) > 1 {
		target.Schema = parts[len(parts)-2]
	}
	r.targets = append(r.targets, target)
	return true
}

func (r *targetReader) schema(contents bool) bool {
	parts := r.name()
	if len(parts) > 0 {
		r.targets = append(r.targets, Target{Schema: parts[len(parts)-1], Contents: contents})
	}
	return len(parts) > 0
}

// name reads a qualified name and returns its parts, or none if it is spelt in a way that
// is not followed here.
func (r *targetReader) name() (parts []string) {
	n := nameLength(r.words)
	for i := 0; i < n; i += 2 {
		part := r.sql[r.words[i].start:r.words[i].end]
		if r.words[i].kind == tokenQuoted {
			part = strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(part, `"`), `"`), `""`, `"`)
		}
		if part == "" {
			return nil
		}
		parts = append(parts, part)
	}
	// U&"..." and a string constant as a name's last part end the name early.
	if r.words = r.words[n:]; len(r.words) > 0 && (r.words[0].symbol == '&' || r.words[0].symbol == '.' || r.words[0].kind == tokenString) {
		return nil
	}
	return parts
}
