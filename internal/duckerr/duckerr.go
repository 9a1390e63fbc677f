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

// wrappers matches everything that duckgres puts before DuckDB's own message. A control plane and its worker each add
// a prefix, and "syntax error" is added when DuckDB has rejected a text that is not in PostgreSQL's grammar. The
// pattern is anchored at the start, since the message itself can quote a client's text.
var wrappers = regexp.MustCompile(`^(?:` +
	`(?:flight [a-z ]+|failed to [a-z ]+|arrow/flight[a-z: ]*|syntax error): ` +
	`|rpc error: code = \w+ desc = ` +
	`)+`)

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
// query of the metadata database has failed. Such an error can have any class, and may be temporary.
var ofMetadata = regexp.MustCompile(`^[A-Za-z ]+ Error: (Failed|Unable) to `)

// mayPass reports whether err is a fault of the metadata database that may be gone at the next try.
func mayPass(err error) bool {
	message := Message(err)
	return ofMetadata.MatchString(message) && !notAttached(err) && !refusedByPostgres.MatchString(message)
}

// refusedByPostgres matches an error in which the metadata database says that an object or a privilege is missing, so
// that trying again will not help. It captures PostgreSQL's own words, which come after the whole quoted query.
var refusedByPostgres = regexp.MustCompile(`(?s)^Binder Error: Failed to prepare query ".*": ERROR: +` +
	`([^\n]*(?:does not exist|permission denied)[^\n]*)`)

// Cause returns the one line of an upstream's error that says what is wrong.
func Cause(err error) string {
	message := Message(err)
	match := refusedByPostgres.FindStringSubmatch(message)
	if match != nil {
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
	class := class(err)
	if class != "" {
		lastingClasses := []string{"Catalog", "Binder", "Parser", "Permission", "Not implemented"}
		return slices.Contains(lastingClasses, class) && !mayPass(err)
	}
	code := wire.SQLState(err)
	return strings.HasPrefix(code, "42") && code != "42000" || code == "3F000" || code == "0A000"
}

// BadValue reports whether a statement has failed on a value, such as a text that cannot be cast to a number.
func BadValue(err error) bool {
	return slices.Contains([]string{"Conversion", "Invalid Input", "Out of Range"}, class(err)) && !mayPass(err)
}

// Denied reports whether err comes from the login's access policy. duckgres applies that before
// DuckDB sees the statement, so the error leaves a transaction as it is.
func Denied(err error) bool { return wire.SQLState(err) == "42501" && class(err) == "" }

// Busy reports whether a worker has turned a statement down because an earlier one, which
// was canceled, has yet to stop.
func Busy(err error) bool { return strings.Contains(Message(err), "already has an active operation") }

// AlreadyAborted reports whether a statement failed only because an earlier error had aborted its transaction.
func AlreadyAborted(err error) bool {
	return strings.HasPrefix(Message(err), "TransactionContext Error: Current transaction is aborted")
}

// AlreadyBegun reports whether a BEGIN failed because a transaction was already open. That error also aborts
// the open transaction.
func AlreadyBegun(err error) bool {
	return strings.HasPrefix(Message(err), "TransactionContext Error: cannot start a transaction within a transaction")
}

// EndsTransaction reports whether a COMMIT or ROLLBACK that failed with err has left no transaction open.
// That is so if the COMMIT conflicted with another, or if there was no transaction to end.
func EndsTransaction(err error) bool {
	return class(err) == "TransactionContext" && !AlreadyAborted(err)
}
