package catalog

import (
	"time"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
)

// A loginKind says what a duckgres login may run. Each may run all that those before it may.
type loginKind uint8

const (
	unchecked loginKind = iota
	// noLake is a passthrough user, or any login of a duckgres without a lake. It is only relayed.
	noLake
	// catalogOnly may read the catalog's views, and nothing that tells its snapshot.
	catalogOnly
	// scoped is a project-scoped login. It may also ask for the ID of its snapshot.
	scoped
	// withoutMetadata may use DuckDB's own functions and syntax, but cannot read the metadata tables.
	withoutMetadata
	// withMetadata may run everything.
	withMetadata
)

// abilities are what a login's check has found. It finds them by trying, which is safe only
// outside a transaction.
type abilities struct {
	kind loginKind
	// workers and inlinesArguments are as in a [ducklake.Greeting].
	workers, inlinesArguments bool
	// fetchesAtOnce is set for a build of DuckLake that is known to fetch all statistics in one query.
	fetchesAtOnce bool
	// usualTables is set if a login that cannot take a survey has found the constant columns of
	// information_schema.tables to be those of the stand-in.
	usualTables bool
	metadata    ducklake.Metadata
}

// retryAfter is the pause between checks that keep failing.
const retryAfter = 2 * time.Second

// wantsPreparation is true until a login's first check has succeeded, since many clients never
// send a catalog read outside a transaction. Shadow mode can find nothing out inside one, and so checks again.
func (l *lakeConn) wantsPreparation() bool {
	known := l.login.load()
	if l.service.opts.Shadow && known.can.kind > noLake {
		return l.rehearsalIsDue()
	}
	return known.can.kind == unchecked && !l.service.now().Before(known.recheckAt)
}

func (l *lakeConn) mayRunAnything() bool { return l.login.load().can.kind >= withoutMetadata }

func (l *lakeConn) prepare(r *read) (onlyInShadow time.Duration) {
	l.used = true
	if l.findAbilities(r).kind <= noLake || !l.service.opts.Shadow || r.inTransaction() || r.HasCursor {
		return 0
	}
	began := l.service.now()
	l.timeWays(r.Status)
	return l.service.now().Sub(began)
}

// findAbilities returns the login's, after a check if one is due and can be made.
func (l *lakeConn) findAbilities(r *read) abilities {
	isDue := func() bool { return !l.service.now().Before(l.login.load().recheckAt) }
	if r.inTransaction() || r.HasCursor || !isDue() {
		return l.login.load().can
	}
	claim, _ := l.store.claim(r, slot{l.service.cache.Constant(), keyAbilities + l.store.prefix})
	defer claim.release()
	if !isDue() {
		return l.login.load().can
	}

	can, err := l.check()
	// A connection's own objects can stand in the way of a check, but they cannot make it pass.
	if l.run.Stopped() && err != nil || r.Private && can.kind < withMetadata {
		return l.login.load().can
	}
	if err != nil {
		l.log.Warn("could not find out what this login may run; catalog reads may be slow for now", "error", err)
	}
	l.login.update(func(known *knowledge) {
		switch now := l.service.now(); {
		case err == nil:
			known.can, known.recheckAt = can, now.Add(max(l.service.opts.Cache.MaxAge, retryAfter))
		case known.checkFailed: // After a single failure, the next read tries again at once.
			known.recheckAt = now.Add(retryAfter)
		}
		known.checkFailed = err != nil
	})
	return l.login.load().can
}

// check runs only plain queries, so nothing that happens to it can change the connection's state.
// An error says that the abilities cannot be told now.
func (l *lakeConn) check() (abilities, error) {
	can := abilities{kind: scoped}
	greeting, err := l.greet(true)
	refusal := err
	if duckerr.Denied(err) { // The login has an access policy, and those come with a lake.
		can.kind = catalogOnly
		greeting, err = l.greet(false)
	}
	switch {
	case err != nil:
		return abilities{kind: noLake}, l.loseIfRefused(lostEverything, err)
	case greeting.Passthrough:
		l.noteLoss(lostEverything, "it is a passthrough user, who sees DuckDB's own catalog views")
		return abilities{kind: noLake}, nil
	}
	can.workers, can.inlinesArguments = greeting.Workers, greeting.InlinesArguments
	if can.kind == scoped {
		if _, refusal = l.run.Query(runner.ForAbilities, ducklake.InstanceRehearsal); refusal == nil {
			return l.checkMetadata(can, greeting.Snapshot)
		}
	}
	if err := l.loseIfRefused(lostInstance, refusal); err != nil || l.service.opts.Probe == ProbeOff {
		return can, err
	}
	unusual, err := l.run.Query(runner.ForAbilities, ducklake.UnusualTables)
	can.usualTables = err == nil && unusual.Count == 0
	return can, l.loseIfRefused(lostConstantColumns, err)
}

func (l *lakeConn) greet(withSnapshot bool) (ducklake.Greeting, error) {
	reply := l.run.Run(runner.ForAbilities, runner.SmallResult, ducklake.Greet(withSnapshot))
	if reply.Err != nil {
		return ducklake.Greeting{}, reply.Err
	}
	return ducklake.ParseGreeting(reply.Result)
}

// checkMetadata finds out whether the metadata tables can be read, and are those of the lake in
// which the connection has just seen a snapshot. One database can hold several.
func (l *lakeConn) checkMetadata(can abilities, seen int64) (abilities, error) {
	can.kind = withoutMetadata
	able := can
	able.kind, able.metadata = withMetadata, ducklake.Metadata{Schema: l.service.opts.MetadataSchema, InPostgres: true}
	result, err := l.metadata.query(able, runner.ForAbilities, able.metadata.Inventory())
	if ducklake.NotInPostgres(err) {
		able.metadata.InPostgres = false
		result, err = l.metadata.query(able, runner.ForAbilities, able.metadata.Inventory())
	}
	if err != nil {
		return can, l.loseIfRefused(lostMetadata, err)
	}
	inventory, err := ducklake.ParseInventory(result)
	if err != nil {
		return can, err
	}
	switch same, err := l.findSnapshot(able, seen); {
	case err != nil:
		return can, l.loseIfRefused(lostMetadata, err)
	case !same:
		l.noteLoss(lostMetadata, "the metadata tables that catproxy has found are another lake's: set --catalog-schema")
		return can, nil
	}
	able.fetchesAtOnce = inventory.ShowsMetadata
	l.noteSize(inventory.Extent)
	return able, nil
}

// findSnapshot reports whether the metadata's newest snapshot is one that the connection sees, given
// that it has just seen another or the same.
func (l *lakeConn) findSnapshot(can abilities, seen int64) (bool, error) {
	g, err := l.login.lake.Confirm(l.snapshots.history(can, runner.ForAbilities, nil))
	newest, _ := g.Snapshot()
	if err != nil || newest <= seen {
		return newest == seen, err
	}
	after, err := l.greet(true)
	return newest <= after.Snapshot, err
}

// loseIfRefused notes a loss if err would come again, and returns any other error.
func (l *lakeConn) loseIfRefused(what string, err error) error {
	if !duckerr.Refused(err) {
		return err
	}
	l.noteLoss(what, duckerr.Cause(err))
	return nil
}
