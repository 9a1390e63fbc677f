package cache

import (
	"net"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

const (
	watcherUp    = "metadata database is up"
	watcherDown  = "metadata database is down"
	watcherWrong = "--catalog-dsn is not this upstream's lake"
)

// watching returns the rig with a proxy that checks the generation on every read.
func (r *rig) watching(dsn string, flags ...string) *rig {
	r = r.withProxy(r.t, append([]string{"--catalog-dsn", dsn, "--max-staleness", "0"}, flags...)...)
	r.wantLog(watcherUp)
	return r
}

// awaitWatcher commits rows until a warm read sends nothing upstream.
func (r *rig) awaitWatcher(s *harness.Session) {
	r.t.Helper()
	r.eventually("the watcher supplies the generation", func() bool {
		r.outside("INSERT INTO @.orders VALUES (1, 'a')")
		r.tap.Reset()
		r.try(s, columnsSQL, "@", "orders")
		return r.tap.Count(anything) == 0
	})
}

// wantChangesSeen checks that changes made elsewhere show at once.
func (r *rig) wantChangesSeen(s *harness.Session) {
	r.t.Helper()
	for range 2 {
		r.wantExists(s, "t", false)
		r.outside("CREATE TABLE @.t (i int)")
		r.wantExists(s, "t", true)
		r.wantColumns(s, "t", "i")
		r.outside("DROP TABLE @.t")
		r.wantColumns(s, "t", "")
	}
}

func TestWatcherMakesGenerationChecksFree(t *testing.T) {
	parallel(t)
	up := harness.NewDuckWithCatalog(t)
	r := newLake(t, up).watching(up.CatalogDSN)
	s := r.connect()
	r.awaitWatcher(s)
	r.wantChangesSeen(s)
	r.wantMetric("catalog_up", 1)

	// A transaction whose metadata is pinned before its snapshot cannot look names up.
	r.run(s, "BEGIN", readMetadata)
	r.outside("CREATE TABLE @.t (i int)")
	r.wantExists(s, "t", true)
}

func TestWatcherReadsAnotherSchema(t *testing.T) {
	parallel(t)
	up := harness.NewTestServer(t, duckserver.Config{MirrorDSN: harness.NewPostgres(t).DSN(), MirrorSchema: "Lake meta"})
	r := newLake(t, up).watching(up.CatalogDSN, "--catalog-schema", "Lake meta")
	s := r.connect()
	r.awaitWatcher(s)
	r.wantChangesSeen(s)
}

func TestWatcherThatGoesDownIsReplacedAndComesBack(t *testing.T) {
	parallel(t)
	up := harness.NewDuckWithCatalog(t)
	config, err := pgconn.ParseConfig(up.CatalogDSN)
	if err != nil {
		t.Fatal(err)
	}
	store := harness.NewTap(t, harness.Endpoint{
		Addr: net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), User: config.User, Password: config.Password, Database: config.Database,
	})
	r := newLake(t, up).watching(store.DSN())
	s := r.connect()
	r.awaitWatcher(s)

	store.Refuse(true)
	store.CutAll()
	r.wantChangesSeen(s)
	r.wantLog(watcherDown)
	r.wantMetric("catalog_up", 0)

	store.Refuse(false)
	r.awaitWatcher(s)
	r.wantChangesSeen(s)
}

func TestWatcherThatIsDownFromTheStartIsDoneWithout(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewDuck(t), "--max-staleness", "0", "--catalog-dsn", harness.NewPostgres(t).DSN())
	r.wantLog(watcherDown) // the database has no lake
	r.wantChangesSeen(r.connect())
	r.wantSent(0, "scans", scan)
}

func TestWatcherOnAnotherLakeIsNotBelieved(t *testing.T) {
	parallel(t)
	other := harness.NewTestServer(t, duckserver.Config{MirrorDSN: harness.NewPostgres(t).DSN()})
	otherLake := newLake(t, other) // the same commits, so the same numbers
	r := newLake(t, harness.NewTestServer(t, duckserver.Config{})).watching(other.CatalogDSN)
	s := r.connect()
	for _, lake := range []*rig{otherLake, r} {
		lake.outside("INSERT INTO @.orders VALUES (1, 'a')")
	}
	r.wantChangesSeen(s)
	r.wantLog(watcherWrong)
}

