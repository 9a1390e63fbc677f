package walk

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// A Table is a table or view as the catalog lists it. OID may be empty.
type Table struct{ Schema, Name, OID string }

// A spelling is one way in which clients write a table into a variable.
type spelling func(Table) string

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

// spellings has them by the variable's role, the commonest first.
var spellings = func() map[planner.Role][]spelling {
	all := map[planner.Role][]spelling{planner.OIDKey: {func(t Table) string { return t.OID }}}
	for _, write := range []func(string) string{asItIs, escapeWildcards, strings.ToLower, strings.ToUpper} {
		all[planner.SchemaKey] = append(all[planner.SchemaKey], func(t Table) string { return write(t.Schema) })
		all[planner.TableKey] = append(all[planner.TableKey], func(t Table) string { return write(t.Name) })
	}
	for _, write := range []func(string) string{asItIs, quoteIfNeeded, sqltext.QuoteName} {
		all[planner.RelationKey] = append(all[planner.RelationKey],
			func(t Table) string { return write(t.Name) }, func(t Table) string { return write(t.Schema) + "." + write(t.Name) })
	}
	return all
}()

// A question is one that has been asked, and the table that it was found to be about.
type question struct {
	values []string
	table  Table
}

// Foresee returns the values that the variables may have next, the likeliest first. recent has
// those of the last questions, and the newest of them must be about one of the tables.
func Foresee(variables []planner.Key, recent [][]string, tables []Table) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		var asked []question
		for i, values := range recent {
			if table, found := tableOf(variables, values, tables); found {
				asked = append(asked, question{values, table})
			} else if i == len(recent)-1 {
				return
			}
		}
		if len(asked) < 2 {
			return
		}
		spelt := spellingsIn(variables, asked)
		for _, table := range nearest(tables, asked[len(asked)-2].table, asked[len(asked)-1].table) {
			values := slices.Clone(asked[len(asked)-1].values)
			for i, spell := range spelt {
				if spell != nil {
					values[i] = spell(table)
				}
			}
			if !yield(values) {
				return
			}
		}
	}
}

// tableOf returns the table that explains the most of the values, if one explains more than a schema.
func tableOf(variables []planner.Key, values []string, tables []Table) (best Table, found bool) {
	most := 0
	for _, table := range tables {
		explained, named := 0, false
		for i, variable := range variables {
			if slices.ContainsFunc(spellings[variable.Role], func(spell spelling) bool { return spell(table) == values[i] }) {
				explained, named = explained+1, named || variable.Role != planner.SchemaKey
			}
		}
		if named && explained > most {
			best, most = table, explained
		}
	}
	return best, most > 0
}

// spellingsIn returns, for each variable, the spelling that all the questions have used, or nil.
func spellingsIn(variables []planner.Key, asked []question) []spelling {
	spelt := make([]spelling, len(variables))
	for i, variable := range variables {
		for _, spell := range spellings[variable.Role] {
			if !slices.ContainsFunc(asked, func(q question) bool { return spell(q.table) != q.values[i] }) {
				spelt[i] = spell
				break
			}
		}
	}
	return spelt
}

var orders = []func(a, b Table) int{
	func(a, b Table) int { return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Name, b.Name)) },
	func(a, b Table) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Schema, b.Schema)) },
}

// nearest returns the tables by their distance from the current one, in whichever order has the
// previous one closer to it. After a step to its very neighbour, those ahead all come first.
func nearest(tables []Table, previous, current Table) (near []Table) {
	var sorted []Table
	at, step := 0, 0
	for _, order := range orders {
		candidate := slices.SortedFunc(slices.Values(tables), order)
		from, to := slices.Index(candidate, previous), slices.Index(candidate, current)
		if from > to {
			slices.Reverse(candidate)
			from, to = len(candidate)-1-from, len(candidate)-1-to
		}
		if sorted == nil || to-from < step {
			sorted, at, step = candidate, to, to-from
		}
	}
	ahead, behind := sorted[at+1:], sorted[:at]
	for len(ahead)+len(behind) > 0 {
		if len(ahead) > 0 {
			near, ahead = append(near, ahead[0]), ahead[1:]
		}
		if last := len(behind) - 1; last >= 0 && (step > 1 || len(ahead) == 0) {
			near, behind = append(near, behind[last]), behind[:last]
		}
	}
	return near
}

// Ambiguous returns a function that reports whether a variable's values may name several tables. On
// duckgres a cast of such a name to regclass fails, and to_regclass takes whichever table comes first.
func Ambiguous(variables []planner.Key, tables []Table) func(values []string) bool {
	count := make(map[string]int, len(tables))
	for _, table := range tables {
		count[table.Name]++
	}
	return func(values []string) bool {
		for i, value := range values {
			afterSchema := value[strings.LastIndexByte(value, '.')+1:] // to_regclass ignores the schema.
			if variables[i].Role == planner.RelationKey && (count[value] > 1 || count[afterSchema] > 1) {
				return true
			}
		}
		return false
	}
}
