// Package listing answers one question about any table from a single read of all tables. It does no I/O.
//
// A [Listing] is never changed once it is made, so connections can share it.
package listing

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/walk"
	"github.com/catproxy/catproxy/internal/wire"
)

// A Listing is the answers to one [planner.Listable], by the values of its keys.
type Listing struct {
	groups map[string]*group
	size   int
}

type group struct {
	rows  []byte // without their key columns
	count int
	// isCut is set if a LIMIT has left rows out, and hasTie if the order of some rows is left open.
	// With both, the upstream might choose other rows.
	isCut, hasTie bool
}

// New makes a Listing of rows that end in the keys of the plan's question, and keeps their order.
func New(plan *planner.Plan, rows []byte) (*Listing, error) {
	l := &Listing{groups: map[string]*group{}}
	if err := l.add(plan, rows); err != nil {
		return nil, err
	}
	const perGroup = 128 // its share of the map
	for key, g := range l.groups {
		l.size += perGroup + len(key) + cap(g.rows)
	}
	return l, nil
}

func (l *Listing) add(plan *planner.Plan, rows []byte) error {
	q := plan.Listable
	sortKeys, _ := plan.ShownSortColumns()
	previous := map[*group][][]byte{}
	var key []byte
	for row := range wire.Messages(rows) {
		values, ok := wire.Values(nil, row)
		if !ok || len(values) < len(q.Keys) {
			return fmt.Errorf("a row of the listing does not end in its %d keys", len(q.Keys))
		}
		own := len(values) - len(q.Keys)
		if slices.ContainsFunc(values[own:], func(name []byte) bool { return name == nil }) {
			continue // No name equals NULL.
		}
		key = appendNames(key[:0], values[own:])
		g := l.groups[string(key)]
		if g == nil {
			g = &group{}
			l.groups[string(key)] = g
		}
		if q.Limit > 0 {
			g.hasTie = g.hasTie || g.count > 0 && walk.Tied(previous[g], values, len(q.Keys), sortKeys)
			previous[g] = values
			if g.count == q.Limit {
				g.isCut = true
				continue
			}
		}
		g.count++
		if q.Fold == planner.Rows {
			g.rows = wire.Append(g.rows, &pgproto3.DataRow{Values: values[:own]})
		}
	}
	return nil
}

func appendNames[Text string | []byte](key []byte, names []Text) []byte {
	for _, name := range names {
		key = append(binary.AppendUvarint(key, uint64(len(name))), name...)
	}
	return key
}

// Size returns the number of bytes that l keeps alive.
func (l *Listing) Size() int { return l.size }

// Cut returns the answer for the given value of each key, without a description. formats are the
// result formats that the listing was read in. It returns nil if a LIMIT chooses among tied rows.
func (l *Listing) Cut(q *planner.Listable, names []string, formats []int16) *wire.Result {
	var g group
	if found := l.groups[string(appendNames(nil, names))]; found != nil {
		g = *found
	}
	if g.isCut && g.hasTie {
		return nil
	}
	if q.Fold != planner.Rows {
		value := foldValue(q.Fold, g.count, wire.Format(formats, 0) == pgproto3.BinaryFormat)
		g = group{rows: wire.Encode(&pgproto3.DataRow{Values: [][]byte{value}}), count: 1}
	}
	return &wire.Result{Rows: g.rows, Count: g.count, Complete: wire.SelectComplete(g.count)}
}

// foldValue returns a count as a bigint, or whether it is positive as a boolean.
func foldValue(fold planner.Fold, count int, inBinary bool) []byte {
	switch {
	case fold == planner.Count && inBinary:
		return binary.BigEndian.AppendUint64(nil, uint64(count))
	case fold == planner.Count:
		return strconv.AppendInt(nil, int64(count), 10)
	case inBinary:
		return []byte{byte(min(count, 1))}
	case count > 0:
		return []byte("t")
	}
	return []byte("f")
}
