package session

import (
	"fmt"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/dialect"
)

func TestTransactionsAreFollowed(t *testing.T) {
	for traits, cases := range map[*dialect.Traits]map[string]Transaction{
		duckgres: {
			"I! SELECT x":                                NoTransaction,
			"I. CREATE TABLE t (i int)":                  NoTransaction,
			"T. BEGIN":                                   Open,
			"T. BEGIN|T? BEGIN":                          Open,
			"T. BEGIN|T. DROP TABLE t":                   Changed,
			"T. BEGIN|T. DROP TABLE t|I. COMMIT":         NoTransaction,
			"T. BEGIN|E! SELECT x":                       Open,
			"T. BEGIN|E! SELECT x|E. SELECT 1":           Open,
			"T. BEGIN|E! SELECT x|I. ROLLBACK":           NoTransaction,
			"T. BEGIN|E# COMMIT|E# ROLLBACK":             Unclear,
			"I. START TRANSACTION":                       Open,
			"I. START TRANSACTION|I! SELECT x":           Open,
			"I. START TRANSACTION|I. END":                NoTransaction,
			"I. START TRANSACTION|I# COMMIT":             NoTransaction,
			"I. START TRANSACTION|I! COMMIT":             Unclear,
			"T. BEGIN|T. END":                            Unclear,
			"T. BEGIN|T. END|T? BEGIN":                   Unclear,
			"I! begin; create macro m() as 1":            Unclear,
			"I... BEGIN; SELECT 1; COMMIT":               NoTransaction,
			"T. BEGIN|T.. COMMIT; BEGIN":                 Open,
			"T... DROP TABLE t; BEGIN; SELECT 1":         Open,
			"T.. BEGIN; DROP TABLE t":                    Changed,
			"T. BEGIN; FROM range(1); DROP TABLE t":      Changed,
			"I.! SELECT 1; SELECT x; START TRANSACTION":  NoTransaction,
			"I..! START TRANSACTION; END; SELECT x":      NoTransaction,
			"I.! START TRANSACTION; SELECT x; END":       Open,
			"T. BEGIN|T? BEGIN; FROM range(1); ROLLBACK": Unclear,
		},
		postgres: {
			"I! SELECT x":                          NoTransaction,
			"T. BEGIN":                             Open,
			"T. BEGIN|T. SELECT f()":               Changed,
			"T. BEGIN|T. DROP TABLE t|I. ROLLBACK": NoTransaction,
			"T. BEGIN|E! SELECT x":                 Unclear,
			"T. BEGIN|T. SAVEPOINT s|E! SELECT x|T. ROLLBACK TO s":                   Open,
			"T. BEGIN|T. CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; END": Changed,
		},
	} {
		for queries, want := range cases {
			if got := newDriver(traits).run(strings.Split(queries, "|")...).status().Transaction; got != want {
				t.Errorf("%s, %s: got state %d, want %d", traits.Name, queries, got, want)
			}
		}
	}
}

func TestOnlyPostgreSQLsBatchIsATransaction(t *testing.T) {
	const insert = `>P "" INSERT INTO t VALUES (1), >B, >E, <1, <2, <C`
	for traits, want := range map[*dialect.Traits]Transaction{postgres: Open, duckgres: NoTransaction} {
		if got := newDriver(traits).play(insert).status().Transaction; got != want {
			t.Errorf("%s: got state %d, want %d", traits.Name, got, want)
		}
	}
}

func TestATransactionThatMayHaveFailedInSilenceIsConfirmedAgain(t *testing.T) {
	for events, want := range map[string]bool{
		">Q SELECT 1, <C, <Z T":                          false,
		">Q SELECT 1; SELECT 'x'::int, <C, <C, <Z T":     true,
		">P s SELECT 1, >DS s, <1, <t, <T":               false,
		">P s INSERT INTO t SELECT 1, >DS s, <1, <t, <n": false,
		">P s SELECT * FROM app.csv, >DS s, <1, <t, <n":  true,
	} {
		d := newDriver(duckgres).run("T. BEGIN")
		if before := d.status().TransactionNumber; (d.play(events).status().TransactionNumber != before) != want {
			t.Errorf("%s: want a new number: %t", events, want)
		}
	}
}

