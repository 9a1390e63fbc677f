package catalog

import (
	"cmp"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
	"github.com/catproxy/catproxy/snapshotcache"
)

const (
	cacheSize = 8 << 20

	builtInColumns = `STRUCT(database_name VARCHAR, database_oid BIGINT, schema_name VARCHAR, schema_oid BIGINT, table_name VARCHAR, ` +
		`table_oid BIGINT, "comment" VARCHAR, tags MAP(VARCHAR, VARCHAR), internal BOOLEAN, "temporary" BOOLEAN, has_primary_key BOOLEAN, ` +
		`estimated_size BIGINT, column_count BIGINT, index_count BIGINT, check_constraint_count BIGINT, "sql" VARCHAR)`

	exists  = "select 1 from information_schema.tables where table_schema = $1 and table_name = $2"
	columns = "select column_name from information_schema.columns where table_schema = $1 and table_name = $2"
)

// A world is a Service with a clock, and the lake that its scripted links report.
type world struct {
	*Service
	t   *testing.T
	now time.Time
	// Snapshots from oldest to newest exist. Each has a schema version of its own.
	oldest, newest int64
	// The last commit has these changes_made, by default a macro's, and has touched this table of the schema app.
	changesMade, changedTable string
	views                     []string // are those of app, beside a_view
	usualTables               bool     // information_schema.tables has the stand-in's constants
	// tables and columns count the lake's, and fork is set for the build that fetches their statistics at once.
	tables, columns int
	fork            bool
	// comments names the tables that have one, and audit has what that finds.
	comments, audit [][]string
}

func newWorld(t *testing.T, opts Options) *world {
	w := &world{t: t, now: time.Unix(1, 0), oldest: 1, newest: 1, tables: 1000}
	if opts.Probe == "" {
		opts.Probe = ProbeAuto
	}
	opts.Cache = snapshotcache.Options{MaxBytes: cacheSize, MaxStaleness: time.Minute, MaxAge: time.Hour, Now: func() time.Time { return w.now }}
	w.Service = NewService(opts)
	return w
}

// A client is a Conn over a link that answers as an upstream would.
type client struct {
	*world
	conn   *Conn
	status session.Status

	workers, passthrough bool
	// aheadOfMetadata is not 0 if the metadata tables are those of another lake.
	aheadOfMetadata int64
	// survey has the rows that its DuckDB instance adds to those of a known release.
	survey [][]string
	// temporaries stands for the digest of its temporary macros.
	temporaries string
	// wroteCatalog is what PostgreSQL says of the transaction.
	wroteCatalog bool
	// inBatch is the answer that a batch gives for each table, if that is not the usual one.
	inBatch string
	// failures has the error for each statement that contains a key.
	failures map[string]error
	canceled bool
	onWait   func()
	// onInlined is called for each statement that has a light source in it.
	onInlined func()
	// namesAfterSQL is set if such a statement has a column that is named after its text.
	namesAfterSQL bool

	purposes []string // of the statements since the last question began
	sql      []string
}

func (w *world) connect(traits *dialect.Traits) *client {
	c := &client{world: w, failures: map[string]error{}}
	c.conn = w.NewConn(Identity{User: "sink"}, traits, c, slog.New(slog.DiscardHandler))
	return c
}

// duck returns a client of duckgres whose login's abilities have been found.
func (w *world) duck(workers bool, survey ...[]string) *client {
	c := w.connect(dialect.Duckgres)
	c.workers, c.survey = workers, survey
	c.prepare()
	return c
}

func (c *client) prepare() Decision {
	c.purposes, c.sql = nil, nil
	return c.conn.Decide(session.Question{Topic: session.Preparation, Status: c.status})
}

func (c *client) begin() {
	c.status.Transaction, c.status.Before = session.Open, session.Moment{Time: c.now, Changes: c.Changes()}
	c.status.TransactionNumber++
}

func (c *client) ask(sql string, params ...string) Decision {
	c.purposes, c.sql = nil, nil
	q := session.Question{Status: c.status, Described: true, Bound: true}
	q.Plan, q.WhyUncached, _ = c.conn.PlanOf([]byte(sql), rewrite.MentionsCatalog)
	for _, p := range params {
		q.Params = append(q.Params, []byte(p))
	}
	return c.conn.Decide(q)
}

