package lake

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/catproxy/catproxy/tests/duckserver/internal/compat"
	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// Each worker of duckgres is a DuckDB instance, so "memory" and whatever is
// attached are not shared between workers. Here all share one DuckDB, and each
// gets catalogs of its own under made-up names, which start with this.
const privatePrefix = "__private_"

// createMemory also gives the catalog the shared one's table, for a planned copy to list.
const createMemory = "ATTACH IF NOT EXISTS ':memory:' AS %s; CREATE TABLE IF NOT EXISTS %[1]s." + ownTable + " AS FROM memory." + ownTable

const ownTable = "__duckgres_column_metadata"

var madeUpPrefix = regexp.MustCompile(privatePrefix + `\d+_`)

// redirect points a statement at what its catalog names mean on this worker.
func (s *Session) redirect(ctx context.Context, st statement) (statement, error) {
	ts := st.tokens
	var err error
	sql := sqltext.Replace(st.sql, ts, func(i int) string {
		attaches := ts[0].Is("ATTACH") && ts.At(i-1).Is("AS")
		isCatalog := (ts.At(i+1).Is(".") || ts[0].Is("USE", "DETACH")) && !ts.At(i-1).Is(".")
		if err != nil || !ts[i].IsName() || !attaches && !isCatalog {
			return ""
		}
		name, parts := strings.ToLower(ts[i].Text), ts[i:].Name()
		switch {
		case name == "system" && isReplaced(strings.ToLower(parts[len(parts)-1])) && ts.At(i+2*len(parts)-1).Is("("):
			return builtinCatalog
		case name == metaCatalog && len(parts) == 2 && !ts[0].Is("USE") && s.lake.metaSchema == "public":
			return s.lake.qualifiedMetaSchema() // PostgreSQL's default schema is public.
		case name == "ducklake", name == "memory" && (attaches || s.meansSharedMemory(parts)):
			return ""
		case name == "memory" || attaches:
			err = s.addPrivate(ctx, name)
		case !s.worker.hasCatalog(name):
			return ""
		}
		if ts[i].Kind == sqltext.Quoted {
			return sqltext.QuoteName(s.worker.prefix + name)
		}
		return s.worker.prefix + name
	})
	if sql == st.sql {
		return st, err
	}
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

func (w *worker) hasCatalog(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.catalogs[name]
}

// addPrivate makes name one of the worker's catalogs. Any but memory is for the
// client to attach.
func (s *Session) addPrivate(ctx context.Context, name string) error {
	w := s.worker
	if name == "memory" && !w.hasCatalog(name) {
		// The session's own connection would undo this with its transaction.
		if err := s.lake.housekeep(ctx, fmt.Sprintf(createMemory, w.prefix+name)); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.catalogs[name] = true
	return nil
}

// dropPrivate discards the catalogs of a worker that no session uses any more.
func (l *Lake) dropPrivate(ctx context.Context, w *worker) error {
	var errs []error
	for name := range w.catalogs {
		errs = append(errs, l.housekeep(ctx, "DETACH DATABASE IF EXISTS "+sqltext.QuoteName(w.prefix+name)))
	}
	return errors.Join(errs...)
}

// housekeep runs sql on the keeper's connection.
func (l *Lake) housekeep(ctx context.Context, sql string) error {
	l.gate.Lock()
	defer l.gate.Unlock()
	return l.keeper.exec(context.WithoutCancel(ctx), sql)
}

// publicError takes made-up names out of an error's message.
func publicError(err error) error {
	message := madeUpPrefix.ReplaceAllString(err.Error(), "")
	return errors.New(strings.NewReplacer(hintSchema, "information_schema", builtinCatalog, "system").Replace(message))
}
