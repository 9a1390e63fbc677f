package lake

import (
	"regexp"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

type effect int

const (
	reads effect = iota // or changes something other than a catalog
	begins
	commits
	rollsBack
	writesRows
	changesCatalog
	addsExtension
	expiresAll
)

var (
	// expireAll is the one form of DuckLake's maintenance calls that is understood.
	expireAll = regexp.MustCompile(`(?i)ducklake_expire_snapshots\('ducklake',\s*older_than\s*(=>|:=)\s*now\(\)\)`)
	// oidSources matches the names of all that gives out the OIDs in the lake.
	oidSources = regexp.MustCompile(`(?i)pg_|duckdb_|regclass`)
)

// statement is what a lexical look at one statement tells about it.
type statement struct {
	sql    string
	tokens sqltext.Tokens
	effect effect
	alters bool     // an ALTER or a COMMENT
	target []string // the table written, the one whose column gets a comment, or the object of CREATE ... IF NOT EXISTS
	schema bool     // target names a schema

	inserts, deletes bool // what a write does to rows; an UPDATE does both
}

func classify(sql string) statement {
	s := statement{sql: sql, tokens: sqltext.Scan(sql)}
	ts := s.tokens
	if ts.At(0).Is("EXPLAIN") && ts.Has("ANALYZE") {
		ts = ts.Skip("EXPLAIN", "(", "ANALYZE", "VERBOSE", ",", "FORMAT", "JSON", ")")
	}
	ts = ts.Main()
	switch verb := ts.At(0); {
	case verb.Is("BEGIN", "START"):
		s.effect = begins
	case verb.Is("COMMIT", "END"):
		s.effect = commits
	case verb.Is("ROLLBACK", "ABORT"):
		s.effect = rollsBack
	case verb.Is("INSTALL", "FORCE", "LOAD") && !ts.Has("CHECKPOINT"), verb.Is("UPDATE") && len(ts) == 2:
		s.effect = addsExtension
	case verb.Is("CALL") && expireAll.MatchString(sql):
		s.effect = expiresAll
	case verb.Is("INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE"), verb.Is("COPY") && !ts.Has("TO"):
		s.effect = writesRows
		s.inserts, s.deletes = !verb.Is("DELETE", "TRUNCATE"), !verb.Is("INSERT", "COPY")
		s.target = ts[1:].Skip("OR", "REPLACE", "IGNORE", "INTO", "FROM", "TABLE").Name()
	case verb.Is("CREATE", "DROP", "ALTER", "COMMENT", "IMPORT"):
		s.effect, s.alters = changesCatalog, verb.Is("ALTER", "COMMENT")
		if verb.Is("CREATE") && ts.At(1).Is("SCHEMA", "TABLE", "VIEW") && ts.At(2).Is("IF") {
			s.target, s.schema = ts[2:].Skip("IF", "NOT", "EXISTS").Name(), ts.At(1).Is("SCHEMA")
		}
		if column := ts.Skip("COMMENT", "ON", "COLUMN").Name(); s.commentsOnColumn() && len(column) > 1 {
			s.target = column[:len(column)-1]
		}
	}
	return s
}

// isSecret reports whether the statement creates or drops a secret.
func (s statement) isSecret() bool {
	return s.tokens.Skip("CREATE", "DROP", "OR", "REPLACE", "PERSISTENT", "TEMPORARY").At(0).Is("SECRET")
}

func (s statement) commentsOnColumn() bool {
	return s.tokens.At(0).Is("COMMENT") && s.tokens.At(2).Is("COLUMN")
}

// isTemporaryMacro reports whether the statement creates or drops a macro that it calls temporary.
func (s statement) isTemporaryMacro() bool {
	ts := s.tokens.Skip("CREATE", "OR", "REPLACE")
	return ts.At(0).Is("TEMP", "TEMPORARY") && ts.At(1).Is("MACRO", "FUNCTION") ||
		s.dropsMacro() && ts[2:].Skip("TABLE", "IF", "EXISTS").At(0).Names("temp")
}

// dropsMacro reports whether the statement may drop a temporary macro.
func (s statement) dropsMacro() bool {
	return s.tokens.At(0).Is("DROP") && s.tokens.At(1).Is("MACRO", "FUNCTION")
}

// readsOIDs reports whether the statement may see the OIDs in the lake.
func (s statement) readsOIDs() bool { return oidSources.MatchString(s.sql) }

// readsHistory reports whether the statement may see snapshot numbers.
func (s statement) readsHistory() bool {
	return s.tokens.Mentions(metaCatalog) || s.readsPin()
}

// readsPin reports whether the statement may call ducklake_current_snapshot.
func (s statement) readsPin() bool { return s.tokens.Mentions("ducklake_current_snapshot") }

// touchesLake is false only for a query that has DuckDB look up no name in the
// lake: no function, arithmetic or cast, and no table but the metadata's.
func (s statement) touchesLake() bool {
	ts := s.tokens
	afterFrom := false
	for i, t := range ts {
		switch next := ts.At(i + 1); {
		case t.Is("FROM", "JOIN"):
			if afterFrom = true; !next.Names(metaCatalog) && !next.Is("(") {
				return true
			}
		case t.Names("ducklake_table_stats"), t.Is(",") && afterFrom, t.Is("LIKE", "ILIKE", "TABLE"), t.Is("*") && !ts.At(i-1).Is("SELECT"):
			return true
		case t.Kind == sqltext.Symbol && !t.Is("=", "<", ">", "!", ".", ",", "(", ")", "*"):
			return true
		case t.IsName() && next.Is("(") && !t.Is("SELECT", "WHERE", "ON", "AND", "OR", "NOT", "IN", "EXISTS"):
			return true
		}
	}
	return !ts.At(0).Is("SELECT")
}
