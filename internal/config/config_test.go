package config

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/catproxy/catproxy/internal/textfile"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func writeFile(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestDefaults(t *testing.T) {
	got, err := Parse([]string{"--upstream", "db"}, env{}.get)
	if err != nil {
		t.Fatal(err)
	}
	want := Config{
		Upstream:        got.Upstream,
		UpstreamDSN:     "db",
		Listen:          "127.0.0.1:6543",
		AdminListen:     "127.0.0.1:9543",
		SNI:             "client",
		Mode:            "on",
		MaxStaleness:    time.Second,
		MaxAge:          5 * time.Minute,
		Probe:           "auto",
		LightSource:     true,
		TimeScans:       true,
		SmallLake:       20,
		CacheSize:       256 << 20,
		MaxConnections:  2000,
		MaxStatements:   10000,
		LoginTimeout:    time.Minute,
		ShutdownTimeout: 30 * time.Second,
		LogFormat:       "text",
		LogLevel:        slog.LevelInfo,
	}
	if *got != want {
		t.Errorf("got  %+v\nwant %+v", *got, want)
	}
}

func TestSpellingsAsFlagAndAsVariable(t *testing.T) {
	for _, tc := range []struct{ flag, text, field, want string }{
		{"upstream", "postgresql://lake:1\n", "Upstream", "lake:1"},
		{"listen", "6000", "Listen", "127.0.0.1:6000"},
		{"listen", ":6000", "Listen", ":6000"},
		{"listen", "*:6000", "Listen", ":6000"},
		{"listen", "0.0.0.0", "Listen", "0.0.0.0:6543"},
		{"listen", "::1", "Listen", "[::1]:6543"},
		{"listen", "[::1]:0", "Listen", "[::1]:0"},
		{"admin-listen", "OFF", "AdminListen", ""},
		{"mode", " 'Shadow' ", "Mode", "shadow"},
		{"verify", "0.01", "Verify", "0.01"},
		{"verify", "1%", "Verify", "0.01"},
		{"verify", "1", "Verify", "1"},
		{"max-staleness", "0", "MaxStaleness", "0s"},
		{"max-staleness", "500ms", "MaxStaleness", "500ms"},
		{"max-staleness", ".5s", "MaxStaleness", "500ms"},
		{"max-age", "5min", "MaxAge", "5m0s"},
		{"max-age", "1 h", "MaxAge", "1h0m0s"},
		{"max-age", "1d", "MaxAge", "24h0m0s"},
		{"max-age", "1 Hour 30m", "MaxAge", "1h30m0s"},
		{"cache-size", "0", "CacheSize", "0"},
		{"cache-size", "256Mi", "CacheSize", "268435456"},
		{"cache-size", "268435456", "CacheSize", "268435456"},
		{"cache-size", "256mb", "CacheSize", "256000000"},
		{"cache-size", "1 GB", "CacheSize", "1000000000"},
		{"cache-size", "1.5g", "CacheSize", "1500000000"},
		{"cache-size", "4096B", "CacheSize", "4096"},
		{"probe", "limit0", "Probe", "limit0"},
		{"catalog-dsn", "'postgres://ro@meta/lake?search_path=x'",
			"CatalogDSN", "host=meta dbname=lake user=ro search_path=x"},
		{"catalog-schema", "Lake", "CatalogSchema", "Lake"},
		{"sni", "upstream", "SNI", "upstream"},
		{"allow-plaintext", "yes", "AllowPlaintext", "true"},
		{"max-connections", "10", "MaxConnections", "10"},
		{"max-prepared-statements", "20_000", "MaxStatements", "20000"},
		{"login-timeout", "5s", "LoginTimeout", "5s"},
		{"shutdown-timeout", "0", "ShutdownTimeout", "0s"},
		{"log-format", "JSON", "LogFormat", "json"},
		{"log-level", "warning", "LogLevel", "WARN"},
	} {
		expect := func(args []string, e env) {
			c, err := Parse(args, e.get)
			if err != nil {
				t.Errorf("%q %v: %v", args, e, err)
				return
			}
			got := fmt.Sprint(reflect.ValueOf(*c).FieldByName(tc.field))
			if got != tc.want {
				t.Errorf("%q %v: %s is %s, want %s", args, e, tc.field, got, tc.want)
			}
		}
		e := env{"CATPROXY_UPSTREAM": "db"}
		expect([]string{"--" + tc.flag + "=" + tc.text}, e)
		e[variable(tc.flag)] = tc.text
		expect(nil, e)
	}
}

