package knowledge

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A lake is what is known of one DuckLake catalog.
type lake struct {
	// id differs from one lake to the next. It is part of every key in the cache.
	id uint64
	// identity is known for a lake that logins can share. It is zero for a login's own.
	identity ducklake.Identity
	versions *snapshotcache.Lake
	log      footprint.Log
	state    guarded[lakeState]
	// scannedVersion is the data version that the last read which scans has seen, or 0. See scans.go.
	scannedVersion atomic.Int64
}

type lakeState struct {
	// confirmed is the last read of the newest generation.
	confirmed confirmation
	// trust is the evidence that --catalog-dsn leads to this lake.
	trust trust
	// tables is how many the lake had at the moment counted.
	tables  int
	counted session.Moment
	// tooManyViewsAt is when the list of the lake's views has last been too large to read.
	tooManyViewsAt time.Time
	// rehearsals are those of shadow mode.
	rehearsals Rehearsals
	// lastWholeCheck is the last that has proved a login to see this lake.
	lastWholeCheck wholeCheck
	// losses have each been logged once.
	losses []Loss
}

// A wholeCheck is what a login's check has found when it tried everything.
type wholeCheck struct {
	at  time.Time
	can facts.Abilities
}

func (reg *Registry) newLake(t *tenant, identity ducklake.Identity) *lake {
	return &lake{id: reg.lastID.Add(1), identity: identity, versions: t.cache.NewLake()}
}

// key returns the key for something that the cache keeps about the lake.
func (l *lake) key(kind answers.Kind, parts ...string) string {
	return answers.Key(kind, append(parts, strconv.FormatUint(l.id, 10))...)
}

// noteTables records a count of the lake's tables.
func (c *Conn) noteTables(tables int) {
	now := c.changes.now()
	c.lake.state.update(func(state *lakeState) {
		state.tables = tables
		state.counted = now
	})
}

// CountedTables returns how many the lake had when they were last counted, however long ago that was.
func (c *Conn) CountedTables() int { return c.lake.state.load().tables }

// estimateTables returns how many the lake may have by now. Any possible DDL since the last count may have added one.
func (c *Conn) estimateTables(can *facts.Abilities) facts.Fact[int] {
	if !can.CanReadMetadata {
		return facts.Without[int](facts.NotAllowed)
	}
	state := c.lake.state.load()
	now := c.changes.now()
	if now.Time.Sub(state.counted.Time) >= c.lastingAge() {
		return facts.Without[int](facts.Failed)
	}
	added := int(now.Ended - state.counted.Ended)
	return facts.Of(state.tables + added)
}

// Rehearsals say what catproxy's own work costs on a lake. Shadow mode may run nothing in a client's
// transaction, so it times that work before a BEGIN. A timing of the scan includes them too.
type Rehearsals struct {
	// Began is when they were last begun. It is zero if they are due.
	Began time.Time
	// Observing is the time that it takes to find out what a connection sees. A transaction does that once.
	Observing time.Duration
	// Probe, Light and LightOverColumns are the times of one miss in each of these ways.
	Probe, Light, LightOverColumns time.Duration
	// Source and SourceOverColumns are the parts of the last two that the statement itself has taken.
	Source, SourceOverColumns time.Duration
	// LacksLight is set if the upstream has been found not to allow the light source.
	LacksLight bool
}

// Rehearsals returns those of the connection's lake.
func (c *Conn) Rehearsals() Rehearsals { return c.lake.state.load().rehearsals }

// SetRehearsals replaces those of the connection's lake.
func (c *Conn) SetRehearsals(rehearsals Rehearsals) {
	c.lake.state.update(func(state *lakeState) { state.rehearsals = rehearsals })
}
