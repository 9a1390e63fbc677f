package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/config"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/loginguard"
	"github.com/catproxy/catproxy/snapshotcache"
)

// checkLake finds out what the login may run on duckgres and whether --catalog-dsn works, and adds that to r.
func checkLake(ctx context.Context, cfg *config.Config, conn *pgconn.PgConn, r *report) (catalog.Checked, error) {
	log := slog.New(slog.DiscardHandler)
	var watcher *ducklake.Watcher
	var watcherErr error
	if cfg.CatalogDSN != "" {
		guard := loginguard.New(time.Now)
		watcher, watcherErr = ducklake.NewWatcher(cfg.CatalogDSN, cfg.CatalogSchema, guard, log)
		if watcherErr != nil {
			return catalog.Checked{}, usageError{watcherErr}
		}
		defer watcher.Close()
		watcherErr = watcher.Check(ctx)
	}
	service := catalog.NewService(catalog.Options{
		Cache: snapshotcache.Options{
			MaxBytes:     cfg.CacheSize,
			MaxStaleness: cfg.MaxStaleness,
			MaxAge:       cfg.MaxAge,
		},
		Probe:          cfg.Probe,
		Light:          cfg.LightSource,
		SmallLake:      cfg.SmallLake,
		MetadataSchema: cfg.CatalogSchema,
		Watcher:        watcher,
	})
	can, err := service.NewConn(catalog.Identity{}, dialect.Duckgres, directLink{ctx, conn}, log).Check()
	if err != nil {
		return can, fmt.Errorf("cannot find out what the login may run: %w", err)
	}
	if !can.SeesLake {
		r.add("generation", "none")
		r.add("probe", "none")
		reportLosses(can, r)
		return can, nil
	}

	reportAbilities(cfg, can, r)
	switch {
	case watcher == nil && !can.CanReadMetadata:
		r.add("advice", "Set --catalog-dsn to the lake's metadata database, and this login's answers last until DDL.")
	case watcher == nil:
		r.add("advice", "Set --catalog-dsn to the lake's metadata database to make generation checks nearly free.")
	case watcherErr != nil:
		return can, fmt.Errorf("--catalog-dsn cannot be used: %s", oneLine(watcherErr))
	case !can.SameLake:
		return can, errors.New("--catalog-dsn is not this upstream's lake: check the database and --catalog-schema")
	}
	return can, nil
}
