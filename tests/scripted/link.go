package scripted

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file makes a Client a [runner.Link]. It recognises catproxy's statements by their purposes and words.

// usualAnswer is the one value of every answer that the upstream gives directly, or in a batch.
const usualAnswer = "upstream"

const tablesColumns = `STRUCT(database_name VARCHAR, database_oid BIGINT, schema_name VARCHAR, schema_oid BIGINT, ` +
	`table_name VARCHAR, table_oid BIGINT, "comment" VARCHAR, tags MAP(VARCHAR, VARCHAR), internal BOOLEAN, ` +
	`"temporary" BOOLEAN, has_primary_key BOOLEAN, estimated_size BIGINT, column_count BIGINT, index_count BIGINT, ` +
	`check_constraint_count BIGINT, "sql" VARCHAR)`

var (
	snapshotBounds = regexp.MustCompile(`snapshot_id >= (\d+)(?: AND snapshot_id <= (\d+))?`)
	batchKeys      = regexp.MustCompile(`\((\d+), '[[:xdigit:]]+'`)

	// knownRelease has the rows of every survey. Its one view stands for all catalog relations.
	knownRelease = [][]string{
		{"text of view", "memory", "main", "pg_any", "CREATE VIEW pg_any AS SELECT * FROM duckdb_tables();"},
		{"text of translations", "", "", "", translations()},
		{"plan", "", "", "TABLE_ENTRY", ""},
		{"columns", "", "", tablesColumns, ""},
	}
)

func translations() string {
	relations, lookups := planner.Spellings()
	return strings.Repeat("(SELECT 1 FROM memory.main.pg_any) AS catproxy_spelling, ", len(relations)+len(lookups))
}

// Run implements [runner.Link].
func (c *Client) Run(purpose runner.Purpose, _ int, calls ...wire.Call) []wire.Reply {
	c.Purposes = append(c.Purposes, string(purpose))
	if c.OnRun != nil {
		c.OnRun(purpose)
	}
	replies := slices.Repeat([]wire.Reply{{Err: wire.ErrSkipped}}, len(calls))
	for i, call := range calls {
		call.SQL = strings.TrimPrefix(call.SQL, purpose.Comment())
		c.SQL = append(c.SQL, call.SQL)
		if err := c.failureOf(call.SQL); err != nil {
			replies[i].Err = err
			break
		}
		replies[i] = wire.Reply{Result: c.resultOf(purpose, call)}
	}
	return replies
}

func (c *Client) failureOf(sql string) error {
	for text, err := range c.Failures {
		if strings.Contains(sql, text) {
			return err
		}
	}
	return nil
}

func (c *Client) resultOf(purpose runner.Purpose, call wire.Call) *wire.Result {
	sql := call.SQL
	has := func(words string) bool { return strings.Contains(sql, words) }
	if c.OnInlined != nil && has("catproxy_listed") {
		c.OnInlined()
	}
	switch {
	case call.Manner == wire.Described:
		return c.description(call)
	case has("AS own_schemas"):
		return c.greeting(sql)
	case sql == ducklake.InstanceRehearsal, c.findsNoObstacle(sql):
		return Rows()
	case has("AS inventory"):
		return c.inventory(sql)
	case sql == ducklake.SurveyQuery:
		fingerprint := [][]string{{"fingerprint", "", "", c.fingerprint(sql), ""}}
		return Rows(slices.Concat(knownRelease, c.Survey, fingerprint)...)
	case strings.HasSuffix(sql, "AS fingerprint FROM (SELECT 1) AS q"):
		return c.numbers(sql, 1)
	case has(ducklake.PinQuery):
		return c.numbers(sql, c.Newest+c.AheadOfMetadata, 1000*(1+c.Reloads)+c.Newest, 5)
	case has(ducklake.SnapshotQuery):
		return c.numbers(sql, c.Newest+c.AheadOfMetadata, 0, 0)
	case purpose == runner.ForAudit:
		return Rows([]string{"snapshot", fmt.Sprint(c.TableCount)})
	case sql == ducklake.ListedViews:
		return Rows([]string{"app", "a_view"})
	case purpose == runner.ForChanges:
		return c.changes(sql)
	case purpose == runner.ForComments:
		return Rows(c.Comments...)
	case purpose == runner.ForSettings:
		return c.settings(sql)
	case snapshotBounds.MatchString(sql):
		return c.history(sql)
	case has("'' AS oid"), has("SELECT n.nspname, c.relname, c.oid"):
		return c.tables()
	case purpose == runner.ForListing:
		return c.batch(sql)
	}
	result := Rows([]string{"probe"})
	if c.NamesAfterSQL {
		result.Description = describing("EXISTS(SELECT 1 FROM catproxy_view0)")
	}
	return result
}

// findsNoObstacle reports whether a statement is one that has a row only if something stands in catproxy's way.
func (c *Client) findsNoObstacle(sql string) bool {
	metadata := ducklake.Metadata{InPostgres: true}
	version := ducklake.Version{Metadata: metadata, Snapshot: c.Newest, Audit: &ducklake.Audit{}}
	switch sql {
	case ducklake.UnusualTables:
		return c.UsualTables
	case ducklake.UnboundViews, ducklake.SchemasOfOneName, version.RowCountsInDoubt():
		return true
	}
	duplicateNames, _, _ := strings.Cut(ducklake.RelationsOfOneName([]string{"any"}).SQL, "$1")
	return strings.Contains(sql, "AS plans WHERE") || strings.HasPrefix(sql, duplicateNames)
}

