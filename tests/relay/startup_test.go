package relay_test

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func startupMessage(e harness.Endpoint) harness.Message {
	return &pgproto3.StartupMessage{
		ProtocolVersion: pgproto3.ProtocolVersionNumber, Parameters: map[string]string{"user": e.User, "database": e.Database},
	}
}

func dial(t *testing.T, addr string) net.Conn {
	t.Helper()
	socket, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", addr)
	rig.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	rig.Must(t, socket.SetDeadline(time.Now().Add(harness.Timeout)))
	return socket
}

// firstByte sends messages and returns the first byte of the answer.
func firstByte(t *testing.T, socket net.Conn, m ...harness.Message) byte {
	t.Helper()
	data, err := harness.Encode(m...)
	rig.Must(t, err)
	_, err = socket.Write(data)
	rig.Must(t, err)
	var answer [1]byte
	_, err = io.ReadFull(socket, answer[:])
	rig.Must(t, err)
	return answer[0]
}

func TestStartup(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewPostgres(t)
	proxy := rig.NewProxy(t, u.Endpoint)

	t.Run("split at every byte", func(t *testing.T) {
		c, positions := open(t, proxy.Endpoint), make([]int, 100)
		for i := range positions {
			positions[i] = i
		}
		rig.Must(t, c.SendSplit(positions, startupMessage(u.Endpoint)))
		_, err := c.ReceiveUntil(1, 'Z')
		rig.Must(t, err)
	})
	t.Run("with the first query in the same write", func(t *testing.T) {
		c := open(t, proxy.Endpoint)
		rig.Must(t, c.Send(startupMessage(u.Endpoint), query("SELECT 1")))
		replies, err := c.ReceiveUntil(2, 'Z')
		rig.Must(t, err)
		wantRows(t, replies, 1)
	})
	t.Run("large", func(t *testing.T) {
		c, value := open(t, proxy.Endpoint), strings.Repeat("x", 9000)
		rig.Must(t, c.Login(0, map[string]string{"options": "-c my.setting=" + value}))
		if replies, err := c.Query("SHOW my.setting"); err != nil || replies.Rows()[0][0] != value {
			t.Errorf("got %.100s, %v", replies, err)
		}
	})
	t.Run("too large", func(t *testing.T) {
		c := open(t, proxy.Endpoint)
		rig.Must(t, c.SendBytes(binary.BigEndian.AppendUint32(nil, 1<<30)))
		wantError(t, untilClosed(t, c).Err(), "08P01", "10004")
	})
	t.Run("protocol 2", func(t *testing.T) {
		wantError(t, open(t, proxy.Endpoint).Login(2<<16, nil), "0A000", "protocol 2.0")
	})
	t.Run("no user", func(t *testing.T) {
		wantError(t, open(t, proxy.As("", "")).Login(0, nil), "28000", "no user")
	})
	t.Run("GSS encryption is declined", func(t *testing.T) {
		for next, want := range map[harness.Message]byte{startupMessage(u.Endpoint): 'R', &pgproto3.SSLRequest{}: 'S'} {
			socket := dial(t, proxy.Addr)
			if first, second := firstByte(t, socket, &pgproto3.GSSEncRequest{}), firstByte(t, socket, next); first != 'N' || second != want {
				t.Errorf("got %c and %c, want N and %c", first, second, want)
			}
		}
	})
}

func TestProtocolVersionsAreNegotiatedByTheUpstream(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		proxy := rig.NewProxy(t, u.Endpoint)
		for _, minor := range []uint32{0, 2, 9999} {
			for _, params := range []map[string]string{nil, {"_pq_.unknown": "on"}} {
				wantSame(t, greeting(t, proxy.Endpoint, 3<<16+minor, params), greeting(t, u.Endpoint, 3<<16+minor, params))
			}
		}
	})
}

func TestUnreachableUpstreamIsNamedInTheError(t *testing.T) {
	rig.Parallel(t)
	addr, err := harness.FreeAddr()
	rig.Must(t, err)
	proxy := rig.NewProxy(t, harness.Endpoint{Addr: addr, User: "someone"})
	_, err = proxy.Dial(t.Context())
	wantError(t, err, "08001", addr, "connection refused")
}

func TestBadFlagGivesOneLineAndStatus2(t *testing.T) {
	rig.Parallel(t)
	for mention, args := range map[string][]string{
		"--upstream":      {},
		"--max-staleness": {"--upstream", "127.0.0.1:1", "--max-staleness", "soon"},
		"--listen":        {"--upstream", "127.0.0.1:1", "--listn", "0"},
		"absent.pem":      {"--upstream", "127.0.0.1:1", "--tls-cert", "absent.pem", "--tls-key", "absent.pem"},
	} {
		process, err := harness.RunBinary(t.Context(), nil, args...)
		rig.Must(t, err)
		status, err := process.Wait()
		rig.Must(t, err)
		if out := process.Log(); status != 2 || strings.Count(out, "\n") != 1 || !strings.Contains(out, mention) {
			t.Errorf("%q: status %d, output %q", args, status, out)
		}
	}
}
