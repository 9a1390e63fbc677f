package ahead

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// This file guesses which tables a walk comes to next, and how the client will write their names.

// A table is a table or a view, as the catalog lists it. Its oid may be empty.
type table struct{ schema, name, oid string }

// A spelling is one way in which clients write a table as the value of a key.
type spelling func(table) string

var (
	escapeWildcards = strings.NewReplacer(`\`, `\\`, "_", `\_`, "%", `\%`).Replace
	needsNoQuotes   = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`).MatchString
)

func asItIs(name string) string { return name }

func quoteIfNeeded(name string) string {
	if needsNoQuotes(name) {
		return name
	}
	return sqltext.QuoteName(name)
}

// spellings has the known ones for each role of a key, the commonest first.
var spellings = func() map[planner.Role][]spelling {
	all := map[planner.Role][]spelling{}
	add := func(role planner.Role, spell spelling) { all[role] = append(all[role], spell) }
	add(planner.OIDKey, func(t table) string { return t.oid })
	for _, write := range []func(string) string{asItIs, escapeWildcards, strings.ToLower, strings.ToUpper} {
		add(planner.SchemaKey, func(t table) string { return write(t.schema) })
		add(planner.TableKey, func(t table) string { return write(t.name) })
	}
	for _, write := range []func(string) string{asItIs, quoteIfNeeded, sqltext.QuoteName} {
		add(planner.RelationKey, func(t table) string { return write(t.name) })
		add(planner.RelationKey, func(t table) string { return write(t.schema) + "." + write(t.name) })
	}
	return all
}()

// A pastStep is the values that the client has sent, and the table that they were found to name.
type pastStep struct {
	values []string
	table  table
}

// guessValues returns the values that the keys may have next, the likeliest first. recent has those of
// the last steps. There is no guess unless the newest of those names a table, and one more does too.
func guessValues(keys []planner.Key, recent [][]string, tables []table) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		past := identify(keys, recent, tables)
		if len(past) < 2 {
			return
		}
		previous, current := past[len(past)-2], past[len(past)-1]
		used := spellingsIn(keys, past)
		for _, next := range nearest(tables, previous.table, current.table) {
			// A key whose spelling is not known keeps its value.
			values := slices.Clone(current.values)
			for i, spell := range used {
				if spell != nil {
					values[i] = spell(next)
				}
			}
			if !yield(values) {
				return
			}
		}
	}
}

// identify returns those of the recent steps that name a table, or none if the newest does not.
func identify(keys []planner.Key, recent [][]string, tables []table) []pastStep {
	var past []pastStep
	for i, values := range recent {
		named, found := tableNamedBy(keys, values, tables)
		if found {
			past = append(past, pastStep{values, named})
		} else if i == len(recent)-1 {
			return nil
		}
	}
	return past
}

// tableNamedBy returns the table that matches the most of the values. To match only a schema is not enough.
func tableNamedBy(keys []planner.Key, values []string, tables []table) (best table, found bool) {
	mostMatches := 0
	for _, candidate := range tables {
		matches := 0
		isNamed := false
		for i, key := range keys {
			givesValue := func(spell spelling) bool { return spell(candidate) == values[i] }
			if slices.ContainsFunc(spellings[key.Role], givesValue) {
				matches++
				isNamed = isNamed || key.Role != planner.SchemaKey
			}
		}
		if isNamed && matches > mostMatches {
			best = candidate
			mostMatches = matches
		}
	}
	return best, mostMatches > 0
}

// spellingsIn returns, for each key, the spelling that all the steps have used, or nil.
func spellingsIn(keys []planner.Key, past []pastStep) []spelling {
	used := make([]spelling, len(keys))
	for i, key := range keys {
		for _, spell := range spellings[key.Role] {
			differs := func(step pastStep) bool { return spell(step.table) != step.values[i] }
			if !slices.ContainsFunc(past, differs) {
				used[i] = spell
				break
			}
		}
	}
	return used
}

// orders are those in which clients go through their tables, forwards or backwards.
var orders = []func(a, b table) int{
	func(a, b table) int { return cmp.Or(cmp.Compare(a.schema, b.schema), cmp.Compare(a.name, b.name)) },
	func(a, b table) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.schema, b.schema)) },
}

// A course is the tables in the order in which a client seems to go through them.
type course struct {
	tables []table
	// current is the index of the table that the client has come to, and stride how far its last step took it.
	current, stride int
}

// courseIn returns the course that goes through the tables in an order, from one table to another.
func courseIn(order func(a, b table) int, tables []table, previous, current table) course {
	sorted := slices.SortedFunc(slices.Values(tables), order)
	if order(previous, current) > 0 {
		slices.Reverse(sorted)
	}
	at := slices.Index(sorted, current)
	return course{tables: sorted, current: at, stride: at - slices.Index(sorted, previous)}
}

// nearest returns the other tables by their distance from the current one, in the order that explains the
// client's last step best. If that step went to the very next table, all tables ahead come before any behind.
func nearest(tables []table, previous, current table) []table {
	var courses []course
	for _, order := range orders {
		courses = append(courses, courseIn(order, tables, previous, current))
	}
	best := slices.MinFunc(courses, func(a, b course) int { return cmp.Compare(a.stride, b.stride) })

	ahead := best.tables[best.current+1:]
	behind := best.tables[:best.current]
	slices.Reverse(behind)
	if best.stride <= 1 {
		return slices.Concat(ahead, behind)
	}
	var near []table
	for i := range max(len(ahead), len(behind)) {
		if i < len(ahead) {
			near = append(near, ahead[i])
		}
		if i < len(behind) {
			near = append(near, behind[i])
		}
	}
	return near
}

// ambiguityIn returns a function that reports whether some values have a relation's name that several tables
// share. On duckgres a cast of such a name to regclass fails, and to_regclass takes whichever table comes first.
func ambiguityIn(keys []planner.Key, tables []table) func(values []string) bool {
	tablesNamed := make(map[string]int, len(tables))
	for _, t := range tables {
		tablesNamed[t.name]++
	}
	return func(values []string) bool {
		for i, value := range values {
			withoutSchema := value[strings.LastIndexByte(value, '.')+1:] // to_regclass ignores the schema.
			if keys[i].Role == planner.RelationKey && (tablesNamed[value] > 1 || tablesNamed[withoutSchema] > 1) {
				return true
			}
		}
		return false
	}
}