func TestPossibleChangesAreAnnounced(t *testing.T) {
	const (
		inTransaction = ">Q BEGIN, <C, <Z T, >Q DROP TABLE t, <C, <Z T"
		bound         = ">P a DROP TABLE t, >B p a"
	)
	for _, c := range []struct {
		name     string
		traits   *dialect.Traits
		events   string
		underWay bool
	}{
		{"DML", postgres, ">Q DELETE FROM t", false},
		{"DDL sent", postgres, ">Q DROP TABLE t, <C", true},
		{"DDL done", postgres, ">Q DROP TABLE t, <C, <Z I", false},
		{"DDL only prepared", postgres, ">P a DROP TABLE t", false},
		{"duckgres may run DDL to check it", duckgres, ">P a DROP TABLE t", true},
		{"prepared DDL run again", postgres, ">P a DROP TABLE t, >S, <1, <Z I, >B p a, >E p", true},
		{"an unknown portal", postgres, ">E a", true},
		{"PostgreSQL commits at Sync", postgres, bound + ", >E p, >S, <1, <2, <C", true},
		{"duckgres commits at once", duckgres, bound + ", >E p, >S, <1, <2, <C", false},
		{"DDL skipped", postgres, bound + ", >E p, >S, <E, <Z I", false},
		{"in a transaction", duckgres, inTransaction, false},
		{"later in it", duckgres, inTransaction + ", >Q SELECT 1", false},
		{"later in it on PostgreSQL", postgres, inTransaction + ", >Q SELECT 1", false},
		{"at its COMMIT", duckgres, inTransaction + ", >Q COMMIT, <C", true},
		{"at a COMMIT that was sent behind it", duckgres, ">Q BEGIN, >Q DROP TABLE t, >Q COMMIT, <C, <Z T, <C, <Z T", true},
		{"at a COMMIT after an error", duckgres, inTransaction + ", >Q SELECT x, <E, <Z E, >Q COMMIT", true},
		{"at a COMMIT among others", duckgres, inTransaction + ", >Q SELECT 1; END; SELECT 2", true},
		{"after its COMMIT", duckgres, inTransaction + ", >Q COMMIT, <C, <Z I", false},
		{"at the end of a transaction that duckgres does not report", duckgres, ">Q START TRANSACTION, <C, <Z I, >Q DROP TABLE t, <C, <Z I, >Q END", true},
		{"a second change behind the first", postgres, ">Q DROP TABLE t, >Q DROP TABLE u, <Z I", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDriver(c.traits).play(c.events)
			if underWay := d.catalog.begun > d.catalog.ended; underWay != c.underWay {
				t.Errorf("under way: %t", underWay)
			}
			if d.Close(); d.catalog.begun != d.catalog.ended {
				t.Error("a change outlives its connection")
			}
		})
	}
}

func TestNothingIsAnnouncedOnceATransactionHasEnded(t *testing.T) {
	for _, end := range []string{"I. COMMIT", "T. END", "T. ABORT", "E# COMMIT", "T.. END; SELECT 1", "T.. COMMIT; BEGIN"} {
		d := newDriver(duckgres).run("T. BEGIN", "T. CREATE TABLE t (i int)", end)
		before := d.catalog.begun
		if d.run("T. SELECT 1", "T. INSERT INTO t VALUES (1)", "T? BEGIN", "T. END"); d.catalog.begun != before {
			t.Errorf("after %s, %d changes were announced", end, d.catalog.begun-before)
		}
	}
}

func TestAChangeThatNoStatementShowedIsAnnouncedAtCommit(t *testing.T) {
	d := newDriver(postgres).run("T. BEGIN", "T. INSERT INTO t VALUES (1)")
	if d.NoteChange(); d.status().Transaction != Changed || d.run("I. COMMIT").catalog.ended != 1 {
		t.Errorf("%d changes were announced", d.catalog.ended)
	}
}

