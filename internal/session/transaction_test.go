package session

import (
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
			d := newDriver(traits).run(strings.Split(queries, "|")...)
			got := d.status().Transaction
			if got != want {
				t.Errorf("%s, %s: got state %d, want %d", traits.Name, queries, got, want)
			}
		}
	}
}

func TestOnlyPostgreSQLsBatchIsATransaction(t *testing.T) {
	const insert = `>P "" INSERT INTO t VALUES (1), >B, >E, <1, <2, <C`
	for traits, want := range map[*dialect.Traits]Transaction{postgres: Open, duckgres: NoTransaction} {
		d := newDriver(traits).play(insert)
		got := d.status().Transaction
		if got != want {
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
		before := d.status().TransactionNumber
		d.play(events)
		hasNewNumber := d.status().TransactionNumber != before
		if hasNewNumber != want {
			t.Errorf("%s: want a new number: %t", events, want)
		}
	}
}
