package dialect

import (
	"errors"
	"strings"
	"time"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// postgres asks the server for the connection's settings instead of working them
// out. That gets SET LOCAL, savepoints, set_config, ALTER ROLE ... SET and
// whatever a function does right for the price of one statement.
type postgres struct {
	recheck time.Duration
	now     func() time.Time

	tx Transaction

	view    View
	read    time.Time
	stale   bool // a statement may have changed the settings since view was read
	touched bool // and the end of this transaction may change them back
	used    bool // a statement has run since, and could hide a change in a trigger
}

// settingsQuery reads whether unqualified names reach pg_catalog first (they do
// not once there is a temporary schema), the isolation level, and then all that
// can change a catalog answer or its text. That includes the search path as it
// was written, for a schema that it names may yet be created.
var settingsQuery = func() string {
	var b strings.Builder
	b.WriteString("SELECT (pg_catalog.current_schemas(true))[1], pg_catalog.current_setting('transaction_isolation'), " +
		"pg_catalog.current_schemas(true), CURRENT_USER, SESSION_USER")
	for name := range strings.FieldsSeq(`search_path client_encoding DateStyle IntervalStyle TimeZone
		extra_float_digits bytea_output lc_monetary standard_conforming_strings backslash_quote escape_string_warning
		array_nulls transform_null_equals quote_all_identifiers row_security client_min_messages`) {
		b.WriteString(", pg_catalog.current_setting('" + name + "')")
	}
	return b.String()
}()

func (p *postgres) Ran(o Outcome) {
	p.used = p.used || o.Effect != rewrite.MentionsCatalog
	if o.Effect.Has(rewrite.Sets | Postgres.Changes) {
		p.stale, p.touched = true, true
	}
	switch {
	case o.Failed || o.Effect.Has(rewrite.Ends|rewrite.Steers):
		p.tx = Doubtful // until the ReadyForQuery
		p.stale = p.stale || p.touched
	case o.Effect.Has(rewrite.Begins):
		p.tx = Open
	}
}

func (p *postgres) Ready(status byte) {
	switch status {
	case wire.Idle:
		p.tx, p.stale, p.touched = None, p.stale || p.touched, false
	case wire.InTransaction:
		p.tx = Open
	default:
		p.tx = Doubtful
	}
}

func (p *postgres) Transaction() Transaction { return p.tx }

func (p *postgres) View(run Runner) (View, error) {
	if !p.stale && (!p.used || p.now().Sub(p.read) < p.recheck) {
		return p.view, nil
	}
	began := p.now()
	result, err := run(settingsQuery)
	if err != nil {
		return View{}, err
	}
	rows := result.Text()
	if len(rows) != 1 || len(rows[0]) < 3 {
		return View{}, errors.New("the upstream did not report the connection's settings")
	}
	firstSchema, isolation, rest := rows[0][0], rows[0][1], rows[0][2:]
	p.view = View{
		Key:      strings.Join(rest, "\x00"),
		Private:  firstSchema != "pg_catalog",
		Isolated: isolation != "read committed" && isolation != "read uncommitted",
	}
	p.read, p.stale, p.used = began, false, false
	return p.view, nil
}
