// Package dialect tells the kinds of upstream apart. How each speaks the protocol
// is in package session.
package dialect

import (
	"strings"

	"github.com/catproxy/catproxy/rewrite"
)

// Traits are the fixed facts about one kind of upstream.
type Traits struct {
	// Name is "duckgres" or "PostgreSQL".
	Name string
	// Lake is set if catalog reads come from DuckDB over DuckLake.
	Lake bool
	// Changes are the effects that may change the catalog.
	Changes rewrite.Effect
	// ListingSetup is set if a listing can wait for a lock on a table that the
	// client did not ask about, or outlast the client's timeout. It is a statement
	// that sets other timeouts for one transaction, which must not be the client's.
	ListingSetup string
}

// The two kinds of upstream.
var (
	Duckgres = &Traits{Name: "duckgres", Lake: true, Changes: rewrite.DDL}
	Postgres = &Traits{
		Name: "PostgreSQL", Changes: rewrite.DDL | rewrite.Opaque,
		ListingSetup: "SELECT WHERE pg_catalog.set_config('lock_timeout', '20ms', true) IS NULL " +
			"OR pg_catalog.set_config('statement_timeout', '0', true) IS NULL",
	}
)

// Detect returns the kind of upstream that reports the given server_version.
func Detect(serverVersion string) *Traits {
	if strings.Contains(strings.ToLower(serverVersion), "duckgres") {
		return Duckgres
	}
	return Postgres
}
