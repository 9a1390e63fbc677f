// Package catalog decides how a client's catalog read is answered: from the cache, from one read for
// many tables, without the scan, or by the upstream itself.
//
// It works over the client's own upstream connection, and so needs no credentials. It returns a
// [Decision], and leaves it to the caller to carry that out and to count it.
//
// This package has the steps of a read: duckgres.go for duckgres, and postgres.go for PostgreSQL.
// The packages below it do the work. Each imports only those that come after it in this list:
//
//	ahead      reads many tables at once, for a client that asks about one after another
//	ways       answers one read without the scan
//	describe   gets a statement's columns from the upstream
//	knowledge  asks duckgres for facts, and remembers them
//	route      chooses a read's route from those facts, without I/O
//	answers    keeps answers in the cache, under keys that say who may share them
//	facts      has the facts as plain values
//	request    has the read itself, and checks its arguments
//
// Package forecast puts the same router to work for catproxy explain.
//
// Invariants:
//
//   - Every statement goes through the connection's [runner.Runner], which alone decides whether an error
//     reaches the client. Here, any other trouble only means the next way, and finally Forward.
//   - No statement moves the session to a worker that the client's own statements would not have got it.
//   - An answer is stored only in the place in which it is known to have been read.
//   - A function that is named like a question, such as mayProbe or isPaused, runs no statement.
package catalog