// duckStatus returns the status after statements that are separated by bars. They
// succeed, unless they begin with the marks of driver.run.
func duckStatus(statements string) (Status, *fakeCatalog) {
	d := newDriver(duckgres)
	for sql := range strings.SplitSeq(statements, "|") {
		if !strings.HasPrefix(sql, "!") && !strings.HasPrefix(sql, ".") {
			sql = ". " + sql
		}
		d.run("I" + sql)
	}
	return d.status(), &d.catalog
}

func TestDuckgresConnectionsShareAKeyOnlyInTheSameState(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"", "SET application_name = 'x'|SET s3_region = 'y'|INSTALL httpfs|LOAD httpfs|CREATE OR REPLACE SECRET s (TYPE s3)", true},
		{"", "! SET search_path = nope", true},
		{"", "SET search_path = a", false},
		{"", "SET default_order = 'desc'", false},
		{"", "SET search_path = a|RESET ALL", false},
		{"", "SET search_path = a|DISCARD ALL", false},
		{"", "BEGIN|SET search_path = a|ROLLBACK", false},
		{"SET search_path = a", "SET search_path = b", false},
		{"SET search_path = a", "SET search_path = b|SET search_path = a", true},
		{"SET search_path = a", ".! SET search_path = a; SELECT x; SET search_path = b", true},
		{"SET search_path = a", "USE memory|SET search_path = a", false},
		{"SET GLOBAL integer_division = false", "SET integer_division = true|SET GLOBAL integer_division = false", false},
		{"RESET integer_division", "SET GLOBAL integer_division = true|RESET integer_division", false},
		{"SET GLOBAL integer_division = false", "SET GLOBAL integer_division = true|set global integer_division = true|SET GLOBAL integer_division = false", true},
		{"USE ducklake.a", "USE memory|USE ducklake.a", true},
		{"SET search_path = a|USE ducklake", "USE ducklake|SET search_path = a", false},
	} {
		a, _ := duckStatus(c.a)
		b, _ := duckStatus(c.b)
		if a.SettingsKey == b.SettingsKey != c.same || a.Private || b.Private || a.HasObjects || b.HasObjects {
			t.Errorf("%q and %q: got %+v and %+v, want the same key: %t", c.a, c.b, a, b, c.same)
		}
	}
}

func TestDuckgresPrivateState(t *testing.T) {
	type state struct{ private, hasObjects, collates, changesWorker bool }
	var many []string
	for i := range maxSettings + 1 {
		many = append(many, fmt.Sprintf("SET VARIABLE v = %d", i))
	}
	inMemory := state{private: true, changesWorker: true}
	for statements, want := range map[string]state{
		"CREATE TABLE t (i int)":                                  {},
		"USE memory|USE ducklake|CREATE TABLE t (i int)":          {},
		"SET default_collation = 'nocase'":                        {collates: true, changesWorker: true},
		"CREATE TEMP TABLE t (i int)":                             {hasObjects: true},
		"CREATE TEMP TABLE t (i int)|DISCARD ALL":                 {hasObjects: true},
		"ATTACH ':memory:' AS ext":                                {hasObjects: true, changesWorker: true},
		"! CREATE TABLE memory.t (i int)":                         {changesWorker: true},
		"CREATE TABLE memory.t (i int)":                           inMemory,
		"USE memory|CREATE TABLE t (i int)":                       inMemory,
		"USE memory|SET schema 'main'|CREATE TABLE t (i int)":     inMemory,
		"USE memory; CREATE TABLE t (i int); USE ducklake":        inMemory,
		"SET search_path = 'memory.main'|CREATE VIEW v AS FROM t": inMemory,
		"RESET search_path|CREATE TABLE t (i int)":                inMemory,
		"DETACH ducklake":                                         inMemory,
		"! SET search_path = a; SELECT x":                         {private: true},
		"SET search_path = $1":                                    {private: true},
		"SET search_path = getvariable('p')":                      {private: true},
		"SET search_path = a; INSERT INTO t VALUES (1)":           {},
		"SET memory_limit = getvariable('m')":                     {},
		strings.Join(many, "|"):                                   {private: true},

		strings.Repeat("SELECT 1; ", 2*maxSteps) + "USE memory; CREATE TABLE t (i int)": inMemory,
	} {
		s, catalog := duckStatus(statements)
		if got := (state{s.Private, s.HasObjects, s.Collates, catalog.workerChanges > 0}); got != want {
			t.Errorf("%.80q: got %+v, want %+v", statements, got, want)
		}
	}
}

