package relay_test

import (
	"errors"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

type messages = []harness.Message

var (
	syncMessage = &pgproto3.Sync{}
	flush       = &pgproto3.Flush{}
	query       = harness.Query
)

func parse(name, sql string) harness.Message { return &pgproto3.Parse{Name: name, Query: sql} }

func bind(portal, statement string, params ...string) harness.Message {
	return &pgproto3.Bind{DestinationPortal: portal, PreparedStatement: statement, Parameters: harness.Values(params...)}
}

func describe(kind byte, name string) harness.Message {
	return &pgproto3.Describe{ObjectType: kind, Name: name}
}

func execute(portal string, limit uint32) harness.Message {
	return &pgproto3.Execute{Portal: portal, MaxRows: limit}
}

func closeMessage(kind byte, name string) harness.Message {
	return &pgproto3.Close{ObjectType: kind, Name: name}
}

func copyData(text string) harness.Message { return &pgproto3.CopyData{Data: []byte(text)} }

// unsynced is harness.Extended without the Sync.
func unsynced(sql string, params ...string) messages { return harness.Extended(sql, params...)[:4:4] }

// join flattens messages and slices of them.
func join(parts ...any) messages {
	var all messages
	for _, part := range parts {
		if several, ok := part.(messages); ok {
			all = append(all, several...)
		} else {
			all = append(all, part.(harness.Message))
		}
	}
	return all
}

func receive(t testing.TB, s *harness.Session, n int, types ...byte) harness.Replies {
	t.Helper()
	replies, err := s.ReceiveUntil(n, types...)
	rig.Must(t, err)
	return replies
}

// sameReply compares bytes, but for the place in PostgreSQL's source that an error
// names: a failed transaction may refuse a message that catproxy sends to catch up.
func sameReply(a, b harness.Reply) bool {
	if a == b || a.Type() != 'E' || b.Type() != 'E' {
		return a == b
	}
	x, y := a.Message().(*pgproto3.ErrorResponse), b.Message().(*pgproto3.ErrorResponse)
	x.Line, x.Routine = y.Line, y.Routine
	return x.Code == "25P02" && reflect.DeepEqual(x, y)
}

func wantSame(t testing.TB, got, want harness.Replies) {
	t.Helper()
	if !slices.EqualFunc(got, want, sameReply) {
		t.Fatalf("through catproxy:\n%.3000s\ndirectly:\n%.3000s", got, want)
	}
}

func wantTypes(t testing.TB, got harness.Replies, want string) {
	t.Helper()
	if got.Types() != want {
		t.Fatalf("got replies %.200s, want %s:\n%.3000s", got.Types(), want, got)
	}
}

func wantRows(t testing.TB, got harness.Replies, want int) {
	t.Helper()
	if got.Err() != nil || len(got.Rows()) != want {
		t.Fatalf("want %d rows, got:\n%.3000s", want, got)
	}
}

// wantError checks for an ErrorResponse whose message has all of texts.
func wantError(t testing.TB, err error, code string, texts ...string) {
	t.Helper()
	server, ok := errors.AsType[*harness.ServerError](err)
	if !ok || server.Code != code || slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(server.Message, s) }) {
		t.Fatalf("got %v, want SQLSTATE %s and a message with %q", err, code, texts)
	}
}

// untilClosed returns all that comes before the end of the connection.
func untilClosed(t testing.TB, c *harness.Client) harness.Replies {
	t.Helper()
	replies, err := c.ReceiveUntil(1)
	if timedOut(err) {
		t.Fatalf("the connection stays open after:\n%.3000s", replies)
	}
	return replies
}

func timedOut(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout()
}
