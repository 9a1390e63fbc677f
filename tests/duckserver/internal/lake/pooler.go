package lake

import (
	"context"
	"errors"
	"regexp"
	"time"
)

// poolerTimeout is like PgBouncer's query_wait_timeout.
const poolerTimeout = 20 * time.Second

var errPoolerTimeout = errors.New("IO Error: Failed to execute query: query_wait_timeout")

// A pooler stands for PgBouncer in transaction mode, in front of the metadata database. It has an
// element for each connection that is in use, and serves those who wait in order.
type pooler chan struct{}

// metadataConns says which connections to the metadata database a session holds.
type metadataConns struct {
	// forLake is DuckLake's own, and forTables that of a read of the metadata tables.
	forLake, forTables bool
}

// unqualifiedCall matches a call of a function that DuckDB looks for in the lake first.
var unqualifiedCall = regexp.MustCompile(`[\s(]\w+\(`)

// connsFor returns the connections that a statement needs.
func connsFor(sql string) metadataConns {
	if postgresQuery.MatchString(sql) {
		outer := postgresQuery.ReplaceAllString(sql, "")
		return metadataConns{forLake: unqualifiedCall.MatchString(outer), forTables: true}
	}
	st := classify(sql)
	if st.effect == begins || st.effect == commits || st.effect == rollsBack {
		return metadataConns{}
	}
	return metadataConns{forLake: st.touchesLake(), forTables: st.tokens.Mentions(metaCatalog)}
}

// takeConns waits for the connections that a statement needs and the session lacks, one after the other.
func (s *Session) takeConns(ctx context.Context, sql string) error {
	if s.lake.pooler == nil {
		return nil
	}
	needs := connsFor(sql)
	if needs.forLake && !s.holds.forLake {
		if err := s.lake.pooler.take(ctx); err != nil {
			return err
		}
		s.holds.forLake = true
	}
	if needs.forTables && !s.holds.forTables {
		if err := s.lake.pooler.take(ctx); err != nil {
			return err
		}
		s.holds.forTables = true
	}
	return nil
}

// returnConns gives back the session's connections, unless a transaction keeps them.
func (s *Session) returnConns() {
	if s.tx != nil {
		return
	}
	if s.holds.forLake {
		<-s.lake.pooler
	}
	if s.holds.forTables {
		<-s.lake.pooler
	}
	s.holds = metadataConns{}
}

func (p pooler) take(ctx context.Context) error {
	select {
	case p <- struct{}{}:
		return nil
	case <-time.After(poolerTimeout):
		return errPoolerTimeout
	case <-ctx.Done():
		return ctx.Err()
	}
}
