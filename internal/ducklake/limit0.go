package ducklake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
)

// A Relation is a table or view as information_schema spells it.
type Relation struct{ Schema, Name string }

// Probeable reports whether [Relation.Find] can settle what information_schema
// says of r.
func (r Relation) Probeable() bool {
	systemSchemas := []string{"", "main", "pg_catalog", "information_schema"}
	return r.Name != "" && !Special(r.Name) && !slices.Contains(systemSchemas, r.Schema) &&
		!strings.ContainsAny(r.Schema+r.Name, "\\\x00")
}

func (r Relation) storedSchema() string {
	if r.Schema == "public" {
		return "main"
	}
	return r.Schema
}

// Probe returns the statement that fails if r does not exist. It must not run in
// a transaction, where such a failure can lose the client's writes.
func (r Relation) Probe() string {
	return "SELECT 1 FROM " + sqltext.QuoteName(catalog) + "." + sqltext.QuoteName(r.storedSchema()) + "." + sqltext.QuoteName(r.Name) + " LIMIT 0"
}

// Find looks for r with statements that fetch no statistics, and returns a set
// that holds r if it exists. An error means that the question is still open.
// maybeInMemory says that r may be a table of the memory catalog, which Probe misses.
func (r Relation) Find(maybeInMemory bool, run func(wire.Call) (*wire.Result, error)) (Names, error) {
	listedIn := func(view string) (bool, error) {
		result, err := run(wire.Call{
			SQL:    "SELECT 1 FROM information_schema." + view + " WHERE table_schema = $1 AND table_name = $2 LIMIT 1",
			Params: [][]byte{[]byte(r.Schema), []byte(r.Name)},
		})
		return err == nil && result.Count > 0, err
	}

	_, err := run(wire.Call{SQL: r.Probe()})
	if err != nil && !r.missing(err) {
		return Names{}, err
	}
	// The probe cannot reach a stored schema that is really named public.
	mayBeTable := err == nil || r.Schema == "public" || maybeInMemory

	// Failure does not prove absence: a broken view can bear its missing base
	// table's name. Success proves neither the spelling nor the kind.
	isView, err := listedIn("views")
	exists := isView
	if err == nil && !isView && mayBeTable {
		if exists, err = listedIn("columns"); exists {
			isView, err = listedIn("views") // It may have been created since the first question.
		}
	}
	if err != nil {
		return Names{}, err
	}
	row := fmt.Sprintf("SELECT %s AS schema_name, %s AS relation_name, %t AS is_view WHERE ",
		sqltext.Quote(r.storedSchema()), sqltext.Quote(r.Name), isView)
	return Names{all: row + fmt.Sprint(exists), tables: row + fmt.Sprint(exists && !isView)}, nil
}

// missing reports whether err says that exactly r, or its schema, does not
// exist. The SQLSTATE is no guide: duckgres derives it from words anywhere in the
// message, and a missing catalog, secret or other table gets the same ones.
func (r Relation) missing(err error) bool {
	message, schema := duckerr.Message(err), r.storedSchema()
	if strings.HasPrefix(message, `Catalog Error: Table with name "`+schema+"."+r.Name+`" does not exist because schema "`+schema+`" does not exist.`) {
		return true
	}
	// The lake's own tables can be missed under the same words.
	return !strings.HasPrefix(r.Name, "ducklake_") &&
		strings.HasPrefix(message, "Catalog Error: Table with name "+r.Name+" does not exist!")
}
