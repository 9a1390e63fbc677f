package catalog

import (
	"errors"
	"strings"
	"time"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// A postgresConn is the upstream of a connection to PostgreSQL. That has no version of its
// catalog, so generations are counted. It needs no probes, since its own lookups are indexed.
type postgresConn struct {
	service  *Service
	run      *runner.Runner
	store    *store
	settings settings
}

// settings is what PostgreSQL has last said of a connection. Asking gets SET LOCAL, savepoints,
// set_config, ALTER ROLE ... SET and whatever a function does right for the price of one statement.
type settings struct {
	key string
	// isolated is set if its transaction reads a snapshot, and private if a name may not reach pg_catalog first.
	isolated, private bool
	asked             time.Time
	status            session.Status // as of then
}

// settingsQuery reads whether unqualified names reach pg_catalog first (they do
// not once there is a temporary schema), the isolation level, and then all that
// can change a catalog answer or its text. That includes the search path as it
// was written, for a schema that it names may yet be created.
var settingsQuery = func() string {
	var b strings.Builder
	b.WriteString("(pg_catalog.current_schemas(true))[1], pg_catalog.current_setting('transaction_isolation'), " +
		"pg_catalog.current_schemas(true), CURRENT_USER, SESSION_USER")
	for name := range strings.FieldsSeq(`search_path client_encoding DateStyle IntervalStyle TimeZone
		extra_float_digits bytea_output lc_monetary standard_conforming_strings backslash_quote escape_string_warning
		array_nulls transform_null_equals quote_all_identifiers row_security client_min_messages`) {
		b.WriteString(", pg_catalog.current_setting('" + name + "')")
	}
	return b.String()
}()

// wroteCatalog is true if the transaction may have written to a system catalog, as DDL
// in a trigger, view or function does. The counts can include an earlier transaction's
// for a few seconds, which only costs speed. The catalogs' OIDs are fixed, and are
// written out because a login may not be allowed to read pg_class.
const wroteCatalog = `CASE WHEN pg_catalog.txid_current_if_assigned() IS NULL THEN false
	WHEN NOT pg_catalog.current_setting('track_counts')::pg_catalog.bool THEN true
	ELSE EXISTS (SELECT FROM pg_catalog.unnest('{826,1213,1214,1247,1249,1255,1259,1260,1261,1262,1417,1418,2224,2328,2396,2600,2601,2602,2603,2604,2605,2606,2607,2608,
		2609,2610,2611,2612,2613,2615,2616,2617,2618,2619,2620,2753,2964,2995,3079,3118,3256,3350,3381,3394,3429,3456,3466,3501,
		3541,3576,3592,3596,3600,3601,3602,3603,3764,6000,6100,6102,6104,6106,6237,6243}'::pg_catalog.oid[]) AS c (oid) WHERE
		pg_catalog.pg_stat_get_xact_tuples_inserted(c.oid) + pg_catalog.pg_stat_get_xact_tuples_updated(c.oid) +
		pg_catalog.pg_stat_get_xact_tuples_deleted(c.oid) > 0) END`

func (c *postgresConn) locate(r *read) place {
	p := place{lifetime: c.service.opts.Cache.MaxAge}
	if why := whyUnshared(r); why != "" {
		return p.unkept(why)
	}
	if c.mustAsk(r) {
		switch changed, err := c.ask(r); {
		case err != nil:
			return p.unkept(reason.Fault)
		case changed:
			return p.unkept(reason.ChangedInTransaction)
		}
	}
	switch {
	case c.settings.private:
		return p.unkept(reason.PrivateState)
	case c.settings.isolated && r.inTransaction():
		return p.unkept(reason.SnapshotUnknown)
	}
	p.settings, p.gen = c.settings.key, c.service.cache.Counted()
	p.since = p.gen
	return c.store.withSlot(r, p, p.gen)
}

func (c *postgresConn) mustAsk(r *read) bool {
	last := &c.settings
	if last.asked.IsZero() || last.status.SettingChanges != r.SettingChanges {
		return true
	}
	ranSince := last.status.Statements != r.Statements
	return ranSince && (r.RanInTransaction || c.service.now().Sub(last.asked) >= c.service.opts.Cache.MaxStaleness)
}

func (c *postgresConn) ask(r *read) (changedCatalog bool, err error) {
	changed, began := "false", c.service.now()
	if r.RanInTransaction {
		changed = wroteCatalog
	}
	result, err := c.run.Query(runner.ForSettings, "SELECT "+changed+", "+settingsQuery)
	if err != nil {
		return false, err
	}
	rows := result.Text()
	if len(rows) != 1 || len(rows[0]) < 4 {
		return false, errors.New("the upstream did not report the connection's settings")
	}
	changedCatalog, firstSchema, isolation, rest := rows[0][0] != "f", rows[0][1], rows[0][2], rows[0][3:]
	if !changedCatalog {
		c.settings = settings{
			key: strings.Join(rest, "\x00"), isolated: isolation != "read committed" && isolation != "read uncommitted",
			private: firstSchema != "pg_catalog", asked: began, status: r.Status,
		}
	}
	return changedCatalog, nil
}

// listingTimeouts last for one transaction, which must not be the client's. A listing can wait for a
// lock on a table that the client did not ask about, or outlast the client's own timeout.
var listingTimeouts = wire.Call{SQL: "SELECT WHERE pg_catalog.set_config('lock_timeout', '20ms', true) IS NULL " +
	"OR pg_catalog.set_config('statement_timeout', '0', true) IS NULL"}

// maxNameLength is the longest name that PostgreSQL compares without cutting it.
const maxNameLength = 63

func (*postgresConn) limits() listingLimits {
	return listingLimits{nameLength: maxNameLength, outsideTransactions: true}
}

func (c *postgresConn) runAsIs(r *read) wire.Reply {
	return c.run.Run(runner.ForListing, r.limit, listingTimeouts, r.withSQL(r.Plan.SQL))
}

// Any change ends a counted generation, so an answer that it has overtaken lands where nobody looks.
func (*postgresConn) recheck(_ *read, p *place) state { return p.state }
func (*postgresConn) holds(*place, state) bool        { return true }

func (*postgresConn) wantsPreparation() bool         { return false }
func (*postgresConn) mayRunAnything() bool           { return false }
func (*postgresConn) moveFor(*read) runner.Move      { return runner.Move{} }
func (*postgresConn) prepare(*read) time.Duration    { return 0 }
func (*postgresConn) examine(_ *read, p place) place { return p }
func (*postgresConn) try(*read, *place) attempt      { return attempt{} }
func (*postgresConn) leave(session.Status) bool      { return false }
func (*postgresConn) foresee(*read) (Decision, bool) { return Decision{}, false }
