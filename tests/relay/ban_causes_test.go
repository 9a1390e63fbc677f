package relay_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestCancelsWorkOnAControlPlaneAndBanNobody(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewControlPlane(t, duckserver.Config{})
	proxy, replica := rig.NewProxy(t, u.Endpoint), rig.NewProxy(t, u.Endpoint)
	s := harness.NewSession(t, proxy.Endpoint)
	rig.Must(t, s.Send(query("SELECT count(*) FROM range(1000000000000)")))
	if cancelRunning(t, s).Err() == nil {
		t.Error("the statement was not canceled")
	}
	for range 6 {
		rig.Must(t, s.Cancel(t.Context()))
		untilClosed(t, sendCancel(t, replica.Endpoint, 7))
		rig.Page(t, proxy, "/readyz")
	}
	harness.NewSession(t, proxy.Endpoint).Run("SELECT 1")
}

func TestCancelGoesInsideTLSOnlyWhereDuckgresIsRuledOut(t *testing.T) {
	rig.Parallel(t)
	s := newScripted(t)
	proxy := rig.NewProxy(t, s.Endpoint, "--mode", "off")
	for key, c := range []struct {
		database, version string
		insideTLS         bool
	}{{"db", postgresVersion, true}, {"ducklake", duckgresVersion, false}, {"metadata", postgresVersion, false}} {
		e := proxy.Endpoint
		e.Database = c.database
		s.logIn(e, c.version, uint32(key))
		sendCancel(t, e, uint32(key))
		rig.Must(t, s.nextCancel(uint32(key), c.insideTLS).Close())
	}

	const unknownKey = 0x5ec4e7ed // as of a connection on another replica
	sendCancel(t, proxy.Endpoint, unknownKey)
	s.nextCancel(unknownKey, false).refuse("28000")
	_, err := proxy.WaitForLog(t.Context(), "refused with SQLSTATE 28000: said the upstream")
	rig.Must(t, err)

	rig.Must(t, s.listener.Close())
	sendCancel(t, proxy.Endpoint, unknownKey)
	line, err := proxy.WaitForLog(t.Context(), "connection refused")
	if rig.Must(t, err); !strings.Contains(line, "cannot pass on a cancel request") {
		t.Errorf("the log says %s", line)
	}
	if log := proxy.Log(); strings.Contains(log, fmt.Sprint(unknownKey)) || strings.Contains(log, fmt.Sprintf("%x", unknownKey)) {
		t.Errorf("the log has the key:\n%s", log)
	}
}

func TestOnlyADatabaseThatReportedPostgreSQLGoesUnguarded(t *testing.T) {
	rig.Parallel(t)
	s := newScripted(t)
	proxy := rig.NewProxy(t, s.Endpoint, "--mode", "off")
	at := func(tenant, database string) harness.Endpoint {
		e := proxy.Endpoint
		e.ServerName, e.Database = tenant, database
		return e
	}
	s.logIn(at("one.test", "db"), postgresVersion, 1)
	s.logIn(at("one.test", "metadata"), postgresVersion, 2)

	for e, want := range map[harness.Endpoint]int{
		at("one.test", "db"): 6, at("one.test", "metadata"): 1, at("one.test", "other"): 1, at("two.test", "db"): 1,
	} {
		if got := s.passwordsSent(e, 6, "28P01"); got != want {
			t.Errorf("%s, %s: a wrong password went upstream %d times, want %d", e.ServerName, e.Database, got, want)
		}
	}
}

func TestDisabledUserUsesUpNoFailures(t *testing.T) {
	rig.Parallel(t)
	s := newScripted(t)
	if got := s.passwordsSent(rig.NewProxy(t, s.Endpoint).Endpoint, 6, "28000"); got != 6 {
		t.Errorf("%d of 6 passwords went upstream", got)
	}
}

// passwordsSent has a client try to log in n times, and refuses each password that arrives.
func (s *scripted) passwordsSent(e harness.Endpoint, n int, code string) (sent int) {
	s.t.Helper()
	for range n {
		c := beginLogin(s.t, e, password(e.Password))
		p := s.next()
		p.send(&pgproto3.AuthenticationCleartextPassword{})
		if got, _ := p.Read(make([]byte, 100)); got > 0 {
			sent++
			p.refuse(code)
		}
		wantError(s.t, untilClosed(s.t, c).Err(), code)
	}
	return sent
}

// duckgres finds no user in these, which its control plane counts as a failed login.
func TestMalformedStartupPacketStaysHere(t *testing.T) {
	rig.Parallel(t)
	s := newScripted(t)
	rig.Must(t, s.listener.Close())
	proxy := rig.NewProxy(t, s.Endpoint)
	for _, payload := range []string{"user\x00alice", "user\x00alice\x00\x00x\x00user\x00\x00\x00"} {
		c := open(t, proxy.Endpoint)
		packet := binary.BigEndian.AppendUint32(nil, uint32(8+len(payload)))
		rig.Must(t, c.SendBytes(append(binary.BigEndian.AppendUint32(packet, pgproto3.ProtocolVersionNumber), payload...)))
		wantError(t, untilClosed(t, c).Err(), "08P01", "malformed")
	}
}

func TestCheckSendsNoEmptyPassword(t *testing.T) {
	rig.Parallel(t)
	s := newScripted(t)
	dsn := "postgres://alice@" + s.Addr + "/db?sslmode=prefer" // which has a fallback
	check, err := harness.RunBinary(t.Context(), []string{"PGPASSWORD=", "HOME=" + t.TempDir()}, "check", "--upstream", dsn)
	rig.Must(t, err)
	p := s.next()
	p.send(&pgproto3.AuthenticationCleartextPassword{})
	if sent := p.rest(); len(sent) > 0 {
		t.Errorf("check sent %q", sent)
	}
	if status, _ := check.Wait(); status != 1 || !strings.Contains(check.Log(), "none is given") || !strings.Contains(check.Log(), "PGPASSWORD") {
		t.Errorf("status %d: %s", status, check.Log())
	}
}
