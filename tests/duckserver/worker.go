package duckserver

import (
	"context"

	"github.com/catproxy/catproxy/tests/duckserver/internal/lake"
)

func (s *session) acquireWorker(ctx context.Context, exploratory bool) (err error) {
	if (*s.server.users.Load())[s.userName].Disabled {
		s.err = s.fatal("28000", "this user is disabled")
		return s.err
	}
	s.server.acquired.Add(1)
	s.db, err = s.lake.Connect(context.WithoutCancel(ctx), lake.SessionOptions{
		Schemas: s.user.Schemas, SearchPath: s.searchPath, Exploratory: exploratory,
	})
	return err
}

// releaseWorker gives up the session's worker, if any, and the results that it holds.
func (s *session) releaseWorker() error {
	if s.db == nil {
		return nil
	}
	s.closeSuspended()
	db := s.db
	s.db = nil
	return db.Close()
}
