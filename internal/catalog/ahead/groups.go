package ahead

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

// groups are the rows of a listing, by the names that they are about. They are never changed, so
// connections can share them.
type groups struct {
	byNames map[string]*group
	size    int
}

// A group is the rows about one table.
type group struct {
	// rows lack the columns with the names. They are not kept for a statement that only counts them.
	rows  []byte
	count int
	// isCut is set if the client's LIMIT has left rows out, and hasTie if the order of some rows is left open.
	// With both, a direct read might choose other rows.
	isCut, hasTie bool
}

// groupRows groups the rows of a plan's listing, each of which ends in one column for each key. It keeps their order.
func groupRows(plan *planner.Plan, rows []byte) (*groups, error) {
	listable := plan.Listable
	keys := len(listable.Keys)
	sortKeys, _ := plan.ShownSortColumns()
	all := &groups{byNames: map[string]*group{}}
	previous := map[*group]row{}
	var buffer []byte

	for message := range wire.Messages(rows) {
		values, ok := wire.Values(nil, message)
		if !ok || len(values) < keys {
			return nil, fmt.Errorf("a row of the listing does not end in its %d keys", keys)
		}
		shown, names := values[:len(values)-keys], values[len(values)-keys:]
		if slices.ContainsFunc(names, func(name []byte) bool { return name == nil }) {
			// No name that a client asks about equals NULL.
			continue
		}
		buffer = appendNames(buffer[:0], names)
		g := all.groupNamed(buffer)

		if listable.Limit > 0 {
			if g.count > 0 && areTied(previous[g], values, keys, sortKeys) {
				g.hasTie = true
			}
			previous[g] = values
			if g.count == listable.Limit {
				g.isCut = true
				continue
			}
		}
		g.count++
		if listable.Fold == planner.Rows {
			g.rows = wire.Append(g.rows, &pgproto3.DataRow{Values: shown})
		}
	}

	const perGroup = 128 // This is a group's share of the map.
	for names, g := range all.byNames {
		all.size += perGroup + len(names) + cap(g.rows)
	}
	return all, nil
}

// groupNamed returns a group, which it adds if there is none.
func (all *groups) groupNamed(names []byte) *group {
	g := all.byNames[string(names)]
	if g == nil {
		g = &group{}
		all.byNames[string(names)] = g
	}
	return g
}

func appendNames[Text string | []byte](key []byte, names []Text) []byte {
	for _, name := range names {
		key = binary.AppendUvarint(key, uint64(len(name)))
		key = append(key, name...)
	}
	return key
}

// Size returns the number of bytes that the groups keep alive.
func (all *groups) Size() int { return all.size }

// cut returns the answer about some names, without a description. formats are the result formats that the
// listing was read in. It returns nil if the client's LIMIT would have to choose among tied rows.
func (all *groups) cut(listable *planner.Listable, names []string, formats []int16) *wire.Result {
	g := all.byNames[string(appendNames(nil, names))]
	if g == nil {
		g = &group{}
	}
	if g.isCut && g.hasTie {
		return nil
	}
	if listable.Fold == planner.Rows {
		return &wire.Result{Rows: g.rows, Count: g.count, Complete: wire.SelectComplete(g.count)}
	}
	value := foldValue(listable.Fold, g.count, wire.Format(formats, 0) == pgproto3.BinaryFormat)
	oneRow := wire.Encode(&pgproto3.DataRow{Values: [][]byte{value}})
	return &wire.Result{Rows: oneRow, Count: 1, Complete: wire.SelectComplete(1)}
}

// foldValue encodes a number of rows as count(*) or as EXISTS would give it.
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
