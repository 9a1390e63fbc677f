package knowledge

import (
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/snapshotcache"
)

// observing says how much trouble to take over an observation.
type observing struct {
	// afresh asks the upstream even if what it has last said is recent enough for a hit.
	afresh bool
	// followsChanges reads which tables have changed, so that answers from earlier generations are found.
	followsChanges bool
}

// observe finds out what the connection sees. That takes one statement at most, unless the worker or the
// lake has changed: a check of the worker rides with the statement that reads the lake's version.
func (c *Conn) observe(r *request.Read, can *facts.Abilities, how observing) facts.Fact[facts.Observation] {
	began := c.store.Cache.Constant()
	check, err := c.beginWorkerCheck(r, can, how.afresh)
	if err != nil {
		return facts.Without[facts.Observation](facts.Failed)
	}
	c.chooseChangeLog(r, can)
	survey := c.worker.survey
	readFootprint := facts.FootprintOf(r, can, survey)
	pin, generation := c.findVersion(r, can, readFootprint, how.afresh, check)
	if c.seesOtherLake || c.finishWorkerCheck(r, check) != nil {
		return facts.Without[facts.Observation](facts.Failed)
	}
	if c.worker.survey != survey {
		survey = c.worker.survey
		readFootprint = facts.FootprintOf(r, can, survey)
	}

	since := generation
	if how.followsChanges {
		since = c.findSince(r, can, generation, readFootprint)
	}
	log := c.changeLog()
	seen := facts.Observation{
		Lake:       c.lake.id,
		Generation: generation,
		Began:      began,
		Pin:        pin,
		Footprint:  readFootprint,
		Log:        log,
		Since:      since,
		IsIsolated: log.Isolated(generation, readFootprint),
		Instance:   c.instanceFor(r, can),
		Survey:     survey,
		Changes:    c.changes.Changes(),
	}
	c.scans.noteSeen(&seen, c.run.Turns())
	return facts.Of(seen)
}

// ObserveAfresh asks the upstream what the connection sees. The login must have been checked.
func (c *Conn) ObserveAfresh(r *request.Read) facts.Fact[facts.Observation] {
	can := c.Abilities()
	return c.observe(r, &can.Value, observing{afresh: true})
}

// findVersion returns the version of the lake that a read sees. Both results are zero if that cannot be
// told, or does not matter.
func (c *Conn) findVersion(
	r *request.Read, can *facts.Abilities, readFootprint footprint.Read, afresh bool, check *workerCheck,
) (ducklake.Pin, snapshotcache.Generation) {
	switch {
	case c.run.InTransaction():
		return c.findPinned(r, can, check)
	case !r.WantsRows() && !r.UsesHideableNames():
		// No DDL changes the columns of the catalog's relations, so a Describe needs no version.
		return ducklake.Pin{}, snapshotcache.Generation{}
	case r.UsesOIDs() && r.WhyUncached == "":
		return c.findLoaded(r, can, check)
	}
	generation := c.findNewest(r, can, readFootprint, afresh, check)
	snapshot, _ := generation.Snapshot()
	return ducklake.Pin{Snapshot: snapshot}, generation
}
