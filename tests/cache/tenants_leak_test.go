package cache

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// This file tests what logins must never share. Where two logins would get equal answers anyway,
// the tap shows whether the second one's came from the upstream.

var (
	oneLake  = duckserver.Config{}
	twoLakes = duckserver.Config{Tenants: []string{"other.test"}}
)

// wantUpstreamAsked runs a read, and checks whether the upstream has been asked for its answer.
func wantUpstreamAsked(r *rig.Rig, want bool, who string, s *harness.Session, sql string, params ...string) {
	r.T.Helper()
	r.Tap.Reset()
	r.Same(s, sql, params...)
	isAsked := r.Tap.Count(rig.CatalogRead) > 0
	if isAsked != want {
		r.T.Errorf("%s: the upstream was asked: got %t, want %t, for %s", who, isAsked, want, sql)
	}
}

// wantLakeSeen checks a session's answers in a lake whose tables are @.same and one that has the lake's name.
// The only column of each has that name too. absent is the name of some other lake.
func wantLakeSeen(r *rig.Rig, s *harness.Session, lake, absent string) {
	r.T.Helper()
	r.WantColumns(s, "same", lake)
	r.WantExists(s, lake, true)
	r.WantExists(s, absent, false)
}

// createNamedTables makes the tables of wantLakeSeen. Its commits are the same in number and kind in every lake.
func createNamedTables(r *rig.Rig, lake string) {
	r.T.Helper()
	r.Outside(fmt.Sprintf("CREATE TABLE @.same (%s int)", lake), fmt.Sprintf("CREATE TABLE @.%s (%[1]s int)", lake))
}

func TestTenantsWithEqualHistoriesAndUserNamesShareNoAnswer(t *testing.T) {
	rig.Parallel(t)
	first := rig.NewTenant(t, harness.NewMultiTenant(t, twoLakes))
	other := first.OtherTenant()
	createNamedTables(first, "one")
	createNamedTables(other, "two")

	for _, dial := range []func(*rig.Rig) *harness.Session{dialAsLasting, (*rig.Rig).DialAsService} {
		here := dial(first)
		there := dial(other)
		for _, statement := range []string{"SELECT 1", "BEGIN", "COMMIT"} {
			first.Run(here, statement)
			other.Run(there, statement)
			wantLakeSeen(first, here, "one", "two")
			wantLakeSeen(other, there, "two", "one")
		}
	}
	wantSomeHits(first)
}

func dialAsLasting(r *rig.Rig) *harness.Session { return r.Dial(r.T) }

func TestTenantsShareNoAnswerEvenIfTheyHaveOneLake(t *testing.T) {
	rig.Parallel(t)
	first := rig.NewTenant(t, harness.NewMultiTenant(t, oneLake))
	alias := first.Under(first.Upstream.Tenancy.Alias)
	owner := first.Dial(t)
	colleague := first.DialAsService()
	namesake := alias.Dial(t)
	for _, sql := range []string{rig.ColumnsSQL, rig.ExistsSQL} {
		wantUpstreamAsked(first, true, "the first login", owner, sql, "@", "orders")
		wantUpstreamAsked(first, false, "another login of its tenant", colleague, sql, "@", "orders")
		wantUpstreamAsked(alias, true, "its user under another server name", namesake, sql, "@", "orders")
	}
}

func TestTenantsLakeSharesNoAnswerWithItsCopy(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewMultiTenantServer(t, twoLakes)
	r := rig.NewTenant(t, up)
	createNamedTables(r, "original")
	createNamedTables(r.OtherTenant(), "duplicate")
	service := r.NewServiceLogin()
	onOriginal := []*harness.Session{r.Dial(t), harness.NewSession(t, service)}
	for _, s := range onOriginal {
		wantLakeSeen(r, s, "original", "duplicate")
	}

	up.Server.MoveTenant(up.ServerName, up.Tenancy.Other)
	// The first two are logins that have proved to see the original. One of them reads first in a transaction.
	onCopy := []*harness.Session{r.Dial(t), harness.NewSession(t, service), r.DialAsService()}
	r.Run(onCopy[1], "BEGIN")
	for _, s := range onCopy {
		wantLakeSeen(r, s, "duplicate", "original")
		for _, earlier := range onOriginal {
			wantLakeSeen(r, earlier, "original", "duplicate")
		}
	}

	// The logins of the copy share its answers in their turn.
	r.Direct = r.DialDirect(t)
	wantLakeSeen(r, onCopy[2], "duplicate", "original")
	wantUpstreamAsked(r, false, "a later login of the copy", r.DialAsService(), rig.ColumnsSQL, "@", "same")
}

