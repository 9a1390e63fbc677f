package stats

import "github.com/hashicorp/golang-lru/v2/simplelru"

// A fairLRU is a bounded table whose entries belong to tenants. When it is full, the tenant with the most entries
// loses its least recently used one. So a lone tenant can use the whole table, and a busy one cannot push out the
// entries of a tenant that has fewer.
type fairLRU[K comparable, V any] struct {
	limit, size int
	byTenant    map[*tenant]*simplelru.LRU[K, V]
}

func newFairLRU[K comparable, V any](limit int) *fairLRU[K, V] {
	return &fairLRU[K, V]{limit: limit, byTenant: map[*tenant]*simplelru.LRU[K, V]{}}
}

// get returns the zero value if there is no such entry.
func (f *fairLRU[K, V]) get(owner *tenant, key K) (value V) {
	entries := f.byTenant[owner]
	if entries != nil {
		value, _ = entries.Get(key)
	}
	return value
}

// add stores an entry that the table does not have.
func (f *fairLRU[K, V]) add(owner *tenant, key K, value V) {
	if f.size == f.limit {
		f.largest().RemoveOldest()
		f.size--
	}
	entries := f.byTenant[owner]
	if entries == nil {
		entries, _ = simplelru.NewLRU[K, V](f.limit, nil) // the only error is for a size below 1
		f.byTenant[owner] = entries
	}
	entries.Add(key, value)
	f.size++
}

func (f *fairLRU[K, V]) largest() (largest *simplelru.LRU[K, V]) {
	for _, entries := range f.byTenant {
		if largest == nil || entries.Len() > largest.Len() {
			largest = entries
		}
	}
	return largest
}

// forget removes all of a tenant's entries.
func (f *fairLRU[K, V]) forget(owner *tenant) {
	entries := f.byTenant[owner]
	if entries != nil {
		f.size -= entries.Len()
		delete(f.byTenant, owner)
	}
}
