package duckserver_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

func TestControlPlaneCountsStrayPacketsAsFailedLogins(t *testing.T) {
	startup := func(user string) harness.Message {
		return &pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": user}}
	}
	for message, packets := range map[string][]harness.Message{
		"no user specified":         {startup("")},
		"expected password message": {startup("postgres"), harness.Query("select 1")},
	} {
		u := harness.NewTestServer(t, duckserver.Config{ControlPlane: true, MaxFailedLogins: 1})
		c, err := u.Open(t.Context())
		must(t, err)
		must(t, c.Send(packets...))
		replies, err := c.ReceiveUntil(1, 'E')
		must(t, errors.Join(err, c.Close()))
		expect(t, "refusal", replies.Err().Error(), "FATAL: "+message+" (SQLSTATE 28000)")
		expect(t, "login after "+message, login(t, u.Endpoint), "dropped")
	}
}

func TestControlPlaneBansForCancelsInsideTLS(t *testing.T) {
	u := harness.NewTestServer(t, duckserver.Config{ControlPlane: true})
	plain := harness.NewSession(t, u.Endpoint)
	for range 5 {
		must(t, plain.Cancel(t.Context()))
	}
	e := u.Endpoint
	e.PlainCancel = false
	s := harness.NewSession(t, e)
	for range 5 {
		if err := s.Cancel(t.Context()); err == nil || err.Error() != "FATAL: no user specified (SQLSTATE 28000)" {
			t.Errorf("cancel inside TLS: got %v", err)
		}
	}
	expect(t, "login afterwards", login(t, u.Endpoint), "dropped")
}

func TestControlPlaneWrapsInjectedErrors(t *testing.T) {
	const message = "Catalog Error: Table with name t does not exist!"
	u := harness.NewTestServer(t, duckserver.Config{ControlPlane: true})
	s := harness.NewSession(t, u.Endpoint)
	for _, c := range []struct {
		fail                      func(text, message string) func() int
		sql, types, code, wrapper string
	}{
		{u.Server.Fail, "select 1 as t", "EZ", "XX000", "flight execute: rpc error: code = InvalidArgument desc = failed to prepare query: "},
		{u.Server.FailMidResult, "select 1 as t", "TEZ", "42000", "rpc error: code = Unknown desc = "},
		{u.Server.Fail, "create table t (i int)", "EZ", "42P01", "flight execute update: rpc error: code = InvalidArgument desc = failed to execute update: "},
	} {
		stop := c.fail(c.sql, message)
		replies := s.Try(c.sql)
		expect(t, "statements failed", stop(), 1)
		expect(t, "replies", replies.Types(), c.types)
		expect(t, "error", replies.Err().Error(), "ERROR: "+c.wrapper+message+" (SQLSTATE "+c.code+")")
	}
}
