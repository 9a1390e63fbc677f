package catalog

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/catproxy/catproxy/rewrite"
	"github.com/catproxy/catproxy/snapshotcache"
)

const (
	// singleQuestions is how many tables a connection may ask about, in one shape
	// and generation, before the next miss reads them all.
	singleQuestions = 3
	// maxWalks bounds the shapes that are followed for one connection.
	maxWalks = 32
)

// walkSeed serves to keep shapes and tables as hashes, for their length is up to the
// client. A collision only moves a listing earlier or later.
var walkSeed = maphash.MakeSeed()

// A walk is the tables that a connection has asked about in one shape.
type walk struct {
	gen     snapshotcache.Generation
	expires time.Time
	tables  []uint64
}

// noteHit counts a cached answer towards a walk, so that connections which walk
// side by side reach their fourth table together.
func (t *task) noteHit() {
	if t.lastHit.key == t.key && t.lastHit.gen.Same(t.gen) {
		return // it has been counted
	}
	t.lastHit.key, t.lastHit.gen = t.key, t.gen
	if names, ok := t.names(); ok {
		t.walking(names)
	}
}

// walking notes a question, and reports whether it is past the single ones.
func (t *task) walking(names []string) bool {
	q := t.Plan.Question
	shape := maphash.String(walkSeed, q.Shape)
	w := t.walks[shape]
	if now, home := t.now(), t.listingHome(); w == nil || !w.gen.Same(home) || !now.Before(w.expires) {
		if t.walks == nil || len(t.walks) >= maxWalks {
			t.walks = map[uint64]*walk{}
		}
		w = &walk{gen: home, expires: now.Add(t.gen.Lifetime())}
		t.walks[shape] = w
	}

	var name []byte
	for i, key := range q.Keys {
		if key.Role != rewrite.ColumnKey {
			name = appendTexts(name, names[i])
		}
	}
	switch table := maphash.Bytes(walkSeed, name); {
	case slices.Contains(w.tables, table):
		return false
	case len(w.tables) < singleQuestions:
		w.tables = append(w.tables, table)
		return false
	}
	return true
}
