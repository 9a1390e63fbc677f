package footprint

import (
	"slices"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/rewrite"
)

// A Target is a table, view or schema that DDL names. The names are spelled as in the statement, without their quotes.
type Target struct {
	// Schema is the part of the name before the table's, or the schema's own name if the target is a schema. It is
	// empty if the statement leaves it to the search path. In a name such as ducklake.orders it is really a
	// catalog.
	Schema string
	// Table is the name of the table or view. It is empty if the target is a schema.
	Table string
	// Contents is set for a schema that is dropped, since its tables may be dropped with it.
	Contents bool
}

// Targets returns everything that the DDL statements in a text can create, alter or drop on duckgres. known is false if
// they may change something that they do not name, or if one of them is not understood.
func Targets(sql string) (targets []Target, known bool) {
	known = true
	var scanner rewrite.Scanner
	scanner.ScanEach([]byte(sql), nil, func(statement rewrite.Statement) {
		if !known || !statement.Effect.Has(rewrite.DDL) {
			return
		}
		found, ok := targetsOfStatement(sql[statement.Start:statement.End], statement.Effect)
		if !ok {
			known = false
			return
		}
		targets = append(targets, found...)
	})
	if !known {
		return nil, false
	}
	return targets, true
}

// targetsOfStatement returns the targets of one DDL statement. It reports false if the statement may change more.
func targetsOfStatement(sql string, effect rewrite.Effect) ([]Target, bool) {
	// An opaque statement may run other DDL, and one that shadows may change the catalog views themselves.
	if effect.Has(rewrite.Opaque | rewrite.Shadows) {
		return nil, false
	}
	words := sqltext.Split(sql)
	if slices.ContainsFunc(words, mayRunDDL) {
		return nil, false
	}
	reader := targetReader{sql: sql, words: words}
	understood := reader.readStatement()
	return reader.targets, understood
}

// mayRunDDL reports whether a word may be the name of a function that runs DDL of its own, such as postgres_execute.
func mayRunDDL(word sqltext.Word) bool {
	return word.IsName() && planner.MayRunDDL([]byte(word.Name))
}

// A targetReader collects the targets of one DDL statement. Each of its read methods takes words from the front of the
// statement, and reports whether they were what it expects. After a false result the targets are of no use.
type targetReader struct {
	sql string
	// words are the words of sql that have not been read yet.
	words   sqltext.Words
	targets []Target
}

func (r *targetReader) atEnd() bool {
	return len(r.words) == 0
}

func (r *targetReader) skipWord() {
	r.words = r.words[1:]
}

// readStatement reads CREATE, DROP, TRUNCATE or ALTER. It understands no other statement.
func (r *targetReader) readStatement() bool {
	switch {
	case r.words.Take("create"):
		return r.readCreate()
	case r.words.Take("drop"):
		return r.readDrop()
	case r.words.Take("truncate"):
		r.words.Take("table")
		return r.readList(r.readTable)
	case r.words.Take("alter"):
		return r.readAlter()
	default:
		return false
	}
}

// readCreate reads what follows CREATE, for a schema, table or view.
func (r *targetReader) readCreate() bool {
	r.skipCreatePrefixes()
	switch {
	case r.words.Take("schema"):
		r.words.Take("if", "not", "exists")
		// Words after the name could create tables in the new schema.
		return r.readSchema(false) && r.atEnd()
	case r.words.TakeOneOf("table", "view"):
		r.words.Take("if", "not", "exists")
		return r.readTable()
	default:
		return false
	}
}

// skipCreatePrefixes skips the keywords between CREATE and the kind of object, such as OR REPLACE and TEMP.
func (r *targetReader) skipCreatePrefixes() {
	for !r.atEnd() && r.words[0].Kind == sqltext.Bare {
		isPrefix, _ := sqltext.CreatePrefix(r.words[0].Name)
		if !isPrefix {
			return
		}
		r.skipWord()
	}
}

// readDrop reads what follows DROP, for schemas, tables or views.
func (r *targetReader) readDrop() bool {
	switch {
	case r.words.Take("schema"):
		r.words.Take("if", "exists")
		return r.readList(func() bool { return r.readSchema(true) })
	case r.words.TakeOneOf("table", "view"):
		r.words.Take("if", "exists")
		return r.readList(r.readTable)
	default:
		return false
	}
}

// readAlter reads what follows ALTER, for a table or view. After RENAME TO, the new name is a target too.
func (r *targetReader) readAlter() bool {
	if !r.words.TakeOneOf("table", "view") {
		return false
	}
	r.words.Take("if", "exists")
	r.words.Take("only")
	if !r.readTable() {
		return false
	}
	schema := r.targets[0].Schema
	for !r.atEnd() {
		switch {
		case r.words.Take("set", "schema"):
			return false // A move to another schema is not followed, and so counts as a change of everything.
		case r.words.Take("rename", "to"):
			if !r.readTable() {
				return false
			}
			r.targets[len(r.targets)-1].Schema = schema // A renamed table stays in its schema.
		default:
			r.skipWord()
		}
	}
	return true
}

// readList reads names with commas between them, each with readItem. Only CASCADE or RESTRICT may follow the last.
func (r *targetReader) readList(readItem func() bool) bool {
	for {
		if !readItem() {
			return false
		}
		if r.atEnd() || r.words[0].Symbol != ',' {
			break
		}
		r.skipWord()
	}
	r.words.TakeOneOf("cascade", "restrict")
	return r.atEnd()
}

// readTable reads the name of a table or view, and adds it to the targets. It ignores a catalog before the schema.
func (r *targetReader) readTable() bool {
	parts, ok := r.readName()
	if !ok {
		return false
	}
	target := Target{Table: parts[len(parts)-1]}
	if len(parts) > 1 {
		target.Schema = parts[len(parts)-2]
	}
	r.targets = append(r.targets, target)
	return true
}

// readSchema reads the name of a schema, and adds it to the targets. It ignores a catalog before the name. withContents
// says that the statement affects the schema's tables too.
func (r *targetReader) readSchema(withContents bool) bool {
	parts, ok := r.readName()
	if !ok {
		return false
	}
	r.targets = append(r.targets, Target{Schema: parts[len(parts)-1], Contents: withContents})
	return true
}

// readName reads a name of one or more parts, and returns the parts without their quotes. It reports false if there is
// no name, or if it is spelled in a way that is not understood here.
func (r *targetReader) readName() (parts []string, ok bool) {
	length := r.words.NameLength()
	if length == 0 {
		return nil, false
	}
	for i := 0; i < length; i += 2 { // Every other word is a dot.
		part := r.words[i].Spelling(r.sql)
		if part == "" {
			return nil, false
		}
		parts = append(parts, part)
	}
	r.words = r.words[length:]
	if !r.atEnd() && mayContinueName(r.words[0]) {
		return nil, false
	}
	return parts, true
}

// mayContinueName reports whether the word after a name shows that the lexer has ended the name too early. That happens
// with a Unicode escape, as in U&"\0061", and with a string constant as a part, as in s.'t'.
func mayContinueName(next sqltext.Word) bool {
	return next.Symbol == '&' || next.Symbol == '.' || next.Kind == sqltext.String
}
