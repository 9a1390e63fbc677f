package catalog

import (
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
)

// shutGate stands for a connection of another login that is waiting for the pool.
func (w *world) shutGate() (open func()) {
	open, _ = w.gates.Enter("", pinnedPatience, nil)
	return open
}

func (c *client) wantNoMetadataRead() {
	c.t.Helper()
	if slices.ContainsFunc(c.sql, func(sql string) bool { return strings.Contains(sql, "postgres_query") }) {
		c.t.Errorf("it has read the metadata tables: %q", c.purposes)
	}
}

func TestTransactionThatGivesUpUsesItsLoadedCatalogAndTriesAgainLater(t *testing.T) {
	w := newWorld(t, Options{Light: true})
	c := w.duck(false)
	c.read(exists, "app", "a")
	w.newest++
	open := w.shutGate()
	c.begin()
	c.want(c.read(exists, "app", "b"), Light, "generation wait describe light survey light light cleanup")
	c.wantNoMetadataRead()

	open()
	c.want(c.read(exists, "app", "b"), Probed, "generation generation generation changes audit describe probe")
}

func TestTransactionThatHasItsSecondConnectionNeedsNoGate(t *testing.T) {
	w := newWorld(t, Options{})
	c := w.duck(false)
	c.begin()
	c.read(exists, "app", "a")
	w.shutGate()
	c.want(c.read(exists, "app", "b"), Probed, "probe")

	c.begin()
	c.want(c.read(exists, "app", "c"), Miss, "generation wait")
}

func TestReadThatNeedsTheMetadataTablesIsForwardedWhileTheGateIsShut(t *testing.T) {
	w := newWorld(t, Options{Light: true})
	c := w.duck(false)
	w.shutGate()
	c.begin()
	report := c.read("select relname, reltuples from pg_catalog.pg_class")
	if report.WhyScanned != reason.MetadataBusy {
		t.Errorf("it has scanned for the reason %q", report.WhyScanned)
	}
	c.wantNoMetadataRead()
}

func TestOnlyTheLookupNeedsTheGateOutsideATransaction(t *testing.T) {
	w := newWorld(t, Options{})
	w.shutGate()
	c := w.connect(dialect.Duckgres)
	c.workers = true
	check := strings.Repeat("capability ", 4)
	c.want(c.read(columns, "app", "a"), Miss, check+"survey survey changes generation")
	c.want(c.read(exists, "app", "a"), Miss, "audit generation wait generation")
	if !slices.Contains(c.sql, ducklake.PinQuery) {
		t.Error("it has not loaded the catalog before its wait")
	}
}

func TestConnectionWithACursorHangsOutsideTheGateIfAtAll(t *testing.T) {
	w := newWorld(t, Options{})
	c := w.duck(false)
	c.begin()
	c.status.HasCursor = true
	c.read(exists, "app", "a")
	lift := slices.Index(c.sql, ducklake.LiftIdleTimeout)
	if lift < 2 || c.sql[lift-1] != ducklake.PinQuery || c.sql[lift-2] != ducklake.PinQuery {
		t.Errorf("no statement of its own has come before the gate: %q", c.purposes)
	}
}
