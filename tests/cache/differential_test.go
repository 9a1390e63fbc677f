package cache

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// A treatment is what catproxy does with a statement, as seen from the upstream.
type treatment string

const (
	probed treatment = "probed" // never sent, and nothing is scanned; in a transaction, light
	light  treatment = "light"  // run over the light source when cold
	cached treatment = "cached" // sent when cold, over the light source or not
	passed treatment = "passed" // sent every time, over the light source or not
)

// A way is one of the ways in which a client can run a statement.
type way struct {
	name     string
	messages func(sql string, params []string) []harness.Message
}

var (
	simple = way{"simple", func(sql string, params []string) []harness.Message {
		return []harness.Message{harness.Query(inline(sql, params))}
	}}
	extended = way{"extended", func(sql string, params []string) []harness.Message {
		return harness.Extended(sql, params...)
	}}
	// inBinary is how pgx and asyncpg run a statement.
	inBinary = way{"prepared, in binary", func(sql string, params []string) []harness.Message {
		formats := make([]int16, len(params))
		for i, p := range params {
			isNumber := p != "" && strings.Trim(p, "0123456789") == ""
			isText := !isNumber && !strings.ContainsAny(p, "{0") || strings.HasPrefix(p, "test_")
			if isText { // Arrays and numbers are not their text.
				formats[i] = 1
			}
		}
		return []harness.Message{
			&pgproto3.Parse{Name: "s", Query: sql}, &pgproto3.Describe{ObjectType: 'S', Name: "s"}, &pgproto3.Sync{},
			&pgproto3.Bind{
				PreparedStatement: "s", Parameters: harness.Values(params...),
				ParameterFormatCodes: formats, ResultFormatCodes: []int16{1},
			},
			&pgproto3.Execute{}, &pgproto3.Sync{}, &pgproto3.Close{ObjectType: 'S', Name: "s"}, &pgproto3.Sync{},
		}
	}}
	undescribed = way{"undescribed", func(sql string, params []string) []harness.Message {
		return slices.Delete(harness.Extended(sql, params...), 2, 3)
	}}

	everyWay = []way{simple, extended, inBinary, undescribed, inTransaction(simple), inTransaction(inBinary)}
)

func inTransaction(w way) way {
	return way{w.name + ", in a transaction", func(sql string, params []string) []harness.Message {
		return slices.Concat([]harness.Message{harness.Query("BEGIN")}, w.messages(sql, params), []harness.Message{harness.Query("ROLLBACK")})
	}}
}

// inline writes parameters as literals.
func inline(sql string, params []string) string {
	var pairs []string
	for i, p := range slices.Backward(params) {
		literal := "'" + strings.ReplaceAll(p, "'", "''") + "'"
		if p == harness.Null {
			literal = "NULL"
		}
		pairs = append(pairs, fmt.Sprint("$", i+1), literal)
	}
	return strings.NewReplacer(pairs...).Replace(sql)
}

// A comparison runs one statement directly and through the proxy, cold and warm.
type comparison struct {
	sql    string
	params []string
	want   treatment // unless the statement fails, which is never cached; empty for any
	// volatile is set if the rows differ between two direct connections.
	volatile bool
}

func compare(r *rig.Rig, s *harness.Session, c comparison, ways ...way) {
	r.T.Helper()
	sql, params := r.Expand(c.sql), r.ExpandAll(c.params)
	lit := func(s harness.Statement) bool {
		return s.Light && s.SQL != "SELECT 1" && !rig.LightCheck(s) && s.Purpose != "probe"
	}
	own := func(s harness.Statement) bool { return s.SQL == sql || s.SQL == inline(sql, params) || lit(s) }
	for _, w := range ways {
		name := fmt.Sprintf("%s %q (%s)", sql, params, w.name)
		run := func(s *harness.Session) harness.Replies {
			return slices.DeleteFunc(s.Do(w.messages(sql, params)...), func(m harness.Reply) bool { return c.volatile && m.Type() == 'D' })
		}
		direct := run(r.Direct)

		r.Flush()
		r.Tap.Reset()
		r.Equal("cold: "+name, run(s), direct)
		cold, coldLit, scans := r.Tap.Count(own), r.Tap.Count(lit), r.Tap.Count(rig.Scan)
		r.Tap.Reset()
		r.Equal("warm: "+name, run(s), direct)
		warm := r.Tap.Count(own)
		extra := r.Tap.Count(func(s harness.Statement) bool { return !rig.PinRead(s) && s.SQL != "BEGIN" && s.SQL != "ROLLBACK" })

		got := treatment(fmt.Sprintf("sent %d times cold with %d scans, and %d times warm among %d statements", cold, scans, warm, extra))
		switch {
		case cold == 0 && scans == 0 && extra == 0:
			got = probed
		case cold == 1 && coldLit == 1 && scans == 0 && extra == 0 && c.want != cached:
			got = light
		case cold == 1 && extra == 0:
			got = cached
		case cold == 1 && warm == 1:
			got = passed
		}
		want := c.want
		if want == probed && got == light && strings.HasSuffix(w.name, "in a transaction") && !planner.Parse(sql).CannotFail {
			want = light // A lookup could fail where the statement itself does not.
		}
		if want != "" && got != want && direct.Err() == nil {
			r.T.Errorf("%s: %s, want %s", name, got, want)
		}
	}
}
