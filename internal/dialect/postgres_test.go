package dialect

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
)

// reporting returns a Runner that answers with one row, and counts its calls.
func reporting(calls *int, row ...string) Runner {
	return func(string) (*wire.Result, error) {
		*calls++
		var values [][]byte
		for _, value := range row {
			values = append(values, []byte(value))
		}
		return &wire.Result{Rows: wire.Encode(&pgproto3.DataRow{Values: values}), Count: 1}, nil
	}
}

func TestPostgresSettingsAreReadAgainOnlyIfTheyMayHaveChanged(t *testing.T) {
	const catalogRead = "I SELECT 1 FROM pg_class"
	for name, c := range map[string]struct {
		before, between []string // the first read, and the two
		elapsed         time.Duration
		again           bool
	}{
		"catalog reads":                {between: []string{catalogRead}, elapsed: time.Hour},
		"DML":                          {between: []string{"I DELETE FROM t"}},
		"DML, which may fire triggers": {between: []string{"I DELETE FROM t"}, elapsed: time.Second, again: true},
		"an ordinary transaction":      {between: []string{"T BEGIN", "T DELETE FROM t", "I COMMIT"}},
		"SET":                          {between: []string{"I SET ROLE r"}, again: true},
		"set_config":                   {between: []string{"I SELECT set_config('role', 'r', false)"}, again: true},
		"a function":                   {between: []string{"I SELECT f()"}, again: true},
		"DISCARD":                      {between: []string{"I DISCARD ALL"}, again: true},
		"an isolation level":           {between: []string{"T BEGIN ISOLATION LEVEL SERIALIZABLE"}, again: true},
		"the end of SET LOCAL":         {before: []string{"T BEGIN", "T SET LOCAL ROLE r"}, between: []string{"I COMMIT"}, again: true},
		"a savepoint":                  {before: []string{"T BEGIN", "T SAVEPOINT s", "T SET ROLE r"}, between: []string{"T ROLLBACK TO s"}, again: true},
	} {
		now, calls := time.Now(), 0
		s := Postgres.NewSession(time.Second, func() time.Time { return now })
		for _, statements := range [][]string{c.before, c.between} {
			if _, err := play(s, statements...).View(reporting(&calls, "pg_catalog", "read committed", "x")); err != nil {
				t.Fatal(err)
			}
			now = now.Add(c.elapsed)
		}
		if calls == 2 != c.again {
			t.Errorf("%s: the settings were read %d times", name, calls)
		}
	}
}

func TestPostgresViewFollowsTheReportedSettings(t *testing.T) {
	for want, row := range map[View][]string{
		{Key: "a\x00b"}:            {"pg_catalog", "read committed", "a", "b"},
		{Key: "a", Isolated: true}: {"pg_catalog", "repeatable read", "a"},
		{Key: "a", Private: true}:  {"pg_temp_3", "read uncommitted", "a"},
	} {
		if got, err := Postgres.NewSession(0, time.Now).View(reporting(new(int), row...)); got != want || err != nil {
			t.Errorf("%q: got %+v and error %v, want %+v", row, got, err, want)
		}
	}
	if _, err := Postgres.NewSession(0, time.Now).View(reporting(new(int), "pg_catalog")); err == nil {
		t.Error("a short row was accepted")
	}
}