// read is ask, and also gives the catalog the upstream's answer if it wants that.
func (c *client) read(sql string, params ...string) Report {
	d := c.ask(sql, params...)
	if d.RecordLimit > 0 {
		return d.Forwarded(wire.Reply{Result: rows([]string{"upstream"})})
	}
	return d.Report
}

// want checks a report, and the purposes of the statements that were run for it.
func (c *client) want(got Report, outcome Outcome, purposes string) {
	c.t.Helper()
	if ran := strings.Join(c.purposes, " "); got.Outcome != outcome || ran != purposes {
		c.t.Errorf("got %v (%s) after %q, want %v after %q", got.Outcome, got.WhyUncached, ran, outcome, purposes)
	}
}

func rowDescription(names ...string) []byte {
	var description pgproto3.RowDescription
	for _, name := range names {
		description.Fields = append(description.Fields, pgproto3.FieldDescription{Name: []byte(name)})
	}
	return wire.Encode(&description)
}

const null = "<NULL>"

func rows(all ...[]string) *wire.Result {
	result := &wire.Result{Description: rowDescription("column"), Count: len(all), Complete: wire.SelectComplete(len(all))}
	for _, row := range all {
		var values [][]byte
		for _, value := range row {
			if value == null {
				values = append(values, nil)
			} else {
				values = append(values, []byte(value))
			}
		}
		result.Rows = wire.Append(result.Rows, &pgproto3.DataRow{Values: values})
	}
	return result
}

func serverError(code, message string) error { return wire.ParseError(wire.Error(code, message)) }

func (c *client) note(sql string) error {
	c.sql = append(c.sql, sql)
	for text, err := range c.failures {
		if strings.Contains(sql, text) {
			return err
		}
	}
	return nil
}

var (
	snapshotBounds = regexp.MustCompile(`snapshot_id >= (\d+)(?: AND snapshot_id <= (\d+))?`)
	batchKeys      = regexp.MustCompile(`\((\d+), '[[:xdigit:]]+'`)
	knownRelease   = [][]string{
		{"text of view", "memory", "main", "pg_any", "CREATE VIEW pg_any AS SELECT * FROM duckdb_tables();"},
		{"text of translations", "", "", "", translations()},
		{"plan", "", "", "TABLE_ENTRY", ""},
		{"columns", "", "", builtInColumns, ""},
	}
)

// translations has every catalog relation translated into one view.
func translations() string {
	relations, lookups := planner.Spellings()
	return strings.Repeat("(SELECT 1 FROM memory.main.pg_any) AS catproxy_spelling, ", len(relations)+len(lookups))
}

func (c *client) Run(purpose runner.Purpose, _ int, calls ...wire.Call) []wire.Reply {
	c.purposes = append(c.purposes, string(purpose))
	replies := slices.Repeat([]wire.Reply{{Err: wire.ErrSkipped}}, len(calls))
	for i, call := range calls {
		call.SQL = strings.TrimPrefix(call.SQL, purpose.Comment())
		if replies[i].Err = c.note(call.SQL); replies[i].Err != nil {
			break
		}
		replies[i].Result = c.run(purpose, call)
	}
	return replies
}

