package duckserver

import (
	"context"
	"slices"
	"sync"

	"github.com/catproxy/catproxy/tests/duckserver/internal/dialect"
	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// Tiers names the workers that a session has had under a control plane's exploratory tier.
type Tiers string

// A session begins with no worker, and never leaves a standard one.
const (
	NoWorker          Tiers = "none"
	Small             Tiers = "small"
	Standard          Tiers = "standard"
	SmallThenStandard Tiers = "small then standard"
)

// A Placement is what the exploratory tier has done with one session.
type Placement struct {
	Tiers Tiers
	// MovedBy is the statement that asked for a standard worker, even if the user's quota refused it.
	MovedBy string
}

// Placements returns one for each session so far, in the order of their logins. In standalone mode
// each has NoWorker.
func (s *Server) Placements() []Placement {
	s.placements.mu.Lock()
	defer s.placements.mu.Unlock()
	return slices.Clone(s.placements.all)
}

// placementBook records the placements. A session is known by its index.
type placementBook struct {
	mu  sync.Mutex
	all []Placement
}

func (b *placementBook) add() (index int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.all = append(b.all, Placement{Tiers: NoWorker})
	return len(b.all) - 1
}

func (b *placementBook) tiers(index int) Tiers {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.all[index].Tiers
}

func (b *placementBook) set(index int, p Placement) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.all[index] = p
}

// needWorker makes sure that the session has a worker that may run sql.
func (s *session) needWorker(ctx context.Context, sql string) error {
	tiers := s.server.placements.tiers(s.index)
	switch {
	case !s.server.config.ControlPlane, tiers == Standard, tiers == SmallThenStandard:
		return nil
	case !dialect.IsPlainRead(sql):
		return s.takeStandardWorker(ctx, tiers, sql)
	case tiers == Small:
		return nil
	}
	s.server.placements.set(s.index, Placement{Tiers: Small})
	if s.server.config.LazyWorkers {
		return s.acquireWorker(ctx, true)
	}
	return nil
}

// needAnyWorker is needWorker for a session that has no worker yet. Any other session stays where it is.
func (s *session) needAnyWorker(ctx context.Context, sql string) error {
	if s.server.placements.tiers(s.index) != NoWorker {
		return nil
	}
	return s.needWorker(ctx, sql)
}

// needWorkerForCursor moves the session if sql is a DECLARE, although the cursor's query runs only later.
func (s *session) needWorkerForCursor(ctx context.Context, sql string) error {
	if !sqltext.Scan(sql).At(0).Is("DECLARE") {
		return nil
	}
	return s.needWorker(ctx, sql)
}

// takeStandardWorker ends the session if the user's quota is too small for one.
func (s *session) takeStandardWorker(ctx context.Context, before Tiers, sql string) error {
	if s.user.SmallQuota {
		s.server.placements.set(s.index, Placement{Tiers: before, MovedBy: sql})
		s.err = s.fatal("53400", "a standard worker needs more vCPUs than the user's quota")
		return s.err
	}
	after := Standard
	if before == Small {
		after = SmallThenStandard
	}
	s.server.placements.set(s.index, Placement{Tiers: after, MovedBy: sql})
	if s.server.config.LazyWorkers {
		if err := s.releaseWorker(); err != nil {
			return err
		}
		if err := s.acquireWorker(ctx, false); err != nil {
			return err
		}
	}
	if before == Small {
		s.db.Renumber()
	}
	return nil
}
