package catalog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// maxNameLength is the longest name that PostgreSQL compares without cutting it.
const maxNameLength = 63

// A listing is the answer to one Question for every table, by key.
type listing struct {
	groups map[string]*group
	size   int
}

type group struct {
	rows  []byte // without their key columns
	count int
}

func (l *listing) Size() int { return l.size }

// unlistable marks a shape whose listing was too large, too slow, or failed.
type unlistable struct{}

func (unlistable) Size() int { return 0 }

// fromListing cuts the answer from a listing, which it reads if the connection
// is walking the catalog.
func (t *task) fromListing() *wire.Result {
	names, ok := t.names()
	tooLong := func(name string) bool { return !t.traits.Lake && len(name) > maxNameLength }
	if !ok || !t.gen.Valid() || t.view.collates || t.listingLimit() == 0 || slices.ContainsFunc(names, tooLong) {
		return nil
	}
	key := t.listingKey()
	if _, found := t.cache.Get(t.gen, key); !found {
		if !t.walking(names) || t.unlistable(key) || t.inTransaction() && (!t.Plan.Total || t.traits.ListingSetup != "") {
			return nil
		}
	}
	described := t.description()
	if described == nil {
		return nil
	}
	l := shared(t, t.gen, key, func() *listing { return t.readListing(key) })
	if l == nil {
		return nil
	}
	t.cutFrom = key
	return l.cut(t, names, described.Description)
}

func (t *task) unlistable(key string) bool {
	_, found := t.cache.Get(t.cache.Constant(), key)
	return found
}

// readListing returns nil if the listing failed, or may not belong to t.gen.
func (t *task) readListing(key string) *listing {
	if t.unlistable(key) { // as another connection has just found
		return nil
	}
	began := t.now()
	l, err := t.list()
	switch {
	case t.wouldFailAgain(err) || t.now().Sub(began) > t.gen.Lifetime()/2:
		t.log.Info("a listing did not pay; its statement is read table by table for now", "statement", t.Plan.Label)
		t.cache.Put(t.cache.Constant(), key, unlistable{})
	case wire.SQLState(err) != "":
		clear(t.walks) // so it is tried again, but not for every table
	}
	return l
}

func (t *task) wouldFailAgain(err error) bool {
	if errors.Is(err, wire.ErrTooLarge) {
		return true
	}
	if t.traits.Lake {
		return duckerr.Refused(err) || duckerr.BadValue(err)
	}
	code := wire.SQLState(err) // a lock timeout counts, since the lock may be held for long
	return code != "" && code != queryCanceled
}

var errOvertaken = errors.New("the catalog has changed during the read")

func (t *task) list() (*listing, error) {
	q := t.Plan.Question
	sql, params, err := t.Plan.Listing()
	if err != nil {
		return nil, err
	}
	call := wire.Call{SQL: sql, Setup: t.traits.ListingSetup}
	for _, p := range params {
		call.Types, call.Params = append(call.Types, t.Type(p-1)), append(call.Params, t.Params[p-1])
	}
	if q.Fold == rewrite.Rows {
		// A name is the same bytes in either format, so the keys take any.
		if call.ResultFormats = t.ResultFormats; len(t.ResultFormats) > 1 {
			call.ResultFormats = slices.Concat(t.ResultFormats, make([]int16, len(q.Keys)))
		}
	}

	result, err := t.runListing(call)
	if err != nil {
		return nil, err
	}
	l, err := newListing(result.Rows, q)
	if err == nil && l.size > t.listingLimit() {
		return nil, wire.ErrTooLarge
	}
	return l, err
}

// runListing runs a listing, as a lookup if it can be one.
func (t *task) runListing(call wire.Call) (*wire.Result, error) {
	run := func(sql string) (*wire.Result, error) {
		call.SQL = sql
		return t.run(ForListing, call, t.listingLimit())
	}
	if t.traits.Lake {
		if plan := t.plan(call.SQL); t.canLookUp(plan) {
			return t.lookUp(plan, false, run)
		}
	}
	t.surveyInTransaction()
	result, err := run(call.SQL)
	if err == nil && !t.stillHolds() {
		return nil, errOvertaken
	}
	return result, err
}

// newListing groups rows that end in the question's keys, in their order.
func newListing(rows []byte, q *rewrite.Question) (*listing, error) {
	l := &listing{groups: map[string]*group{}}
	var (
		values [][]byte
		key    []byte
		ok     bool
	)
	for row := range wire.Messages(rows) {
		if values, ok = wire.Values(values[:0], row); !ok || len(values) < len(q.Keys) {
			return nil, fmt.Errorf("a row of the listing does not end in its %d keys", len(q.Keys))
		}
		own := len(values) - len(q.Keys)
		key = key[:0]
		for _, name := range values[own:] {
			key = appendValue(key, name)
		}
		g := l.groups[string(key)]
		if g == nil {
			g = &group{}
			l.groups[string(key)] = g
		}
		if q.Limit > 0 && g.count == q.Limit {
			continue
		}
		if g.count++; q.Fold == rewrite.Rows {
			g.rows = wire.Append(g.rows, &pgproto3.DataRow{Values: values[:own]})
		}
	}
	const perGroup = 128 // its share of the map
	for key, g := range l.groups {
		l.size += perGroup + len(key) + cap(g.rows)
	}
	return l, nil
}

func (l *listing) cut(t *task, names []string, description []byte) *wire.Result {
	var key []byte
	for _, name := range names {
		key = appendValue(key, append([]byte{}, name...))
	}
	var g group
	if found := l.groups[string(key)]; found != nil {
		g = *found
	}
	if fold := t.Plan.Question.Fold; fold != rewrite.Rows {
		value := foldValue(fold, g.count, wire.Format(t.ResultFormats, 0) == pgproto3.BinaryFormat)
		g = group{rows: wire.Encode(&pgproto3.DataRow{Values: [][]byte{value}}), count: 1}
	}
	return &wire.Result{Description: description, Rows: g.rows, Count: g.count, Complete: wire.SelectComplete(g.count)}
}

// foldValue returns a count as a bigint, or whether it is positive as a boolean.
func foldValue(fold rewrite.Fold, count int, inBinary bool) []byte {
	switch {
	case fold == rewrite.Count && inBinary:
		return binary.BigEndian.AppendUint64(nil, uint64(count))
	case fold == rewrite.Count:
		return strconv.AppendInt(nil, int64(count), 10)
	case inBinary:
		return []byte{flag(count > 0)}
	case count > 0:
		return []byte("t")
	}
	return []byte("f")
}
