package lake

import (
	"context"
	"database/sql/driver"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// mirrorTimeout bounds how long a stuck PostgreSQL can hold up the lake.
const mirrorTimeout = 30 * time.Second

// mirror keeps a copy of the metadata tables in PostgreSQL.
type mirror struct {
	dsn, schema string
	log         *slog.Logger
	conn        *pgconn.PgConn // nil while the copy is out of date
}

// apply repeats a change that source has committed. The lake outlives an
// outage of PostgreSQL: the first change after it copies everything anew.
func (m *mirror) apply(ctx context.Context, sql string, source conn) {
	ctx, cancel := context.WithTimeout(ctx, mirrorTimeout)
	defer cancel()
	if m.conn != nil && m.conn.Exec(ctx, sql).Close() == nil {
		return
	}
	if err := m.reload(ctx, source); err != nil {
		m.log.Warn("metadata mirror is out of date", "error", err)
	}
}

// reload connects anew and replaces the whole copy in one transaction.
func (m *mirror) reload(ctx context.Context, source conn) error {
	m.disconnect()
	var s script
	s.add("CREATE SCHEMA IF NOT EXISTS %s; SET search_path = %[1]s", sqltext.QuoteName(m.schema))
	for table, columns := range metaTables {
		s.add("CREATE TABLE IF NOT EXISTS %s (%s); DELETE FROM %[1]s", table, columns)
		var rows []string
		err := source.each(ctx, "SELECT COLUMNS(*)::VARCHAR FROM "+table, func(row []driver.Value) {
			values := make([]string, len(row))
			for i, v := range row {
				if values[i] = "NULL"; v != nil {
					values[i] = sqltext.QuoteString(v.(string))
				}
			}
			rows = append(rows, strings.Join(values, ", "))
		})
		if err != nil {
			return fmt.Errorf("read %s: %w", table, err)
		}
		s.insert(table, rows)
	}
	s.add("CREATE UNIQUE INDEX IF NOT EXISTS ducklake_snapshot_pkey ON ducklake_snapshot (snapshot_id)")

	var err error
	if m.conn, err = pgconn.Connect(ctx, m.dsn); err != nil {
		return fmt.Errorf("connect to metadata mirror: %w", err)
	}
	if err := m.conn.Exec(ctx, strings.Join(s, ";\n")).Close(); err != nil {
		m.disconnect()
		return fmt.Errorf("fill metadata mirror: %w", err)
	}
	return nil
}

func (m *mirror) disconnect() {
	if m.conn != nil {
		_ = m.conn.Close(context.Background()) // nothing is left to lose
		m.conn = nil
	}
}
