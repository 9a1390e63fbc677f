package session

import (
	"fmt"
	"strings"
	"testing"
)

// duckStatus returns the status of a duckgres connection after Query messages whose texts are separated by |.
// Each succeeds, unless it begins with marks as [driver.run] takes them.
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
	const neutral = "SET application_name = 'x'|SET s3_region = 'y'|" +
		"INSTALL httpfs|LOAD httpfs|CREATE OR REPLACE SECRET s (TYPE s3)"
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"", neutral, true},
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
		{
			"SET GLOBAL integer_division = false",
			"SET integer_division = true|SET GLOBAL integer_division = false", false,
		},
		{"RESET integer_division", "SET GLOBAL integer_division = true|RESET integer_division", false},
		{
			"SET GLOBAL integer_division = false",
			"SET GLOBAL integer_division = true|set global integer_division = true|SET GLOBAL integer_division = false",
			true,
		},
		{"USE ducklake.a", "USE memory|USE ducklake.a", true},
		{"SET search_path = a|USE ducklake", "USE ducklake|SET search_path = a", false},
	} {
		a, _ := duckStatus(c.a)
		b, _ := duckStatus(c.b)
		sameKey := a.SettingsKey == b.SettingsKey
		hasOwnState := a.Private || b.Private || a.HasObjects || b.HasObjects
		if sameKey != c.same || hasOwnState {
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
		got := state{s.Private, s.HasObjects, s.Collates, catalog.workerChanges > 0}
		if got != want {
			t.Errorf("%.80q: got %+v, want %+v", statements, got, want)
		}
	}
}

func TestAStartupOptionCanPutTheMemoryCatalogFirst(t *testing.T) {
	for options, private := range map[string]bool{
		"options\x00-c search_path=memory.main\x00":     true,
		"options\x00--search-path=\"Memory\".app\x00":   true,
		"options\x00-c search_path=app,memory.main\x00": false,
		"options\x00-c search_path=templates\x00":       false,
	} {
		d := newDriver(duckgres)
		d.config.Options = options
		d.Machine = New(d.config)
		d.run("I. CREATE TABLE t (i int)")
		changedWorker := d.catalog.workerChanges > 0
		if d.status().Private != private || changedWorker != private {
			t.Errorf("%q: got %+v", options, d.status())
		}
	}
}

func TestOnlyPlainReadsKeepASessionOnItsFirstWorker(t *testing.T) {
	for statements, want := range map[string]Worker{
		"SELECT 1|SHOW search_path|" + catalogRead: 0,
		"SELECT 1; SET a = 1":                      2,
		"SET a = 1|CREATE INDEX i ON t (a)":        2,
		"BEGIN":                                    LastWorker,
		"SET a = 1|INSERT INTO t VALUES (1)":       LastWorker,
		"CREATE TABLE t (i int)|SET a = 1":         LastWorker,
	} {
		s, _ := duckStatus(statements)
		if s.Worker != want {
			t.Errorf("%s: got the worker %d, want %d", statements, s.Worker, want)
		}
	}
}

func TestPostgreSQLIsAskedAgainOnlyIfItsAnswerMayHaveChanged(t *testing.T) {
	type moved struct{ settings, statements, inTransaction bool }
	for _, c := range []struct {
		name    string
		before  string // what runs before the first status is taken
		between string // what runs between the first status and the second
		want    moved
	}{
		{"catalog reads", "", "I. " + catalogRead, moved{}},
		{"BEGIN", "", "T. BEGIN|T. " + catalogRead, moved{}},
		{"DML", "", "I. DELETE FROM t", moved{statements: true}},
		{"DML in a transaction", "", "T. BEGIN|T. DELETE FROM t", moved{statements: true, inTransaction: true}},
		{
			"a read that is not kept",
			"", "T. BEGIN|T. SELECT log('a', 'b') FROM pg_class", moved{statements: true, inTransaction: true},
		},
		{"an ordinary transaction", "", "T. BEGIN|T. DELETE FROM t|I. COMMIT", moved{statements: true}},
		{"SET", "", "I. SET ROLE r", moved{settings: true, statements: true}},
		{"set_config", "", "I. SELECT set_config('role', 'r', false)", moved{settings: true, statements: true}},
		{"a function", "", "I. SELECT f()", moved{settings: true, statements: true}},
		{"DISCARD", "", "I. DISCARD ALL", moved{settings: true, statements: true}},
		{"an isolation level", "", "T. BEGIN ISOLATION LEVEL SERIALIZABLE", moved{settings: true}},
		{"the end of SET LOCAL", "T. BEGIN|T. SET LOCAL ROLE r", "I. COMMIT", moved{settings: true, statements: true}},
		{
			"a savepoint",
			"T. BEGIN|T. SAVEPOINT s|T. SET ROLE r",
			"T. ROLLBACK TO s", moved{settings: true, statements: true, inTransaction: true},
		},
	} {
		d := newDriver(postgres)
		if c.before != "" {
			d.run(strings.Split(c.before, "|")...)
		}
		before := d.status()
		after := d.run(strings.Split(c.between, "|")...).status()
		got := moved{
			settings:      after.SettingChanges != before.SettingChanges,
			statements:    after.Statements != before.Statements,
			inTransaction: after.RanInTransaction,
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}
