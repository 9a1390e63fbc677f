package upstream

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// copyWithMark copies a file, and puts a byte order mark at its start.
func copyWithMark(t *testing.T, from, to string) string {
	t.Helper()
	text, err := os.ReadFile(from)
	check(t, err)
	check(t, os.MkdirAll(filepath.Dir(to), 0o700))
	check(t, os.WriteFile(to, append([]byte("\uFEFF"), text...), 0o600))
	return to
}

// protection describes what each way to connect would check.
func protection(config *pgconn.Config) string {
	describe := func(link *tls.Config) string {
		if link == nil {
			return "plaintext"
		}
		return fmt.Sprintf("name %q verified %t, chain verified %t, has roots %t",
			link.ServerName, !link.InsecureSkipVerify, link.VerifyPeerCertificate != nil, link.RootCAs != nil)
	}
	ways := []string{describe(config.TLSConfig)}
	for _, fallback := range config.Fallbacks {
		ways = append(ways, describe(fallback.TLSConfig))
	}
	return strings.Join(ways, "; ")
}

func TestEveryModeProtectsAsItDoesInPgconn(t *testing.T) {
	_, rootFile := identity(t, "localhost")
	for _, mode := range append([]string{""}, sslModes...) {
		for _, root := range []string{"", "system", rootFile} {
			for _, negotiation := range []string{"postgres", "direct"} {
				settings := options{{"sslmode", mode}, {"sslrootcert", root}, {"sslnegotiation", negotiation}}
				compare := func(t *testing.T, dsn string) {
					want, err := pgconn.ParseConfig(dsn)
					check(t, err)
					got, err := CatalogConfig(dsn)
					check(t, err)
					if protection(got) != protection(want) {
						t.Errorf("%s:\ngot  %s\nwant %s", settings, protection(got), protection(want))
					}
				}
				compare(t, "host=a,b "+settings.String())
				t.Run("from variables", func(t *testing.T) {
					for _, setting := range settings {
						t.Setenv("PG"+strings.ToUpper(setting.key), setting.value)
					}
					compare(t, "host=a,b")
				})
			}
		}
	}
}

func TestTheRootFileIsFoundWhereLibpqLooks(t *testing.T) {
	certificate, right := identity(t, "localhost")
	_, wrong := identity(t, "localhost")
	s := &server{reply: "S", certificate: certificate}
	address := fmt.Sprintf("host=localhost port=%d sslmode=require", s.start(t))

	// Each place beats those before it.
	places := []string{"home", "variable", "service", "DSN"}
	for last, place := range places {
		for root, want := range map[string]string{right: "TLS to localhost", wrong: "unknown authority"} {
			t.Run(place, func(t *testing.T) {
				home := t.TempDir()
				t.Setenv("HOME", home)
				dsn := address
				for _, place := range places[:last+1] {
					source := wrong
					if place == places[last] {
						source = root
					}
					file := copyWithMark(t, source, filepath.Join(home, place+".crt"))
					switch place {
					case "home":
						copyWithMark(t, source, filepath.Join(home, ".postgresql", "root.crt"))
					case "variable":
						t.Setenv("PGSSLROOTCERT", file)
					case "service":
						services := []byte("[lake]\nsslrootcert=" + file + "\n")
						check(t, os.WriteFile(filepath.Join(home, ".pg_service.conf"), services, 0o600))
						dsn += " service=lake"
					case "DSN":
						dsn += " sslrootcert=" + file
					}
				}
				got := ask(t, mustParse(t, dsn), "")
				if !strings.Contains(got, want) {
					t.Errorf("got %q, want %q", got, want)
				}
			})
		}
	}
}

func TestOnlyTheCatalogInheritsAClientCertificate(t *testing.T) {
	_, file := identity(t, "client")
	home := t.TempDir()
	t.Setenv("HOME", home)
	cert := copyWithMark(t, file, filepath.Join(home, ".postgresql", "postgresql.crt"))
	key := copyWithMark(t, file, filepath.Join(home, ".postgresql", "postgresql.key"))
	presentsOne := func(config *pgconn.Config) bool {
		certificate, err := config.TLSConfig.GetClientCertificate(nil)
		check(t, err)
		return len(certificate.Certificate) > 0
	}

	catalog, err := CatalogConfig("host=db")
	check(t, err)
	if !presentsOne(catalog) {
		t.Error("the catalog's link lacks the certificate in ~/.postgresql")
	}
	if presentsOne(mustParse(t, "host=db").Config()) {
		t.Error("the upstream's link has a certificate that its DSN does not name")
	}
	if !presentsOne(mustParse(t, "host=db sslcert="+cert+" sslkey="+key).Config()) {
		t.Error("the upstream's link lacks the certificate that its DSN names")
	}
}
