package footprint

import (
	"slices"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/rewrite"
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
	var scanner rewrite.Scanner
	known = true
	scanner.ScanEach([]byte(sql), nil, func(st rewrite.Statement) {
		if !st.Effect.Has(rewrite.DDL) {
			return
		}
		text := sql[st.Start:st.End]
		r := targetReader{sql: text, words: sqltext.Split(text)}
		known = known && !st.Effect.Has(rewrite.Opaque|rewrite.Shadows) && !slices.ContainsFunc(r.words, mayRunSQL) && r.statement()
		targets = append(targets, r.targets...)
	})
	if !known {
		return nil, false
	}
	return targets, true
}

func mayRunSQL(w sqltext.Word) bool { return w.IsName() && planner.MayRunDDL([]byte(w.Name)) }

// A targetReader takes one statement's words from the front. Its methods report whether
// they found what they expect.
type targetReader struct {
	sql     string
	words   sqltext.Words
	targets []Target
}

func (r *targetReader) statement() bool {
	switch {
	case r.words.Take("create"):
		for len(r.words) > 0 && r.words[0].Kind == sqltext.Bare {
			if isPrefix, _ := sqltext.CreatePrefix(r.words[0].Name); !isPrefix {
				break
			}
			r.words = r.words[1:]
		}
		if r.words.Take("schema") {
			r.words.Take("if", "not", "exists")
			return r.schema(false) && len(r.words) == 0
		}
		if !r.words.TakeOneOf("table", "view") {
			return false
		}
		r.words.Take("if", "not", "exists")
		return r.table()
	case r.words.Take("drop", "schema"):
		r.words.Take("if", "exists")
		return r.list(func() bool { return r.schema(true) })
	case r.words.Take("drop"):
		if !r.words.TakeOneOf("table", "view") {
			return false
		}
		r.words.Take("if", "exists")
		return r.list(r.table)
	case r.words.Take("truncate"):
		r.words.Take("table")
		return r.list(r.table)
	case r.words.Take("alter"):
		return r.words.TakeOneOf("table", "view") && r.alteration()
	}
	return false
}

func (r *targetReader) alteration() bool {
	r.words.Take("if", "exists")
	r.words.Take("only")
	if !r.table() {
		return false
	}
	for schema := r.targets[0].Schema; len(r.words) > 0; {
		switch {
		case r.words.Take("set", "schema"):
			return false
		case r.words.Take("rename", "to"):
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
		if len(r.words) == 0 || r.words[0].Symbol != ',' {
			r.words.TakeOneOf("cascade", "restrict")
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
	n := r.words.NameLength()
	for i := 0; i < n; i += 2 {
		part := r.words[i].Spelling(r.sql)
		if part == "" {
			return nil
		}
		parts = append(parts, part)
	}
	// U&"..." and a string constant as a name's last part end the name early.
	if r.words = r.words[n:]; len(r.words) > 0 && (r.words[0].Symbol == '&' || r.words[0].Symbol == '.' || r.words[0].Kind == sqltext.String) {
		return nil
	}
	return parts
}
