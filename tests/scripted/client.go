package scripted

import (
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A Client plays the session's part towards its Conn, and the upstream's part on that Conn's link.
type Client struct {
	*World
	Conn   *catalog.Conn
	Status session.Status

	// Workers is set for a control plane.
	Workers bool
	// Passthrough is set if the login sees DuckDB's own catalog views.
	Passthrough bool
	// Lake says where the client's metadata tables are. All lakes of a World have the same contents.
	Lake ducklake.Identity
	// AheadOfMetadata is not 0 if the metadata tables are those of another lake.
	AheadOfMetadata int64
	// Survey has the rows that the client's DuckDB instance adds to those of a known release.
	Survey [][]string
	// Reloads counts how often its instance has loaded the same version of the catalog again, with other OIDs.
	Reloads int64
	// Temporaries stands for the digest of its temporary macros.
	Temporaries string
	// WroteCatalog is what PostgreSQL says of the transaction.
	WroteCatalog bool
	// InBatch is the answer that a batch gives for each table, if that is not the usual one.
	InBatch string
	// NamesAfterSQL is set if a statement with a light source in it has a column that is named after its text.
	NamesAfterSQL bool
	// Failures has the error for each statement that contains a key.
	Failures map[string]error
	// IsCanceled is set once the client has asked to cancel its statement.
	IsCanceled bool

	// OnRun is called for each round trip.
	OnRun func(runner.Purpose)
	// OnWait is called when the Conn waits for another.
	OnWait func()
	// OnInlined is called for each statement that has a light source in it.
	OnInlined func()

	// Purposes has one for each round trip since the last question began, and "wait" for each wait.
	Purposes []string
	// SQL has the statements of those round trips.
	SQL []string
}

// Decide asks the Conn a question in the client's present state.
func (c *Client) Decide(q session.Question) catalog.Decision {
	c.Purposes = nil
	c.SQL = nil
	q.Status = c.Status
	return c.Conn.Decide(q)
}

// Prepare gives the Conn its chance before a BEGIN.
func (c *Client) Prepare() catalog.Decision {
	return c.Decide(session.Question{Topic: session.Preparation})
}

// Begin begins a transaction.
func (c *Client) Begin() {
	c.Status.Transaction = session.Open
	c.Status.Before = session.Moment{Time: c.Now, Changes: c.Conn.Changes()}
	c.Status.TransactionNumber++
}

// RunDDL announces a change as the session does for DDL. It changes nothing in the lake.
func (c *Client) RunDDL(change *footprint.Change) {
	c.Conn.BeginChange(change)
	c.Conn.EndChange(change)
}

// Ask asks about a read in the extended protocol.
func (c *Client) Ask(sql string, params ...string) catalog.Decision {
	q := session.Question{Described: true, Bound: true}
	q.Plan, q.WhyUncached, _ = c.Conn.PlanOf([]byte(sql), rewrite.MentionsCatalog)
	for _, param := range params {
		q.Params = append(q.Params, []byte(param))
	}
	return c.Decide(q)
}

// Read is like Ask, but also gives the Conn the upstream's answer if it wants that.
func (c *Client) Read(sql string, params ...string) outcome.Report {
	return Finish(c.Ask(sql, params...))
}

// Finish carries a decision out, and returns its final report.
func Finish(d catalog.Decision) outcome.Report {
	if d.RecordLimit > 0 {
		return d.Forwarded(wire.Reply{Result: Rows([]string{usualAnswer})})
	}
	return d.Report
}

// Want checks a report's outcome, and the purposes of the statements that were run for it.
func (c *Client) Want(got outcome.Report, want outcome.Outcome, purposes string) {
	c.t.Helper()
	ran := strings.Join(c.Purposes, " ")
	if got.Outcome != want || ran != purposes {
		c.t.Errorf("got %v (%s) after %q, want %v after %q", got.Outcome, got.WhyUncached, ran, want, purposes)
	}
}

// Ran reports whether a statement has been run for some purpose since the last question began.
func (c *Client) Ran(purpose runner.Purpose) bool {
	return slices.Contains(c.Purposes, string(purpose))
}

// Waited reports whether the Conn has waited for another since the last question began.
func (c *Client) Waited() bool { return slices.Contains(c.Purposes, "wait") }
