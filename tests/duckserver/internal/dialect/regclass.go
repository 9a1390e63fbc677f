package dialect

import pg "github.com/pganalyze/pg_query_go/v5"

// castToRegclass returns what replaces arg::regclass. What is plainly a name
// gives the OID of the relation with exactly that bare name, and fails if there
// are two. What is plainly a number gives the name. Anything else becomes text.
func castToRegclass(arg *pg.Node) *pg.Node {
	switch lastName(arg.GetTypeCast().GetTypeName().GetNames()) {
	case "text", "varchar", "name", "char", "bpchar":
		return lookUpClass("oid", "relname", arg)
	case "oid", "int4", "int8":
		return lookUpClass("relname", "oid", arg)
	}
	switch constant := arg.GetAConst(); {
	case constant.GetSval().GetSval() != "":
		return lookUpClass("oid", "relname", arg)
	case constant.GetIval() != nil:
		return lookUpClass("relname", "oid", arg)
	}
	return &pg.Node{Node: &pg.Node_TypeCast{TypeCast: &pg.TypeCast{Arg: arg, TypeName: &pg.TypeName{Names: nameNodes("varchar"), Typemod: -1}}}}
}

// lookUpClass returns (SELECT wanted FROM memory.main.pg_class_full WHERE known = value).
func lookUpClass(wanted, known string, value *pg.Node) *pg.Node {
	column := func(name string) *pg.Node { return pg.MakeColumnRefNode(nameNodes(name), 0) }
	classes := &pg.RangeVar{Catalogname: "memory", Schemaname: "main", Relname: "pg_class_full", Inh: true}
	query := &pg.SelectStmt{
		TargetList:  []*pg.Node{pg.MakeResTargetNodeWithVal(column(wanted), 0)},
		FromClause:  []*pg.Node{{Node: &pg.Node_RangeVar{RangeVar: classes}}},
		WhereClause: pg.MakeAExprNode(pg.A_Expr_Kind_AEXPR_OP, nameNodes("="), column(known), value, 0),
	}
	return &pg.Node{Node: &pg.Node_SubLink{SubLink: &pg.SubLink{
		SubLinkType: pg.SubLinkType_EXPR_SUBLINK, Subselect: &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: query}},
	}}}
}
