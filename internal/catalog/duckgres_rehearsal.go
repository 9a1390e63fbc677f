package catalog

import (
	"cmp"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/knowledge"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
)

// A rehearsal takes a read that no client has sent through the ways of a miss, to see which of them serves
// and how long that takes. catproxy check reports this. Shadow mode takes its costs from it, and the
// router compares a timed scan with it.

// The reads that are rehearsed. They find nothing.
const (
	// ExistenceCheck takes a probe.
	ExistenceCheck = "SELECT 1 FROM information_schema.tables " +
		"WHERE table_schema = 'public' AND table_name = 'catproxy_check'"
	// TableListing takes the light source over the metadata tables.
	TableListing = "SELECT relname FROM pg_catalog.pg_class WHERE relkind = 'r' AND relname LIKE 'catproxy_check%'"
	// oidListing takes the light source over the lake's columns.
	oidListing = "SELECT oid FROM pg_catalog.pg_class WHERE relname LIKE 'catproxy_check%'"
)

// A Rehearsal is what has come of one.
type Rehearsal struct {
	// Way is NoWay if the read would have been forwarded. WhyScanned then says why, and Took is 0.
	Way        route.Way
	WhyScanned reason.Reason
	Took       time.Duration
	// overLight is the part of Took in which the statement has run over the light source.
	overLight time.Duration
}

// beginRehearsal begins a turn of the runner for a rehearsed read. No transaction may be open.
func (c *duckgresConn) beginRehearsal(sql string, status session.Status) *request.Read {
	c.run.Start(runner.Turn{Duckgres: true})
	return request.OfOwn(c.service.plans.of(sql), status)
}

func (c *duckgresConn) rehearse(sql string, status session.Status) Rehearsal {
	began := c.store.Cache.Now()
	rt := c.knowledge.Examine(c.knowledge.Locate(c.beginRehearsal(sql, status)))
	attempt := c.ways.Try(&rt)
	if attempt.Result == nil {
		return Rehearsal{WhyScanned: cmp.Or(attempt.WhyScanned, rt.WhyUncached)}
	}
	return Rehearsal{Way: attempt.Way, Took: c.store.Cache.Now().Sub(began), overLight: c.run.Times().Light}
}

// isHeldUp reports whether the runner's last turn was stopped, or has waited in vain for the metadata database.
func (c *duckgresConn) isHeldUp() bool { return c.run.Stopped() || c.knowledge.MetadataIsBusy() }

func (c *duckgresConn) rehearsalsAreDue() bool {
	return c.store.Cache.Now().Sub(c.knowledge.Rehearsals().Began) >= max(c.service.flags.MaxAge, time.Minute)
}

// rehearseWays times a read in each way, unless that has lately been done, or another connection has begun to.
func (c *duckgresConn) rehearseWays(status session.Status) {
	if c.isHeldUp() || !c.rehearsalsAreDue() {
		return
	}
	last := c.knowledge.Rehearsals()
	last.Began = c.store.Cache.Now()
	c.knowledge.SetRehearsals(last)

	// Each first run also pays for what is done only once, such as the survey.
	var done []Rehearsal
	for _, sql := range []string{ExistenceCheck, ExistenceCheck, TableListing, TableListing, oidListing} {
		done = append(done, c.rehearse(sql, status))
		if c.isHeldUp() {
			// These are not the usual costs, so the next BEGIN times them again.
			last.Began = time.Time{}
			c.knowledge.SetRehearsals(last)
			return
		}
	}
	probe, light, overColumns := done[1], done[3], done[4]

	began := c.store.Cache.Now()
	c.knowledge.ObserveAfresh(c.beginRehearsal(ExistenceCheck, status))
	c.knowledge.SetRehearsals(knowledge.Rehearsals{
		Began:             last.Began,
		Observing:         c.store.Cache.Now().Sub(began),
		Probe:             probe.Took,
		Light:             cmp.Or(light.Took, probe.Took),
		LightOverColumns:  cmp.Or(overColumns.Took, light.Took, probe.Took),
		Source:            light.overLight,
		SourceOverColumns: overColumns.overLight,
		LacksLight:        light.WhyScanned == reason.LightUnavailable,
	})
}
