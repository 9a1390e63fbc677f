package catalog

import (
	"strings"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
)

// postgresSettings are what PostgreSQL has last said of a connection. catproxy asks, and does not follow
// the statements. That gets SET LOCAL, savepoints, set_config, ALTER ROLE and whatever a function does right.
type postgresSettings struct {
	// key is equal for connections with the same settings.
	key string
	// readsSnapshot is set if a transaction does not see what others commit after its start.
	readsSnapshot bool
	// mayHideCatalog is set if a name is not looked for in pg_catalog first, as with a temporary schema.
	mayHideCatalog bool

	// asked is when PostgreSQL was asked. The two counts are the session's as of then.
	asked                      time.Time
	settingChanges, statements uint64
}

// answerSettings are the settings that can change a catalog answer or its text. The search path counts
// as it was written, because a schema that it names may yet be created.
var answerSettings = []string{
	"search_path", "client_encoding", "DateStyle", "IntervalStyle", "TimeZone", "extra_float_digits",
	"bytea_output", "lc_monetary", "standard_conforming_strings", "backslash_quote", "escape_string_warning",
	"array_nulls", "transform_null_equals", "quote_all_identifiers", "row_security", "client_min_messages",
}

// settingsColumns is a select list. The first schema in which names are looked for comes first, then the
// isolation level. All the rest makes up the key.
var settingsColumns = func() string {
	columns := []string{
		"(pg_catalog.current_schemas(true))[1]",
		"pg_catalog.current_setting('transaction_isolation')",
		"pg_catalog.current_schemas(true)",
		"CURRENT_USER",
		"SESSION_USER",
	}
	for _, name := range answerSettings {
		columns = append(columns, "pg_catalog.current_setting('"+name+"')")
	}
	return strings.Join(columns, ", ")
}()

const (
	// catalogOIDs are those of the system catalogs. They are fixed, and are written out because a login
	// may not be allowed to read pg_class.
	catalogOIDs = "'{826,1213,1214,1247,1249,1255,1259,1260,1261,1262,1417,1418,2224,2328,2396," +
		"2600,2601,2602,2603,2604,2605,2606,2607,2608,2609,2610,2611,2612,2613,2615,2616,2617,2618,2619,2620," +
		"2753,2964,2995,3079,3118,3256,3350,3381,3394,3429,3456,3466,3501,3541,3576,3592,3596," +
		"3600,3601,3602,3603,3764,6000,6100,6102,6104,6106,6237,6243}'::pg_catalog.oid[]"

	// rowsWritten counts what the transaction has written to the catalog c. For a few seconds it can
	// include an earlier transaction's writes, which only costs speed.
	rowsWritten = "pg_catalog.pg_stat_get_xact_tuples_inserted(c.oid) + " +
		"pg_catalog.pg_stat_get_xact_tuples_updated(c.oid) + " +
		"pg_catalog.pg_stat_get_xact_tuples_deleted(c.oid)"

	// wroteCatalog is true if the transaction may have written to a system catalog, as DDL in a trigger,
	// a view or a function does. One without an ID has written nothing. Without counts, any write may be DDL.
	wroteCatalog = `CASE
		WHEN pg_catalog.txid_current_if_assigned() IS NULL THEN false
		WHEN NOT pg_catalog.current_setting('track_counts')::pg_catalog.bool THEN true
		ELSE EXISTS (SELECT FROM pg_catalog.unnest(` + catalogOIDs + `) AS c (oid) WHERE ` + rowsWritten + ` > 0)
	END`
)

// findSettings brings c.settings up to date. If it cannot, it says why the read is not cached.
func (c *postgresConn) findSettings(r *request.Read) reason.Reason {
	if c.settingsStillHold(r) {
		return ""
	}
	asked := c.store.Cache.Now()
	mayHaveWritten := "false"
	if r.RanInTransaction {
		mayHaveWritten = wroteCatalog
	}
	result, err := c.run.Query(runner.ForSettings, "SELECT "+mayHaveWritten+", "+settingsColumns)
	if err != nil {
		return reason.Fault
	}
	rows := result.Text()
	if len(rows) != 1 || len(rows[0]) < 4 {
		return reason.Fault
	}
	hasWritten := rows[0][0]
	firstSchema := rows[0][1]
	isolation := rows[0][2]
	rest := rows[0][3:]
	if hasWritten != "f" {
		return reason.ChangedInTransaction
	}
	c.settings = postgresSettings{
		key:            strings.Join(rest, "\x00"),
		readsSnapshot:  isolation != "read committed" && isolation != "read uncommitted",
		mayHideCatalog: firstSchema != "pg_catalog",
		asked:          asked,
		settingChanges: r.SettingChanges,
		statements:     r.Statements,
	}
	return ""
}

// settingsStillHold reports whether PostgreSQL need not be asked again.
func (c *postgresConn) settingsStillHold(r *request.Read) bool {
	last := &c.settings
	switch {
	case last.asked.IsZero() || last.settingChanges != r.SettingChanges:
		return false
	case last.statements == r.Statements:
		return true
	}
	// Any statement since can have changed a setting or the catalog, by way of a function or a trigger.
	// Its own transaction has to see that at once. Otherwise it may take --max-staleness.
	return !r.RanInTransaction && c.store.Cache.Now().Sub(last.asked) < c.service.flags.MaxStaleness
}
