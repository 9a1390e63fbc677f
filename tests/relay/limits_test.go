package relay_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestConnectionLimit(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t), "--max-connections", "2")
	first, second := r.Dial(t), r.Dial(t)
	_, err := r.Proxy.Dial(t.Context())
	wantError(t, err, "53300", "--max-connections")

	rig.Must(t, first.Send(query(endless(r))))
	wantError(t, cancelRunning(t, first).Err(), "57014") // a full proxy still takes cancel requests

	rig.Must(t, second.Close())
	rig.Eventually(t, "there is room again", func() bool {
		c, err := r.Proxy.Dial(t.Context())
		return err == nil && c.Close() == nil
	})
}

func TestLoginTimeLimit(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewTestServer(t, duckserver.Config{})
	proxy := rig.NewProxy(t, u.Endpoint, "--login-timeout", "200ms")
	plain := proxy.Endpoint
	plain.TLS = false
	silent, noPassword := open(t, plain), open(t, plain)
	rig.Must(t, noPassword.Send(startupMessage(plain)))
	for _, c := range []*harness.Client{silent, noPassword} {
		wantError(t, untilClosed(t, c).Err(), "57014", "--login-timeout")
	}
}

func TestPreparedStatementLimit(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		prepare := func(s *harness.Session, names ...string) harness.Replies {
			var batch messages
			for _, name := range names {
				batch = append(batch, parse(name, "SELECT 1"))
			}
			return s.Do(join(batch, syncMessage)...)
		}
		s := r.Dial(t)
		replies := prepare(s, "a", "b", "c", "d", "e")
		wantTypes(t, replies, "111EZ")
		wantError(t, replies.Err(), "54000", "--max-prepared-statements")
		wantRows(t, s.Do(bind("", "a"), execute("", 0), syncMessage), 1)
		wantRows(t, s.Do(harness.Extended("SELECT 1")...), 1)

		// Each way in which drivers make room does so.
		wantTypes(t, s.Do(closeMessage('S', "a"), parse("f", "SELECT 1"), syncMessage), "31Z")
		s.Run("DEALLOCATE b")
		wantTypes(t, prepare(s, "g", "h"), "1EZ")
		if !r.Upstream.IsDuck() {
			s.Run("DEALLOCATE ALL")
			wantTypes(t, prepare(s, "i", "j", "k"), "111Z")
		}
	}, "--max-prepared-statements", "3")
}

func TestRefusedStatementFailsItsTransaction(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t), "--max-prepared-statements", "1")
	s := r.Dial(t)
	wantError(t, s.Do(join(unsynced(r.Expand("INSERT INTO @.orders VALUES (1)")), parse("a", ""), parse("b", ""), syncMessage)...).Err(), "54000")
	wantRows(t, s.Run(r.Expand("SELECT * FROM @.orders")), 0)
}

func TestSQLTooLongOrDeepToParsePassesThrough(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	direct, s := r.DialDirect(t), r.Dial(t)
	const from = " FROM pg_tables WHERE tablename = 'orders'"
	for _, n := range []int{200, 3000, 29000, 100000} {
		for _, sql := range []string{
			"SELECT 1" + strings.Repeat("+1", n) + from,
			"SELECT " + strings.Repeat("(", n) + "1" + strings.Repeat(")", n) + from,
			"SELECT " + strings.Repeat("NOT ", n) + "true" + from,
			"SELECT 1 " + strings.Repeat("/* ", n) + from,
		} {
			wantSame(t, s.Try(sql), direct.Try(sql))
		}
	}
}

func TestDDLAtTheEndOfAHugeTextInvalidates(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		reader, writer := r.Dial(t), r.Dial(t)
		long := strings.Repeat("x", 1<<20)
		if r.Upstream.IsDuck() { // which is slow to translate long SQL
			long = long[:65<<10] // just more than catproxy holds at once
		}
		for i, batch := range []func(ddl string) messages{
			func(ddl string) messages { return join(query("SELECT length('" + long + "'); " + ddl)) },
			func(ddl string) messages { return join(query("/* " + long + " */ " + ddl)) },
			func(ddl string) messages { return harness.Extended("-- " + long + "\n" + ddl) },
		} {
			table := fmt.Sprint("late", i)
			wantRows(t, reader.Run(existsSQL(r.Schema, table)), 0)
			rig.Must(t, writer.Do(batch(r.Expand("CREATE TABLE @."+table+" (i integer)"))...).Err())
			wantRows(t, reader.Run(existsSQL(r.Schema, table)), 1)
		}
	})
}
