//go:build clients

package clients

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestPsqlODBCWithUseDeclareFetch(t *testing.T) {
	rig.Parallel(t)
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, _ := compare(t, u, command(python, "odbc_job.py"))
		requireCatalogStory(t, output)
	})
}

func TestPsycopg3NamedCursors(t *testing.T) {
	rig.Parallel(t)
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, command(python, "psycopg3_cursor_job.py"))
		const readsBeforeTheDrop = 4
		if got := strings.Count(output, "'orders'"); got != readsBeforeTheDrop {
			t.Errorf("%d cursors had the table orders, want %d:\n%s", got, readsBeforeTheDrop, output)
		}
		if scans := counted.ScansPaid(); len(scans) > 0 {
			t.Errorf("catproxy has counted scans: %v", scans)
		}
	})
}

// foreignServer returns a session of a new PostgreSQL database in which the target is the server lake.
func foreignServer(t testing.TB, on target) *harness.Session {
	t.Helper()
	host, port, err := net.SplitHostPort(on.Addr)
	rig.Must(t, err)
	local, q := harness.NewSession(t, harness.NewDatabase(t).Endpoint), sqltext.Quote
	local.Run("CREATE EXTENSION postgres_fdw")
	// The server may not read the home directory, where libpq would look for a certificate.
	local.Run(fmt.Sprintf("CREATE SERVER lake FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %s, port %s, dbname %s, fetch_size '2', sslcert 'none')",
		q(host), q(port), q(on.Database)))
	local.Run(fmt.Sprintf("CREATE USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (user %s, password %s)", q(on.User), q(on.Password)))
	return local
}

// postgres_fdw reads a foreign table through a cursor.
func TestPostgresFDW(t *testing.T) {
	rig.Parallel(t)
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, func(t testing.TB, on target) string {
			defer on.dropSchemas(t)
			local := foreignServer(t, on)
			defer func() { rig.Must(t, local.Close()) }()
			for relation, columns := range map[string]string{"tables": "", "columns": ", column_name text"} {
				local.Run("CREATE FOREIGN TABLE " + relation + " (table_schema text, table_name text" + columns +
					") SERVER lake OPTIONS (schema_name 'information_schema')")
			}
			var output strings.Builder
			for _, step := range [][2]string{
				{"created", "CREATE SCHEMA @; CREATE TABLE @.orders (id bigint, customer text); CREATE TABLE @.a (i int); CREATE TABLE @.b (i int)"},
				{"altered", "ALTER TABLE @.orders ADD COLUMN discount int"}, {"dropped", "DROP TABLE @.orders"},
			} {
				rig.Must(t, on.Exec(t.Context(), strings.Split(strings.ReplaceAll(step[1], "@", on.schema), "; ")...))
				fmt.Fprintln(&output, "==", step[0])
				for _, read := range []string{"table_name FROM tables", "column_name FROM columns"} {
					fmt.Fprintln(&output, rig.FirstColumn(local.Run("SELECT "+read+" WHERE table_schema = "+sqltext.Quote(on.schema))))
				}
			}
			return output.String()
		})
		requireCatalogStory(t, output)
		if scans := counted.ScansPaid(); len(scans) > 0 {
			t.Errorf("catproxy has counted scans: %v", scans)
		}
	})
}