func TestServiceLoginGetsNoAnswerFromBeforeARestore(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewMultiTenantServer(t, oneLake)
	r := rig.NewTenant(t, up, rig.NeverStale...)
	before := r.DialAsService()
	r.WantExists(before, "restored", false)
	r.WantColumns(before, "orders", "id note")

	seen := up.Server.Snapshot()
	r.Outside("CREATE TABLE @.restored (i int)", "ALTER TABLE @.orders DROP COLUMN note")
	r.Must(up.Server.Restore(t.Context(), seen))
	after := r.DialAsService()
	r.WantExists(after, "restored", true)
	r.WantColumns(after, "orders", "id")
}

func TestScopedSessionsShareNoAnswerWithAnyOther(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewMultiTenantServer(t, duckserver.Config{MirrorDSN: harness.NewDatabase(t).DSN()})
	r := rig.NewTenant(t, up, "--catalog-dsn", up.CatalogDSN)
	r.Outside("CREATE TABLE team.t (ours int)", "CREATE SCHEMA rival", "CREATE TABLE rival.t (theirs int)")
	up.Server.SetUser("rival", duckserver.User{Password: "secret", Schemas: []string{"rival"}})

	type reader struct{ proxied, direct *harness.Session }
	var readers []reader
	logIn := func(e harness.Endpoint) {
		readers = append(readers, reader{harness.NewSession(t, e), harness.NewSession(t, e.At(up.Addr))})
	}
	readAsAll := func() {
		const tablesSQL = "select table_schema from information_schema.tables where table_name = $1"
		for _, who := range readers {
			r.SameAs(who.direct, who.proxied, tablesSQL, "t")
			for _, schema := range []string{"team", "rival"} {
				r.SameAs(who.direct, who.proxied, rig.ExistsSQL, schema, "t")
				r.SameAs(who.direct, who.proxied, rig.ColumnsSQL, schema, "t")
			}
		}
	}
	logIn(r.ScopedLogin())
	awaitScopedWatcher(r, readers[0].proxied)
	logIn(r.NewServiceLogin())
	logIn(r.Proxy.As("rival", "secret"))
	readAsAll()

	// The login's open session keeps its rules, and its next one gets the rival's.
	scoped := r.ScopedLogin()
	up.Server.SetUser(scoped.User, duckserver.User{Password: scoped.Password, Schemas: []string{"rival"}})
	logIn(scoped)
	hits := rig.Hits(t, r.Proxy)
	readAsAll()
	if rig.Hits(t, r.Proxy) == hits {
		t.Error("no session has kept an answer")
	}
}

func TestUserWhoHasBecomeScopedGetsNoAnswerOfTheTenants(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewMultiTenantServer(t, oneLake)
	r := rig.NewTenant(t, up)
	login := r.NewServiceLogin()
	unrestricted := harness.NewSession(t, login)
	r.WantExists(unrestricted, "orders", true)
	r.WantColumns(unrestricted, "orders", "id note")

	up.Server.SetUser(login.User, duckserver.User{Password: login.Password, Schemas: []string{"team"}})
	for _, first := range []string{"SELECT 1", "BEGIN"} {
		scoped := harness.NewSession(t, login)
		r.Run(scoped, first)
		r.WantExists(scoped, "orders", false)
		r.WantColumns(scoped, "orders", "")
	}
	r.WantColumns(unrestricted, "orders", "id note")
}

func TestPassthroughUserSharesNoAnswerWithItsTenant(t *testing.T) {
	rig.Parallel(t)
	user, password, isNamed := strings.Cut(os.Getenv(passthroughEnv), ":")
	if !isNamed || os.Getenv(harness.AdminURLEnv) == "" {
		t.Skipf("needs the Kubernetes backend, and %s set to user:password of such a user", passthroughEnv)
	}
	r := rig.NewTenant(t, harness.NewMultiTenant(t, oneLake))
	usual := r.DialAsService()
	raw := harness.NewSession(t, r.Proxy.As(user, password))
	direct := harness.NewSession(t, r.Upstream.As(user, password))
	const sql = "select * from information_schema.columns where table_schema = $1 and table_name = $2"
	for range 2 {
		r.Same(usual, sql, "@", "orders")
		r.Tap.Reset()
		r.SameAs(direct, raw, sql, "@", "orders")
		r.WantSent(1, "the passthrough user's reads", rig.CatalogRead)
	}
	wantUpstreamAsked(r, false, "a later service login", r.DialAsService(), sql, "@", "orders")
}

