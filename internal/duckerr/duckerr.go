// Package duckerr reads the errors that duckgres sends.
//
// Their SQLSTATE is a poor guide. In control-plane mode DuckDB's message comes
// wrapped in the worker's, as XX000 if the statement could not be prepared and as
// 42000 if it failed later, whatever the cause. So this package goes by DuckDB's
// own words, and is the only one that knows the wrappers.
package duckerr

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/wire"
)

// wrappers matches all that a control plane and its worker put before DuckDB's message, and
// what duckgres does when it has had DuckDB check a text that is not PostgreSQL's. It is anchored, for the message itself can quote a client's text.
var wrappers = regexp.MustCompile(`^(?:(?:flight [a-z ]+|failed to [a-z ]+|arrow/flight[a-z: ]*|syntax error): |rpc error: code = \w+ desc = )+`)

// Message returns DuckDB's own message, such as "Catalog Error: ...". It is empty
// if err does not come from the upstream.
func Message(err error) string {
	server, ok := errors.AsType[*wire.ServerError](err)
	if !ok {
		return ""
	}
	return wrappers.ReplaceAllLiteralString(server.Message, "")
}

// class returns the words before " Error:" at the start of DuckDB's message.
func class(err error) string {
	words, _, found := strings.Cut(Message(err), " Error:")
	if !found || strings.ContainsAny(words, ":\"'\n") {
		return ""
	}
	return words
}

// ofMetadata matches the words with which DuckLake and DuckDB's PostgreSQL client report that a
// query of the metadata database has failed. Such an error can have any class, and may pass.
var ofMetadata = regexp.MustCompile(`^[A-Za-z ]+ Error: (Failed|Unable) to `)

func mayPass(err error) bool {
	message := Message(err)
	return ofMetadata.MatchString(message) && !notAttached(err) && !refusedByPostgres.MatchString(message)
}

// refusedByPostgres matches the metadata database's own words for what would come again. They follow the whole query.
var refusedByPostgres = regexp.MustCompile(`(?s)^Binder Error: Failed to prepare query ".*": ERROR: +([^\n]*(?:does not exist|permission denied)[^\n]*)`)

// Cause returns the one line of an upstream's error that says what is wrong.
func Cause(err error) string {
	message := Message(err)
	if match := refusedByPostgres.FindStringSubmatch(message); match != nil {
		return "in the metadata database, " + match[1]
	}
	line, _, _ := strings.Cut(message, "\n")
	return line
}

func notAttached(err error) bool {
	return strings.HasPrefix(Message(err), "Binder Error: Failed to find attached database")
}

// Refused reports whether err will come again for the same statement, because a
// privilege, an object or a feature is missing. It also serves for PostgreSQL's errors.
func Refused(err error) bool {
	if class := class(err); class != "" {
		return slices.Contains([]string{"Catalog", "Binder", "Parser", "Permission", "Not implemented"}, class) && !mayPass(err)
	}
	code := wire.SQLState(err)
	return strings.HasPrefix(code, "42") && code != "42000" || code == "3F000" || code == "0A000"
}

// BadValue reports whether err comes of a value that the statement met.
func BadValue(err error) bool {
	return slices.Contains([]string{"Conversion", "Invalid Input", "Out of Range"}, class(err)) && !mayPass(err)
}

// Denied reports whether err comes from the login's access policy. duckgres applies that before
// DuckDB sees the statement, so the error leaves a transaction as it is.
func Denied(err error) bool { return wire.SQLState(err) == "42501" && class(err) == "" }

// Busy reports whether a worker has turned a statement down because an earlier one, which
// was canceled, has yet to stop.
func Busy(err error) bool { return strings.Contains(Message(err), "already has an active operation") }

// AlreadyAborted reports whether a statement failed only because its transaction had.
func AlreadyAborted(err error) bool {
	return strings.HasPrefix(Message(err), "TransactionContext Error: Current transaction is aborted")
}

// AlreadyBegun reports whether a BEGIN failed because a transaction was open, which that aborts.
func AlreadyBegun(err error) bool {
	return strings.HasPrefix(Message(err), "TransactionContext Error: cannot start a transaction within a transaction")
}

// EndsTransaction reports whether a COMMIT or ROLLBACK that failed with err has
// left no transaction open, because it conflicted or found none.
func EndsTransaction(err error) bool {
	return class(err) == "TransactionContext" && !AlreadyAborted(err)
}
