package knowledge

import (
	"strconv"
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
}

type lakeState struct {
	// confirmed is the last read of the newest generation.
	confirmed confirmation
	// trust is the evidence that --catalog-dsn leads to this lake.
	trust trust
	// size is what the lake held at the moment counted.
	size    ducklake.Extent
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

// noteSize records a count of the lake's tables and columns.
func (c *Conn) noteSize(size ducklake.Extent) {
	now := c.changes.now()
	c.lake.state.update(func(state *lakeState) {
		state.size = size
		state.counted = now
	})
}

// CountedSize returns the lake's size when it was last counted, however long ago that was.
func (c *Conn) CountedSize() ducklake.Extent { return c.lake.state.load().size }

// estimateSize returns how large the lake may be by now. Any possible DDL since the last count may have added a table.
func (c *Conn) estimateSize(can *facts.Abilities) facts.Fact[ducklake.Extent] {
	const usualColumns = 20
	if !can.CanReadMetadata {
		return facts.Without[ducklake.Extent](facts.NotAllowed)
	}
	state := c.lake.state.load()
	now := c.changes.now()
	if now.Time.Sub(state.counted.Time) >= c.lastingAge() {
		return facts.Without[ducklake.Extent](facts.Failed)
	}
	added := int(now.Ended - state.counted.Ended)
	size := state.size
	size.Tables += added
	size.Columns += added * usualColumns
	return facts.Of(size)
}

// Rehearsals say what catproxy's own work costs on a lake. Shadow mode may run nothing in a client's
// transaction, so it times that work before a BEGIN.
type Rehearsals struct {
	// Began is when they were last begun. It is zero if they are due.
	Began time.Time
	// Observing is the time that it takes to find out what a connection sees. A transaction does that once.
	Observing time.Duration
	// Probe, Light and LightOverColumns are the times of one miss in each of these ways.
	Probe, Light, LightOverColumns time.Duration
	// LacksLight is set if the upstream has been found not to allow the light source.
	LacksLight bool
}

// Rehearsals returns those of the connection's lake.
func (c *Conn) Rehearsals() Rehearsals { return c.lake.state.load().rehearsals }

// SetRehearsals replaces those of the connection's lake.
func (c *Conn) SetRehearsals(rehearsals Rehearsals) {
	c.lake.state.update(func(state *lakeState) { state.rehearsals = rehearsals })
}
