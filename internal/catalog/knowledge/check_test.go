package knowledge_test

import (
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/tests/scripted"
)

const inMetadata = "__ducklake_metadata_"

// abilitiesOf returns what a check of the client's login finds.
func abilitiesOf(t *testing.T, c *scripted.Client) facts.Abilities {
	t.Helper()
	checked, err := c.Conn.Check()
	if err != nil {
		t.Fatal(err)
	}
	return checked.Abilities
}

func TestEachKindOfLogin(t *testing.T) {
	absent := func(what string) error {
		return scripted.ServerError("XX000", scripted.AtPrepare+"Catalog Error: "+what+" does not exist!")
	}
	const byLimit0, byLookup = "probe probe describe probe", "survey generation audit probe generation"
	catalogOnly := facts.Abilities{SeesLake: true}
	scoped := facts.Abilities{SeesLake: true, CanAskSnapshot: true}
	noMetadata := facts.Abilities{SeesLake: true, CanAskSnapshot: true, CanUseDuckDB: true}
	inPostgres := facts.Unrestricted
	inPostgres.Metadata.InPostgres = true
	for _, test := range []struct {
		failures map[string]error
		can      facts.Abilities
		outcome  outcome.Outcome
		purposes string // of its first existence check
	}{
		{map[string]error{"ducklake_current": absent("Table Function")}, facts.Abilities{}, outcome.Passed, ""},
		{
			map[string]error{"duckdb_": scripted.Denied, "ducklake_current": scripted.Denied},
			catalogOnly, outcome.Probed, byLimit0,
		},
		{map[string]error{"duckdb_": scripted.Denied}, scoped, outcome.Probed, byLimit0},
		{map[string]error{inMetadata: absent("Table")}, noMetadata, outcome.Probed, "survey " + byLimit0},
		{map[string]error{"ducklake_macro": absent("Table")}, noMetadata, outcome.Probed, "survey " + byLimit0},
		{
			map[string]error{"postgres_query": absent("Table Function with name postgres_query")},
			facts.Unrestricted, outcome.Probed, byLookup,
		},
		{nil, inPostgres, outcome.Probed, byLookup},
	} {
		c := scripted.NewWorld(t, catalog.Options{}).Connect(dialect.Duckgres)
		c.Failures = test.failures
		c.Prepare()
		c.Pass(time.Minute)
		c.Want(c.Read(scripted.Exists, "app", "a"), test.outcome, test.purposes)
		got := abilitiesOf(t, c)
		if got != test.can {
			t.Errorf("with %v: got %+v", test.failures, got)
		}
	}
}

func TestAPassingFaultInTheCheckIsNotRemembered(t *testing.T) {
	lockTimeout := scripted.ServerError("XX000",
		scripted.AtPrepare+"Binder Error: Failed to query most recent snapshot for DuckLake: lock timeout")
	for _, failing := range []string{"ducklake_current", "duckdb_schemas", "AS inventory", "AS newest_edge"} {
		c := scripted.NewWorld(t, catalog.Options{}).Connect(dialect.Duckgres)
		c.Failures[failing] = lockTimeout
		for _, due := range []bool{true, false} { // Only after a second failure is there a pause.
			d := c.Prepare()
			if d.Action != catalog.Forward || c.Conn.WantsParts() || c.Conn.WantsPreparation() != due {
				t.Errorf("%s: got %+v after %q", failing, d, c.Purposes)
			}
		}
		clear(c.Failures)
		c.Pass(2 * time.Second)
		c.Prepare()
		c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Probed, "survey audit probe generation")
	}
}

func TestNothingThatHappensToTheCheckFailsTheClientsBegin(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Connect(dialect.Duckgres)
	c.IsCanceled = true
	d := c.Prepare()
	if d.Action != catalog.Forward {
		t.Errorf("got %+v", d)
	}
}

func TestALoginIsCheckedAgainByAReadAndNeverBeforeATransaction(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
	c.Pass(time.Hour)
	if c.Conn.WantsPreparation() {
		t.Error("it wants a second check before BEGIN")
	}
	c.Failures["duckdb_"] = scripted.Denied
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Probed,
		"capability capability capability probe probe describe probe")
}

func TestAnotherLakesMetadataIsNotUsed(t *testing.T) {
	for ahead, used := range map[int64]bool{-1: false, 0: true, 1: false} {
		c := scripted.NewWorld(t, catalog.Options{}).Connect(dialect.Duckgres)
		c.AheadOfMetadata = ahead
		can, err := c.Conn.Check()
		if err != nil || !can.SeesLake || can.CanReadMetadata != used || (can.Existence.Way == route.ByLookup) != used {
			t.Errorf("%d snapshots ahead: got %+v and error %v", ahead, can, err)
		}
	}
}