func TestServiceLoginsShareNoAnswerThatShowsTheUser(t *testing.T) {
	rig.Parallel(t)
	r := rig.NewTenant(t, harness.NewMultiTenant(t, oneLake))
	first := r.DialAsService()
	second := r.DialAsService()
	const from = " from information_schema.columns where table_schema = $1 and table_name = $2"
	wantUpstreamAsked(r, true, "the first login", first, "select column_name"+from, "@", "orders")
	wantUpstreamAsked(r, false, "the second login", second, "select column_name"+from, "@", "orders")
	for _, sql := range []string{
		"select current_user" + from,
		"select session_user" + from,
		"select current_role" + from,
		"select user" + from,
		`select "current_user"()` + from,
		`select "current_user"` + from,
		"select column_name" + from + " and column_name <> (select current_user)",
	} {
		r.Same(first, sql, "@", "orders")
		wantUpstreamAsked(r, true, "the second login", second, sql, "@", "orders")
	}

	// A walk leaves answers that its login has never asked for.
	r.CreateTables(walkTables)
	r.Flush()
	r.Tap.Reset()
	walk(r, first, extended, "select column_name, current_user"+from)
	r.WantSent(1, "batches", rig.Batch)
	wantUpstreamAsked(r, true, "after a batch", second, "select column_name, current_user"+from, "@", "t8")
}

func TestServiceLoginsShareNoAnswerOfAViewThatShowsTheUser(t *testing.T) {
	rig.Parallel(t)
	r := rig.NewTenant(t, harness.NewMultiTenantServer(t, duckserver.Config{Views: map[string]string{
		"pg_tables": "SELECT * REPLACE (current_user AS tableowner) FROM @",
	}}))
	const sql = "select tableowner from pg_catalog.pg_tables where schemaname = $1 and tablename = $2"
	first := r.DialAsService()
	wantUpstreamAsked(r, true, "the first login", first, sql, "@", "orders")
	wantUpstreamAsked(r, false, "the first login again", first, sql, "@", "orders")
	wantUpstreamAsked(r, true, "the second login", r.DialAsService(), sql, "@", "orders")
}

func TestUserDisabledSinceLoggingInGetsNoAnswerOfTheTenants(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewMultiTenantServer(t, duckserver.Config{MirrorDSN: harness.NewDatabase(t).DSN()})
	r := rig.NewTenant(t, up, append([]string{"--catalog-dsn", up.CatalogDSN}, rig.NeverStale...)...)
	reads := map[string][]harness.Message{
		"columns":           harness.Extended(rig.ColumnsSQL, r.Schema, "orders"),
		"existence":         harness.Extended(rig.ExistsSQL, r.Schema, "orders"),
		"a cheap read":      {harness.Query("select schema_name from information_schema.schemata")},
		"a read with BEGIN": {harness.Query("BEGIN; " + inline(rig.ColumnsSQL, []string{r.Schema, "orders"}))},
	}
	for _, c := range []struct {
		name    string
		login   harness.Endpoint
		schemas []string
		// warmer has read everything before, and so has been checked.
		warmer harness.Endpoint
	}{
		{name: "a checked login", login: r.Proxy.Endpoint, warmer: r.Proxy.Endpoint},
		{name: "a new login", login: r.NewServiceLogin(), warmer: r.NewServiceLogin()},
		{name: "a scoped login", login: r.ScopedLogin(), schemas: []string{"team"}, warmer: r.ScopedLogin()},
	} {
		warmer := harness.NewSession(t, c.warmer)
		sessions := map[string]*harness.Session{}
		for name, messages := range reads {
			for range 2 { // A cheap read is kept only once it is repeated.
				r.Must(warmer.Do(messages...).Err())
				warmer.Try("ROLLBACK")
			}
			sessions[name] = harness.NewSession(t, c.login)
		}

		up.Server.SetUser(c.login.User, duckserver.User{Password: c.login.Password, Schemas: c.schemas, Disabled: true})
		for name, messages := range reads {
			replies, hangUp := sessions[name].Exchange(messages...)
			isRefused := strings.Contains(replies.String(), `FATAL 28000 "this user is disabled"`)
			if !isRefused || hangUp == nil || strings.ContainsAny(replies.Types(), "TDC") {
				t.Errorf("%s, %s: want only the upstream's FATAL, got (%v):\n%s", c.name, name, hangUp, replies)
			}
		}
	}
}

