package upstream

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// TestMain keeps the developer's PG* variables and ~/.postgresql out of the results.
func TestMain(m *testing.M) {
	os.Clearenv()
	m.Run()
}

func TestNormalize(t *testing.T) {
	for _, tc := range []struct{ dsn, want string }{
		{"db", "host=db"},
		{"db:5433", "host=db port=5433"},
		{"5433", "host=localhost port=5433"},
		{"::1", "host=::1"},
		{"[::1]:5433", "host=::1 port=5433"},
		{"postgres://[fe80::1%25eth0]/lake", "host=fe80::1%eth0 dbname=lake"},
		{"etl:pw@db:5433/lake?sslmode=require", "host=db port=5433 dbname=lake user=etl password=pw sslmode=require"},
		{"postgresql://db/", "host=db"},
		{"POSTGRES://db", "host=db"},
		{"postgresql+psycopg://db", "host=db"},
		{
			"jdbc:postgresql://db:5433/lake?user=me@corp&ssl=true",
			"host=db port=5433 dbname=lake user=me@corp sslmode=require",
		},
		{"postgres://u:p@s:s#+@db", "host=db user=u password=p@s:s#+"},
		{"postgres://u:a%2Fb%20%27@db", `host=db user=u password='a/b \''`},
		{"postgres://a:1,b:2", "host=a,b port=1,2"},
		{" \t'postgres://db' \r\n", "host=db"},
		{"\uFEFF\"host=db port=5433\"\n", "host=db port=5433"},
		{"host = db\n  password = 'a \\'b'", `host=db password='a \'b'`},
		{"host=db password=", "host=db password=''"},
		{"ducklake:postgres:dbname=lake host=db", "dbname=lake host=db"},
		{"postgres:pw@db", "host=db user=postgres password=pw"},
		{"postgres:5432", "host=postgres port=5432"},
		{"/run/postgresql", "host=/run/postgresql"},
		{"/my sockets/.s.PGSQL.5433", "host='/my sockets' port=5433"},
		{"host=/tmp/.s.PGSQL.5433 user=u", "host=/tmp port=5433 user=u"},
		{"postgres://%2Ftmp:5433", "host=/tmp port=5433"},
		{"postgres:///lake?host=/tmp", "dbname=lake host=/tmp"},
		{"postgres://db/lake\n  ?sslmode = verify-full\n  &user=u", "host=db dbname=lake sslmode=verify-full user=u"},
		{"postgres://db?sslmode=verify-full&ssl=true", "host=db sslmode=verify-full"},
		{"postgres://db?sslmode=disable&ssl=true", "host=db sslmode=disable sslmode=require"},
		{"postgres://u:c3NsbW9kZQ==@db/my%20lake", "host=db dbname='my lake' user=u password=c3NsbW9kZQ=="},
		{"postgres://db?options=-c%20app.user=x", "host=db options='-c app.user=x'"},
		{"host=db password=db/?Action=connect&DBUser=u", "host=db password=db/?Action=connect&DBUser=u"},
		{"host=db sslmode=require sslmode=verify-full", "host=db sslmode=require sslmode=verify-full"},
	} {
		if got, err := Normalize(tc.dsn); got != tc.want || err != nil {
			t.Errorf("Normalize(%q) = %q, %v; want %q", tc.dsn, got, err, tc.want)
		}
	}
}

func TestParseErrorsNameTheCauseButNoPassword(t *testing.T) {
	for _, tc := range []struct{ dsn, want string }{
		{" \n", "empty"},
		{"postgres://", "empty"},
		{"mysql://u:hunter2@db", "postgres://"},
		{"postgres://u:hunter2@db:99999", "port"},
		{"postgres://u:hunter2", "port"},
		{"postgres://u:12/hunter2@db", "%2F"},
		{"postgres://u:12?hunter2@db", "%3F"},
		{"postgres://u:12?hunter2=x@db", "not supported"},
		{"postgres://u:hunter2%@db", "%25"},
		{"postgres://u:hunter2@[::1", "closing ]"},
		{"postgres://2001:db8::1", "brackets"},
		{"postgres://db?a-b=hunter2", "option's name"},
		{"host=db;hunter2", "host is not"},
		{"host=db password=my hunter2", "single quotes"},
		{"host=db password='hunter2", "single quotes"},
		{"host=db password=my hunter2=x", "option after password"},
		{"host=db sslmod=verify-full", `"sslmod"`},
		{"hostaddr=192.0.2.1", `"hostaddr"`},
		{"host=db sslmode= password=hunter2", "verify-full"},
		{"host=db sslnegotiation=fast", "postgres or direct"},
		{"host=db connect_timeout=5s", "number of seconds"},
		{"host=db password = hunter2 sslrootcert=/missing.pem", "/missing.pem"},
		{"host=db password=hunter2 sslcert=/only.pem", "sslkey"},
		{"postgres://u:hunter2@a,b", "several hosts"},
		{"host=a,a port=1,2", "several hosts"},
	} {
		_, err := Parse(tc.dsn)
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q): %v; want an error with %q and no password", tc.dsn, err, tc.want)
		}
	}
}

