package session

import "math"

// A Worker tells whether a connection is still on the same worker of duckgres's control plane. It is not a worker's
// name, but a number that changes whenever the connection may have moved.
//
// A connection starts on a small worker of the exploratory tier. At its first statement that is not a plain read,
// duckgres moves it to a standard worker, where it stays.
type Worker uint64

// LastWorker is the Worker of a connection that will not move again: it has surely moved already, or it cannot move.
const LastWorker Worker = math.MaxUint64

// follow updates the Worker when a statement of the given script has ended upstream.
func (w *Worker) follow(script Script, end ending) {
	if *w == LastWorker || script.plainRead {
		return
	}
	if script.moves && end.succeeded() {
		*w = LastWorker
		return
	}
	// The connection may or may not have moved, because duckgres ignores some statements, such as most SETs.
	*w++
}
