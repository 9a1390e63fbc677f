package cache

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

const (
	watcherUp    = "metadata database is up"
	watcherDown  = "metadata database is down"
	watcherWrong = "--catalog-dsn is not this upstream's lake"
)

// watching returns the rig with a proxy that checks the generation on every read.
func watching(r *rig.Rig, dsn string, flags ...string) *rig.Rig {
	r = r.WithProxy(r.T, append([]string{"--catalog-dsn", dsn, "--max-staleness", "0"}, flags...)...)
	r.WantLog(watcherUp)
	return r
}

// awaitWatcher commits rows until a read no longer asks the upstream for the generation.
func awaitWatcher(r *rig.Rig, s *harness.Session) {
	r.T.Helper()
	r.Eventually("the watcher supplies the generation", func() bool {
		r.Outside("INSERT INTO @.orders VALUES (1, 'a')")
		r.Tap.Reset()
		r.Try(s, rig.ColumnsSQL, "@", "orders")
		return strings.Contains(r.Proxy.Log(), "now supplies its generation") && r.Tap.Count(rig.GenerationRead)+r.Tap.Count(rig.PinRead) == 0
	})
}

// wantChangesSeen checks that changes made elsewhere show at once.
func wantChangesSeen(r *rig.Rig, s *harness.Session) {
	r.T.Helper()
	for range 2 {
		r.WantExists(s, "t", false)
		r.Outside("CREATE TABLE @.t (i int)")
		r.WantExists(s, "t", true)
		r.WantColumns(s, "t", "i")
		r.Outside("DROP TABLE @.t")
		r.WantColumns(s, "t", "")
	}
}

func TestWatcherMakesGenerationChecksFree(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewDuckWithCatalog(t)
	r := watching(rig.NewLake(t, up), up.CatalogDSN)
	s := r.Connect()
	awaitWatcher(r, s)
	r.Tap.Reset()
	r.WantColumns(s, "orders", "id note")
	r.WantSent(0, "statements but the check of a worker", func(s harness.Statement) bool { return !up.ControlPlane || !rig.WorkerCheck(s) })
	wantChangesSeen(r, s)
	r.WantMetric("catproxy_catalog_up", 1)

	// A transaction whose metadata is pinned before its snapshot cannot look names up.
	r.Run(s, "BEGIN", readMetadata)
	r.Outside("CREATE TABLE @.t (i int)")
	r.WantExists(s, "t", true)
}

func TestWatcherReadsAnotherSchema(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewTestServer(t, duckserver.Config{MirrorDSN: harness.NewDatabase(t).DSN(), MirrorSchema: "Lake meta"})
	r := watching(rig.NewLake(t, up), up.CatalogDSN, "--catalog-schema", "Lake meta")
	s := r.Connect()
	awaitWatcher(r, s)
	wantChangesSeen(r, s)
}

func TestWatcherThatGoesDownIsReplacedAndComesBack(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewDuckWithCatalog(t)
	config, err := pgconn.ParseConfig(up.CatalogDSN)
	if err != nil {
		t.Fatal(err)
	}
	store := harness.NewTap(t, harness.Endpoint{
		Addr: net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), User: config.User, Password: config.Password, Database: config.Database,
	})
	r := watching(rig.NewLake(t, up), store.DSN())
	s := r.Connect()
	awaitWatcher(r, s)

	store.Refuse(true)
	store.CutAll()
	wantChangesSeen(r, s)
	r.WantLog(watcherDown)
	r.WantMetric("catproxy_catalog_up", 0)

	store.Refuse(false)
	awaitWatcher(r, s)
	wantChangesSeen(r, s)
}

func TestWatcherThatIsDownFromTheStartIsDoneWithout(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t), "--max-staleness", "0", "--catalog-dsn", harness.NewDatabase(t).DSN())
	r.WantLog(watcherDown) // the database has no lake
	wantChangesSeen(r, r.Connect())
	r.WantSent(0, "scans", rig.Scan)
}

func TestWatcherOnAnotherLakeIsNotBelieved(t *testing.T) {
	rig.Parallel(t)
	other := harness.NewTestServer(t, duckserver.Config{MirrorDSN: harness.NewDatabase(t).DSN()})
	otherLake := rig.NewLake(t, other) // the same commits, so the same numbers
	r := watching(rig.NewLake(t, harness.NewTestServer(t, duckserver.Config{})), other.CatalogDSN)
	s := r.Connect()
	for _, lake := range []*rig.Rig{otherLake, r} {
		lake.Outside("INSERT INTO @.orders VALUES (1, 'a')")
	}
	wantChangesSeen(r, s)
	r.WantLog(watcherWrong)
}

