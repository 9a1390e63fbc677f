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
}

// The two kinds of upstream.
var (
	Duckgres = &Traits{Name: "duckgres", Lake: true, Changes: rewrite.DDL}
	Postgres = &Traits{Name: "PostgreSQL", Changes: rewrite.DDL | rewrite.Opaque}
)

// Detect returns the kind of upstream that reports the given server_version.
func Detect(serverVersion string) *Traits {
	if strings.Contains(strings.ToLower(serverVersion), "duckgres") {
		return Duckgres
	}
	return Postgres
}