func TestPrecedence(t *testing.T) {
	file := writeFile(t, "postgres://from-file\n")
	for _, tc := range []struct {
		args []string
		env  env
		want string
	}{
		{[]string{"--upstream", "from-flag"}, env{"CATPROXY_UPSTREAM": "from-env"}, "from-flag"},
		{[]string{"--upstream", "from-flag"}, env{"CATPROXY_UPSTREAM_FILE": "/missing"}, "from-flag"},
		{[]string{"--upstream-file", file}, env{"CATPROXY_UPSTREAM": "from-env"}, "from-file"},
		{nil, env{"CATPROXY_UPSTREAM_FILE": file, "CATPROXY_UPSTREAM": ""}, "from-file"},
	} {
		c, err := Parse(tc.args, tc.env.get)
		if err != nil || c.Upstream.Config().Host != tc.want {
			t.Errorf("%q %v: got %v, %v; want %s", tc.args, tc.env, c, err, tc.want)
		}
	}

	c, err := Parse([]string{"--allow-plaintext", "--upstream=db", "--admin-listen="},
		env{"CATPROXY_CATALOG_DSN_FILE": file}.get)
	if err != nil || !c.AllowPlaintext || c.AdminListen != "" || c.CatalogDSN != "host=from-file" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestErrorsAreOneLineWithoutSecrets(t *testing.T) {
	const dsn = "postgres://u:hunter2@db"
	for _, tc := range []struct {
		args string
		env  env
		want string
	}{
		{"", nil, "give --upstream"},
		{"--upstream", nil, "--upstream needs a value"},
		{"--listen --upstream " + dsn, nil, "--listen needs a value"},
		{"--upstrem=" + dsn, nil, "did you mean --upstream"},
		{"-upstream=" + dsn, nil, "did you mean --upstream"},
		{"--upstream:" + dsn, nil, "did you mean --upstream"},
		{"---upstream=" + dsn, nil, "malformed flag"},
		{"--colour", nil, "unknown flag --colour"},
		{"serve", nil, `unknown command "serve"`},
		{dsn, nil, "--upstream 'DSN'"},
		{"--upstream host=db password=hunter2", nil, "quote values"},
		{"--upstream " + dsn + ":0", nil, "--upstream: the port"},
		{"--catalog-dsn " + dsn + "?sslrootcert=/missing", nil, "--catalog-dsn: "},
		{"--upstream-file " + dsn, nil, "--upstream-file: no such file"},
		{"--upstream-file /missing", nil, `--upstream-file "/missing": no such file`},
		{"", env{"CATPROXY_UPSTREAM_FILE": writeFile(t, "\n")}, "is empty"},
		{"", env{"CATPROXY_UPSTREAM_FILE": writeFile(t, "d\x00b\x00")}, "UTF-16"},
		{"", env{"CATPROXY_UPSTREAM_FILE": writeFile(t, strings.Repeat("x", textfile.MaxSize+1))}, "too large"},
		{"", env{"CATPROXY_UPSTREAM_FILE": writeFile(t, "hunter2 !\n")}, "CATPROXY_UPSTREAM_FILE"},
		{"--upstream db --upstream-file f", nil, "keep one"},
		{"--listen " + dsn, nil, "--listen: use a port"},
		{"--listen 70000", nil, `--listen "70000"`},
		{"--listen=", nil, "use a port"},
		{"--upstream db --listen 9543", nil, "different ports"},
		{"--upstream 127.0.0.1:6543", nil, "connect to itself"},
		{"--upstream db --tls-cert c", nil, "go together"},
		{"", env{"CATPROXY_TLS_KEY": "-----BEGIN PRIVATE KEY-----\nhunter2"}, "not its contents"},
		{"", env{"CATPROXY_MODE": "a\nb"}, `CATPROXY_MODE "a\nb": use on, shadow or off`},
		{"--max-age 300", nil, `--max-age "300": a bare number is ambiguous: add a unit, like 300s`},
		{"--max-age -1s", nil, "like 500ms"},
		{"--max-age 1h30", nil, "like 500ms"},
		{"--max-age 1month", nil, "like 500ms"},
		{"--max-age 999999d", nil, "too long"},
		{"--login-timeout 0", nil, "above 0"},
		{"--cache-size 256", nil, "like 256MiB"},
		{"--cache-size 1,5GB", nil, "like 256MiB"},
		{"--cache-size -1GB", nil, "like 256MiB"},
		{"--cache-size 10EiB", nil, "like 256MiB"},
		{"--verify 5", nil, "0.01 or 1%"},
		{"--verify NaN", nil, "0.01 or 1%"},
		{"--max-connections 0", nil, "from 1"},
		{"--allow-plaintext=maybe", nil, "true or false"},
		{"--log-level loud", nil, "debug, info"},
		{"--catalog-schema=a\x00b", nil, "like public"},
	} {
		_, err := Parse(strings.Fields(tc.args), tc.env.get)
		text := fmt.Sprint(err)
		if !strings.Contains(text, tc.want) || strings.Contains(text, "hunter2") || strings.Contains(text, "\n") {
			t.Errorf("%q %v: got %q, want one line with %q and no secret", tc.args, tc.env, text, tc.want)
		}
	}
}

func TestHelpAndVersionNeedNoValidSettings(t *testing.T) {
	for args, want := range map[string]error{
		"--help": ErrHelp, "-h": ErrHelp, "-help": ErrHelp, "help": ErrHelp, "--max-age 3 --help": ErrHelp,
		"--version": ErrVersion, "-V": ErrVersion, "version": ErrVersion,
	} {
		if _, err := Parse(strings.Fields(args), env{"CATPROXY_MODE": "bad"}.get); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", args, err, want)
		}
	}
}

