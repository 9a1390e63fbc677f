package catalog

import (
	"bytes"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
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
	// workers is set if duckgres runs in control-plane mode.
	workers bool
	// usualTables is set if a login that cannot take a survey has found the constant columns of
	// information_schema.tables to be those of the stand-in.
	usualTables bool
	metadata    ducklake.Metadata
}

// retryAfter is the pause between checks that keep failing.
const retryAfter = 2 * time.Second

// wantsPreparation is true until a login's first check has succeeded, since many clients never
// send a catalog read outside a transaction.
func (l *lakeConn) wantsPreparation() bool {
	known := l.login.load()
	return known.can.kind == unchecked && !l.service.now().Before(known.recheckAt)
}

func (l *lakeConn) prepare(r *read) {
	l.used = true
	l.abilities(r)
}

// abilities returns the login's, after a check if one is due and can be made.
func (l *lakeConn) abilities(r *read) abilities {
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
	can := abilities{kind: noLake, metadata: ducklake.Metadata{Schema: l.service.opts.MetadataSchema}}
	columns, err := l.columnsOf(wire.Call{SQL: "SELECT * FROM information_schema.tables LIMIT 0"})
	if err != nil || len(columns) != ducklake.TablesColumns {
		return can, err
	}
	// A login that is denied the question has an access policy, and those come with a lake.
	seen, err := l.askPin(ducklake.SnapshotQuery)
	switch {
	case err == nil:
		can.kind = scoped
	case duckerr.Denied(err):
		can.kind = catalogOnly
	default:
		return can, unlessRefused(err)
	}
	if can.workers, err = l.hasWorkers(); err != nil {
		return can, err
	}
	if can.kind == scoped {
		if _, err = l.askPin(ducklake.PinQuery); err == nil {
			return l.checkMetadata(can, seen.Snapshot)
		}
	}
	if err = unlessRefused(err); err != nil || l.service.opts.Probe == ProbeOff {
		return can, err
	}
	unusual, err := l.run.Query(runner.ForAbilities, ducklake.UnusualTables)
	can.usualTables = err == nil && unusual.Count == 0
	return can, unlessRefused(err)
}

// checkMetadata finds out whether the metadata tables can be read, and are those of the lake in
// which the connection has just seen a snapshot. One database can hold several.
func (l *lakeConn) checkMetadata(can abilities, seen int64) (abilities, error) {
	can.kind = withoutMetadata
	g, err := l.login.lake.Confirm(l.snapshots.history(can, runner.ForAbilities, nil))
	newest, _ := g.Snapshot()
	seenAfter := ducklake.Pin{Snapshot: seen}
	if err == nil && newest > seen {
		seenAfter, err = l.askPin(ducklake.SnapshotQuery)
	}
	if err == nil && (newest < seen || newest > seenAfter.Snapshot) {
		l.log.Warn("the metadata tables that catproxy has found are another lake's, and are not used: set --catalog-schema")
		return can, nil
	}
	if err == nil {
		_, err = l.run.Query(runner.ForAbilities, can.metadata.Tables())
	}
	if err == nil {
		_, err = l.run.Query(runner.ForAbilities, ducklake.LiftIdleTimeout)
		if can.metadata.InPostgres = err == nil; err == nil || ducklake.NotInPostgres(err) {
			can.kind, err = withMetadata, nil
		}
	}
	return can, unlessRefused(err)
}

func unlessRefused(err error) error {
	if duckerr.Refused(err) {
		return nil
	}
	return err
}

func (l *lakeConn) askPin(query string) (ducklake.Pin, error) {
	result, err := l.run.Query(runner.ForAbilities, query)
	if err != nil {
		return ducklake.Pin{}, err
	}
	return ducklake.ParsePin(result)
}

// hasWorkers tells duckgres's modes apart. A control plane writes parameters into the
// SQL that it sends to a worker, so a column gets its name from the value.
func (l *lakeConn) hasWorkers() (bool, error) {
	value := []byte("catproxy")
	columns, err := l.columnsOf(wire.Call{SQL: "SELECT $1", Params: [][]byte{value}})
	if err != nil {
		return false, err
	}
	return bytes.Contains(columns[0].Name, value), nil
}

func (l *lakeConn) columnsOf(call wire.Call) ([]pgproto3.FieldDescription, error) {
	reply := l.run.Run(runner.ForAbilities, 0, describing(call))
	if reply.Err != nil {
		return nil, reply.Err
	}
	columns := columnsIn(reply.Result.Description)
	if len(columns) == 0 {
		return nil, errors.New("the upstream did not describe a query")
	}
	return columns, nil
}
