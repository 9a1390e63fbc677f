package relay_test

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// psql runs "SELECT current_user" with libpq's defaults, but for the given options.
func psql(t *testing.T, e harness.Endpoint, options string) (string, error) {
	t.Helper()
	bin, err := harness.PostgresBin()
	rig.Must(t, err)
	host, port, err := net.SplitHostPort(e.Addr)
	rig.Must(t, err)
	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, "psql"), "-XAtw", "-c", "SELECT current_user",
		"host="+host+" port="+port+" user="+e.User+" dbname="+e.Database+" connect_timeout=60 "+options)
	cmd.Env = []string{"PGPASSWORD=" + e.Password, "HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func TestLoginMethods(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewPostgresServer(t, harness.PostgresOptions{TLS: true, Auth: "scram-sha-256", HBA: []string{
		"host all by_trust 127.0.0.1/32 trust", "host all by_password 127.0.0.1/32 password", "host all by_md5 127.0.0.1/32 md5",
	}})
	const password = "pässwort\u00ad 1" // SASLprep changes it
	rig.Must(t, u.Exec(t.Context(), "CREATE USER by_trust", "CREATE USER by_password PASSWORD '"+password+"'",
		"CREATE USER by_scram PASSWORD '"+password+"'", "SET password_encryption = md5", "CREATE USER by_md5 PASSWORD '"+password+"'"))
	plain := u.Endpoint
	plain.TLS = false
	overTLS := rig.NewProxy(t, u.Endpoint)

	for link, proxy := range map[string]*harness.Proxy{"TLS upstream": overTLS, "plain upstream": rig.NewProxy(t, plain)} {
		for _, user := range []string{"by_trust", "by_password", "by_md5", "by_scram"} {
			t.Run(link+"/"+user, func(t *testing.T) {
				for _, options := range []string{"", "sslmode=disable"} {
					if out, err := psql(t, proxy.As(user, password), options); err != nil || out != user {
						t.Errorf("psql %q: %v: %s", options, err, out)
					}
					if out, _ := psql(t, proxy.As(user, "wrong"), options); user != "by_trust" && !strings.Contains(out, "password authentication failed") {
						t.Errorf("psql %q with a wrong password: %s", options, out)
					}
				}
			})
		}
	}

	t.Run("pgx with SCRAM", func(t *testing.T) {
		harness.NewConn(t, overTLS.Endpoint)
		_, err := overTLS.As("postgres", "wrong").Connect(t.Context())
		if refused, ok := errors.AsType[*pgconn.PgError](err); !ok || refused.Code != "28P01" {
			t.Errorf("got %v", err)
		}
	})

	t.Run("channel binding required", func(t *testing.T) {
		// libpq gives up by itself, and prints nothing that a server has said before.
		if out, err := psql(t, overTLS.Endpoint, "channel_binding=require"); err == nil || !strings.Contains(out, "channel binding") {
			t.Errorf("%v: %s", err, out)
		}
		_, err := overTLS.WaitForLog(t.Context(), "use channel_binding=prefer")
		rig.Must(t, err)
	})

	t.Run("unknown database", func(t *testing.T) {
		e := overTLS.As("by_trust", "")
		e.Database = "absent"
		_, err := e.Dial(t.Context())
		wantError(t, err, "3D000", "absent")
	})
}
