package session

import (
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"
)

// maxSettings bounds the statements kept for one connection.
const maxSettings = 64

// settings is what has been set on a duckgres connection, where nothing undoes
// a SET but another. It does not interpret the statements: connections that ran
// the same ones are in the same state.
type settings struct {
	history []setting
	key     string // a digest of history, which can hold secrets

	inMemory bool // an unqualified CREATE may go to a private catalog
	collates bool
	unknown  bool // there were too many, or the text of one does not tell its value
}

type setting struct {
	variable string
	// DuckDB keeps a value for each scope, so a statement undoes only those of its own.
	scope    string
	digest   [sha256.Size]byte
	relative bool // a later search path may be resolved against this one
}

var (
	// neutral variables change no catalog answer.
	neutral = strings.Fields(`application_name statement_timeout lock_timeout idle_in_transaction_session_timeout
		idle_session_timeout extra_float_digits client_min_messages characteristics transaction constraints
		default_transaction_isolation default_transaction_read_only synchronous_commit work_mem jit
		threads memory_limit max_memory temp_directory enable_progress_bar`)
	neutralPrefixes = []string{"s3_", "http_", "azure_", "duckgres."}

	// computed matches a call, a subquery or a parameter, which DuckDB takes as a value.
	computed = regexp.MustCompile(`[(?]|\$\d`)
	// startsInMemory matches a startup option that puts a private catalog first.
	startsInMemory = regexp.MustCompile(`(?i)search.path\W+(memory|temp)\b`)
	// setsComparisons matches the settings for comparing and sorting, which DuckDB
	// keeps for the whole instance.
	setsComparisons = regexp.MustCompile(`(?i)collation|default_order|null_order`)
)

func (s *settings) apply(set assignment) {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(set.Name, prefix) }
	if slices.Contains(neutral, set.Name) || slices.ContainsFunc(neutralPrefixes, hasPrefix) {
		return
	}
	// Only getvariable reads a variable, and a pragma's parentheses hold its arguments.
	if set.Name != "variable" && set.Name != "pragma" && computed.MatchString(set.Text) {
		s.unknown = true
	}
	next := setting{variable: set.Name, scope: set.Scope, digest: sha256.Sum256([]byte(set.Text))}
	replaces := func(old setting) bool { return old.variable == next.variable && old.scope == next.scope }

	switch set.Name {
	case "use", "search_path", "schema":
		catalog, _, qualified := strings.Cut(set.Value, ".")
		absolute := catalog == "ducklake" && (qualified || set.Name == "use")
		// DuckDB resolves a bare schema in the current catalog, and RESET returns to memory.
		s.inMemory = s.inMemory && !absolute || catalog == "memory" || catalog == "temp" || set.Value == "" ||
			set.Value == "default"
		next.variable, next.relative = "search_path", qualified || set.Name == "use" || s.inMemory
		replaces = func(old setting) bool {
			return old.variable == next.variable && (absolute && set.Name == "use" || !old.relative && old.scope == next.scope || old == next)
		}
	case "variable", "pragma": // one name for many settings
		replaces = func(old setting) bool { return old == next }
	}
	s.collates = s.collates || strings.Contains(strings.ToLower(set.Text), "collation")

	s.history = append(slices.DeleteFunc(s.history, replaces), next)
	if len(s.history) > maxSettings {
		s.history, s.unknown = nil, true
	}
	digest := sha256.New()
	for _, h := range s.history {
		digest.Write(h.digest[:])
	}
	s.key = string(digest.Sum(nil))
}