func TestWatcherOnACopyOfTheLakeIsNotBelieved(t *testing.T) {
	rig.Parallel(t)
	store := harness.NewDatabase(t)
	lake := rig.NewLake(t, harness.NewTestServer(t, duckserver.Config{MirrorDSN: store.DSN(), Users: scopedUsers}))
	lake.Outside("CREATE SCHEMA mine")
	copied := harness.NewDatabase(t)
	snapshots := harness.NewSession(t, store.Endpoint).Value("SELECT json_agg(s) FROM ducklake_snapshot s")
	s := harness.NewSession(t, copied.Endpoint)
	s.Run("CREATE TABLE ducklake_snapshot (snapshot_id bigint, snapshot_time timestamptz, schema_version bigint)")
	s.Run("INSERT INTO ducklake_snapshot SELECT * FROM json_populate_recordset(NULL::ducklake_snapshot, $1)", snapshots)

	r := watching(lake, copied.DSN())
	admin, scoped := r.Connect(), connectScoped(r)
	for _, want := range []string{"", "", "i"} {
		if want != "" {
			r.Outside("CREATE TABLE mine.t (i int)")
		}
		for _, s := range []*harness.Session{admin, scoped} {
			if got := rig.FirstColumn(s.Run(rig.ColumnsSQL, "mine", "t")); got != want {
				t.Errorf("got columns %q, want %q", got, want)
			}
		}
	}
	r.WantLog(watcherWrong)
}

func TestWatcherRefusesAReplica(t *testing.T) {
	rig.Parallel(t)
	store := harness.NewDatabase(t)
	lake := rig.NewLake(t, harness.NewTestServer(t, duckserver.Config{MirrorDSN: store.DSN()}))
	// The search path makes the database answer the one question as a standby does.
	lake.Must(store.Exec(t.Context(), "CREATE FUNCTION public.pg_is_in_recovery() RETURNS boolean RETURN true"))
	r := lake.WithProxy(t, "--max-staleness", "0", "--catalog-dsn", store.DSN()+"&search_path=public,pg_catalog")
	r.WantLog("it is a replica")
	wantChangesSeen(r, r.Connect())
}

func TestWatcherServesALoginThatMayNotReadTheMetadata(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewTestServer(t, duckserver.Config{MirrorDSN: harness.NewDatabase(t).DSN(), Users: scopedUsers})
	r := rig.NewLake(t, up)
	r.Schema = "mine"
	r.Outside("CREATE SCHEMA @", "CREATE TABLE @.orders (id bigint, note text)")
	r = watching(r, up.CatalogDSN)
	s := connectScoped(r)
	awaitWatcher(r, s)
	wantChangesSeen(r, s)
	r.WantSent(0, "scans", rig.Scan)

	// Such a login's answers live no longer than the staleness, since nothing versions its access rules.
	r = watching(r, up.CatalogDSN, "--max-staleness", "1h")
	s = connectScoped(r)
	r.Eventually("the watcher is proven", func() bool {
		r.Outside("INSERT INTO @.orders VALUES (1, 'a')")
		r.Run(s, "BEGIN")
		r.WantColumns(s, "orders", "id note")
		r.Run(s, "COMMIT")
		return strings.Contains(r.Proxy.Log(), "now supplies its generation")
	})
	r.Run(s, "BEGIN")
	r.Tap.Reset()
	r.WantColumns(s, "orders", "id note")
	r.Outside("ALTER TABLE @.orders ADD COLUMN x int")
	r.WantColumns(s, "orders", "id note")
	r.WantSent(0, "column reads in the transaction", rig.ColumnRead)
	r.Run(s, "COMMIT", "BEGIN")
	r.WantColumns(s, "orders", "id note x")
}

func TestUnprovenWatcherDoesNotCostEachReadAStatement(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewTestServer(t, duckserver.Config{MirrorDSN: harness.NewDatabase(t).DSN(), Users: scopedUsers})
	r := watching(rig.NewLake(t, up), up.CatalogDSN, "--max-staleness", "1h")
	s := connectScoped(r) // and nothing is committed, which would prove the watcher
	r.Eventually("warm reads send nothing", func() bool {
		r.Tap.Reset()
		r.WantColumns(s, "orders", "")
		return r.Tap.Count(rig.Anything) == 0
	})
}