func TestAStartupOptionCanPutTheMemoryCatalogFirst(t *testing.T) {
	for options, private := range map[string]bool{
		"options\x00-c search_path=memory.main\x00": true, "options\x00--search-path=\"Memory\".app\x00": true,
		"options\x00-c search_path=app,memory.main\x00": false, "options\x00-c search_path=templates\x00": false,
	} {
		d := newDriver(duckgres)
		d.config.Options = options
		d.Machine = New(d.config)
		if d.run("I. CREATE TABLE t (i int)"); d.status().Private != private || d.catalog.workerChanges > 0 != private {
			t.Errorf("%q: got %+v", options, d.status())
		}
	}
}

func TestOnlyPlainReadsKeepASessionOnItsFirstWorker(t *testing.T) {
	for statements, want := range map[string]Worker{
		"SELECT 1|SHOW search_path|" + catalogRead: 0, "SELECT 1; SET a = 1": 2, "SET a = 1|CREATE INDEX i ON t (a)": 2,
		"BEGIN": LastWorker, "SET a = 1|INSERT INTO t VALUES (1)": LastWorker, "CREATE TABLE t (i int)|SET a = 1": LastWorker,
	} {
		if s, _ := duckStatus(statements); s.Worker != want {
			t.Errorf("%s: got the worker %d, want %d", statements, s.Worker, want)
		}
	}
}

func TestPostgreSQLIsAskedAgainOnlyIfItsAnswerMayHaveChanged(t *testing.T) {
	type moved struct{ settings, statements, inTransaction bool }
	for name, c := range map[string]struct {
		before, between string
		want            moved
	}{
		"catalog reads":           {"", "I. " + catalogRead, moved{}},
		"BEGIN":                   {"", "T. BEGIN|T. " + catalogRead, moved{}},
		"DML":                     {"", "I. DELETE FROM t", moved{statements: true}},
		"DML in a transaction":    {"", "T. BEGIN|T. DELETE FROM t", moved{statements: true, inTransaction: true}},
		"a read that is not kept": {"", "T. BEGIN|T. SELECT log('a', 'b') FROM pg_class", moved{statements: true, inTransaction: true}},
		"an ordinary transaction": {"", "T. BEGIN|T. DELETE FROM t|I. COMMIT", moved{statements: true}},
		"SET":                     {"", "I. SET ROLE r", moved{settings: true, statements: true}},
		"set_config":              {"", "I. SELECT set_config('role', 'r', false)", moved{settings: true, statements: true}},
		"a function":              {"", "I. SELECT f()", moved{settings: true, statements: true}},
		"DISCARD":                 {"", "I. DISCARD ALL", moved{settings: true, statements: true}},
		"an isolation level":      {"", "T. BEGIN ISOLATION LEVEL SERIALIZABLE", moved{settings: true}},
		"the end of SET LOCAL":    {"T. BEGIN|T. SET LOCAL ROLE r", "I. COMMIT", moved{settings: true, statements: true}},
		"a savepoint":             {"T. BEGIN|T. SAVEPOINT s|T. SET ROLE r", "T. ROLLBACK TO s", moved{true, true, true}},
	} {
		d := newDriver(postgres)
		if c.before != "" {
			d.run(strings.Split(c.before, "|")...)
		}
		before := d.status()
		after := d.run(strings.Split(c.between, "|")...).status()
		if got := (moved{after.SettingChanges != before.SettingChanges, after.Statements != before.Statements, after.RanInTransaction}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
