package knowledge_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/tests/scripted"
)

// login returns a new connection to a control plane, which sees the lake that is named after its tenant.
func login(w *scripted.World, tenant, user string) *scripted.Client {
	c := w.ConnectAs(catalog.Identity{Tenant: tenant, Database: "ducklake", User: user}, dialect.Duckgres)
	c.Workers = true
	c.Lake = ducklake.Identity{Origin: tenant}
	return c
}

func readColumns(c *scripted.Client) outcome.Report { return c.Read(scripted.Columns, "app", "a") }

func TestANewLoginGetsItsLakesAnswersAfterTwoStatements(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	readColumns(login(w, "acme", "svc_1"))
	w.Pass(time.Minute)

	lasting := login(w, "acme", "svc_1")
	lasting.Want(readColumns(lasting), outcome.Hit, "generation survey")
	w.Pass(time.Minute)
	fresh := login(w, "acme", "svc_2")
	fresh.Want(readColumns(fresh), outcome.Hit, "capability capability")
	fresh.Want(readColumns(fresh), outcome.Hit, "")
}

var revoked = scripted.ServerError("XX000",
	"Invalid Error: Failed to execute query: ERROR:  permission denied for function pg_postmaster_start_time")

func TestALoginThatCannotTellItsLakeKeepsTheLookup(t *testing.T) {
	c := login(scripted.NewWorld(t, catalog.Options{}), "acme", "etl")
	c.Failures["pg_postmaster_start_time"] = revoked
	got := c.Read(scripted.Exists, "app", "a")
	if got.Outcome != outcome.Probed || !c.Ran(runner.ForAudit) {
		t.Errorf("got %+v after %q", got, c.Purposes)
	}
}

func TestWhoNeverGetsAnotherLoginsAnswer(t *testing.T) {
	for name, differ := range map[string]func(*scripted.Client){
		"a copy in another database": func(c *scripted.Client) { c.Lake.Origin = "copy" },
		"a copy of the whole server": func(c *scripted.Client) { c.Lake.Started = "later" },
		"a scoped login": func(c *scripted.Client) {
			c.Failures = map[string]error{"duckdb_": scripted.Denied, "postgres_query": scripted.Denied}
		},
		"a login without the metadata": func(c *scripted.Client) {
			c.Failures["postgres_query"] = scripted.Denied
		},
		"a login that cannot tell its lake": func(c *scripted.Client) {
			c.Failures["pg_postmaster_start_time"] = revoked
		},
		"a passthrough user":                func(c *scripted.Client) { c.Passthrough = true },
		"another lake in the same database": func(c *scripted.Client) { c.AheadOfMetadata = 1 },
		"a worker with another address for its lake": func(c *scripted.Client) {
			c.Survey = [][]string{{"lake", "", "", "", "elsewhere"}}
		},
	} {
		for _, isFirst := range []bool{false, true} {
			w := scripted.NewWorld(t, catalog.Options{})
			usual, other := login(w, "acme", "usual"), login(w, "acme", "other")
			differ(other)
			order := []*scripted.Client{usual, other}
			if isFirst {
				order = []*scripted.Client{other, usual}
			}
			readColumns(order[0])
			got := readColumns(order[1])
			if got.Outcome == outcome.Hit {
				t.Errorf("%s (it reads first: %t): the second login had a hit", name, isFirst)
			}
		}
	}
}

func TestTenantsShareNothingEvenIfTheyHaveOneLakeAndOneUser(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	first, second := login(w, "acme", "root"), login(w, "alias", "root")
	second.Lake = first.Lake
	readColumns(first)
	got := readColumns(second)
	if got.Outcome != outcome.Miss {
		t.Errorf("got %+v", got)
	}
}

func TestAnAnswerThatMayShowTheUserStaysWithItsLogin(t *testing.T) {
	const ofUser = "select 1 from information_schema.columns where table_name = current_user"
	viewAsksForUser := [][]string{{"asks for user", "", "", "", ""}}
	for sql, survey := range map[string][][]string{ofUser: nil, "select rolname from pg_roles": viewAsksForUser} {
		w := scripted.NewWorld(t, catalog.Options{})
		for i, want := range []outcome.Outcome{outcome.Miss, outcome.Miss, outcome.Hit} {
			c := login(w, "acme", fmt.Sprint("svc_", i%2))
			c.Survey = survey
			got := c.Read(sql)
			if got.Outcome != want {
				t.Errorf("%s: connection %d got %+v", sql, i, got)
			}
		}
	}
}

func TestALoginWhoseLakeHasBeenReplacedLeavesTheOldOne(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	old := login(w, "acme", "etl")
	readColumns(old)
	w.Pass(time.Minute)

	moved := login(w, "acme", "etl")
	moved.Lake.Started = "later"
	for _, want := range []outcome.Outcome{outcome.Passed, outcome.Miss, outcome.Hit} {
		got := readColumns(moved)
		if got.Outcome != want {
			t.Fatalf("on the new lake: got %+v after %q, want %v", got, moved.Purposes, want)
		}
	}
	old.Want(readColumns(old), outcome.Hit, "generation")
	moved.Read(scripted.Columns, "app", "b")
	got := old.Read(scripted.Columns, "app", "b")
	if got.Outcome != outcome.Miss {
		t.Errorf("the connection that is still on the old lake got %+v", got)
	}
}

func TestTheShortCheckReliesOnlyOnARecentWholeOne(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	for i, want := range []int{4, 2, 4} {
		c := login(w, "acme", fmt.Sprint("svc_", i))
		c.Prepare()
		got := len(c.Purposes) - 1
		if got != want { // One more statement moves the session.
			t.Errorf("login %d: it ran %q", i, c.Purposes)
		}
		w.Pass(time.Hour / 2)
	}
}
