package proxy

import (
	"net"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/certs"
)

// A disguisedConn is a loopback connection that claims other addresses.
type disguisedConn struct {
	net.Conn
	remote string
}

const proxyHost, otherHost = "192.0.2.1", "192.0.2.2"

func (c disguisedConn) LocalAddr() net.Addr  { return &net.TCPAddr{IP: net.ParseIP(proxyHost)} }
func (c disguisedConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.remote)} }

func TestPlaintextClientOfAnEncryptedUpstream(t *testing.T) {
	for _, c := range []struct {
		name, remote, sslmode       string
		upstreamTLS, allow, refused bool
	}{
		{"from another host", otherHost, "disable", true, false, true},
		{"allowed by the flag", otherHost, "disable", true, true, false},
		{"with TLS", otherHost, "require", true, false, false},
		{"upstream without TLS", otherHost, "disable", false, false, false},
		{"from loopback", "::1", "disable", true, false, false},
		{"from the proxy's own address", proxyHost, "disable", true, false, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			selfSigned, err := certs.Load("", "")
			must(t, err)
			upstreamTLS := selfSigned.TLSConfig()
			if !c.upstreamTLS {
				upstreamTLS = nil
			}
			config := testConfig(mockUpstream(t, upstreamTLS))
			config.AllowPlaintext = c.allow
			_, addr := serve(t, config, func(socket net.Conn) net.Conn { return disguisedConn{socket, c.remote} })

			_, err = connect(t, addr, c.sslmode)
			if !c.refused {
				must(t, err)
			} else if sqlState(err) != "28000" || !strings.Contains(err.Error(), "--allow-plaintext") {
				t.Errorf("got %v", err)
			}
		})
	}
}
