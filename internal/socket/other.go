//go:build !(linux && (amd64 || arm64))

package socket

import "net"

// Tune returns c: on this platform there is nothing to gain.
func Tune(c net.Conn) net.Conn { return c }
