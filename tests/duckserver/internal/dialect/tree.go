package dialect

import (
	"fmt"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

const (
	// maxTokens keeps expressions that would overflow the C stack from the parser.
	maxTokens = 8000
	// maxNameBytes is where PostgreSQL's parser, unlike DuckDB's, cuts a name.
	maxNameBytes = 63
)

// tree is one parsed statement.
type tree struct {
	result    *pg.ParseResult
	longNames []string // pairs of stand-in and original
}

// parse reports whether PostgreSQL's grammar accepts one statement. A
// statement too long to parse safely is accepted without a tree.
func parse(statement string) (*tree, bool) {
	tokens := sqltext.Scan(statement)
	if len(tokens) > maxTokens {
		return nil, true
	}
	t := &tree{}
	short := sqltext.Replace(statement, tokens, func(i int) string {
		if !tokens[i].IsName() || len(tokens[i].Text) <= maxNameBytes {
			return ""
		}
		standIn := fmt.Sprintf("long_name_%d_", i)
		t.longNames = append(t.longNames, standIn, statement[tokens[i].Start:tokens[i].End])
		return standIn
	})
	var err error
	if t.result, err = pg.Parse(short); err != nil || len(t.result.GetStmts()) != 1 {
		return nil, false
	}
	return t, true
}

func isNative(statement string) bool {
	_, ok := parse(statement)
	return !ok
}

func (t *tree) root() *pg.Node { return t.result.GetStmts()[0].GetStmt() }

func (t *tree) deparse() (string, error) {
	sql, err := pg.Deparse(t.result)
	if err != nil {
		return "", Errorf("42601", "syntax error: %v", err)
	}
	return strings.NewReplacer(t.longNames...).Replace(sql), nil
}

// walk calls visit for every message under m, children first, and then for m.
func walk(m protoreflect.ProtoMessage, visit func(any)) {
	m.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range v.List().Len() {
				walk(v.List().Get(i).Message().Interface(), visit)
			}
		default:
			walk(v.Message().Interface(), visit)
		}
		return true
	})
	visit(m)
}

func lastName(parts []*pg.Node) string {
	if len(parts) == 0 {
		return ""
	}
	return parts[len(parts)-1].GetString_().GetSval()
}

func nameNodes(parts ...string) []*pg.Node {
	nodes := make([]*pg.Node, len(parts))
	for i, part := range parts {
		nodes[i] = pg.MakeStrNode(part)
	}
	return nodes
}

// droppedName returns the relation that one object of a DROP statement names.
func droppedName(object *pg.Node) *pg.RangeVar {
	name := &pg.RangeVar{}
	for _, part := range object.GetList().GetItems() {
		name.Catalogname, name.Schemaname, name.Relname = name.Schemaname, name.Relname, part.GetString_().GetSval()
	}
	return name
}
