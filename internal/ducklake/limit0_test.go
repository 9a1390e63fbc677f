package ducklake

import (
	"errors"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/wire"
)

// find runs Find against an upstream whose probe ends in probeErr, and which
// lists the relation in the given views. It returns the kind that was found.
func find(r Relation, probeErr error, listedIn ...string) (string, error) {
	names, err := r.Find(false, func(call wire.Call) (*wire.Result, error) {
		if call.SQL == r.Probe() {
			return &wire.Result{}, probeErr
		}
		for _, view := range listedIn {
			if strings.Contains(call.SQL, "information_schema."+view) {
				return &wire.Result{Count: 1}, nil
			}
		}
		return &wire.Result{}, nil
	})
	switch {
	case strings.HasSuffix(names.tables, "true"):
		return "table", err
	case strings.HasSuffix(names.all, "true"):
		return "view", err
	}
	return "", err
}

func TestOnlyAMessageAboutTheRelationItselfMeansAbsent(t *testing.T) {
	const noTable = "Catalog Error: Table with name orders does not exist!\nDid you mean \"order\"?"
	for message, absent := range map[string]bool{
		noTable:                      true,
		"flight execute: " + noTable: true,
		"flight execute: rpc error: code = Unknown desc = failed to execute query: " + noTable:              true,
		`Catalog Error: Table with name "app.orders" does not exist because schema "app" does not exist.`:   true,
		`Catalog Error: Table with name "base.orders" does not exist because schema "base" does not exist.`: false,
		"Catalog Error: Table with name orders_2 does not exist!":                                           false,
		"Catalog Error: Table with name ORDERS does not exist!":                                             false,
		"Catalog Error: Table with name ducklake_snapshot does not exist!\nDid you mean \"orders\"?":        false,
		"Invalid Error: Failed to query most recent snapshot for DuckLake: " + noTable:                      false,
		`Binder Error: Catalog "ducklake" does not exist!`:                                                  false,
		`Invalid Input Error: Secret with name "orders" does not exist`:                                     false,
		`IO Error: No files found that match the pattern "ducklake.app.orders"`:                             false,
		"rpc error: code = Unavailable desc = connection refused":                                           false,
		"rpc error: code = ":                      false,
		"canceling statement due to user request": false,
	} {
		for _, code := range []string{"42P01", "3F000", "XX000"} {
			kind, err := find(Relation{"app", "orders"}, &wire.ServerError{Code: code, Message: message})
			if kind != "" || absent != (err == nil) {
				t.Errorf("%s %q: got %q and error %v, want absent: %t", code, message, kind, err, absent)
			}
		}
	}
}

func TestFaultsLeaveTheQuestionOpen(t *testing.T) {
	own := &wire.ServerError{Message: "Catalog Error: Table with name ducklake_table does not exist!"}
	if _, err := find(Relation{"app", "ducklake_table"}, own); err == nil {
		t.Error("a name that one of the lake's own tables has was taken as absent")
	}
	fault := errors.New("Catalog Error: Table with name orders does not exist!") //nolint:revive // DuckDB's wording
	for _, failing := range []string{"LIMIT 0", "information_schema.views", "information_schema.columns"} {
		_, err := Relation{"app", "orders"}.Find(false, func(call wire.Call) (*wire.Result, error) {
			if strings.Contains(call.SQL, failing) {
				return nil, fault
			}
			return &wire.Result{}, nil
		})
		if !errors.Is(err, fault) {
			t.Errorf("%s failed, and Find returned %v", failing, err)
		}
	}
}

func TestFindConfirmsSpellingAndKind(t *testing.T) {
	missing := &wire.ServerError{Message: "Catalog Error: Table with name t does not exist!"}
	for name, c := range map[string]struct {
		schema   string
		probeErr error
		listedIn []string
		want     string
	}{
		"table":                             {"app", nil, []string{"columns"}, "table"},
		"view":                              {"app", nil, []string{"columns", "views"}, "view"},
		"other spelling":                    {"app", nil, nil, ""},
		"view named like its missing table": {"app", missing, []string{"views"}, "view"},
		"schema that is stored as public":   {"public", missing, []string{"columns"}, "table"},
	} {
		if got, err := find(Relation{c.schema, "t"}, c.probeErr, c.listedIn...); got != c.want || err != nil {
			t.Errorf("%s: got %q and error %v, want %q", name, got, err, c.want)
		}
	}
}

func TestProbeQuotesItsNames(t *testing.T) {
	const want = `SELECT 1 FROM "ducklake"."main"."a"".b" LIMIT 0`
	got := Relation{"public", `a".b`}.Probe()
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
