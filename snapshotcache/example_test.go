package snapshotcache_test

import (
	"fmt"
	"time"

	"github.com/catproxy/catproxy/snapshotcache"
)

type answer string

func (a answer) Size() int { return len(a) }

func Example() {
	cache := snapshotcache.New(snapshotcache.Options{MaxBytes: 1 << 20, MaxStaleness: time.Hour, MaxAge: time.Hour})
	lake := cache.NewLake()

	// These stand for a lake, whose snapshots have the IDs 0, 1 and so on.
	snapshots := []snapshotcache.Snapshot{{ID: 0, SchemaVersion: 1}}
	columns := answer("id")
	history := func(from, to int64) (first, last snapshotcache.Snapshot, err error) {
		if from >= int64(len(snapshots)) {
			return first, last, snapshotcache.ErrNoSnapshot
		}
		return snapshots[from], snapshots[min(to, int64(len(snapshots)-1))], nil
	}

	read := func() {
		g, ok := lake.Current()
		if !ok {
			var err error
			g, err = lake.Confirm(history)
			if err != nil {
				fmt.Println(err)
				return
			}
		}
		if value, ok := cache.Get(g, "columns of orders"); ok {
			fmt.Println("hit:", value)
			return
		}
		cache.Put(g, "columns of orders", columns)
		fmt.Println("miss:", columns)
	}

	read()
	read()
	cache.BeginChange()
	snapshots = append(snapshots, snapshotcache.Snapshot{ID: 1, SchemaVersion: 2})
	columns = "id, note"
	cache.EndChange()
	read()
	// Output:
	// miss: id
	// hit: id
	// miss: id, note
}