func TestChangeUnderOneTenantNameIsSeenUnderItsAlias(t *testing.T) {
	rig.Parallel(t)
	first := rig.NewTenant(t, harness.NewMultiTenant(t, oneLake), rig.NeverStale...)
	alias := first.Under(first.Upstream.Tenancy.Alias)
	reader := first.Dial(t)
	writer := alias.Dial(t)
	wantCreationSeen := func(writer, reader *harness.Session, table string, statements ...string) {
		t.Helper()
		first.WantExists(reader, table, false)
		first.WantColumns(reader, table, "")
		first.Run(writer, statements...)
		first.WantExists(reader, table, true)
		first.WantColumns(reader, table, "i")
	}
	// The alias has not been checked at its first DDL.
	wantCreationSeen(writer, reader, "a", "CREATE TABLE @.a (i int)")
	alias.WantColumns(writer, "a", "i")
	wantCreationSeen(writer, reader, "b", "CREATE TABLE @.b (i int)")
	wantCreationSeen(reader, writer, "c", "CREATE TABLE @.c (i int)")
	wantCreationSeen(alias.DialAsService(), reader, "d", "BEGIN", "CREATE TABLE @.d (i int)", "COMMIT")
}

func TestChangeThatIsUnderWayIsSeenByATenantThatComesMeanwhile(t *testing.T) {
	rig.Parallel(t)
	first := rig.NewTenant(t, harness.NewMultiTenant(t, oneLake), rig.NeverStale...)
	writer := first.Dial(t)
	first.WantExists(writer, "t", false)
	hold := first.Tap.HoldStatement(harness.Containing("CREATE TABLE"))
	finish := first.Start(writer, "CREATE TABLE @.t (i int)")
	first.Await(hold)

	reader := first.Under(first.Upstream.Tenancy.Alias).Dial(t)
	first.WantExists(reader, "t", false)
	hold.Release()
	first.Must(finish().Err())
	first.WantExists(reader, "t", true)
}

// awaitScopedWatcher commits rows until --catalog-dsn supplies the generation of a scoped session's login.
// No other login may have used the proxy yet.
func awaitScopedWatcher(r *rig.Rig, s *harness.Session) {
	r.T.Helper()
	r.WantLog(watcherUp)
	r.Outside("INSERT INTO @.orders VALUES (1, 'a')")
	r.Try(s, rig.ExistsSQL, r.Upstream.Tenancy.ScopedSchema, "absent")
	r.Outside("INSERT INTO @.orders VALUES (2, 'b')")
	r.Eventually("the watcher supplies the generation", func() bool {
		r.Try(s, rig.ExistsSQL, r.Upstream.Tenancy.ScopedSchema, "absent")
		return strings.Contains(r.Proxy.Log(), "now supplies its generation")
	})
}

// newWatchedTenant is rig.NewTenant with --catalog-dsn.
func newWatchedTenant(t *testing.T, config duckserver.Config, flags ...string) *rig.Rig {
	t.Helper()
	if os.Getenv(harness.AdminURLEnv) == "" {
		config.MirrorDSN = harness.NewDatabase(t).DSN()
	}
	up := harness.NewMultiTenant(t, config)
	return rig.NewTenant(t, up, append([]string{"--catalog-dsn", up.CatalogDSN}, flags...)...)
}

// createForScoped makes a table or a view in the scoped login's schema, which other tests may be using too.
// It returns the schema and a name that ends in suffix.
func createForScoped(r *rig.Rig, kind, suffix, definition string) (schema, name string) {
	r.T.Helper()
	schema = r.Upstream.Tenancy.ScopedSchema
	name = r.Expand("@_" + suffix)
	r.Outside(fmt.Sprintf("CREATE %s %s.%s %s", kind, schema, name, definition))
	r.Afterwards(fmt.Sprintf("DROP %s IF EXISTS %s.%s", kind, schema, name))
	return schema, name
}

