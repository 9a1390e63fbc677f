package catalog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
	"github.com/catproxy/catproxy/snapshotcache"
)

// maxNameLength is the longest name that PostgreSQL compares without cutting it.
const maxNameLength = 63

// maxMended is the most tables that a listing is mended for. Beyond it, it is read again.
const maxMended = 2000

// A listing is the answer to one Question for every table, by key.
type listing struct {
	groups map[string]*group
	size   int
	// It was read between these two generations, so it holds for a table that is the same in both.
	from, to snapshotcache.Generation
	// It is kept under these.
	home snapshotcache.Generation
	key  string
}

type group struct {
	table string
	rows  []byte // without their key columns
	count int
}

func (l *listing) Size() int { return l.size }

// unlistable marks a shape whose listing was too large, too slow, or failed.
type unlistable struct{}

func (unlistable) Size() int { return 0 }

// fromListing cuts the answer from a listing, which it reads or mends if the connection
// is walking the catalog.
func (t *task) fromListing() *wire.Result {
	names, ok := t.names()
	tooLong := func(name string) bool { return !t.traits.Lake && len(name) > maxNameLength }
	if !ok || !t.gen.Valid() || t.view.collates || t.listingLimit() == 0 || slices.ContainsFunc(names, tooLong) {
		return nil
	}
	key, walking := t.listingKey(), t.walking(names)
	l := t.findListing(key)
	if !t.holdsForRead(l) && (!walking || !t.mayList(key, l)) {
		return nil
	}
	described := t.description()
	if described == nil {
		return nil
	}
	if !t.holdsForRead(l) {
		if l = t.renewListing(key); !t.holdsForRead(l) {
			return nil
		}
	}
	t.cutFrom = l
	return l.cut(t, names, described.Description)
}

// listingHome returns the generation under which the read's listing is kept. If its rows for
// one table depend on that table alone, it serves many generations.
func (t *task) listingHome() snapshotcache.Generation {
	if _, versioned := t.gen.Snapshot(); !versioned || !t.scope.Narrow() || len(t.Plan.Subjects) > 1 || t.Plan.Subjects[0].Table.Role == 0 {
		return t.gen
	}
	return t.cache.Renew(t.login.changes.First(t.gen))
}

func (t *task) findListing(key string) *listing {
	value, _ := t.cache.Get(t.listingHome(), key)
	l, _ := value.(*listing)
	return l
}

// holdsForRead reports whether l, which may be nil, has the read's answer for t.gen.
func (t *task) holdsForRead(l *listing) bool {
	same := func(g snapshotcache.Generation) bool {
		return g.Same(t.gen) || t.login.changes.Since(g, t.scope).Same(t.keptUnder)
	}
	return l != nil && same(l.from) && same(l.to)
}

// mayList reports whether the read may replace old, which may be nil.
func (t *task) mayList(key string, old *listing) bool {
	if old != nil {
		listed, _ := old.to.Snapshot()
		if own, _ := t.gen.Snapshot(); own < listed && !t.gen.Same(old.to) { // others have more use for that one
			return false
		}
	}
	if t.inTransaction() && (t.Transaction == session.Changed || !t.Plan.Total || t.traits.ListingSetup != "") {
		return false
	}
	_, found := t.cache.Get(t.cache.Constant(), unlistableKey(key))
	return !found
}

func unlistableKey(listingKey string) string { return listingKey + "\x00unlistable" }

// renewListing returns the listing after this connection or another has read it, or nil.
func (t *task) renewListing(key string) *listing {
	_, claim := t.getOrClaim(t.gen, key+"\x00reading") // only for the wait
	defer claim.release()
	old := t.findListing(key)
	if t.holdsForRead(old) || !t.mayList(key, old) {
		return old
	}
	began := t.now()
	l, err := t.list(key, old)
	switch {
	case t.wouldFailAgain(err) || t.now().Sub(began) > t.gen.Lifetime()/2:
		t.log.Info("a listing did not pay; its statement is read table by table for now", "statement", t.shortLabel())
		t.cache.Put(t.cache.Constant(), unlistableKey(key), unlistable{})
	case wire.SQLState(err) != "":
		clear(t.walks) // so it is tried again, but not for every table
	}
	if l != nil {
		t.cache.Put(l.home, key, l)
	}
	return l
}

func (t *task) wouldFailAgain(err error) bool {
	if errors.Is(err, wire.ErrTooLarge) || errors.Is(err, errOverLight) {
		return true
	}
	if t.traits.Lake {
		return duckerr.Refused(err) || duckerr.BadValue(err)
	}
	code := wire.SQLState(err) // a lock timeout counts, since the lock may be held for long
	return code != "" && code != queryCanceled
}

var errOvertaken = errors.New("the catalog has changed during the read")

