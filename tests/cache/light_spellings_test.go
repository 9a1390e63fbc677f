package cache

import (
	"regexp"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/internal/rig"
	"github.com/catproxy/catproxy/tests/testdata"
)

// respellings write a statement differently without changing what it asks.
var respellings = []func(string) string{
	func(sql string) string {
		return regexp.MustCompile(`'[^']*'|"[^"]*"|[^'"]+`).ReplaceAllStringFunc(sql, func(part string) string {
			if strings.ContainsAny(part[:1], `'"`) {
				return part
			}
			return strings.ToUpper(part)
		})
	},
	func(sql string) string {
		return regexp.MustCompile(`(?i)(from|join) (?:pg_catalog\.)?(pg_\w+)( |$)`).ReplaceAllString(sql, "$1\n\t\"pg_catalog\" . \"$2\" ")
	},
	func(sql string) string { return "-- a tool's remark\n" + strings.ReplaceAll(sql, " pg_catalog.", " ") },
	func(sql string) string { return "with q as (" + strings.TrimRight(sql, "; \n") + ") select * from q" },
}

func TestOtherSpellingsNeedNoScanBesideTemporaryAndMemoryTables(t *testing.T) {
	rig.Parallel(t)
	r := newAwkwardLake(t)
	s := r.Connect()
	r.Run(s, "CREATE TEMP TABLE events (shadow int)", "CREATE TEMP VIEW glance AS SELECT 1 AS i",
		"CREATE SCHEMA memory.@", "CREATE TABLE memory.@.orders (id bigint)", "CREATE TABLE memory.@.keyed (i int PRIMARY KEY)",
		"INSERT INTO memory.@.orders VALUES (1), (2)")
	defer r.Run(s, "DROP SCHEMA memory.@ CASCADE") // A worker would keep it.
	// other6 reads all comments, and the metadata tables lack those of the tables outside the lake.
	respelled := tally{when: "respelled", knownToScan: []string{"other6"}}
	eachShape(2, 1, func(i int, shape testdata.Shape, w way) {
		if !strings.HasPrefix(shape.ID, "other") {
			shape.SQL = respellings[(i/3+wayTurn(2))%len(respellings)](shape.SQL)
		}
		got := watchScan(r, s, w, shape.SQL, shape.Params...)
		respelled.compare(r, shape, w, got, watchScan(r, s, w, bypass+shape.SQL, shape.Params...))
	})
	respelled.wantSomeCompared(r)
}
