// Package walk follows a connection that sends the same statement about one table after another.
// It foresees the tables that come next, and says how many of them are worth reading at once. It
// does no I/O.
//
// Nothing here can make an answer wrong. A batch's answers are kept under the values that it was
// run with, so a bad guess only costs time.
package walk

import (
	"hash/maphash"
	"maps"
	"slices"
	"time"
)

const (
	// Singles is how many tables a connection asks about before its first batch.
	Singles = 3

	firstBatch, growth, largestBatch = 8, 4, 4096
	// maxWalks bounds the walks that are followed for one connection, and maxValues the bytes of one question.
	maxWalks, maxValues = 32, 4 << 10
	// A walk ends once it has met no new table for this long.
	idleAfter = time.Minute
)

// Walks has those of one connection. The zero value is ready for use. A caller keeps a T with each.
type Walks[T any] struct{ byID map[ID]*Walk[T] }

// An ID is equal for the questions of one walk. It is a hash, since their length is up to the client.
type ID uint64

var seed = maphash.MakeSeed()

// IDOf returns that of the questions which have one shape, and equal arguments where they name no table.
func IDOf(shape string, arguments [][]byte, otherParams []int) ID {
	id := maphash.String(seed, shape)
	for _, n := range otherParams {
		id = maphash.Comparable(seed, [2]uint64{id, maphash.Bytes(seed, arguments[n-1])})
	}
	return ID(id)
}

// A Walk is the questions of one ID.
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

// Ask counts a question with the given values, and returns its walk.
func (ws *Walks[T]) Ask(id ID, values []string, now time.Time) *Walk[T] {
	w := ws.Find(id)
	if w == nil || now.Sub(w.last) >= max(idleAfter, growth*w.single) {
		w = ws.begin(id)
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

// begin returns a new walk. If there are too many, it takes the place of the one that has been idle longest.
func (ws *Walks[T]) begin(id ID) *Walk[T] {
	if ws.byID == nil {
		ws.byID = map[ID]*Walk[T]{}
	}
	ws.End(id)
	if len(ws.byID) >= maxWalks {
		byLastQuestion := func(a, b ID) int { return ws.byID[a].last.Compare(ws.byID[b].last) }
		ws.End(slices.MinFunc(slices.Collect(maps.Keys(ws.byID)), byLastQuestion))
	}
	ws.byID[id] = &Walk[T]{}
	return ws.byID[id]
}

// Find returns a walk, or nil.
func (ws *Walks[T]) Find(id ID) *Walk[T] { return ws.byID[id] }

// End makes the next questions of a walk single ones again.
func (ws *Walks[T]) End(id ID) { delete(ws.byID, id) }

// PastSingles reports whether the walk has met more than Singles tables. w may be nil.
func (w *Walk[T]) PastSingles() bool { return w != nil && w.asked > Singles }

// HasMoved reports whether the walk has met more than one table. w may be nil.
func (w *Walk[T]) HasMoved() bool { return w != nil && w.asked > 1 }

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