// list reads the listing. Of an old one, which may be nil, it reads only the tables that have changed.
func (t *task) list(key string, old *listing) (*listing, error) {
	call, err := t.listingCall()
	if err != nil {
		return nil, err
	}
	l := &listing{groups: map[string]*group{}, from: t.gen, home: t.listingHome(), key: key}
	if changed, ok := t.changedIn(old); ok {
		l.home = old.home // so that mending does not put off its expiry
		for key, g := range old.groups {
			if _, found := slices.BinarySearch(changed, g.table); !found {
				l.groups[key] = g
			}
		}
		call.SQL = onlyTables(call.SQL, tableKey(t.Plan.Question), changed)
	}

	result, asOfSnapshot, err := t.runListing(call)
	if err != nil {
		return nil, err
	}
	if l.to = t.gen; !asOfSnapshot {
		l.to = t.latest()
		t.narrow(l.to) // which finds out what has changed meanwhile
		if !l.to.Valid() || !l.to.Same(l.from) && !t.login.changes.First(l.to).Same(l.home) || !t.sameWorker() {
			return nil, errOvertaken
		}
	}
	if err := l.add(result.Rows, t.Plan.Question); err != nil {
		return nil, err
	}
	if l.size > t.listingLimit() {
		return nil, wire.ErrTooLarge
	}
	return l, nil
}

func (t *task) listingCall() (wire.Call, error) {
	q := t.Plan.Question
	sql, params, err := t.Plan.Listing()
	call := wire.Call{SQL: sql}
	for _, p := range params {
		call.Types, call.Params = append(call.Types, t.Type(p-1)), append(call.Params, t.Params[p-1])
	}
	if q.Fold == rewrite.Rows {
		// A name is the same bytes in either format, so the keys take any.
		if call.ResultFormats = t.ResultFormats; len(t.ResultFormats) > 1 {
			call.ResultFormats = slices.Concat(t.ResultFormats, make([]int16, len(q.Keys)))
		}
	}
	return call, err
}

// changedIn returns the tables for which old may not hold any more, in order, if it is worth mending.
func (t *task) changedIn(old *listing) ([]string, bool) {
	// A lookup of all names costs no more than one of a few.
	if old == nil || t.Plan.NamesOnly && hasStandIns(t.Plan) || len(t.Plan.Subjects) != 1 || !t.scope.Narrow() {
		return nil, false
	}
	changed, known := t.login.changes.ChangedAfter(old.from, t.scope)
	misread := func(name string) bool { return strings.Contains(name, `\`) }
	return changed, known && len(changed) > 0 && len(changed) <= maxMended && !slices.ContainsFunc(changed, misread)
}

func tableKey(q *rewrite.Question) int {
	return slices.IndexFunc(q.Keys, func(key rewrite.Key) bool { return key.Role == rewrite.TableKey })
}

// onlyTables limits a listing to some tables, whose name is its key of that index.
func onlyTables(listing string, key int, tables []string) string {
	quoted := make([]string, len(tables))
	for i, table := range tables {
		quoted[i] = quote(table)
	}
	return fmt.Sprintf("SELECT * FROM (%s) AS listing WHERE catproxy_key%d IN (%s)", listing, key, strings.Join(quoted, ", "))
}

// runListing runs a listing in the cheapest way. asOfSnapshot is set if it has read nothing
// but t.gen's snapshot.
func (t *task) runListing(call wire.Call) (result *wire.Result, asOfSnapshot bool, err error) {
	limit := t.listingLimit()
	if !t.traits.Lake {
		if !t.mayRun() {
			return nil, false, errNotRun
		}
		replies := t.send(ForListing, limit, wire.Call{SQL: t.traits.ListingSetup}, call)
		return replies[1].Result, false, t.ran(ForListing, firstError(replies))
	}

	plan := t.plan(call.SQL)
	if t.canLookUp(plan) {
		result, err = t.lookUp(ForListing, plan, false, call, limit)
		return result, plan.NamesOnly, err
	}
	if t.surveyInTransaction(); t.scans() {
		result, why := t.overLight(ForListing, t.Plan.Reach, call, limit)
		switch {
		case result != nil:
			return result, false, nil
		case why == reason.TooLarge:
			return nil, false, wire.ErrTooLarge
		case why == reason.LightFailed: // a single table is still read without the scan
			return nil, false, errOverLight
		case t.canUseListedNames(plan):
			call = substituted(call, plan, ducklake.StandIn{Names: ducklake.ListedNames})
		}
	}
	result, err = t.run(ForListing, call, limit)
	return result, false, err
}

var errOverLight = errors.New("the listing has failed over the light source")

// add groups rows that end in the question's keys, in their order, and sets l's size.
func (l *listing) add(rows []byte, q *rewrite.Question) error {
	var (
		values [][]byte
		key    []byte
		ok     bool
	)
	table := tableKey(q)
	for row := range wire.Messages(rows) {
		if values, ok = wire.Values(values[:0], row); !ok || len(values) < len(q.Keys) {
			return fmt.Errorf("a row of the listing does not end in its %d keys", len(q.Keys))
		}
		own := len(values) - len(q.Keys)
		key = key[:0]
		for _, name := range values[own:] {
			key = appendValue(key, name)
		}
		g := l.groups[string(key)]
		if g == nil {
			g = &group{table: string(values[own+table])}
			l.groups[string(key)] = g
		}
		if q.Limit > 0 && g.count == q.Limit {
			continue
		}
		if g.count++; q.Fold == rewrite.Rows {
			g.rows = wire.Append(g.rows, &pgproto3.DataRow{Values: values[:own]})
		}
	}
	const perGroup = 144 // its share of the map
	for key, g := range l.groups {
		l.size += perGroup + len(key) + len(g.table) + cap(g.rows)
	}
	return nil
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
