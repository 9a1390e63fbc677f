package cache

import (
	"slices"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
	"github.com/catproxy/catproxy/tests/testdata"
)

// inModesOnAndShadow runs test as a subtest for each mode, which it passes as a flag.
func inModesOnAndShadow(t *testing.T, test func(t *testing.T, mode string)) {
	t.Helper()
	for _, mode := range []string{"on", "shadow"} {
		t.Run(mode, func(t *testing.T) { test(t, "--mode="+mode) })
	}
}

// tiersOf returns the workers that a new connection gets for its work.
func tiersOf(r *rig.Rig, e harness.Endpoint, work func(*harness.Session)) duckserver.Tiers {
	r.T.Helper()
	return harness.Tiers(r.T, r.Upstream, func() {
		s := harness.NewSession(r.T, e)
		work(s)
		r.Must(s.Terminate())
	})
}

func TestAUserWhoseQuotaFitsOnlyASmallWorkerReadsTheCatalog(t *testing.T) {
	rig.Parallel(t)
	users := map[string]duckserver.User{"thrifty": {Password: "secret", SmallQuota: true}}
	lake := rig.NewLake(t, harness.NewControlPlane(t, duckserver.Config{LazyWorkers: true, Users: users}))
	inModesOnAndShadow(t, func(t *testing.T, mode string) {
		r := lake.WithProxy(t, mode)
		s := harness.NewSession(t, r.Proxy.As("thrifty", "secret"))
		for range 2 {
			wantRows(r, "pg_class", r.Try(s, "select relname from pg_class where relname = 'orders'"), "[[orders]]")
		}
		readEveryKind(r, s)
	})
}

func TestAnOIDFromOneReadNamesTheSameTableInTheNext(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewTiered(t))
	inModesOnAndShadow(t, func(t *testing.T, mode string) {
		r := lake.WithProxy(t, mode)
		s := r.Dial(t)
		oid := s.Value(r.Expand("select table_oid from duckdb_columns() where schema_name = '@' limit 1"))
		for range 2 {
			wantRows(r, "the OID's table", r.Try(s, "select relname from pg_class where oid = "+oid), "[[orders]]")
		}
	})
}

func TestAJobThatOpensWithBeginGetsOnlyAStandardWorker(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewControlPlane(t, duckserver.Config{LazyWorkers: true, Users: scopedUsers}))
	lake.Outside("CREATE SCHEMA mine", "CREATE TABLE mine.t (i int)")
	job := []string{"BEGIN", "INSERT INTO mine.t VALUES (1)", "COMMIT"}
	jdbcJob := slices.Concat([]string{"SET extra_float_digits = 3", "SET application_name = 'JDBC'"}, job)
	inModesOnAndShadow(t, func(t *testing.T, mode string) {
		for _, login := range []harness.Endpoint{lake.Upstream.Endpoint, lake.Upstream.As("scoped", "secret")} {
			for _, c := range []struct {
				statements []string
				way        way
			}{{job, simple}, {jdbcJob, extended}} {
				r := lake.WithProxy(t, mode) // A new proxy has yet to check the login.
				got := tiersOf(r, r.Proxy.As(login.User, login.Password), func(s *harness.Session) {
					for _, sql := range c.statements {
						r.Must(s.Do(c.way.messages(sql, nil)...).Err())
					}
				})
				if got != duckserver.Standard {
					t.Errorf("%q as %s got the workers %q, want only a standard one", c.statements, login.User, got)
				}
			}
		}
	})
}

func TestShapesGetTheSameWorkersAsDirectly(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewTiered(t))
	loadFixture(lake)
	for _, shape := range rig.Sample(slices.Concat(testdata.Shapes(), testdata.ToolShapes()), 12, 0) {
		t.Run(shape.ID, func(t *testing.T) {
			inModesOnAndShadow(t, func(t *testing.T, mode string) {
				r := lake.WithProxy(t, mode)
				want := tiersOfShape(r, r.Upstream.Endpoint, shape)
				for _, pass := range []string{"cold", "cached"} {
					got := tiersOfShape(r, r.Proxy.Endpoint, shape)
					if got != want {
						t.Errorf("%s: got the workers %q, but %q directly: %.200s", pass, got, want, shape.SQL)
					}
				}
			})
		})
	}
}

// tiersOfShape also drops the tables that the writing shapes make.
func tiersOfShape(r *rig.Rig, e harness.Endpoint, shape testdata.Shape) duckserver.Tiers {
	r.T.Helper()
	defer r.Outside(testdata.UndoShapes)
	return tiersOf(r, e, func(s *harness.Session) { s.Do(harness.ShapeMessages(shape)...) })
}
