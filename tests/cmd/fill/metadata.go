package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
)

// inMetadata has write change the lake's metadata database, behind DuckLake's back.
func inMetadata(ctx context.Context, lake *pgx.Conn, dsn string, write func(catalog *pgx.Conn) error) (err error) {
	catalog, err := pgx.Connect(ctx, dsn)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, catalog.Close(ctx)) }()

	if err := checkSameLake(ctx, lake, catalog); err != nil {
		return err
	}
	if err := write(catalog); err != nil {
		return err
	}
	_, err = catalog.Exec(ctx, "VACUUM ANALYZE")
	return err
}

// checkSameLake keeps a mistaken DSN from damaging another lake's metadata.
func checkSameLake(ctx context.Context, lake, catalog *pgx.Conn) error {
	const newestTable = "SELECT table_uuid::text FROM %sducklake_table ORDER BY table_id DESC LIMIT 1"
	var want, got string
	if err := lake.QueryRow(ctx, fmt.Sprintf(newestTable, meta)).Scan(&want); err != nil {
		return err
	}
	if err := catalog.QueryRow(ctx, fmt.Sprintf(newestTable, "")).Scan(&got); err != nil {
		return fmt.Errorf("read DuckLake's metadata in %s: %w", harness.CatalogEnv, err)
	}
	if got != want {
		return fmt.Errorf("%s is the metadata of another lake than %s", harness.CatalogEnv, harness.DuckgresEnv)
	}
	return nil
}
