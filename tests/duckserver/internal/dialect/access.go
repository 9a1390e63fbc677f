package dialect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

var (
	openRelations = regexp.MustCompile(`^(information_schema\.(tables|columns|views|schemata|sequences|routines)|` +
		`(pg_catalog)?\.pg_(class|namespace|attribute|type|tables|views|index|constraint|database|roles))$`)
	closedFunctions = regexp.MustCompile(`^(duckdb|http|mysql|postgres|pragma|read|sqlite)_|_scan$|^(` +
		`current_setting|set_config|getenv|which_secret|nextval|setval|query|query_table|` +
		`glob|sniff_csv|st_read|write_file|parquet_(file_metadata|metadata|schema))$`)
)

// Authorize refuses, with SQLSTATE 42501, what a login scoped to the given
// schemas may not run.
func Authorize(sql string, schemas []string) error {
	for _, statement := range sqltext.Split(sql) {
		if tokens := sqltext.Scan(statement); len(tokens) == 2 && tokens[0].Is("USE") && tokens[1].Names("ducklake") {
			continue
		}
		t, _ := parse(statement)
		if t == nil {
			return denied("a project login must use PostgreSQL syntax")
		}
		if err := cmp.Or(authorizeVerb(t.root()), authorizeNames(t.root(), schemas)); err != nil {
			return err
		}
	}
	return nil
}

func denied(format string, args ...any) error {
	return Errorf("42501", "permission denied: "+format, args...)
}

func authorizeVerb(root *pg.Node) error {
	allowed := false
	switch n := root.GetNode().(type) {
	case *pg.Node_SelectStmt, *pg.Node_TransactionStmt, *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt,
		*pg.Node_MergeStmt, *pg.Node_TruncateStmt, *pg.Node_CreateStmt, *pg.Node_CreateTableAsStmt, *pg.Node_ViewStmt,
		*pg.Node_IndexStmt, *pg.Node_AlterTableStmt, *pg.Node_DropStmt:
		allowed = true
	case *pg.Node_RenameStmt:
		allowed = n.RenameStmt.GetRelation() != nil
	case *pg.Node_CopyStmt:
		allowed = n.CopyStmt.GetIsFrom() && n.CopyStmt.GetFilename() == ""
	case *pg.Node_VariableSetStmt:
		name := strings.ToLower(n.VariableSetStmt.GetName())
		_, allowed = fixedSettings[name]
		allowed = allowed && name != "role" && name != "session_authorization"
	case *pg.Node_VariableShowStmt:
		_, allowed = fixedSettings[strings.ToLower(n.VariableShowStmt.GetName())]
		allowed = allowed || n.VariableShowStmt.GetName() == "search_path"
	}
	if !allowed {
		return denied("a project login may not run this statement")
	}
	return nil
}

func authorizeNames(root *pg.Node, schemas []string) error {
	var (
		relations []*pg.RangeVar
		ctes      []string
		err       error
	)
	walk(root, func(m any) {
		switch m := m.(type) {
		case *pg.RangeVar:
			relations = append(relations, m)
		case *pg.DropStmt:
			for _, object := range m.GetObjects() {
				relations = append(relations, droppedName(object))
			}
		case *pg.CommonTableExpr:
			ctes = append(ctes, m.GetCtename())
		case *pg.FuncCall:
			if name := strings.ToLower(lastName(m.GetFuncname())); closedFunctions.MatchString(name) {
				err = denied("a project login may not call %q", name)
			}
		}
	})
	for _, r := range relations {
		name := strings.ToLower(r.GetSchemaname() + "." + r.GetRelname())
		switch {
		case r.GetCatalogname() != "" && !strings.EqualFold(r.GetCatalogname(), "ducklake"):
			return denied("catalog %q is outside this project", r.GetCatalogname())
		case openRelations.MatchString(name):
		case r.GetSchemaname() == "" && slices.Contains(ctes, r.GetRelname()):
		case !slices.ContainsFunc(schemas, func(s string) bool { return strings.EqualFold(s, r.GetSchemaname()) }):
			return denied("relation %q is outside this project", strings.TrimPrefix(name, "."))
		}
	}
	return err
}
