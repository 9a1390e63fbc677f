package session

import (
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"
)

// settings is what the client has set on a duckgres connection. Only another SET undoes a SET there, and a ROLLBACK
// does not.
//
// The values are not worked out. It is enough to know that two connections which have run the same statements are in
// the same state, and so may share answers.
type settings struct {
	// inForce has the statements whose effect no later statement has replaced, oldest first.
	inForce []setting
	// key identifies the statements in force. It is a digest, because their texts can hold secrets.
	key string

	// inMemory is set if the search path may start in DuckDB's memory or temp catalog. A CREATE of an unqualified name
	// would then make its object outside the lake.
	inMemory bool
	// collates is set once the client may have chosen a collation, under which different names can compare as equal.
	collates bool
	// unknown is set once key no longer identifies the connection's state. Either there were too many statements to
	// remember, or the text of one did not tell its value.
	unknown bool
}

// A setting is what is remembered of one assignment.
type setting struct {
	variable string
	// level is "session", "local", "global" or empty. DuckDB keeps a value for each level, so an assignment replaces
	// only the earlier ones of its own level.
	level string
	// digest is that of the statement's text.
	digest [sha256.Size]byte
	// choosesCatalog is set for a search path that may have changed the current catalog. It still matters after the
	// next search path, whose unqualified schemas DuckDB looks up in that catalog.
	choosesCatalog bool
}

var (
	// neutralVariables are the settings that have no influence on the answer to any catalog read.
	neutralVariables = strings.Fields(`
		application_name statement_timeout lock_timeout idle_in_transaction_session_timeout
		idle_session_timeout extra_float_digits client_min_messages characteristics transaction constraints
		default_transaction_isolation default_transaction_read_only synchronous_commit work_mem jit
		threads memory_limit max_memory temp_directory enable_progress_bar`)
	// neutralPrefixes begin the names of whole families of settings that have no influence on catalog reads.
	neutralPrefixes = []string{"s3_", "http_", "azure_", "duckgres."}

	// computedValue matches a call, a subquery or a parameter. DuckDB accepts those as the value of a setting, and the
	// same text can then set different values.
	computedValue = regexp.MustCompile(`[(?]|\$\d`)
	// startsInMemory matches a startup option that makes the search path start in DuckDB's memory or temp catalog.
	startsInMemory = regexp.MustCompile(`(?i)search.path\W+(memory|temp)\b`)
	// setsComparisons matches the settings that decide how values compare and sort. DuckDB keeps those for its whole
	// instance, so they also change the answers of other sessions.
	setsComparisons = regexp.MustCompile(`(?i)collation|default_order|null_order`)
)

// isNeutral reports whether a variable has no influence on the answer to any catalog read.
func isNeutral(variable string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(variable, prefix) }
	return slices.Contains(neutralVariables, variable) || slices.ContainsFunc(neutralPrefixes, hasPrefix)
}

// apply notes an assignment that the upstream has run.
func (s *settings) apply(set assignment) {
	if isNeutral(set.name) {
		return
	}
	next := setting{variable: set.name, level: set.level, digest: sha256.Sum256([]byte(set.text))}
	valueMayBeComputed := true
	switch set.name {
	case "use", "search_path", "schema":
		s.addSearchPath(set, next)
	case "variable", "pragma":
		// SET VARIABLE and PRAGMA each stand for many settings, so one is only known to replace an identical one.
		s.add(next, func(old setting) bool { return old == next })
		// Only a call of getvariable can see a variable's value, and a pragma's parentheses just hold its arguments.
		valueMayBeComputed = false
	default:
		s.add(next, func(old setting) bool { return old.variable == next.variable && old.level == next.level })
	}

	if valueMayBeComputed && computedValue.MatchString(set.text) {
		s.unknown = true
	}
	if strings.Contains(strings.ToLower(set.text), "collation") {
		s.collates = true
	}
}

// addSearchPath notes a USE, or an assignment to search_path or schema. All three change DuckDB's search path.
func (s *settings) addSearchPath(set assignment, next setting) {
	catalog, _, qualified := strings.Cut(set.value, ".")
	isUse := set.name == "use"
	namesCatalog := qualified || isUse
	movesToLake := namesCatalog && catalog == "ducklake"
	// DuckDB's default catalog is memory, so resetting the search path leads there and not to the lake.
	resets := set.value == "" || set.value == "default"

	// Any other value leaves inMemory as it is, because DuckDB looks up an unqualified schema in the current catalog.
	switch {
	case catalog == "memory", catalog == "temp", resets:
		s.inMemory = true
	case movesToLake:
		s.inMemory = false
	}

	next.variable = "search_path"
	next.choosesCatalog = namesCatalog || s.inMemory
	s.add(next, func(old setting) bool {
		switch {
		case old.variable != next.variable:
			return false
		case isUse && movesToLake, old == next:
			return true // The new statement leads to the same state with or without the old one.
		}
		return !old.choosesCatalog && old.level == next.level
	})
}

// add puts a setting in force in place of those that it replaces, and computes the new key.
func (s *settings) add(next setting, isReplaced func(old setting) bool) {
	s.inForce = slices.DeleteFunc(s.inForce, isReplaced)
	s.inForce = append(s.inForce, next)
	if len(s.inForce) > maxSettings {
		s.inForce = nil
		s.unknown = true
	}
	digest := sha256.New()
	for _, each := range s.inForce {
		digest.Write(each.digest[:])
	}
	s.key = string(digest.Sum(nil))
}
