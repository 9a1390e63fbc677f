// Package lake imitates DuckLake on one in-memory DuckDB: the catalog
// "ducklake" holds the data, and a second catalog holds DuckLake's metadata
// tables, which this package brings up to date at each commit.
//
// DuckDB starts a transaction in each catalog on its first use, which yields
// DuckLake's two independent pins. It cannot commit to both at once, so a gate
// hides the gap: a commit holds it from the data to the last metadata row,
// while statements that read metadata hold it shared and all others pass
// through it before their result is given out.
package lake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/catproxy/catproxy/tests/duckserver/internal/compat"
)

const (
	metaCatalog = "__ducklake_metadata_ducklake"
	// hintSchema stands for the metadata store's information_schema, a name that
	// DuckDB reserves. Its tables turn up as suggestions in error messages.
	hintSchema = "information_schema_of_store"
)

// setup takes whether the metadata catalog is hidden. Its type stands for those that PostgreSQL's tables have.
const setup = `
SET GLOBAL TimeZone = 'UTC';
ATTACH ':memory:' AS ducklake;
ATTACH ':memory:' AS ` + metaCatalog + ` (HIDDEN %t);
CREATE SCHEMA ` + metaCatalog + `.` + hintSchema + `;
CREATE TYPE ` + metaCatalog + `.` + hintSchema + `.sizing AS STRUCT(sizing_id INTEGER);
CREATE TABLE ` + metaCatalog + `.` + hintSchema + `.sql_sizing (sizing_id INTEGER);
CREATE TABLE ` + metaCatalog + `.` + hintSchema + `.sql_features (feature_id VARCHAR);
`

const systemTables = `
CREATE SCHEMA ducklake.system;
CREATE TABLE ducklake.system.checkpoints (started_at TIMESTAMPTZ NOT NULL, finished_at TIMESTAMPTZ NOT NULL,
	duration_ms BIGINT NOT NULL, status VARCHAR NOT NULL, error VARCHAR)`

// Options configures a Lake.
type Options struct {
	Dir          string // for DuckDB's own files
	MirrorDSN    string // a PostgreSQL database that gets a copy of the metadata, if not empty
	MirrorSchema string
	Logger       *slog.Logger

	MetaSchema   string            // holds the metadata tables
	MetadataPool int               // bounds the connections to the metadata database; 0 for no limit
	KeepWorkers  bool              // Workers outlive their sessions.
	MaxWorkers   int               // of those, in each tier; 0 for no limit
	Views        map[string]string // The compatibility views of these names are then given these queries.
	ExtraColumn  bool              // duckdb_tables() then has one more.
	UnboundViews bool              // duckdb_views() then says that the lake's are not bound.
	Fork         bool              // The metadata catalog is then listed, and a table without rows has no row count.
}

// Lake is one catalog with its history.
type Lake struct {
	connector  *duckdb.Connector
	metaSchema string
	pool       pool
	pooler     pooler // nil without one
	scans      scanCounter

	// ddl keeps catalog changes outside transactions from conflicting.
	ddl sync.Mutex

	gate    sync.RWMutex // guards the fields below
	keeper  conn         // writes the metadata
	mirror  *mirror      // may be nil
	head    Snapshot
	objects map[objectKey]object
	macros  []object
	nextID  int64
}

// Open makes an empty lake.
func Open(ctx context.Context, opts Options) (*Lake, error) {
	// Extensions resolve to a local directory, so that nothing reaches the network.
	extensions := filepath.Join(opts.Dir, "extensions")
	connector, err := duckdb.NewConnector("?"+url.Values{
		"autoinstall_known_extensions": {"false"},
		"autoload_known_extensions":    {"false"},
		"custom_extension_repository":  {extensions},
		"extension_directory":          {extensions},
		"secret_directory":             {filepath.Join(opts.Dir, "secrets")},
		"temp_directory":               {filepath.Join(opts.Dir, "spill")},
	}.Encode(), nil)
	if err != nil {
		return nil, fmt.Errorf("open DuckDB: %w", err)
	}
	l := &Lake{
		connector: connector, metaSchema: opts.MetaSchema, head: Snapshot{ID: -1, SchemaVersion: -1},
		pool: pool{keep: opts.KeepWorkers, limit: opts.MaxWorkers, sessions: map[*Session]bool{}},
	}
	if opts.MetadataPool > 0 {
		l.pooler = make(pooler, opts.MetadataPool)
	}
	if l.keeper, err = connect(ctx, connector); err != nil {
		return nil, errors.Join(err, connector.Close())
	}
	if err := l.create(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("create lake: %w", err), l.Close())
	}
	return l, nil
}

func (l *Lake) create(ctx context.Context, opts Options) error {
	if err := l.keeper.exec(ctx, fmt.Sprintf(setup, !opts.Fork)+compat.Definitions()); err != nil {
		return err
	}
	if err := l.createBuiltins(ctx, opts); err != nil {
		return err
	}
	if err := l.createHistory(ctx, opts.Dir); err != nil {
		return err
	}
	if err := errors.Join(l.keeper.exec(ctx, systemTables), l.redefine(ctx, opts.Views)); err != nil {
		return err
	}
	if err := l.record(ctx, writes{catalog: true}); err != nil || opts.MirrorDSN == "" {
		return err
	}
	l.mirror = &mirror{dsn: opts.MirrorDSN, schema: opts.MirrorSchema, log: opts.Logger}
	return l.mirror.reload(ctx, l.keeper)
}

// redefine changes compatibility views, on a connection that sees the built-ins as a session does.
func (l *Lake) redefine(ctx context.Context, views map[string]string) error {
	if len(views) == 0 {
		return nil
	}
	c, err := connect(ctx, l.connector)
	if err != nil {
		return err
	}
	sql := strings.Join(l.ownMacros(), ";")
	for view, query := range views {
		sql += ";" + compat.Redefinition(view, query)
	}
	return errors.Join(c.exec(ctx, sql), c.Close())
}

// Close discards the lake. Its sessions must be closed first.
func (l *Lake) Close() error {
	if l.mirror != nil {
		l.mirror.disconnect()
	}
	return errors.Join(l.pool.close(), l.keeper.Close(), l.connector.Close())
}

// Head returns the newest snapshot, once a commit under way has ended.
func (l *Lake) Head() Snapshot {
	l.gate.RLock()
	defer l.gate.RUnlock()
	return l.head
}