func (c *client) run(purpose runner.Purpose, call wire.Call) *wire.Result {
	fingerprint := fmt.Sprintf("%x", fmt.Sprint(c.survey))
	if strings.Contains(call.SQL, "duckdb_sequences") {
		fingerprint += "/" + c.temporaries
	}
	if c.onInlined != nil && strings.Contains(call.SQL, "catproxy_listed") {
		c.onInlined()
	}
	numbers := func(n ...any) *wire.Result { return rows(strings.Fields(fmt.Sprintln(append(n, fingerprint)...))) }
	switch bounds := snapshotBounds.FindStringSubmatch(call.SQL); {
	case call.Manner == wire.Described:
		return c.describe(call)
	case strings.Contains(call.SQL, "AS own_schemas"):
		return c.greeting()
	case call.SQL == ducklake.InstanceRehearsal:
		return rows()
	case strings.Contains(call.SQL, "AS inventory"):
		return numbers(c.tables, c.columns, flag(c.fork))
	case call.SQL == ducklake.SurveyQuery:
		return rows(slices.Concat(knownRelease, c.survey, [][]string{{"fingerprint", "", "", fingerprint, ""}})...)
	case strings.HasSuffix(call.SQL, "AS fingerprint FROM (SELECT 1) AS q"):
		return numbers(1)
	case strings.Contains(call.SQL, ducklake.PinQuery):
		return numbers(c.newest+c.aheadOfMetadata, 1000+c.newest, 5)
	case strings.Contains(call.SQL, ducklake.SnapshotQuery):
		return numbers(c.newest+c.aheadOfMetadata, 0, 0)
	case call.SQL == ducklake.UnusualTables && c.usualTables, call.SQL == ducklake.UnboundViews,
		strings.Contains(call.SQL, "AS plans WHERE"):
		return rows()
	case purpose == runner.ForAudit:
		return rows(append(c.audit, []string{"snapshot", fmt.Sprint(c.tables)}, []string{"columns", fmt.Sprint(c.columns)})...)
	case purpose == runner.ForChanges:
		return c.changes(call.SQL)
	case purpose == runner.ForComments:
		return rows(c.comments...)
	case purpose == runner.ForSettings:
		changed := map[bool]string{false: "f", true: "t"}[c.wroteCatalog && strings.Contains(call.SQL, "xact_tuples")]
		return rows([]string{changed, "pg_catalog", "read committed", "public"})
	case bounds != nil:
		from, _ := strconv.ParseInt(bounds[1], 10, 64)
		to, err := strconv.ParseInt(bounds[2], 10, 64)
		if err != nil {
			to = c.newest
		}
		if from, to = max(from, c.oldest), min(to, c.newest); from > to {
			return rows(make([]string, 6))
		}
		return numbers(from, from, from, to, to, to)
	case strings.Contains(call.SQL, "'' AS oid"):
		var tables [][]string
		for i := range c.tables {
			tables = append(tables, []string{"app", walked(i), ""})
		}
		return rows(tables...)
	case purpose == runner.ForListing:
		var answers [][]string // A listing has no keys, and so no rows.
		for _, key := range batchKeys.FindAllStringSubmatch(call.SQL, -1) {
			answers = append(answers, []string{cmp.Or(c.inBatch, "upstream"), null, key[1]})
		}
		return rows(answers...)
	}
	result := rows([]string{"probe"})
	if c.namesAfterSQL {
		result.Description = rowDescription("EXISTS(SELECT 1 FROM catproxy_view0)")
	}
	return result
}

// walked returns the name of one of the lake's tables.
func walked(i int) string { return fmt.Sprintf("t%04d", i) }

// changes answers the statements of a Step.
func (c *client) changes(sql string) *wire.Result {
	if strings.Contains(sql, "changes_made") {
		return rows([]string{cmp.Or(c.changesMade, "created_scalar_macro:1")})
	}
	bounds := snapshotBounds.FindStringSubmatch(sql)
	from, _ := strconv.Atoi(bounds[1])
	to, _ := strconv.Atoi(bounds[2])
	all := [][]string{{"snapshots", fmt.Sprint(to - from + 1), "", "f", "f"}, {"schema", "1", "app", "f", "f"}, {"relation", "1", "a_view", "f", "t"}}
	if to > from {
		all = append(all, []string{"relation", "1", c.changedTable, "t", "f"})
	}
	for _, view := range c.views {
		all = append(all, []string{"relation", "1", view, "f", "t"})
	}
	return rows(all...)
}

func (c *client) greeting() *wire.Result {
	result := rows([]string{fmt.Sprint(c.newest + c.aheadOfMetadata), fmt.Sprint(flag(c.passthrough)), "", "catproxy"})
	fields := []pgproto3.FieldDescription{{}, {}, {DataTypeOID: pgtype.UUIDOID}, {Name: []byte("$1")}}
	if c.workers {
		fields[3].Name = []byte("'catproxy'")
	}
	result.Description = wire.Encode(&pgproto3.RowDescription{Fields: fields})
	return result
}

// describe names the one column after the arguments, if the upstream has workers.
func (c *client) describe(call wire.Call) *wire.Result {
	name := "column"
	for _, value := range call.Params {
		if c.workers {
			name += " " + sqltext.Quote(string(value))
		}
	}
	return &wire.Result{Description: rowDescription(name)}
}

func (c *client) Wait(done <-chan struct{}, _ time.Duration) bool {
	c.purposes = append(c.purposes, "wait")
	if c.onWait != nil {
		c.onWait()
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (c *client) Deliver() {}

func (c *client) Pause(time.Duration) {}

func (c *client) Canceled() bool { return c.canceled }
