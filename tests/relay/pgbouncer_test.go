package relay_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func newPgBouncer(t *testing.T, upstream harness.Endpoint, config string) harness.Endpoint {
	t.Helper()
	bouncer, err := harness.StartPgBouncer(t.Context(), upstream, config)
	if errors.Is(err, harness.ErrNoPgBouncer) {
		t.Skip(err)
	}
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, bouncer.Close()) })
	return bouncer.Endpoint
}

func shippedPgBouncer(t *testing.T) string {
	t.Helper()
	config, err := os.ReadFile("../../deploy/pgbouncer.ini")
	rig.Must(t, err)
	return string(config)
}

func TestTheShippedPgBouncerSparesLoginsAndHandsOnNoTransaction(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	pool := newPgBouncer(t, r.Proxy.Endpoint, shippedPgBouncer(t)+"default_pool_size = 1\n")
	for range 3 {
		rig.Must(t, writeBatch(t.Context(), pool, r.Schema))
	}
	r.WantMetric("catproxy_connections_total", 1)
	r.WantMetric(`catproxy_reads_total{outcome="hit"}`, 2)

	for _, begin := range []string{"START TRANSACTION", "BEGIN"} {
		rig.Must(t, pool.Exec(t.Context(), begin, r.Expand("INSERT INTO @.orders (id) VALUES (2)")))
		rig.Must(t, pool.Exec(t.Context(), r.Expand("INSERT INTO @.orders (id) VALUES (3)")))
	}
	if got := rig.FirstColumn(r.Try(r.Direct, "SELECT id FROM @.orders")); got != "1 1 1 3 3" {
		t.Errorf("the table has %s", got)
	}
}

func TestTheShippedPgBouncerTakesTheDSNsOfDuckgresClients(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	pool := newPgBouncer(t, r.Proxy.Endpoint, shippedPgBouncer(t))
	pool.TLS = true
	wantPsql := func(t *testing.T, settings string) {
		t.Helper()
		out, err := psql(t, pool, settings)
		if strings.HasSuffix(out, "unsupported startup parameter: options") {
			t.Skip("PgBouncer before 1.20 does not look inside options")
		}
		if err != nil {
			t.Errorf("psql with %s: %v: %s", settings, err, out)
		}
	}

	wantPsql(t, "sslmode=require")
	rig.Must(t, writeBatch(t.Context(), pool, r.Schema))
	conn, err := pgx.Connect(t.Context(), pool.DSN()+"&statement_timeout=5000&lock_timeout=5000")
	rig.Must(t, err)
	rig.Must(t, conn.Close(t.Context()))
	t.Run("timeouts in options", func(t *testing.T) {
		wantPsql(t, "sslmode=require options='-c statement_timeout=5s -c idle_in_transaction_session_timeout=5s'")
	})
}

// A control plane obeys these options. A client whose options were dropped would write to another schema.
func TestTheShippedPgBouncerRefusesOptionsThatItWouldDrop(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	pool := newPgBouncer(t, r.Proxy.Endpoint, shippedPgBouncer(t))
	for _, options := range []string{"-c search_path=app", "-c duckgres.worker_cpu=4"} {
		out, err := psql(t, pool, "sslmode=require options='"+options+"'")
		if err == nil || !strings.Contains(out, "unsupported startup parameter") {
			t.Errorf("%s: got %q, want a refusal", options, out)
		}
	}
}
