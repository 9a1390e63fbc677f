package knowledge_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/tests/scripted"
)

// shutGate has a connection of another login wait for the metadata database, inside the gate.
func shutGate(t *testing.T, w *scripted.World) (open func()) {
	waiting := w.ConnectAs(catalog.Identity{Database: "postgres", User: "another"}, dialect.Duckgres)
	entered := make(chan struct{})
	released := make(chan struct{})
	waiting.OnInlined = func() {
		close(entered)
		<-released
	}
	var read sync.WaitGroup
	read.Go(func() { waiting.Read(scripted.Exists, "app", "waiting") })
	<-entered
	open = sync.OnceFunc(func() {
		close(released)
		read.Wait()
	})
	t.Cleanup(open)
	return open
}

func wantNoMetadataRead(t *testing.T, c *scripted.Client) {
	t.Helper()
	if slices.ContainsFunc(c.SQL, func(sql string) bool { return strings.Contains(sql, "postgres_query") }) {
		t.Errorf("it has read the metadata tables: %q", c.Purposes)
	}
}

func TestTransactionThatGivesUpUsesItsLoadedCatalogAndTriesAgainLater(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{Light: true})
	c := w.Duck(false)
	c.Read(scripted.Exists, "app", "a")
	w.Newest++
	open := shutGate(t, w)
	c.Begin()
	c.Want(c.Read(scripted.Exists, "app", "b"), outcome.Light,
		"generation wait describe light survey light light cleanup")
	wantNoMetadataRead(t, c)

	open()
	c.Want(c.Read(scripted.Exists, "app", "b"), outcome.Probed,
		"generation generation generation changes audit describe probe")
}

func TestTransactionThatHasItsSecondConnectionNeedsNoGate(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	c := w.Duck(false)
	c.Begin()
	c.Read(scripted.Exists, "app", "a")
	shutGate(t, w)
	c.Want(c.Read(scripted.Exists, "app", "b"), outcome.Probed, "probe")

	c.Begin()
	c.Want(c.Read(scripted.Exists, "app", "c"), outcome.Miss, "generation wait")
}

func TestReadThatNeedsTheMetadataTablesIsForwardedWhileTheGateIsShut(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{Light: true})
	c := w.Duck(false)
	shutGate(t, w)
	c.Begin()
	report := c.Read("select relname, reltuples from pg_catalog.pg_class")
	if report.WhyScanned != reason.MetadataBusy {
		t.Errorf("it has scanned for the reason %q", report.WhyScanned)
	}
	wantNoMetadataRead(t, c)
}

func TestOnlyTheLookupNeedsTheGateOutsideATransaction(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	shutGate(t, w)
	c := w.Connect(dialect.Duckgres)
	c.Workers = true
	check := strings.Repeat("capability ", 4)
	c.Want(c.Read(scripted.Columns, "app", "a"), outcome.Miss, check+"survey survey changes generation")
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Miss, "audit generation wait generation")
	if !slices.Contains(c.SQL, ducklake.PinQuery) {
		t.Error("it has not loaded the catalog before its wait")
	}
}

func TestConnectionWithACursorHangsOutsideTheGateIfAtAll(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	c := w.Duck(false)
	c.Begin()
	c.Status.HasCursor = true
	c.Read(scripted.Exists, "app", "a")
	lift := slices.Index(c.SQL, ducklake.LiftIdleTimeout)
	if lift < 2 || c.SQL[lift-1] != ducklake.PinQuery || c.SQL[lift-2] != ducklake.PinQuery {
		t.Errorf("no statement of its own has come before the gate: %q", c.Purposes)
	}
}
