package catalog

import (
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

// A walk is the tables that a connection has asked about in one shape.
type walk struct {
	gen     snapshotcache.Generation
	expires time.Time
	tables  []string
}

// noteHit counts a cached answer towards a walk, so that connections which walk
// side by side reach their fourth table together.
func (c *Conn) noteHit(t *task) {
	if c.lastHit.key == t.key && c.lastHit.gen.Same(t.gen) {
		return // it has been counted
	}
	c.lastHit.key, c.lastHit.gen = t.key, t.gen
	if names, ok := t.names(); ok {
		c.walking(t, names)
	}
}

// walking notes a question, and reports whether it is past the single ones.
func (c *Conn) walking(t *task, names []string) bool {
	q := t.Plan.Question
	w := c.walks[q.Shape]
	if now := c.now(); w == nil || !w.gen.Same(t.gen) || !now.Before(w.expires) {
		if c.walks == nil || len(c.walks) >= maxWalks {
			c.walks = map[string]*walk{}
		}
		w = &walk{gen: t.gen, expires: now.Add(t.gen.Lifetime())}
		c.walks[q.Shape] = w
	}

	var table []byte
	for i, key := range q.Keys {
		if key.Role != rewrite.ColumnKey {
			table = appendTexts(table, names[i])
		}
	}
	switch {
	case slices.Contains(w.tables, string(table)):
		return false
	case len(w.tables) < singleQuestions:
		w.tables = append(w.tables, string(table))
		return false
	}
	return true
}
