package dialect

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// Error is an error as a client sees it.
type Error struct {
	Code    string // SQLSTATE
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error with the given SQLSTATE.
func Errorf(code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// sqlStates gives the SQLSTATE of the first pattern that a lower-case message
// matches. The whole text counts, suggestion and excerpt included, which is why
// a missing table can come out as a missing schema.
var sqlStates = []struct {
	pattern *regexp.Regexp
	code    string
}{
	{pattern(`transaction conflict|^transactioncontext error:.*conflict`), "40001"},
	{pattern(`^catalog error:.*(schema.*does not exist|does not exist.*schema)`), "3F000"},
	{pattern(`^catalog error:.*(table|view) with name.*does not exist`), "42P01"},
	{pattern(`^catalog error:.*function.*does not exist`), "42883"},
	{pattern(`^catalog error:.*does not exist`), "42704"},
	{pattern(`^catalog error:.*function.*already exists`), "42723"},
	{pattern(`^catalog error:.*schema.*already exists`), "42P06"},
	{pattern(`^catalog error:.*already exists`), "42P07"},
	{pattern(`^catalog error:`), "42000"},
	{pattern(`^binder error:.*(referenced column.*not found|column.*does not exist)`), "42703"},
	{pattern(`^binder error:.*ambiguous`), "42702"},
	{pattern(`^binder error:.*referenced table.*not found`), "42P01"},
	{pattern(`^binder error:.*no function matches`), "42883"},
	{pattern(`^(binder|parser) error:`), "42601"},
	{pattern(`^out of range error:|^conversion error:.*(out of range|overflow)`), "22003"},
	{pattern(`^conversion error:`), "22P02"},
	{pattern(`^constraint error:.*(duplicate key|unique)`), "23505"},
	{pattern(`^constraint error:.*not null`), "23502"},
	{pattern(`^constraint error:`), "23000"},
	{pattern(`^permission error:`), "42501"},
	{pattern(`^not implemented error:`), "0A000"},
	{pattern(`^transaction(context)? error:`), "25000"},
	{pattern(`^dependency error:`), "2BP01"},
}

func pattern(expr string) *regexp.Regexp { return regexp.MustCompile("(?s)" + expr) }

var notATable = pattern(`Can only modify view with ALTER VIEW|is of type View, trying to drop type Table`)

// RetryOnView returns the ALTER VIEW or DROP VIEW to run after an ALTER TABLE or
// DROP TABLE failed with err because it named a view.
func RetryOnView(sql string, err error) (string, bool) {
	if err == nil || !notATable.MatchString(err.Error()) {
		return "", false
	}
	table := sqltext.Scan(sql).At(1)
	return sql[:table.Start] + "VIEW" + sql[table.End:], table.Is("TABLE")
}

// AsError gives any error its SQLSTATE.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if errors.Is(err, context.Canceled) {
		return &Error{Code: "57014", Message: "canceling statement due to user request"}
	}
	lower := strings.ToLower(err.Error())
	for _, s := range sqlStates {
		if s.pattern.MatchString(lower) {
			return &Error{Code: s.code, Message: err.Error()}
		}
	}
	return &Error{Code: "XX000", Message: err.Error()}
}
