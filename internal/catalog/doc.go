// Package catalog decides how a client's catalog read is answered: from the cache, from a
// listing, by a probe, over the light source, or by the upstream itself.
//
// It works over the client's own upstream connection, and so needs no credentials. It returns a
// [Decision], and leaves it to the caller to carry that out and to count it.
//
// Every read takes the same steps, in decide.go:
//
//	locate   find its place: what the connection sees, and where the answer belongs
//	look up  serve it from the cache, a listing or a batch, if one has it
//	examine  find out what only a miss needs to know
//	share    wait for a connection that is reading the same answer, or read many tables at once
//	try      each way to an answer that spares the upstream its scan (ways.go), or else forward it
//	verify   check that the place has not changed meanwhile
//	store    keep the answer there
//
// What differs between the kinds of upstream is behind the upstream interface, in lake.go and
// postgres.go. On duckgres a connection's state has four owners: snapshots.go knows which
// version of the lake it sees, worker.go what its DuckDB instance holds beside the lake,
// metadata.go whether it holds a second metadata connection, and Conn which tables it has asked about.
//
// Invariants:
//
//   - Every statement goes through the connection's [runner.Runner], which alone decides whether
//     an error reaches the client. Here any trouble only means the next way, and finally Forward.
//   - A statement that reads the metadata tables goes through metadata.go, which may decline to run it.
//   - A duckgres transaction waits only briefly for another connection.
//   - No statement moves the session to a worker that the client's own would not have got it.
//   - An answer is stored only under the state in which it is known to have been read.
//   - A step returns what it has found. Neither a read nor a place is changed once it is made.
//   - A function that is named like a question runs no statement.
//   - A way's refusal does no I/O, so [Predict] can ask it too.
//   - In the client's transaction, only statements run that no name or input can make fail, unless
//     the client's own would fail too.
//   - A passing fault is not remembered. Only a refusal that would come again is.
package catalog
