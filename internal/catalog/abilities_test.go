package catalog

import (
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
)

var denied = serverError("42501", "permission denied")

func (c *client) can() abilities { return c.loginOf(Identity{User: "sink"}.Login()).load().can }

func TestEachKindOfLogin(t *testing.T) {
	absent := func(what string) error {
		return serverError("XX000", atPrepare+"Catalog Error: "+what+" does not exist!")
	}
	for _, test := range []struct {
		failures map[string]error
		kind     loginKind
		outcome  Outcome
		purposes string // of its first existence check
	}{
		{map[string]error{"ducklake_current": absent("Table Function")}, noLake, Passed, ""},
		{map[string]error{"duckdb_": denied, "ducklake_current": denied}, catalogOnly, Probed, "probe probe describe probe"},
		{map[string]error{"duckdb_": denied}, scoped, Probed, "probe probe describe probe"},
		{map[string]error{inMetadata: absent("Table")}, withoutMetadata, Probed, "survey probe probe describe probe"},
		{map[string]error{"ducklake_macro": absent("Table")}, withoutMetadata, Probed, "survey probe probe describe probe"},
		{map[string]error{"postgres_query": absent("Table Function with name postgres_query")}, withMetadata, Probed, "survey generation audit probe generation"},
		{nil, withMetadata, Probed, "survey generation audit probe generation"},
	} {
		c := newWorld(t, Options{}).connect(dialect.Duckgres)
		c.failures = test.failures
		if c.prepare(); c.can().kind != test.kind || c.can().metadata.InPostgres != (test.failures == nil) {
			t.Errorf("with %v: got %+v", test.failures, c.can())
		}
		c.now = c.now.Add(time.Minute)
		c.want(c.read(exists, "app", "a"), test.outcome, test.purposes)
	}
}

func TestAPassingFaultInTheCheckIsNotRemembered(t *testing.T) {
	lockTimeout := serverError("XX000", atPrepare+"Binder Error: Failed to query most recent snapshot for DuckLake: lock timeout")
	for _, failing := range []string{"ducklake_current", "duckdb_schemas", "AS inventory", "AS newest_edge"} {
		c := newWorld(t, Options{}).connect(dialect.Duckgres)
		c.failures[failing] = lockTimeout
		for _, due := range []bool{true, false} { // Only after a second failure is there a pause.
			if d := c.prepare(); d.Action != Forward || c.can().kind != unchecked || c.conn.WantsPreparation() != due {
				t.Errorf("%s: got %+v and %+v", failing, d, c.can())
			}
		}
		clear(c.failures)
		c.now = c.now.Add(retryAfter)
		if c.prepare(); c.can().kind != withMetadata {
			t.Errorf("%s: afterwards it has %+v", failing, c.can())
		}
	}
}

func TestNothingThatHappensToTheCheckFailsTheClientsBegin(t *testing.T) {
	c := newWorld(t, Options{}).connect(dialect.Duckgres)
	c.canceled = true
	if d := c.prepare(); d.Action != Forward {
		t.Errorf("got %+v", d)
	}
}

func TestALoginIsCheckedAgainByAReadAndNeverBeforeATransaction(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	if c.now = c.now.Add(time.Hour); c.conn.WantsPreparation() {
		t.Error("it wants a second check before BEGIN")
	}
	c.failures["duckdb_"] = denied
	if c.read(exists, "app", "a"); c.can().kind != scoped {
		t.Errorf("got %+v", c.can())
	}
}

func TestAnotherLakesMetadataIsNotUsed(t *testing.T) {
	for ahead, used := range map[int64]bool{-1: false, 0: true, 1: false} {
		c := newWorld(t, Options{}).connect(dialect.Duckgres)
		c.aheadOfMetadata = ahead
		if can, err := c.conn.Check(); err != nil || !can.Lake || can.Metadata != used || (can.Existence.Route == ByLookup) != used {
			t.Errorf("%d snapshots ahead: got %+v and error %v", ahead, can, err)
		}
	}
}

func TestAnAbsentTableIsAbsentInAnyWrapper(t *testing.T) {
	for _, wrapper := range []string{"", atPrepare} {
		c := newWorld(t, Options{Probe: ProbeLimit0}).duck(false)
		c.failures[`"app"."a" LIMIT 0`] = serverError("XX000", wrapper+"Catalog Error: Table with name a does not exist!")
		c.want(c.read(exists, "app", "a"), Probed, "survey audit probe probe describe probe generation")
	}
}

func TestOnlyViewsThatAreUnderstoodTakeTheLookup(t *testing.T) {
	unusual := []string{"text of view", "memory", "main", "pg_any", "CREATE VIEW pg_any (a) AS FROM duckdb_tables();"}
	other := newWorld(t, Options{}).duck(false, unusual)
	other.want(other.read(exists, "app", "a"), Miss, "survey audit generation")

	c := newWorld(t, Options{}).duck(false, []string{"foreign macro", "temp", "main", "duckdb_tables", "digest"})
	c.want(c.read(exists, "app", "a"), Passed, "survey audit")
}

func (w *world) scoped(workers bool) *client {
	c := w.connect(dialect.Duckgres)
	c.workers, c.failures = workers, map[string]error{"duckdb_": denied, "ducklake_current": denied}
	c.prepare()
	return c
}

func TestWithoutTheDefinitionsOnlyNamesAndCheckedColumnsAreProbed(t *testing.T) {
	c := newWorld(t, Options{}).scoped(false)
	c.want(c.read(exists, "app", "a"), Probed, "probe probe describe probe")
	c.want(c.read(strings.Replace(exists, "1", "*", 1), "app", "a"), Miss, "")

	w := newWorld(t, Options{})
	w.usualTables = true
	c = w.scoped(false)
	c.want(c.read(strings.Replace(exists, "1", "*", 1), "app", "a"), Probed, "probe probe describe probe")
}
