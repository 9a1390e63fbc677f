package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/catproxy/catproxy/tests/duckserver/internal/compat"
	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// private maps catalog names that mean something else on each connection to
// the catalogs behind them. duckgres runs a DuckDB for each connection, so
// "memory" and whatever is attached are not shared. Here sessions share one
// DuckDB, and each gets catalogs of its own under made-up names.
type private map[string]string

const privatePrefix = "__private_"

var privateCount atomic.Int64

// redirect points a statement at the session's own catalogs.
func (s *Session) redirect(ctx context.Context, st statement) (statement, error) {
	ts := st.tokens
	if len(s.private) == 0 && !ts.Mentions("memory") && !ts.At(0).Is("ATTACH") {
		return st, nil
	}
	var err error
	sql := sqltext.Replace(st.sql, ts, func(i int) string {
		name := strings.ToLower(ts[i].Text)
		attaches := ts[0].Is("ATTACH") && ts.At(i-1).Is("AS")
		isCatalog := ts.At(i+1).Is(".") && !ts.At(i-1).Is(".") || ts[0].Is("USE", "DETACH") && !ts.At(i-1).Is(".")
		switch {
		case err != nil, !ts[i].IsName(), !attaches && !isCatalog:
			return ""
		case name == "memory" && (attaches || s.meansSharedMemory(ts[i:].Name())):
			return ""
		case s.private[name] == "" && (attaches && name != "ducklake" || name == "memory"):
			err = s.addPrivate(ctx, name)
		}
		return s.private[name]
	})
	return classify(sql), err
}

// meansSharedMemory reports whether a name that starts with "memory" is that
// of a compatibility object or of something in a lake schema called memory.
func (s *Session) meansSharedMemory(name []string) bool {
	s.lake.gate.RLock()
	defer s.lake.gate.RUnlock()
	if _, isSchema := s.lake.objects[objectKey{schema: "memory"}]; isSchema && len(name) == 2 {
		return true
	}
	inMain := len(name) == 2 || len(name) == 3 && strings.EqualFold(name[1], "main")
	return inMain && compat.Defines(strings.ToLower(name[len(name)-1]))
}

// addPrivate gives name a catalog, and shadows DuckDB's catalog functions so
// that they show it under that name.
func (s *Session) addPrivate(ctx context.Context, name string) error {
	if s.private == nil {
		s.private = private{}
	}
	s.private[name] = fmt.Sprintf("%s%d_", privatePrefix, privateCount.Add(1))
	shown := "CASE database_name"
	for public, actual := range s.private {
		shown += " WHEN '" + actual + "' THEN " + sqltext.QuoteString(public)
	}
	var sql string
	for _, f := range []string{"duckdb_databases", "duckdb_schemas", "duckdb_tables", "duckdb_views", "duckdb_columns"} {
		sql += fmt.Sprintf("CREATE OR REPLACE TEMP MACRO %s() AS TABLE SELECT * REPLACE (%s ELSE database_name END AS database_name) FROM system.main.%[1]s();", f, shown)
	}
	if name == "memory" {
		sql += "ATTACH ':memory:' AS " + s.private[name]
	}
	if err := s.conn.exec(ctx, sql); err != nil {
		delete(s.private, name)
		return err
	}
	return nil
}

func (s *Session) dropPrivate() error {
	if len(s.private) == 0 {
		return nil
	}
	s.lake.gate.Lock()
	defer s.lake.gate.Unlock()
	var errs []error
	for _, actual := range slices.Sorted(maps.Values(s.private)) {
		errs = append(errs, s.lake.keeper.exec(context.Background(), "DETACH DATABASE IF EXISTS "+actual))
	}
	return errors.Join(errs...)
}

// publicError takes made-up names out of an error's message.
func (s *Session) publicError(err error) error {
	pairs := []string{hintSchema, "information_schema"}
	for public, actual := range s.private {
		pairs = append(pairs, actual, public)
	}
	return errors.New(strings.NewReplacer(pairs...).Replace(err.Error()))
}
