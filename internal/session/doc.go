// Package session is the state machine of one connection. It owns all protocol
// and transaction state, and does no I/O: a [Machine] is told of each message from
// either side, and says what to write where.
//
// To follow one statement, read
//
//	requests.go     a client's message on its way up
//	script.go       what its SQL may do, and its plan
//	queue.go        the requests that await their replies
//	replies.go      what each reply changes
//	transaction.go  what each statement does to the transaction
//	cursors.go      which cursors exist, and which have rows left
//	exchange.go     a catalog read, held back until the catalog has decided
//	local.go        the replies to one that is answered here
//
// rules.go has all that differs between the upstreams.
//
// Invariants:
//
//   - Every exported method holds the Machine's one mutex from start to end, and
//     none waits for I/O. Nothing else touches its state.
//   - A message is in the queue before its last byte is sent. State changes when
//     its reply comes, and a reply that is made here takes the same transitions.
//   - The proxy answers, or runs a statement of its own, only while the queue is
//     empty. So its replies are in their place, and the connection's state is known.
//   - A possible catalog change is announced before it is sent, and its end before
//     the client hears of it.
//   - What a Machine keeps is bounded, by the limits in limits.go.
package session
