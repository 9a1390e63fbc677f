package catalog

import (
	"errors"
	"math"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// This file reads what a login has to know once about each version of the lake: what has changed, and its audit.

// findSince returns the first generation that is known to give the same answers of a scope as g does.
func (s *snapshots) findSince(r *read, can abilities, g snapshotcache.Generation, readScope footprint.Read) snapshotcache.Generation {
	if !readScope.Narrow() || !isVersioned(g) {
		return g
	}
	if can.kind == withMetadata && s.service.answerLimit() > 0 {
		s.follow(r, can, g, readScope)
	}
	return s.service.cache.Renew(s.login.changes.Since(g, readScope))
}

// follow brings the login's log of changes up to g.
func (s *snapshots) follow(r *read, can abilities, g snapshotcache.Generation, readScope footprint.Read) {
	log, needsViews := &s.login.changes, readScope.NeedsViews()
	if failed := s.login.load().tooManyViews; !failed.IsZero() {
		needsViews = needsViews && s.service.now().Sub(failed) >= s.service.opts.Cache.MaxAge
	}
	if _, behind := log.Behind(g, needsViews); !behind {
		return
	}
	claim, _ := s.store.claim(r, slot{g, keyChanges}) // This is only for the wait, since the log keeps them.
	defer claim.release()
	from, behind := log.Behind(g, needsViews)
	if !behind {
		return
	}
	first, _ := from.Snapshot()
	last, _ := g.Snapshot()
	if from.Same(g) {
		last = first
	}
	step, err := can.metadata.Step(first, last, func(sql string) (*wire.Result, error) {
		return s.metadata.query(can, runner.ForChanges, sql)
	})
	switch {
	case errors.Is(err, wire.ErrTooLarge):
		s.login.update(func(known *knowledge) { known.tooManyViews = s.service.now() })
		s.noteLoss(lostScopes, "the lake has too many views to follow")
	case err != nil && !errors.Is(err, ducklake.ErrWideChange): // The next read tries again.
		return
	}
	log.Advance(from, g, step)
}

// findAudit returns the audit of a generation, read at one of its snapshots, or nil if it cannot be had.
func (s *snapshots) findAudit(r *read, can abilities, g snapshotcache.Generation, snapshot int64) *ducklake.Audit {
	if can.kind < withMetadata || !isVersioned(g) {
		return nil
	}
	return shared(s.store, r, slot{g, keyAudit}, func() *ducklake.Audit {
		result, err := s.metadata.query(can, runner.ForAudit, can.metadata.Audit(snapshot))
		if errors.Is(err, wire.ErrTooLarge) {
			s.noteLoss(lostNames, "the lake's views are too large to audit")
			return &ducklake.Audit{Clashes: true, FileViews: 1, Extent: ducklake.Extent{Tables: math.MaxInt}, Incomplete: true}
		} else if err != nil {
			return nil
		}
		audit, _ := ducklake.ParseAudit(result) // It is nil if the snapshot has expired.
		if audit != nil && audit.Clashes {
			s.noteLoss(lostNames, "two of their rows claim one name, one ID or one comment")
		}
		return audit
	})
}