func TestScopedAnswersOutliveMaxStalenessButNoDDL(t *testing.T) {
	rig.Parallel(t)
	r := newWatchedTenant(t, oneLake, "--max-staleness", bound.String())
	schema, table := createForScoped(r, "TABLE", "t", "(a int)")
	s := r.DialAsScoped()
	awaitScopedWatcher(r, s)
	columns := func() string { return rig.FirstColumn(s.Run(rig.ColumnsSQL, schema, table)) }
	addColumn := "ALTER TABLE " + schema + "." + table + " ADD COLUMN "

	columns()
	read := time.Now()
	r.Tap.Reset()
	r.Eventually("the answer has been served for twice --max-staleness", func() bool {
		return columns() == "a" && time.Since(read) > 2*bound
	})
	r.WantSent(0, "catalog reads", rig.CatalogRead)

	want := "a"
	for _, c := range []struct {
		column string
		writer *harness.Session
	}{
		{"b", s},
		{"c", r.DialAsService()},
		{"d", r.Under(r.Upstream.Tenancy.Alias).DialAsScoped()},
	} {
		r.Run(c.writer, addColumn+c.column+" int")
		want += " " + c.column
		if got := columns(); got != want {
			t.Errorf("after DDL through the proxy the columns are %q, want %q", got, want)
		}
	}
	r.Outside(addColumn + "e int")
	r.WantWithin(bound, time.Now(), "a change made elsewhere shows", func() bool { return columns() == want+" e" })
}

// A scoped login is shown only the IDs of its snapshots, and those of two lakes can go in step for a while.
func TestScopedLoginSeesItsOwnDDLAlthoughCatalogDSNIsAnotherTenants(t *testing.T) {
	rig.Parallel(t)
	mirrored := twoLakes
	mirrored.MirrorDSN = harness.NewDatabase(t).DSN()
	first := rig.NewTenant(t, harness.NewMultiTenantServer(t, mirrored), "--catalog-dsn", mirrored.MirrorDSN)
	other := first.OtherTenant()
	first.WantLog(watcherUp)
	s := other.DialAsScoped()
	for range 2 {
		first.Outside("INSERT INTO @.orders VALUES (1, 'a')")
		other.Outside("INSERT INTO @.orders VALUES (1, 'a')")
		other.Run(s, "BEGIN")
		wantRows(other, "in a transaction", s.Run(rig.ColumnsSQL, "team", "t"), "[]")
		other.Run(s, "COMMIT")
	}

	wantRows(other, "before its DDL", s.Run(rig.ColumnsSQL, "team", "t"), "[]")
	other.Run(s, "CREATE TABLE team.t (i int)")
	wantRows(other, "after its DDL", s.Run(rig.ColumnsSQL, "team", "t"), "[[i]]")
}

// A view over files can get other columns without DDL, and a scoped login cannot find out which views are such.
func TestScopedAnswerAboutAViewsColumnsLivesOnlyForMaxStaleness(t *testing.T) {
	rig.Parallel(t)
	r := newWatchedTenant(t, oneLake, "--max-staleness", bound.String())
	var tables []string
	for i := range 6 {
		_, table := createForScoped(r, "TABLE", fmt.Sprint("t", i), "(a int)")
		tables = append(tables, table)
	}
	schema, walkedView := createForScoped(r, "VIEW", "t4_view", "AS SELECT 1 AS a")
	_, singleView := createForScoped(r, "VIEW", "single", "AS SELECT 1 AS a")
	s := r.DialAsScoped()
	awaitScopedWatcher(r, s)
	asksUpstream := func(sql, name string) bool {
		r.Tap.Reset()
		if got := rig.FirstColumn(s.Run(sql, schema, name)); got != "a" {
			t.Fatalf("the columns of %s are %q", name, got)
		}
		return r.Tap.Count(rig.CatalogRead) > 0
	}
	wantReadAgain := func(sql, view string, since time.Time) {
		t.Helper()
		r.WantWithin(bound, since, view+" is read again", func() bool { return asksUpstream(sql, view) })
	}

	asksUpstream(rig.ColumnsSQL, singleView)
	wantReadAgain(rig.ColumnsSQL, singleView, time.Now())

	const walkSQL = rig.ColumnsSQL + " order by 1"
	r.Tap.Reset()
	for _, table := range tables[:5] {
		s.Run(walkSQL, schema, table)
	}
	batched := time.Now()
	r.WantSent(1, "reads for many tables", rig.Listing)
	for range 2 {
		wantReadAgain(walkSQL, walkedView, batched)
		batched = time.Now()
	}
	if asksUpstream(walkSQL, tables[5]) {
		t.Error("the batch's answer about a table has not outlived that about a view")
	}
}
