// Package proxy runs catproxy: it accepts clients and relays each to a connection
// of its own to the upstream, answering catalog reads on the way.
//
// Make a [Server] with [NewServer], give it a listener with [Server.Serve], and end it
// with [Server.Shutdown].
package proxy

// This package keeps the sockets. All protocol state is in internal/session, and all
// decisions about catalog reads are in internal/catalog. To follow one statement from
// socket to socket, read
//
//	handshake.go, login.go  how a connection comes to be
//	conn.go, conn_io.go     its two goroutines, one for each direction
//	requests.go             a client's message on its way up
//	replies.go              a reply on its way down
//	question.go, link.go    a catalog read, which may never go up at all
//
// Only the request goroutine writes to the upstream and only the reply goroutine reads
// from it. Both write to the client, whole messages at a time.
