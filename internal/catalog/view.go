package catalog

import (
	"errors"
	"strings"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
)

// A view is how one connection sees the catalog.
type view struct {
	// settings and worker are equal for connections of one login that get equal answers.
	settings, worker string
	// instance is set for an answer that is kept for this connection alone. It names the connection,
	// and either the catalog that it has loaded or a stretch.
	instance string
	// unknown is set if the worker could not be surveyed.
	unknown bool
	// survey is nil if none could be taken.
	survey *ducklake.Survey
	// collates is set if names that differ may compare as equal.
	collates bool
	// isolated is set if its transactions read a snapshot.
	isolated bool
}

// viewLake sets the view of a connection to duckgres, or says why it has none.
func (t *task) viewLake() reason.Reason {
	if t.can = t.abilities(); !t.can.lake {
		return reason.NoLake
	}
	if t.Plan.Reach.Comments {
		t.login.readsComments.note(t.now())
	}
	if t.scans() && t.can.light && t.lightRefusal(t.Plan.Reach) == "" && !t.escalated() && !hasStandIns(t.Plan) {
		t.escalate() // as the light source would, and then the worker would need a second survey
	}
	t.view = view{settings: t.SettingsKey, survey: t.can.survey, collates: t.Collates, isolated: true}
	if t.Plan.Reach.Cheap && t.cheapReads < maxCheapReads && !t.opts.Shadow && !t.ready() {
		return reason.CheapRead
	}
	if (t.can.workers || t.Private) && !t.viewWorker() {
		t.view.unknown = true
		return reason.Fault
	}
	return ""
}

// maxCheapReads is how many reads that cost the upstream next to nothing a connection has to
// send, before it is worth running anything in order to serve them.
const maxCheapReads = 3

// ready reports whether the cache can be looked in without a survey or a read of the generation.
func (t *task) ready() bool {
	_, current := t.login.lake.Current()
	return (current || !t.can.history || t.watcherTrusted()) && (!t.can.workers || !t.needsSurvey())
}

// askedSettings is what PostgreSQL has last said of a connection. Asking gets SET
// LOCAL, savepoints, set_config, ALTER ROLE ... SET and whatever a function does
// right for the price of one statement.
type askedSettings struct {
	view    view
	private bool
	asked   time.Time
	status  session.Status // as of then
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
// for a few seconds, which only costs speed. OIDs below 10000 are the built-in ones.
const wroteCatalog = `CASE WHEN pg_catalog.txid_current_if_assigned() IS NULL THEN false
	WHEN NOT pg_catalog.current_setting('track_counts')::pg_catalog.bool THEN true
	ELSE EXISTS (SELECT FROM ONLY pg_catalog.pg_class AS c WHERE c.oid < 10000::pg_catalog.oid AND c.relkind = 'r' AND
		pg_catalog.pg_stat_get_xact_tuples_inserted(c.oid) + pg_catalog.pg_stat_get_xact_tuples_updated(c.oid) +
		pg_catalog.pg_stat_get_xact_tuples_deleted(c.oid) > 0) END`

// viewPostgres sets the view of a connection to PostgreSQL, or says why it has none.
func (t *task) viewPostgres() reason.Reason {
	s := &t.settings
	ranSince := s.status.Statements != t.Statements
	if s.asked.IsZero() || s.status.SettingChanges != t.SettingChanges ||
		ranSince && (t.RanInTransaction || t.now().Sub(s.asked) >= t.opts.Cache.MaxStaleness) {
		switch changed, err := t.askSettings(); {
		case err != nil:
			return reason.Fault
		case changed:
			return reason.ChangedInTransaction
		}
	}
	if t.view = s.view; s.private {
		return reason.PrivateState
	}
	return ""
}

func (t *task) askSettings() (changedCatalog bool, err error) {
	changed, began := "false", t.now()
	if t.RanInTransaction {
		changed = wroteCatalog
	}
	result, err := t.query(ForSettings, "SELECT "+changed+", "+settingsQuery)
	if err != nil {
		return false, err
	}
	rows := result.Text()
	if len(rows) != 1 || len(rows[0]) < 4 {
		return false, errors.New("the upstream did not report the connection's settings")
	}
	changedCatalog, firstSchema, isolation, rest := rows[0][0] != "f", rows[0][1], rows[0][2], rows[0][3:]
	if !changedCatalog {
		t.settings = askedSettings{
			view:    view{settings: strings.Join(rest, "\x00"), isolated: isolation != "read committed" && isolation != "read uncommitted"},
			private: firstSchema != "pg_catalog", asked: began, status: t.Status,
		}
	}
	return changedCatalog, nil
}
