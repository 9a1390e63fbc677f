package duckserver

import (
	"context"

	"github.com/catproxy/catproxy/tests/duckserver/internal/dialect"
	"github.com/catproxy/catproxy/tests/duckserver/internal/lake"
)

// needWorker makes sure that the session has a worker that may run sql. Without
// LazyWorkers it has had one since its login.
func (s *session) needWorker(ctx context.Context, sql string) error {
	if s.db != nil && !s.exploratory {
		return nil
	}
	plainRead := dialect.IsPlainRead(sql)
	if s.db != nil && plainRead {
		return nil
	}
	if err := s.releaseWorker(); err != nil {
		return err
	}
	return s.acquireWorker(ctx, plainRead)
}

func (s *session) acquireWorker(ctx context.Context, exploratory bool) (err error) {
	s.server.acquired.Add(1)
	s.exploratory = exploratory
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
