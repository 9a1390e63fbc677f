// Package sizedlru is a least-recently-used map that is bounded in bytes.
package sizedlru

import (
	"math"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// overhead is what an entry costs beyond its key and value: its list element
// and its share of a map that has just grown.
const overhead = 256

type entry[V any] struct {
	value V
	size  int64
}

// A Map is not safe for concurrent use.
type Map[K comparable, V any] struct {
	lru          *simplelru.LRU[K, entry[V]]
	bytes, limit int64
}

// New returns a Map that holds at most limit bytes.
func New[K comparable, V any](limit int64) *Map[K, V] {
	m := &Map[K, V]{limit: limit}
	// The only error is for a size below 1.
	m.lru, _ = simplelru.NewLRU(math.MaxInt, func(_ K, e entry[V]) { m.bytes -= e.size })
	return m
}

// Get returns a value and marks it as used.
func (m *Map[K, V]) Get(key K) (V, bool) {
	e, ok := m.lru.Get(key)
	return e.value, ok
}

// Put stores a value that takes size bytes with its key, unless that is more
// than the whole Map may hold.
func (m *Map[K, V]) Put(key K, value V, size int) {
	m.lru.Remove(key)
	e := entry[V]{value, int64(size) + overhead}
	if e.size > m.limit {
		return
	}
	for m.bytes+e.size > m.limit {
		m.lru.RemoveOldest()
	}
	m.lru.Add(key, e)
	m.bytes += e.size
}

// Remove drops a value.
func (m *Map[K, V]) Remove(key K) { m.lru.Remove(key) }

// Trim drops values from the least recently used end while dead reports true.
func (m *Map[K, V]) Trim(dead func(V) bool) {
	for {
		if _, e, ok := m.lru.GetOldest(); !ok || !dead(e.value) {
			return
		}
		m.lru.RemoveOldest()
	}
}

// Clear drops every value.
func (m *Map[K, V]) Clear() { m.lru.Purge() }

// Len returns the number of values.
func (m *Map[K, V]) Len() int { return m.lru.Len() }

// Bytes returns the size of all entries.
func (m *Map[K, V]) Bytes() int64 { return m.bytes }
