package cache

import (
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestAViewOfAnotherReleaseIsNotImitated(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{OlderRelease: true}))
	s := r.Connect()
	compare(r, s, comparison{sql: "select nspname from pg_namespace", want: light}, simple)
	compare(r, s, comparison{sql: "select tablename from pg_tables where schemaname = $1", params: []string{"system"}, want: light}, simple, extended)
	compare(r, s, comparison{sql: rig.ExistsSQL, params: []string{"@", "orders"}, want: probed}, simple, extended)
	r.WantLog("otherwise than the releases that catproxy knows")
}

func TestTheMetadataSchemaIsFoundUnlessItIsGiven(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewTestServer(t, duckserver.Config{MetadataSchema: "main"}))
	for _, flags := range [][]string{nil, {"--catalog-schema", "main"}} {
		r := lake.WithProxy(t, flags...)
		r.WantExists(r.Connect(), "orders", true)
		r.WantSent(1, "lookups", rig.LookupProbe)
	}
}

func TestWithAWrongMetadataSchemaChecksAreStillProbed(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t), "--catalog-schema", "elsewhere")
	s := r.Connect()
	for _, name := range [][]string{{"@", "orders"}, {"@", "absent"}, {"@_absent", "orders"}} {
		compare(r, s, comparison{sql: rig.ExistsSQL, params: name, want: probed}, simple, extended)
	}
}