func TestASettingThatWouldBeIgnoredIsRefusedFromEverySource(t *testing.T) {
	for dsn, want := range map[string]string{
		"postgres://u:hunter2@db/lake\nsslmode=verify-full": "expected one DSN",
		"host=db password=hunter2;sslmode=verify-full":      "expected one DSN",
		"postgres://u:hunter2@db/lake\npostgres://other":    "expected one DSN",
		"host=db password=hunter2\n# or\nhost=other":        "expected one DSN",
		"postgres://u:hunter2@db/lake?sslmod=verify-full":   "not supported",
		"host=db password=hunter2 sslcrl=revoked.pem":       "not supported",
	} {
		file := writeFile(t, dsn)
		for _, flag := range []string{"upstream", "catalog-dsn"} {
			for name, text := range map[string]string{flag: dsn, flag + "-file": file} {
				e := env{}
				if flag != "upstream" {
					e["CATPROXY_UPSTREAM"] = "db"
				}
				_, fromFlag := Parse([]string{"--" + name, text}, e.get)
				e[variable(name)] = text
				_, fromVariable := Parse(nil, e.get)
				for source, err := range map[string]error{"--" + name: fromFlag, variable(name): fromVariable} {
					got := fmt.Sprint(err)
					namesCause := strings.HasPrefix(got, source) && strings.Contains(got, want)
					if !namesCause || strings.Contains(got, "hunter2") {
						t.Errorf("%q from %s: got %q, want %q and no password", dsn, source, got, want)
					}
				}
			}
		}
	}
}

func TestADSNFileIsReadAsPeopleSaveIt(t *testing.T) {
	const text = "# the lake, see https://wiki/@team\r\n\r\npostgres://u:p#w@größe/db\r\n; old: postgres://other\r\n"
	for _, saved := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		data, err := saved.NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		c, err := Parse([]string{"--upstream-file", writeFile(t, data)}, env{}.get)
		if err != nil || c.Upstream.Config().Host != "größe" || c.Upstream.Config().Password != "p#w" {
			t.Errorf("%v: got %v", saved, err)
		}
	}
}
