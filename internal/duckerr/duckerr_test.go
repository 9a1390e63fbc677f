package duckerr

import (
	"errors"
	"testing"

	"github.com/catproxy/catproxy/internal/wire"
)

const (
	atPrepare = "flight execute: rpc error: code = InvalidArgument desc = failed to prepare query: "
	atUpdate  = "flight execute update: rpc error: code = InvalidArgument desc = failed to execute update: "
	inResult  = "rpc error: code = Unknown desc = "
)

func TestAnErrorMeansTheSameInEveryWrapper(t *testing.T) {
	for _, c := range []struct {
		message               string
		refused, endsTransact bool
	}{
		{"Catalog Error: Table with name nope does not exist!", true, false},
		{`Catalog Error: Table with name "rpc error: code = A desc = IO Error: " does not exist!`, true, false},
		{`Binder Error: Catalog "ducklake" does not exist!`, true, false},
		{"Binder Error: Failed to prepare query \"select 1 from\n x.y\": " +
			"ERROR:  relation \"x.y\" does not exist\nLINE 2:  x.y", true, false},
		{`Binder Error: Failed to prepare query "select 'does not exist'": ` +
			`ERROR:  canceling statement due to lock timeout`, false, false},
		{"IO Error: Unable to connect to Postgres: Catalog Error: x", false, false},
		{"Out of Memory Error: could not allocate block", false, false},
		{"TransactionContext Error: cannot rollback - no transaction is active", false, true},
		{"TransactionContext Error: Current transaction is aborted (please ROLLBACK)", false, false},
		{"connection reset by peer", false, false},
	} {
		for _, wrapper := range []string{"", atPrepare, atUpdate, inResult, "flight doget: " + inResult} {
			for _, code := range []string{"XX000", "42000"} {
				err := &wire.ServerError{Code: code, Message: wrapper + c.message}
				if Message(err) != c.message || Refused(err) != c.refused || EndsTransaction(err) != c.endsTransact {
					t.Errorf("%v: message %q, refused %t, ends its transaction %t",
						err, Message(err), Refused(err), EndsTransaction(err))
				}
			}
		}
	}
}

func TestErrorsWithoutDuckDBsWordsGoByTheirCode(t *testing.T) {
	for code, refused := range map[string]bool{
		"42501": true,
		"42P01": true,
		"3F000": true,
		"0A000": true,
		"42000": false,
		"57014": false,
		"55P03": false,
	} {
		err := &wire.ServerError{Code: code, Message: `relation "Catalog Error: " is not for you`}
		if Refused(err) != refused || Denied(err) != (code == "42501") {
			t.Errorf("%s: refused %t, denied %t", code, Refused(err), Denied(err))
		}
	}
	if Refused(nil) || Refused(errors.New("Catalog Error: not the upstream's")) {
		t.Error("an error that the upstream did not send counts as its refusal")
	}
}
