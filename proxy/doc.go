// Package proxy accepts clients and relays each to a connection of its own to
// the upstream.
//
// To follow one statement from socket to socket, read
//
//	handshake.go, login.go  how a connection comes to be
//	conn.go, conn_io.go     its two goroutines, one for each direction
//	requests.go             a client's message on its way up
//	pipeline.go             the queue of replies that are expected
//	replies.go              a reply on its way down
//	read.go, link.go        a catalog read, which may never go up at all
//
// Invariants:
//
//   - Only the request goroutine writes to the upstream and only the reply
//     goroutine reads from it. Both write to the client, whole messages at a time.
//   - Every message that the upstream will answer is in the pipeline before its
//     last byte is sent. State changes when the reply comes, not before.
//   - The proxy answers, or runs a statement of its own, only while the pipeline
//     is empty. So its replies are in their place, and it knows the connection's state.
//   - A possible catalog change is announced to the cache before it is sent, and
//     its end before the client hears of it.
package proxy
