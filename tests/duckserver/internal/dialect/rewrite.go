package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/tests/duckserver/internal/compat"
)

// rewrite points a statement at the compatibility views and macros and
// replaces what DuckDB spells differently.
func rewrite(root *pg.Node, mapPublic bool) {
	walk(root, func(m any) {
		switch m := m.(type) {
		case *pg.RangeVar:
			rewriteRelation(m, mapPublic)
		case *pg.ColumnRef: // whose qualifier follows the view's name only for pg_catalog
			if fields := m.GetFields(); len(fields) > 1 {
				if view, ok := compat.View("pg_catalog", strings.ToLower(fields[0].GetString_().GetSval())); ok {
					fields[0] = pg.MakeStrNode(view)
				}
			}
		case *pg.SelectStmt:
			m.LockingClause = nil
		case *pg.DropStmt: // in which public is mapped only after the catalog's name
			for _, object := range m.GetObjects() {
				if parts := object.GetList().GetItems(); isLakePublic(droppedName(object), false) {
					parts[len(parts)-2] = pg.MakeStrNode("main")
				}
			}
		case *pg.FuncCall:
			rewriteCall(m)
		case *pg.ResTarget:
			name := lastName(m.GetVal().GetFuncCall().GetFuncname())
			if m.GetName() == "" && slices.Contains([]string{"version", "current_database", "current_schema"}, name) {
				m.Name = name
			}
		case *pg.TypeName:
			if name, ok := typeNames[lastName(m.GetNames())]; ok {
				m.Names = nameNodes(name)
			}
		case *pg.TransactionStmt:
			m.Options = nil
		case *pg.CreateStmt:
			m.TableElts = slices.DeleteFunc(m.TableElts, isUnenforced)
		case *pg.ColumnDef:
			m.Constraints = slices.DeleteFunc(m.Constraints, isUnenforced)
		case *pg.Node:
			if replacement := rewriteExpression(m); replacement != nil {
				m.Node = replacement.GetNode()
			}
		}
	})
}

var typeNames = map[string]string{
	"jsonb": "json", "text": "text", "oid": "oid",
	"regproc": "varchar", "regtype": "varchar", "regnamespace": "varchar",
	"smallserial": "int2", "serial": "int4", "bigserial": "int8",
}

func rewriteRelation(r *pg.RangeVar, mapPublic bool) {
	if view, ok := compat.View(strings.ToLower(r.GetSchemaname()), strings.ToLower(r.GetRelname())); ok {
		r.Catalogname, r.Schemaname, r.Relname = "memory", "main", view
	} else if isLakePublic(r, mapPublic) {
		r.Schemaname = "main"
	}
}

// isLakePublic reports whether r's schema is the lake's main, spelled public.
func isLakePublic(r *pg.RangeVar, mapPublic bool) bool {
	return strings.EqualFold(r.GetSchemaname(), "public") &&
		(r.GetCatalogname() == "" && mapPublic || strings.EqualFold(r.GetCatalogname(), "ducklake"))
}

func rewriteCall(call *pg.FuncCall) {
	parts := call.GetFuncname()
	if schema := parts[0].GetString_().GetSval(); len(parts) > 1 && schema != "pg_catalog" && schema != "information_schema" {
		return
	}
	switch name := lastName(parts); {
	case compat.IsMacro(name):
		call.Funcname = nameNodes("memory", "main", name)
	case name == "array_upper" && len(call.GetArgs()) == 2:
		call.Funcname, call.Args = nameNodes("len"), call.GetArgs()[:1]
	case name == "json_build_object":
		call.Funcname = nameNodes("json_object")
	case name == "pg_get_constraintdef":
		call.Funcname, call.Args = nameNodes(name), call.GetArgs()[:min(1, len(call.GetArgs()))]
	case call.GetFuncformat() != pg.CoercionForm_COERCE_SQL_SYNTAX:
		call.Funcname = nameNodes(name)
	}
}

// rewriteExpression returns what replaces n, or nil.
func rewriteExpression(n *pg.Node) *pg.Node {
	if collate := n.GetCollateClause(); lastName(collate.GetCollname()) == "default" {
		return collate.GetArg()
	}
	if cast := n.GetTypeCast(); lastName(cast.GetTypeName().GetNames()) == "regclass" {
		return castToRegclass(cast.GetArg())
	}
	// DuckDB's ~ must match the whole string; PostgreSQL's may match a part.
	e := n.GetAExpr()
	operator, negated := strings.CutPrefix(lastName(e.GetName()), "!")
	if e.GetKind() != pg.A_Expr_Kind_AEXPR_OP || e.GetLexpr() == nil || operator != "~" && operator != "~*" {
		return nil
	}
	args := []*pg.Node{e.GetLexpr(), e.GetRexpr()}
	if operator == "~*" {
		args = append(args, pg.MakeAConstStrNode("i", 0))
	}
	match := pg.MakeFuncCallNode(nameNodes("regexp_matches"), args, 0)
	if negated {
		return pg.MakeBoolExprNode(pg.BoolExprType_NOT_EXPR, []*pg.Node{match}, 0)
	}
	return match
}

// isUnenforced reports whether n is a constraint that a lake cannot hold.
func isUnenforced(n *pg.Node) bool {
	return slices.Contains([]pg.ConstrType{
		pg.ConstrType_CONSTR_PRIMARY, pg.ConstrType_CONSTR_UNIQUE, pg.ConstrType_CONSTR_FOREIGN, pg.ConstrType_CONSTR_CHECK,
	}, n.GetConstraint().GetContype())
}

// ignoredTag returns the tag of a statement that is acknowledged without
// being run, or "".
func ignoredTag(root *pg.Node) string {
	switch n := root.GetNode().(type) {
	case *pg.Node_IndexStmt:
		return "CREATE INDEX"
	case *pg.Node_CommentStmt:
		return "COMMENT"
	case *pg.Node_DiscardStmt:
		return "SET"
	case *pg.Node_VariableSetStmt:
		if isIgnoredSet(n.VariableSetStmt) {
			return "SET"
		}
	case *pg.Node_DropStmt:
		if n.DropStmt.GetRemoveType() == pg.ObjectType_OBJECT_INDEX {
			return "DROP INDEX"
		}
	case *pg.Node_GrantStmt:
		if n.GrantStmt.GetIsGrant() {
			return "GRANT"
		}
		return "REVOKE"
	case *pg.Node_VacuumStmt:
		if n.VacuumStmt.GetIsVacuumcmd() {
			return "VACUUM"
		}
		return "ANALYZE"
	case *pg.Node_AlterTableStmt:
		n.AlterTableStmt.Cmds = slices.DeleteFunc(n.AlterTableStmt.Cmds, func(cmd *pg.Node) bool {
			return slices.Contains([]pg.AlterTableType{
				pg.AlterTableType_AT_ColumnDefault, pg.AlterTableType_AT_SetNotNull, pg.AlterTableType_AT_DropNotNull,
				pg.AlterTableType_AT_AddConstraint, pg.AlterTableType_AT_DropConstraint,
			}, cmd.GetAlterTableCmd().GetSubtype())
		})
		if len(n.AlterTableStmt.GetCmds()) == 0 {
			return "ALTER TABLE"
		}
	}
	return ""
}
