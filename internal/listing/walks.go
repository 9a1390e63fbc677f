package listing

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/snapshotcache"
)

const (
	// SingleQuestions is how many tables a connection may ask about, in one shape
	// and generation, before the next miss reads them all.
	SingleQuestions = 3
	// maxWalks bounds the shapes that are followed for one connection.
	maxWalks = 32
)

// seed serves to keep shapes and tables as hashes, for their length is up to the
// client. A collision only moves a listing earlier or later.
var seed = maphash.MakeSeed()

// Walks follows which tables one connection has asked about, in each shape. The zero value is ready for use.
type Walks struct{ byShape map[uint64]*walk }

type walk struct {
	gen     snapshotcache.Generation
	expires time.Time
	tables  []uint64
}

// Note counts a question that would be answered by a listing in gen.
func (ws *Walks) Note(q *planner.TableQuestion, names []string, gen snapshotcache.Generation, now time.Time) {
	shape := maphash.String(seed, q.Shape)
	w := ws.byShape[shape]
	if w == nil || !w.gen.Same(gen) || !now.Before(w.expires) {
		if ws.byShape == nil || len(ws.byShape) >= maxWalks {
			ws.byShape = map[uint64]*walk{}
		}
		w = &walk{gen: gen, expires: now.Add(gen.Lifetime())}
		ws.byShape[shape] = w
	}
	if table := tableOf(q, names); len(w.tables) < SingleQuestions && !slices.Contains(w.tables, table) {
		w.tables = append(w.tables, table)
	}
}

// PastSingles reports whether a question that has been noted is past the single ones.
func (ws *Walks) PastSingles(q *planner.TableQuestion, names []string) bool {
	w := ws.byShape[maphash.String(seed, q.Shape)]
	return w != nil && !slices.Contains(w.tables, tableOf(q, names))
}

// Restart makes the next questions in a shape single ones again.
func (ws *Walks) Restart(q *planner.TableQuestion) { delete(ws.byShape, maphash.String(seed, q.Shape)) }

func tableOf(q *planner.TableQuestion, names []string) uint64 {
	var table []byte
	for i, key := range q.Keys {
		if key.Role != planner.ColumnKey {
			table = appendNames(table, names[i:i+1])
		}
	}
	return maphash.Bytes(seed, table)
}
