//go:build !linux

package socket

// ignoreNewConnections does nothing: only Linux can filter a socket's packets.
func ignoreNewConnections(uintptr) {}
