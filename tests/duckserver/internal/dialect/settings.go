package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// fixedSettings are PostgreSQL settings that SET accepts and SHOW never sees change.
var fixedSettings = map[string]string{
	"application_name": "duckgres", "bytea_output": "hex", "client_encoding": "UTF8",
	"client_min_messages": "notice", "datestyle": "ISO, MDY", "default_transaction_isolation": "read committed",
	"default_transaction_read_only": "", "extra_float_digits": "1", "idle_in_transaction_session_timeout": "",
	"intervalstyle": "postgres", "jit": "", "lock_timeout": "0", "role": "", "row_security": "",
	"server_encoding": "UTF8", "server_version": "15.0", "server_version_num": "150000",
	"session_authorization": "duckdb", "standard_conforming_strings": "on", "statement_timeout": "0",
	"synchronous_commit": "on", "timezone": "UTC", "transaction_isolation": "read committed",
	"transaction_read_only": "off", "work_mem": "4MB",
}

func isIgnoredSet(set *pg.VariableSetStmt) bool {
	_, fixed := fixedSettings[strings.ToLower(set.GetName())]
	return fixed || set.GetKind() == pg.VariableSetKind_VAR_RESET_ALL || set.GetKind() == pg.VariableSetKind_VAR_SET_MULTI
}

// instanceSettings hold for a whole DuckDB instance, which here serves every worker.
// So they are kept to the session instead.
var instanceSettings = []string{"default_collation", "default_null_order", "default_order"}

// translateSetting returns DuckDB's form of SHOW, of SET search_path and of the
// instanceSettings, and "" for other statements.
func translateSetting(root *pg.Node) (string, error) {
	if set := root.GetVariableSetStmt(); slices.Contains(instanceSettings, set.GetName()) {
		if len(set.GetArgs()) == 0 {
			return "RESET SESSION " + set.GetName(), nil
		}
		return "SET SESSION " + set.GetName() + " = " + sqltext.QuoteString(set.GetArgs()[0].GetAConst().GetSval().GetSval()), nil
	}
	if set := root.GetVariableSetStmt(); set.GetName() == "search_path" && len(set.GetArgs()) > 0 {
		var schemas []string
		for _, arg := range set.GetArgs() {
			schemas = append(schemas, arg.GetAConst().GetSval().GetSval())
		}
		verb := "SET"
		if set.GetIsLocal() {
			verb = "SET LOCAL"
		}
		return verb + " search_path = " + sqltext.QuoteString(strings.Join(schemas, ",")), nil
	}
	name := strings.ToLower(root.GetVariableShowStmt().GetName())
	switch name {
	case "", "tables", "databases", "all":
		return "", nil
	case "search_path":
		return "SELECT value AS search_path FROM duckdb_settings() WHERE name = 'search_path'", nil
	}
	value, ok := fixedSettings[name]
	if !ok {
		return "", Errorf("42704", "unrecognized configuration parameter %q", name)
	}
	return "SELECT " + sqltext.QuoteString(value) + " AS " + sqltext.QuoteName(name), nil
}
