package planner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// A Template is a statement without the values that say which table it is about. A tool that goes from table
// to table sends the same Template again and again. For the statement
//
//	SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename = 'orders' AND tableowner = $2
//
// the Keys are $1 and 'orders', Others has 2, and the Shape has Placeholder(1) in the place of 'orders'.
type Template struct {
	// Shape is the text with a placeholder for each key that is a constant. A string's is [Placeholder].
	// A number's has no quotes, so the Shape is SQL only if no key is a number, as in every [Listable].
	Shape string
	// Keys are the values that differ from table to table. At least one of them names a table.
	Keys []Key
	// Others are the numbers of the parameters whose values have to stay the same from table to table.
	Others []int
}

// A Key is a constant or a parameter that says which schema, table or column a statement is about.
type Key struct {
	Role Role
	// Param is the number of the parameter that holds the value, counted from 1. It is 0 for a constant.
	Param int
	// Literal is the value of a constant.
	Literal string
}

// A Role says what a Key names.
type Role uint8

// The roles. Only the keys of a [Batchable] can have the last two.
const (
	SchemaKey   Role = iota + 1 // The key is a schema's name.
	TableKey                    // The key is the name of a table or view.
	ColumnKey                   // The key is a column's name.
	RelationKey                 // The key is a name for the server to find, as in 'app.orders'::regclass.
	OIDKey                      // The key is compared with a column of OIDs.
)

// columnRoles has the catalog's columns that hold the name of a schema, a table or a column.
var columnRoles = map[string]Role{
	"table_schema": SchemaKey,
	"schemaname":   SchemaKey,
	"nspname":      SchemaKey,
	"schema_name":  SchemaKey,

	"table_name": TableKey,
	"tablename":  TableKey,
	"relname":    TableKey,
	"viewname":   TableKey,
	"view_name":  TableKey,

	"column_name": ColumnKey,
	"attname":     ColumnKey,
}

// roleOf returns the role of a value that is compared with a relation's column, or 0 if it has none.
func roleOf(relation, name string) Role {
	if !slices.Contains(cacheableRelations[relation], column{name, kindText}) {
		return 0
	}
	return columnRoles[name]
}

// keyOf returns the Key for a node, which must be a parameter, a string constant or an integer constant.
func keyOf(n *pg.Node, role Role) Key {
	param := n.GetParamRef()
	if param != nil {
		return Key{Role: role, Param: int(param.Number)}
	}
	if number, ok := integer(n); ok {
		return Key{Role: role, Literal: strconv.Itoa(number)}
	}
	text, _ := literal(n)
	return Key{Role: role, Literal: text}
}

// isPlainName reports whether a node is a parameter, or a string constant without a backslash. A backslash
// is an escape under some settings, so the server might read another name than the parser has.
func isPlainName(n *pg.Node) bool {
	text, isLiteral := literal(n)
	return isParam(n) || (isLiteral && !strings.Contains(text, `\`))
}

// A keyInTree is a Key with the nodes that hold it. A constant has one node, and a parameter may have several.
type keyInTree struct {
	Key
	nodes []*pg.Node
}

const placeholderPrefix = "catproxy:key"

// Placeholder returns the string constant that stands for key i in a Shape.
func Placeholder(i int) string { return "'" + numberPlaceholder(i) + "'" }

// numberPlaceholder returns what stands for key i in a Shape if that key is a number. It differs from a string's
// placeholder because the server treats 7 and '7' differently, so the two must not share their answers.
func numberPlaceholder(i int) string { return fmt.Sprint(placeholderPrefix, i) }

// canReplace reports whether a key can be taken out of the statement's text. A parameter always can.
// A constant has to be a plain 'string' or number, and not something like E'a', $$a$$ or -1.
func (s *statement) canReplace(key *pg.Node) bool {
	if isParam(key) {
		return true
	}
	i := wordAt(s.words, key.GetAConst().Location)
	if i == len(s.words) {
		return false
	}
	return s.words[i].Kind == sqltext.Number || s.sql[s.words[i].Start] == '\''
}

// template returns the statement's Template for some keys, each of which canReplace must have accepted.
// It reports false if the text has something like a placeholder already, which would make the Shape ambiguous.
func (s *statement) template(keys []keyInTree) (Template, bool) {
	if strings.Contains(s.sql, placeholderPrefix) {
		return Template{}, false
	}
	t := Template{Shape: s.shape(keys), Others: s.otherParams(keys)}
	for _, key := range keys {
		t.Keys = append(t.Keys, key.Key)
	}
	return t, true
}

// shape returns the statement's text with a placeholder for each of the keys that is a constant.
func (s *statement) shape(keys []keyInTree) string {
	var edits []sqltext.Edit
	for i, key := range keys {
		if key.Param > 0 {
			continue
		}
		constant := key.nodes[0]
		word := s.words[wordAt(s.words, constant.GetAConst().Location)]
		edit := sqltext.Edit{Start: word.Start, End: word.End, Text: Placeholder(i)}
		if _, isNumber := integer(constant); isNumber {
			edit.Text = numberPlaceholder(i)
		}
		edits = append(edits, edit)
	}
	// The keys need not be in the order of the text, since FROM is visited before the select list.
	slices.SortFunc(edits, func(a, b sqltext.Edit) int { return a.Start - b.Start })
	return sqltext.Splice(s.sql, edits)
}

// otherParams returns the numbers of the parameters that the statement uses anywhere but as one of the keys.
func (s *statement) otherParams(keys []keyInTree) []int {
	isKey := map[*pg.ParamRef]bool{}
	for _, key := range keys {
		for _, n := range key.nodes {
			isKey[n.GetParamRef()] = true
		}
	}
	var others []int
	for param := range s.facts.params() {
		if !isKey[param] {
			others = append(others, int(param.Number))
		}
	}
	return sortedSet(others)
}

// size returns an upper estimate of the bytes that the template keeps alive, without its keys' constants.
func (t *Template) size() int {
	return 2*len(t.Shape) + keySize*cap(t.Keys) + numberSize*cap(t.Others)
}