func TestWatcherOnACopyOfTheLakeIsNotBelieved(t *testing.T) {
	parallel(t)
	store := harness.NewPostgres(t)
	lake := newLake(t, harness.NewTestServer(t, duckserver.Config{MirrorDSN: store.DSN(), Users: scopedUsers}))
	lake.outside("CREATE SCHEMA mine")
	copied := harness.NewPostgres(t)
	snapshots := harness.NewSession(t, store.Endpoint).Value("SELECT json_agg(s) FROM ducklake_snapshot s")
	s := harness.NewSession(t, copied.Endpoint)
	s.Run("CREATE TABLE ducklake_snapshot (snapshot_id bigint, snapshot_time timestamptz, schema_version bigint)")
	s.Run("INSERT INTO ducklake_snapshot SELECT * FROM json_populate_recordset(NULL::ducklake_snapshot, $1)", snapshots)

	r := lake.watching(copied.DSN())
	admin, scoped := r.connect(), r.connectScoped()
	for _, want := range []string{"", "", "i"} {
		if want != "" {
			r.outside("CREATE TABLE mine.t (i int)")
		}
		for _, s := range []*harness.Session{admin, scoped} {
			if got := firstColumn(s.Run(columnsSQL, "mine", "t")); got != want {
				t.Errorf("got columns %q, want %q", got, want)
			}
		}
	}
	r.wantLog(watcherWrong)
}

func TestWatcherRefusesAReplica(t *testing.T) {
	parallel(t)
	store := harness.NewPostgres(t)
	lake := newLake(t, harness.NewTestServer(t, duckserver.Config{MirrorDSN: store.DSN()}))
	// The search path makes the database answer the one question as a standby does.
	lake.must(store.Exec(t.Context(), "CREATE FUNCTION public.pg_is_in_recovery() RETURNS boolean RETURN true"))
	r := lake.withProxy(t, "--max-staleness", "0", "--catalog-dsn", store.DSN()+"&search_path=public,pg_catalog")
	r.wantLog("it is a replica")
	r.wantChangesSeen(r.connect())
}

func TestWatcherServesALoginThatMayNotReadTheMetadata(t *testing.T) {
	parallel(t)
	up := harness.NewTestServer(t, duckserver.Config{MirrorDSN: harness.NewPostgres(t).DSN(), Users: scopedUsers})
	r := newLake(t, up)
	r.schema = "mine"
	r.outside("CREATE SCHEMA @", "CREATE TABLE @.orders (id bigint, note text)")
	r = r.watching(up.CatalogDSN)
	s := r.connectScoped()
	r.awaitWatcher(s)
	r.wantChangesSeen(s)
	r.wantSent(0, "scans", scan)

	r.wantColumns(s, "orders", "id note")
	r.run(s, "BEGIN")
	r.tap.Reset()
	r.wantColumns(s, "orders", "id note")
	r.outside("ALTER TABLE @.orders ADD COLUMN x int")
	r.wantColumns(s, "orders", "id note")
	r.wantSent(0, "column reads in the transaction", columnRead)
	r.run(s, "COMMIT")
	r.wantColumns(s, "orders", "id note x")
}

func TestUnprovenWatcherDoesNotCostEachReadAStatement(t *testing.T) {
	parallel(t)
	up := harness.NewTestServer(t, duckserver.Config{MirrorDSN: harness.NewPostgres(t).DSN(), Users: scopedUsers})
	r := newLake(t, up).watching(up.CatalogDSN, "--max-staleness", "1h")
	s := r.connectScoped() // and nothing is committed, which would prove the watcher
	r.eventually("warm reads send nothing", func() bool {
		r.tap.Reset()
		r.wantColumns(s, "orders", "")
		return r.tap.Count(anything) == 0
	})
}