// wantForm checks that the upstream's DSN and the catalog's are both refused with the expected form.
func wantForm(t *testing.T, dsn string) {
	t.Helper()
	if _, err := Parse(dsn); !errors.Is(err, errForm) {
		t.Errorf("Parse(%q): got %v, want the expected form", dsn, err)
	}
	if got, err := Normalize(dsn); !errors.Is(err, errForm) {
		t.Errorf("Normalize(%q) = %q, %v; want the expected form", dsn, got, err)
	}
}

func TestAnAppendedSSLModeCountsOrIsRefused(t *testing.T) {
	for _, dsn := range []string{
		"db", "db:5432", "::1", "fe80::1%eth0", "postgres://db", "postgres://db:5432/", "postgres://u:pw@db:5432/lake",
		"postgres://db?user=u", "postgres://db?password=", "postgres://db?options=-cx=y",
		"postgres://db?sslmode=prefer", "jdbc:postgresql://db/lake",
		"host=db", "host=db dbname=lake", "host=db user=u", "host=db password=pw",
		"host=db password=", "host=db password='pw'", "host=db application_name=etl",
	} {
		for _, joint := range []string{
			"", " ", "\t", "\n", "\r\n", "\r", "\u00a0", " \\\n", `\n`,
			"&", "&amp;", "?", "??", "%3F", ";", ",", ", ", "/", "#",
		} {
			for _, setting := range []string{"sslmode=verify-full", "SSLMODE = verify-full", "sslmode: verify-full"} {
				text := dsn + joint + setting
				opts, err := parseOptions(text)
				if err == nil && opts.get("sslmode") != "verify-full" {
					t.Errorf("%q is read as %q", text, opts)
				}
			}
		}
	}
}

func TestTextBesideADSNGetsTheExpectedForm(t *testing.T) {
	for _, dsn := range []string{
		"postgres://db:5432/lake\nsslmode=verify-full",
		"postgres://db:5432/lake sslmode=verify-full",
		"postgres://db:5432/lake&sslmode=verify-full",
		"postgres://db:5432/lake&sslmod=verify-full",
		"postgres://db:5432&sslmode=verify-full",
		"postgres://db/lake%3Fsslmode%3Dverify-full",
		"postgres://db?user=u;sslrootcert=root.pem",
		"postgres://db?user=u?ssl=true",
		"postgres://db?a b=hunter2",
		"postgres://db?sslmode=require # production",
		"postgres://db/lake -- production",
		"postgres://db:5432 # ask ops@corp.example",
		"db password=hunter2",
		"db user=me@corp",
		"/run/postgresql port=5433",
		"host=db;password=hunter2",
		"host=db user=u;password=hunter2",
		"host=db password= sslmode=verify-full",
		"host=db dbname='lake sslmode=verify-full'",
		"host=db sslmode=require # production",
		"export DSN=postgres://u:hunter2@db/lake",
		"export DSN='host=db password=hunter2'",
		"DSN=postgres://u:hunter2@db/lake",
		"upstream: postgres://db",
		"psql postgres://db",
	} {
		wantForm(t, dsn)
	}
}

func TestTwoDSNsGetTheExpectedForm(t *testing.T) {
	dsns := []string{
		"db", "db:5432", "/tmp", "postgres://db", "postgres://u:pw@db/lake", "postgres://db?sslmode=require",
		"'postgres://db/lake'", "host=db", "dbname=lake host=db sslmode=require",
	}
	for _, first := range dsns {
		for _, second := range dsns {
			wantForm(t, first+"\n"+second)
		}
	}
}

func TestSeveralHostsFromTheEnvironmentAreRefused(t *testing.T) {
	t.Setenv("PGHOST", "a,b")
	if _, err := Parse("port=5432"); err == nil || !strings.Contains(err.Error(), "several hosts") {
		t.Errorf("got %v", err)
	}
}

func TestStringAndConfig(t *testing.T) {
	for _, tc := range []struct{ dsn, address, password string }{
		{"postgres://u:hunter2@db/lake", "db:5432", "hunter2"},
		{"host=::1 port=1 password='a \\\\ b'", "[::1]:1", `a \ b`},
		{"/tmp/.s.PGSQL.5433", "/tmp/.s.PGSQL.5433", ""},
	} {
		target := mustParse(t, tc.dsn)
		target.Config().Password = "changed in a copy"
		if target.String() != tc.address || target.Config().Password != tc.password {
			t.Errorf("%q: got %s with password %q", tc.dsn, target, target.Config().Password)
		}
	}
}

// FuzzNormalize checks that the result means to pgconn what it means here, and that it is a fixed point.
func FuzzNormalize(f *testing.F) {
	for _, seed := range []string{"u:p%27@[::1]:1/d?user=x", `host=db password='a\' b'`, "'/tmp/.s.PGSQL.1'"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, dsn string) {
		opts, err := parseOptions(dsn)
		if err != nil {
			return
		}
		again, err := Normalize(opts.String())
		if again != opts.String() {
			t.Errorf("%q became %q, then %q, %v", dsn, opts, again, err)
		}
		password := options{{"host", "/tmp"}, {"user", "u"}, {"password", opts.get("password")}}
		if config, err := pgconn.ParseConfig(password.String()); err == nil && config.Password != opts.get("password") {
			t.Errorf("pgconn reads %q as %q", password, config.Password)
		}
	})
}

func mustParse(t *testing.T, dsn string) *Target {
	t.Helper()
	target, err := Parse(dsn)
	check(t, err)
	return target
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