// fingerprint returns the short one, unless the statement asks for the full one.
func (c *Client) fingerprint(sql string) string {
	short := fmt.Sprintf("%x", fmt.Sprint(c.Survey))
	if strings.Contains(sql, "duckdb_sequences") {
		return short + "/" + c.Temporaries
	}
	return short
}

// numbers returns one row of them. It ends in the fingerprint, in case that has ridden with the statement.
func (c *Client) numbers(sql string, numbers ...any) *wire.Result {
	row := strings.Fields(fmt.Sprintln(numbers...))
	return Rows(append(row, c.fingerprint(sql)))
}

func (c *Client) inventory(sql string) *wire.Result {
	const rehearsed = "1"
	var identity ducklake.Identity
	if strings.Contains(sql, "pg_postmaster_start_time") {
		identity = c.identity()
	}
	counts := strings.Fields(fmt.Sprintln(c.TableCount, oneIf(c.Fork)))
	return Rows(append(counts, rehearsed, identity.Origin, identity.Started))
}

// identity returns the client's Lake, in a form that is never the zero Identity.
func (c *Client) identity() ducklake.Identity {
	return ducklake.Identity{Origin: "origin " + c.Lake.Origin, Started: "started " + c.Lake.Started}
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// boundsIn returns the first and the last snapshot that a statement asks about.
func (c *Client) boundsIn(sql string) (from, to int64) {
	bounds := snapshotBounds.FindStringSubmatch(sql)
	from, _ = strconv.ParseInt(bounds[1], 10, 64)
	to, err := strconv.ParseInt(bounds[2], 10, 64)
	if err != nil {
		return from, c.Newest
	}
	return from, to
}

func (c *Client) history(sql string) *wire.Result {
	from, to := c.boundsIn(sql)
	from = max(from, c.Oldest)
	to = min(to, c.Newest)
	row := make([]string, 6)
	if from <= to {
		row = strings.Fields(fmt.Sprintln(from, c.schemaVersionOf(from), from, to, c.schemaVersionOf(to), to))
	}
	if strings.Contains(sql, "AS origin") {
		row = append(row, c.identity().Origin, c.identity().Started)
	}
	return Rows(append(row, c.fingerprint(sql)))
}

func (c *Client) schemaVersionOf(snapshot int64) int64 { return min(snapshot, c.Newest-c.DataCommits) }

// changes answers the statements of [ducklake.Metadata.Step]. The lake has one view, a_view.
func (c *Client) changes(sql string) *wire.Result {
	if strings.Contains(sql, "changes_made") {
		return Rows([]string{cmp.Or(c.ChangesMade, "created_scalar_macro:1")})
	}
	from, to := c.boundsIn(sql)
	rows := [][]string{
		{"snapshots", fmt.Sprint(to - from + 1), "", "f", "f"},
		{"schema", "1", "app", "f", "f"},
		{"relation", "1", "a_view", "f", "t"},
	}
	if to > from {
		rows = append(rows, []string{"relation", "1", c.ChangedTable, "t", "f"})
	}
	return Rows(rows...)
}

func (c *Client) settings(sql string) *wire.Result {
	hasWritten := "f"
	if c.WroteCatalog && strings.Contains(sql, "xact_tuples") {
		hasWritten = "t"
	}
	return Rows([]string{hasWritten, "pg_catalog", "read committed", "public"})
}

// tables lists those of the lake, with their schemas and OIDs.
func (c *Client) tables() *wire.Result {
	var rows [][]string
	for i := range c.TableCount {
		rows = append(rows, []string{"app", Table(i), OID(i)})
	}
	return Rows(rows...)
}

// OID returns that of one of the lake's tables.
func OID(i int) string { return fmt.Sprint(20000 + i) }

// batch gives one row for each of a batch's tables. A listing has no keys in its text, and so gets no rows.
func (c *Client) batch(sql string) *wire.Result {
	var rows [][]string
	for _, key := range batchKeys.FindAllStringSubmatch(sql, -1) {
		rows = append(rows, []string{cmp.Or(c.InBatch, usualAnswer), null, key[1]})
	}
	return Rows(rows...)
}

func (c *Client) greeting(sql string) *wire.Result {
	result := Rows([]string{
		fmt.Sprint(c.Newest + c.AheadOfMetadata), fmt.Sprint(oneIf(c.Passthrough)), "", "catproxy", c.fingerprint(sql),
	})
	fields := []pgproto3.FieldDescription{{}, {}, {DataTypeOID: pgtype.UUIDOID}, {Name: []byte("$1")}}
	if c.Workers {
		fields[3].Name = []byte("'catproxy'")
	}
	result.Description = wire.Encode(&pgproto3.RowDescription{Fields: fields})
	return result
}

// description has one column. A control plane names it after the arguments.
func (c *Client) description(call wire.Call) *wire.Result {
	name := "column"
	if c.Workers {
		for _, value := range call.Params {
			name += " " + sqltext.Quote(string(value))
		}
	}
	return &wire.Result{Description: describing(name)}
}

// Wait implements [runner.Link]. It never blocks.
func (c *Client) Wait(done <-chan struct{}, _ time.Duration) bool {
	c.Purposes = append(c.Purposes, "wait")
	if c.OnWait != nil {
		c.OnWait()
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Deliver implements [runner.Link].
func (*Client) Deliver() {}

// Pause implements [runner.Link].
func (*Client) Pause(time.Duration) {}

// Canceled implements [runner.Link].
func (c *Client) Canceled() bool { return c.IsCanceled }
