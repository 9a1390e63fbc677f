// Package walk follows a connection that sends the same statement about one table after another.
// It foresees the tables that come next, and says how many of them are worth reading at once. It
// does no I/O.
//
// Nothing here can make an answer wrong. A batch's answers are kept under the values that it was
// run with, so a bad guess only costs time.
package walk

import (
	"hash/maphash"
	"slices"
	"time"
)

const (
	// Singles is how many tables a connection asks about before its first batch.
	Singles = 3

	firstBatch, growth, largestBatch = 8, 4, 4096
	// maxWalks bounds the shapes that are followed for one connection, and maxValues the bytes of one question.
	maxWalks, maxValues = 32, 4 << 10
	// A walk ends once it has met no new table for this long.
	idleAfter = time.Minute
)

// Walks has those of one connection. The zero value is ready for use. A caller keeps a T with each.
type Walks[T any] struct{ byShape map[uint64]*Walk[T] }

// A Walk is the questions of one shape that the cache has not had.
type Walk[T any] struct {
	Extra T

	// recent has the values of the last few, which all differ. asked counts them all.
	recent [][]string
	asked  int
	last   time.Time

	// single is what a question takes by itself, and overspent what the batches have taken beyond that.
	single, overspent time.Duration
	// The last batch had size tables, each of which added this much time and memory.
	size          int
	timePerTable  time.Duration
	bytesPerTable int
}

// seed serves to keep shapes as hashes, for their length is up to the client.
var seed = maphash.MakeSeed()

// Ask counts a question with the given values, and returns its walk.
func (ws *Walks[T]) Ask(shape string, values []string, now time.Time) *Walk[T] {
	w := ws.Find(shape)
	if w == nil || now.Sub(w.last) >= max(idleAfter, growth*w.single) {
		if ws.byShape == nil || len(ws.byShape) >= maxWalks {
			ws.byShape = map[uint64]*Walk[T]{}
		}
		w = &Walk[T]{}
		ws.byShape[maphash.String(seed, shape)] = w
	}
	size := 0
	for _, value := range values {
		size += len(value)
	}
	if size <= maxValues && !slices.ContainsFunc(w.recent, func(old []string) bool { return slices.Equal(old, values) }) {
		w.recent, w.asked = append(w.recent[max(len(w.recent)-Singles, 0):], values), w.asked+1
	}
	w.last = now
	return w
}

// Find returns the walk of a shape, or nil.
func (ws *Walks[T]) Find(shape string) *Walk[T] { return ws.byShape[maphash.String(seed, shape)] }

// End makes the next questions of a shape single ones again.
func (ws *Walks[T]) End(shape string) { delete(ws.byShape, maphash.String(seed, shape)) }

// PastSingles reports whether the walk has met more than Singles tables. w may be nil.
func (w *Walk[T]) PastSingles() bool { return w != nil && w.asked > Singles }

// IsTimed reports whether one of its questions has been read by itself.
func (w *Walk[T]) IsTimed() bool { return w.single > 0 }

// Recent returns the values of the last few questions, the newest last.
func (w *Walk[T]) Recent() [][]string { return w.recent }

// NoteSingle takes the time of a question that was read by itself. The shortest counts, since the
// first may have paid for an audit or a survey.
func (w *Walk[T]) NoteSingle(took time.Duration) {
	if w.single == 0 || took < w.single {
		w.single = max(took, 1)
	}
}

// NoteBatch takes the cost of a batch. It reports whether that has been less than its questions' by themselves.
func (w *Walk[T]) NoteBatch(size, bytes int, took time.Duration) (pays bool) {
	extra := max(took-w.single, 0)
	w.size, w.overspent, w.timePerTable, w.bytesPerTable = size, w.overspent+extra, extra/time.Duration(size), bytes/size
	return size < firstBatch || took <= time.Duration(size)*w.single
}

// NextSize returns how many tables the next batch should have, if its rows may have maxBytes.
//
// A batch costs a single read, and a little more for each table. The client may never ask about
// those, and some plans are quadratic. So all that batches add stays within half of what the
// questions so far would have taken by themselves.
func (w *Walk[T]) NextSize(maxBytes int) int {
	size := min(growth*w.size, largestBatch, maxBytes/(2*w.bytesPerTable+1))
	if w.timePerTable > 0 {
		size = min(size, int((time.Duration(w.asked)*w.single/2-w.overspent)/w.timePerTable))
	}
	return max(size, firstBatch)
}
