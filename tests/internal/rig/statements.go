package rig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/tests/harness"
)

// The sink's two catalog reads.
const (
	ExistsSQL  = "select 1 from information_schema.tables where table_schema = $1 and table_name = $2 limit 1"
	ColumnsSQL = "select column_name from information_schema.columns where table_schema = $1 and table_name = $2"
)

// Expand fills in the schema's name for each @.
func (r *Rig) Expand(text string) string { return strings.ReplaceAll(text, "@", r.Schema) }

// ExpandAll is [Rig.Expand] for each of texts.
func (r *Rig) ExpandAll(texts []string) []string {
	expanded := make([]string, len(texts))
	for i, text := range texts {
		expanded[i] = r.Expand(text)
	}
	return expanded
}

// Run runs statements that must succeed.
func (r *Rig) Run(s *harness.Session, sql ...string) {
	r.T.Helper()
	for _, statement := range sql {
		if err := s.Try(r.Expand(statement)).Err(); err != nil {
			r.T.Fatalf("%.200s: %v", statement, err)
		}
	}
}

// Outside runs statements behind the proxy's back.
func (r *Rig) Outside(sql ...string) {
	r.T.Helper()
	r.Run(r.Direct, sql...)
}

// Try runs a statement that may fail, as by [harness.Session.Try].
func (r *Rig) Try(s *harness.Session, sql string, params ...string) harness.Replies {
	r.T.Helper()
	return s.Try(r.Expand(sql), r.ExpandAll(params)...)
}

// Start sends a statement, and returns a function that waits for its replies.
func (r *Rig) Start(s *harness.Session, sql string, params ...string) (finish func() harness.Replies) {
	r.T.Helper()
	r.Must(s.Send(harness.Extended(r.Expand(sql), r.ExpandAll(params)...)...))
	return func() harness.Replies {
		r.T.Helper()
		replies, err := s.ReceiveUntil(1, 'Z')
		r.Must(err)
		return replies
	}
}

// CreateTables makes @.t0 and so on, each with a column of its own, in one commit.
func (r *Rig) CreateTables(n int) {
	r.T.Helper()
	r.Outside("BEGIN")
	for i := range n {
		r.Outside(fmt.Sprintf("CREATE TABLE @.t%d (c%[1]d bigint, id bigint)", i))
	}
	r.Outside("COMMIT")
}

// Same runs a statement on s and directly, and expects the same replies.
func (r *Rig) Same(s *harness.Session, sql string, params ...string) harness.Replies {
	r.T.Helper()
	return r.SameAs(r.Direct, s, sql, params...)
}

// SameAs is [Rig.Same] with a direct connection that the test has prepared.
func (r *Rig) SameAs(direct, s *harness.Session, sql string, params ...string) harness.Replies {
	r.T.Helper()
	got := r.Try(s, sql, params...)
	r.Equal(fmt.Sprintf("%s %q", sql, params), got, r.Try(direct, sql, params...))
	return got
}

// Equal compares the replies to a statement, and their order if it asks for one.
func (r *Rig) Equal(statement string, got, want harness.Replies) {
	r.T.Helper()
	if !strings.Contains(strings.ToLower(statement), "order by") {
		got, want = got.Sorted(), want.Sorted()
	}
	if !got.Equal(want) {
		r.T.Errorf("%s\nthrough the proxy:\n%.1500s\ndirectly:\n%.1500s", statement, got, want)
	}
}

// WantExists checks what the sink's existence check says of a table in @.
func (r *Rig) WantExists(s *harness.Session, table string, want bool) {
	r.T.Helper()
	replies := r.Try(s, ExistsSQL, "@", table)
	if got := len(replies.Rows()) == 1; got != want || replies.Err() != nil {
		r.T.Errorf("%s exists: got %t (error %v), want %t", table, got, replies.Err(), want)
	}
}

// WantColumns checks the columns of a table in @, which want has in alphabetical order.
func (r *Rig) WantColumns(s *harness.Session, table, want string) {
	r.T.Helper()
	replies := r.Try(s, ColumnsSQL, "@", table)
	if got := FirstColumn(replies); got != want || replies.Err() != nil {
		r.T.Errorf("columns of %s: got %q (error %v), want %q", table, got, replies.Err(), want)
	}
}

// FirstColumn returns the first value of each row, sorted and joined by spaces.
func FirstColumn(replies harness.Replies) string {
	var values []string
	for _, row := range replies.Rows() {
		values = append(values, row[0])
	}
	slices.Sort(values)
	return strings.Join(values, " ")
}
