// Package session is the state machine of one connection. It owns all protocol and transaction state, and does no
// I/O. The caller gives a [Machine] each message from either side, and the Machine says what to write where.
//
// # Words
//
//	upstream     the server behind catproxy: duckgres or PostgreSQL
//	the catalog  the part of catproxy that answers catalog reads, which a Machine knows as a [Catalog]
//	request      a message to which the upstream replies
//	batch        the requests up to and including a Sync, a Query or a FunctionCall
//	script       what is known of the SQL text in a Query or Parse
//	step         one statement of such a text
//	exchange     the client's messages for one catalog read, which are held back until the catalog has decided
//	local        answered by catproxy, so that the upstream has not seen it
//
// # Files
//
// To follow an ordinary statement, read these in order:
//
//	requests.go     takes a client's message
//	scanner.go      finds out what its SQL may do
//	send.go         puts it in the queue of requests that await replies (queue.go)
//	changes.go      tells the catalog if it may commit DDL
//	delivery.go     takes a reply, and says whether the client gets it
//	replies.go      matches the reply to its request
//	history.go      applies each statement that has ended
//	transaction.go  follows the transaction
//
// A catalog read also goes through these:
//
//	exchange.go     holds its messages back
//	question.go     asks the catalog about it
//	own.go          runs the statements that the catalog needs in order to decide
//	forward.go      sends the read upstream, if the catalog has no answer
//	local.go        makes the replies, if the catalog has one
//	catch_up.go     tells the upstream what it has missed, once it needs to know
//
// How the two upstreams differ in the protocol is listed in rules.go. Their other differences are in package dialect.
//
// # Invariants
//
//   - A Machine has one mutex, which guards everything in it that changes. Each of its exported methods holds the
//     mutex from start to end, except Progress, which needs none. None of them waits for I/O.
//   - A request is in the queue before its last byte is sent, unless the upstream is sure to skip it.
//   - What a request does to the transaction, the settings and the cursors is applied when its reply comes, not when
//     it is sent. A reply that catproxy makes for a request goes through the same code as the upstream's.
//   - The catalog is asked, and a request is answered locally, only when all earlier requests have their replies.
//     So the replies reach the client in order, and the catalog decides on a state that is up to date.
//   - The catalog hears of a request that may commit DDL before the request's last byte is sent. It hears of the
//     request's end before the client gets the request's last reply.
//   - What a Machine keeps of the client's messages is bounded, by limits.go and by [Config.MaxStatements]. The rows
//     that it records are bounded by the limit that the caller gives.
package session
