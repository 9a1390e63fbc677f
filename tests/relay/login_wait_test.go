package relay_test

import (
	"bytes"
	"syscall"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// eachStall runs a test with a client whose login the upstream has left at some point.
func eachStall(t *testing.T, test func(*testing.T, *scripted, *harness.Proxy, *harness.Client, *peer), flags ...string) {
	after := func(script func(*peer)) func(*scripted, *harness.Client) *peer {
		return func(s *scripted, _ *harness.Client) *peer {
			p := s.next()
			script(p)
			return p
		}
	}
	for name, stall := range map[string]func(*scripted, *harness.Client) *peer{
		"before TLS":               func(s *scripted, _ *harness.Client) *peer { return s.accept() },
		"after the startup packet": after(func(*peer) {}),
		"after AuthenticationOk":   after(func(p *peer) { p.send(&pgproto3.AuthenticationOk{}) }),
		"after the cancel key":     after(func(p *peer) { p.greet(duckgresVersion, 7) }),
		"inside a message":         after(func(p *peer) { p.greet(duckgresVersion, 7); p.write([]byte{'Z', 0, 0, 0, 5}) }),
		"after the password": func(s *scripted, c *harness.Client) *peer {
			rig.Must(s.t, c.Send(password("right")))
			p := s.next()
			p.askPassword()
			return p
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScripted(t)
			proxy := rig.NewProxy(t, s.Endpoint, append([]string{"--upstream", s.UpstreamDSN() + "&connect_timeout=3600"}, flags...)...)
			c := beginLogin(t, proxy.Endpoint)
			test(t, s, proxy, c, stall(s, c))
		})
	}
}

func TestClientThatLeavesAStalledLoginFreesItsPlace(t *testing.T) {
	rig.Parallel(t)
	eachStall(t, func(t *testing.T, s *scripted, proxy *harness.Proxy, c *harness.Client, p *peer) {
		rig.Must(t, c.Close())
		p.rest()
		rig.Must(t, s.listener.Close()) // so that a client who gets the place is told so
		rig.Eventually(t, "there is room again", func() bool {
			return untilClosed(t, beginLogin(t, proxy.Endpoint)).Code() == "08001"
		})
	}, "--max-connections", "1", "--login-timeout", "1h")
}

func TestStalledLoginEndsAtTheTimeLimit(t *testing.T) {
	rig.Parallel(t)
	eachStall(t, func(t *testing.T, _ *scripted, _ *harness.Proxy, c *harness.Client, p *peer) {
		wantError(t, untilClosed(t, c).Err(), "57014", "--login-timeout")
		p.rest()
	}, "--login-timeout", "2s")
}

func TestSIGTERMDoesNotWaitForAStalledLogin(t *testing.T) {
	rig.Parallel(t)
	eachStall(t, func(t *testing.T, _ *scripted, proxy *harness.Proxy, c *harness.Client, _ *peer) {
		rig.Must(t, proxy.Signal(syscall.SIGTERM))
		wantError(t, untilClosed(t, c).Err(), "57P01")
		wantCleanExit(t, proxy)
	}, "--login-timeout", "1h", "--shutdown-timeout", "1h")
}

func TestLoginThatWaitsForAWorker(t *testing.T) {
	rig.Parallel(t)
	s := newScripted(t)
	proxy := rig.NewProxy(t, s.Endpoint, "--mode", "off")
	c := beginLogin(t, proxy.Endpoint)
	p := s.next()
	p.greet(duckgresVersion, 7)
	_, err := c.ReceiveUntil(1, 'K')
	rig.Must(t, err)

	rig.Must(t, c.Send(query("SELECT 1"))) // which has to wait, and must not be lost
	canceler := sendCancel(t, proxy.Endpoint, 7)
	rig.Must(t, s.nextCancel(7, false).Close())
	untilClosed(t, canceler)

	p.ready()
	_, err = c.ReceiveUntil(1, 'Z')
	rig.Must(t, err)
	rig.Must(t, c.Close())
	if sent := p.rest(); !bytes.Contains(sent, []byte("SELECT 1")) {
		t.Errorf("the upstream got %q", sent)
	}
}

func TestClientThatLeavesBeforeTheVerdictCostsNoFailure(t *testing.T) {
	rig.Parallel(t)
	s := newScripted(t)
	proxy := rig.NewProxy(t, s.Endpoint)
	for range 6 {
		c := beginLogin(t, proxy.Endpoint, password("right"))
		p := s.next()
		p.askPassword()
		rig.Must(t, c.Close())
		p.send(&pgproto3.AuthenticationOk{})
		p.rest()
	}
}
