package dialect

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// A CursorCommand is a statement that duckgres carries out by itself.
type CursorCommand struct {
	// Verb is DECLARE, FETCH, MOVE or CLOSE.
	Verb string
	// Name is empty for CLOSE ALL.
	Name string
	// Query is that of a DECLARE, as PostgreSQL's parser prints it.
	Query string
	// Count is that of a FETCH or MOVE, and Scrolls is set if its direction is not forward.
	Count   int64
	Scrolls bool
}

// cursorCommandIn returns nil for any other statement.
func cursorCommandIn(sql string, tokens sqltext.Tokens) *CursorCommand {
	if !tokens.At(0).Is("DECLARE", "FETCH", "MOVE", "CLOSE") {
		return nil
	}
	parsed, err := pg.Parse(sql)
	if err != nil || len(parsed.Stmts) != 1 {
		return nil
	}
	switch statement := parsed.Stmts[0].Stmt.Node.(type) {
	case *pg.Node_DeclareCursorStmt:
		declare := statement.DeclareCursorStmt
		parsed.Stmts[0].Stmt = declare.Query
		query, err := pg.Deparse(parsed)
		if err != nil {
			return nil
		}
		return &CursorCommand{Verb: "DECLARE", Name: declare.Portalname, Query: query}
	case *pg.Node_FetchStmt:
		fetch := statement.FetchStmt
		command := &CursorCommand{Verb: "FETCH", Name: fetch.Portalname, Count: fetch.HowMany}
		command.Scrolls = fetch.Direction != pg.FetchDirection_FETCH_FORWARD
		if fetch.Ismove {
			command.Verb = "MOVE"
		}
		return command
	case *pg.Node_ClosePortalStmt:
		return &CursorCommand{Verb: "CLOSE", Name: statement.ClosePortalStmt.Portalname}
	}
	return nil
}
