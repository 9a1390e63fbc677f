package ahead

import (
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/snapshotcache"
)

const (
	// Singles is how many tables of a walk are read one by one.
	Singles = 3

	// The first batch has firstBatch tables. Each later one may be growth times as large, up to largestBatch.
	firstBatch   = 8
	growth       = 4
	largestBatch = 4096

	// maxWalks bounds the walks that are followed for one connection.
	maxWalks = 32
	// maxValueBytes bounds the bytes that are remembered of one step.
	maxValueBytes = 4 << 10
	// idleAfter is how long a walk lasts without a step.
	idleAfter = time.Minute
)

// A walkID is equal for the steps of one walk. It is a hash, since the length of a read is up to the client.
type walkID uint64

var walkSeed = maphash.MakeSeed()

// walkIDOf is equal for reads that differ only in the values of a template's keys.
func walkIDOf(r *request.Read, template *planner.Template) walkID {
	id := maphash.String(walkSeed, template.Shape)
	for _, param := range template.Others {
		argument := maphash.Bytes(walkSeed, r.Params[param-1])
		id = maphash.Comparable(walkSeed, [2]uint64{id, argument})
	}
	return walkID(id)
}

// walks are those of one connection. The zero value is ready for use.
type walks struct{ byID map[walkID]*walk }

// A walk is the reads of one statement about one table after another.
type walk struct {
	// tables counts the steps that were about another table than the recent ones.
	tables int
	// recent has the values of the last few of those steps, the newest last.
	recent   [][]string
	lastStep time.Time

	// window is used only by listings, and the rest only by batches.
	window  window
	changed changedTables

	// single is the time of one table's read by itself.
	single time.Duration
	// overspent is the time that all batches have taken beyond one single read each.
	overspent time.Duration
	// The last batch had batchSize tables, each of which added this much time and memory.
	batchSize     int
	timePerTable  time.Duration
	bytesPerTable int
}

// A window is the life that a listing would have had, if one had been read at the walk's first step.
type window struct {
	generation snapshotcache.Generation
	ends       time.Time
}

// hasEnded is false for a window that has not begun.
func (w *window) hasEnded(generation snapshotcache.Generation, now time.Time) bool {
	return w.generation.Valid() && (!w.generation.Same(generation) || !now.Before(w.ends))
}

// changedTables counts the steps, in one generation, about tables that DDL has touched since a batch read them.
type changedTables struct {
	generation snapshotcache.Generation
	count      int
}

func (t *changedTables) add(generation snapshotcache.Generation) {
	if !t.generation.Same(generation) {
		*t = changedTables{generation: generation}
	}
	t.count++
}

func (t *changedTables) areFew(generation snapshotcache.Generation) bool {
	return !t.generation.Same(generation) || t.count <= Singles
}

// add counts a step about the table that some values name, and returns its walk.
func (ws *walks) add(id walkID, values []string, now time.Time) *walk {
	w := ws.find(id)
	// Where one read takes long, the client's pauses between reads may be long too.
	if w == nil || now.Sub(w.lastStep) >= max(idleAfter, growth*w.single) {
		w = ws.begin(id)
	}
	w.lastStep = now

	size := 0
	for _, value := range values {
		size += len(value)
	}
	isRecent := slices.ContainsFunc(w.recent, func(earlier []string) bool { return slices.Equal(earlier, values) })
	if size > maxValueBytes || isRecent {
		return w
	}
	w.tables++
	w.recent = append(w.recent[max(len(w.recent)-Singles, 0):], values)
	return w
}

// begin returns a new walk. If there are too many, it takes the place of the one that has been idle longest.
func (ws *walks) begin(id walkID) *walk {
	if ws.byID == nil {
		ws.byID = map[walkID]*walk{}
	}
	ws.end(id)
	if len(ws.byID) >= maxWalks {
		byLastStep := func(a, b walkID) int { return ws.byID[a].lastStep.Compare(ws.byID[b].lastStep) }
		ws.end(slices.MinFunc(slices.Collect(maps.Keys(ws.byID)), byLastStep))
	}
	ws.byID[id] = &walk{}
	return ws.byID[id]
}

// find returns a walk, or nil.
func (ws *walks) find(id walkID) *walk { return ws.byID[id] }

// end forgets a walk, so that its next tables are read one by one again.
func (ws *walks) end(id walkID) { delete(ws.byID, id) }

// isPastSingles reports whether the walk has met more than Singles tables. w may be nil.
func (w *walk) isPastSingles() bool { return w != nil && w.tables > Singles }

// hasMoved reports whether the walk has met more than one table. w may be nil.
func (w *walk) hasMoved() bool { return w != nil && w.tables > 1 }

// noteSingle takes the time of one table's read by itself. The shortest time counts, since the first
// read may also have paid for an audit or a survey.
func (w *walk) noteSingle(took time.Duration) {
	if w.single == 0 || took < w.single {
		w.single = max(took, time.Nanosecond)
	}
}

// noteBatch takes the cost of a batch. It reports whether the batch was faster than reading its tables one by
// one. A batch that was too small to show that gets the benefit of the doubt.
func (w *walk) noteBatch(size, bytes int, took time.Duration) (hasPaid bool) {
	extra := max(took-w.single, 0)
	w.overspent += extra
	w.batchSize = size
	w.timePerTable = extra / time.Duration(size)
	w.bytesPerTable = bytes / size
	return size < firstBatch || took <= time.Duration(size)*w.single
}

// nextBatchSize returns how many tables the next batch should have, if its rows may have maxBytes.
//
// A batch costs one single read, and a little more for each table. The client may never ask about those
// tables, and some plans are quadratic. So all that the batches add has to stay within half of what the
// steps so far would have taken by themselves. But no batch is smaller than firstBatch. If even that is too
// slow or too large, the statement is paused instead.
func (w *walk) nextBatchSize(maxBytes int) int {
	fitsMemory := maxBytes / (2*w.bytesPerTable + 1)
	size := min(growth*w.batchSize, largestBatch, fitsMemory)
	if w.timePerTable > 0 {
		budget := time.Duration(w.tables)*w.single/2 - w.overspent
		size = min(size, int(budget/w.timePerTable))
	}
	return max(size, firstBatch)
}
