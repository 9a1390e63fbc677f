package catalog

import (
	"bytes"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// retryAfter is how long a passing fault in finding abilities is believed.
const retryAfter = 2 * time.Second

// abilities are what a duckgres login may run. They are found by trying, which
// is safe only outside a transaction.
type abilities struct {
	found   bool
	expires time.Time

	lake    bool // it sees a lake, through duckgres's own catalog views
	workers bool // it is served by a control plane's workers
	pin     bool // it may ask which snapshot it sees
	sight   bool // and which OIDs
	light   bool // it may create the light source
	history bool // it may read the snapshot table
	lookup  bool // and the tables of names
	facts   bool // and those of comments and row counts
	// constants is set if, without a survey, the other columns of information_schema.tables
	// have been found to be the stand-in's.
	constants bool
	// survey is set if it may take one. Without workers, it holds for every connection.
	survey *ducklake.Survey
}

// WantsPreparation reports whether there is anything to find out before a transaction
// begins, since many clients never send a catalog read outside one.
func (c *Conn) WantsPreparation() bool {
	if !c.traits.Lake || c.opts.Shadow {
		return false
	}
	can := c.login.loadAbilities()
	return (!can.found || c.login.reads.Load()) && !c.now().Before(can.expires) || c.wantsToLearn(can)
}

func (t *task) prepare() {
	if t.inTransaction() {
		return
	}
	known := t.login.loadAbilities().found
	if t.can = t.abilities(); !known || t.wantsToLearn(t.can) {
		t.learn()
	}
}

// Abilities report what a duckgres login may run.
type Abilities struct {
	// Lake is set if it sees a lake through duckgres's own catalog views.
	Lake bool
	// Workers is set if duckgres runs in control-plane mode.
	Workers bool
	// Metadata is set if it may read the snapshot table, and Lookup if it may also
	// read the tables of names.
	Metadata, Lookup bool
	// Light is set if it may use the light source, and Facts if that then has comments and row counts.
	Light, Facts bool
	// Survey is nil if it may not read the definitions of duckgres's views.
	Survey *ducklake.Survey
	// SameLake is set if the watcher's database has the snapshot that it sees.
	SameLake bool
}

// Check finds out afresh what the login may run. No transaction may be open.
func (c *Conn) Check() (Abilities, error) {
	t := task{Conn: c}
	can, err := t.findAbilities()
	if t.can = can; err == nil && can.pin && !can.history {
		t.see()
	}
	return Abilities{
		Lake: can.lake, Workers: can.workers, Metadata: can.history, Lookup: can.lookup, Light: can.light, Facts: can.facts,
		Survey: can.survey, SameLake: c.loadTrust().agreed,
	}, err
}

func (t *task) abilities() abilities {
	if t.Plan != nil && !t.login.reads.Load() {
		t.login.reads.Store(true)
	}
	can := t.login.loadAbilities()
	if t.Private && !can.found {
		can = t.ownAbilities
	}
	if t.inTransaction() || t.now().Before(can.expires) || t.HasCursor || t.Private && can.found || !t.mayRun() {
		return can
	}
	if t.Private {
		found, err := t.findAbilities()
		found.found, found.expires = err == nil, t.now().Add(retryAfter)
		t.ownAbilities = found
		return found
	}
	_, claim := t.getOrClaim(t.cache.Constant(), t.prefix) // they are not kept in the cache, which may be off
	defer claim.release()
	if can = t.login.loadAbilities(); t.now().Before(can.expires) {
		return can
	}

	found, err := t.findAbilities()
	switch {
	case err == nil:
		found.found, found.expires = true, t.now().Add(max(t.opts.Cache.MaxAge, retryAfter))
		if found.survey != nil && len(found.survey.Unknown()) > 0 {
			t.log.Warn("duckgres defines some catalog views otherwise than the releases that catproxy knows, "+
				"so reads of them are not probed", "views", found.survey.Unknown())
		}
	case t.failure != nil: // which says nothing of the login's other connections
		return can
	default:
		t.log.Warn("could not find out what this login may run; catalog reads may be slow for now", "error", err)
		found, found.expires = can, t.now().Add(retryAfter)
	}
	t.login.mu.Lock()
	defer t.login.mu.Unlock()
	t.login.can = found
	return found
}

func (t *task) findAbilities() (can abilities, err error) {
	columns, err := t.columnsOf(wire.Call{SQL: "SELECT * FROM information_schema.tables LIMIT 0"})
	if err != nil || len(columns) != ducklake.TablesColumns {
		return can, err
	}
	// Without a lake, each connection has a database to itself. A login that is
	// denied the question has an access policy, and those come with a lake.
	seen, err := t.askSnapshot(ForAbilities)
	if can.pin, can.lake = err == nil, err == nil || duckerr.Denied(err); !can.lake {
		return can, unlessRefused(err)
	}
	if can.workers, err = t.hasWorkers(); err != nil {
		return can, err
	}
	if can.pin {
		if can.sight, err = t.accepts(ducklake.SightQuery); err != nil {
			return can, err
		}
	}
	if can.sight && t.opts.Light { // before the survey, since it may move the connection to another worker
		if can.light, err = t.triesLight(); err != nil {
			return can, err
		}
	}
	if t.can = can; t.Topic == session.Preparation {
		t.escalate() // as the client's BEGIN is about to
	}
	if err := unlessRefused(t.survey()); err != nil {
		return can, err
	}
	if can.survey = t.worker.survey; can.survey == nil && t.opts.Probe != ProbeOff {
		result, err := t.query(ForAbilities, ducklake.UnusualTables)
		if can.constants = err == nil && result.Count == 0; unlessRefused(err) != nil {
			return can, err
		}
	}
	if !can.pin {
		return can, nil
	}

	if can.history, err = t.readsOwnHistory(seen); !can.history {
		return can, unlessRefused(err)
	}
	if can.survey != nil && t.allows(ProbeLookup) {
		standIn := ducklake.StandIn{Names: t.metadata.Names(0), InMemory: can.survey.InMemory}
		can.lookup, err = t.accepts("SELECT count(*) FROM (" + standIn.Query(rewrite.Tables) + ") AS t")
	}
	if can.light && err == nil {
		can.facts, err = t.accepts("SELECT * FROM (" + t.metadata.Facts(0) + ") AS f LIMIT 0")
	}
	return can, err
}

// accepts reports whether the upstream runs sql. An error says that it cannot be told now.
func (t *task) accepts(sql string) (bool, error) {
	_, err := t.query(ForAbilities, sql)
	return err == nil, unlessRefused(err)
}

// triesLight reports whether the light source has the built-in's columns, and can be
// created and dropped.
func (t *task) triesLight() (bool, error) {
	result, err := t.query(ForAbilities, ducklake.BuiltInColumns)
	if err != nil {
		return false, unlessRefused(err)
	}
	if !ducklake.KnowsBuiltIn(result) {
		t.log.Warn("DuckDB's duckdb_tables() has other columns than catproxy knows, so the light source is not used")
		return false, nil
	}
	// duckgres ignores READ ONLY. If it ever does not, the macro could fail a client's transaction.
	replies := t.send(ForAbilities, smallResult, wire.Call{SQL: "BEGIN READ ONLY"}, wire.Call{SQL: ducklake.Light{Began: 1}.Create()},
		wire.Call{SQL: "SELECT * FROM duckdb_tables() LIMIT 0"}, wire.Call{SQL: ducklake.DropLight}, rollback)
	if replies[len(replies)-1].Err != nil {
		t.rollBack(replies[0].Err)
	}
	t.ranOwnTransaction = t.ranOwnTransaction || replies[0].Err == nil
	err = t.ran(ForAbilities, firstError(replies))
	if duckerr.EndsTransaction(err) { // it is the kind of error that a read-only transaction gives
		return false, nil
	}
	return err == nil, unlessRefused(err)
}

// readsOwnHistory reports whether the metadata tables can be read, and are those of the
// lake in which the connection has just seen a snapshot. One database can hold several.
func (t *task) readsOwnHistory(seen int64) (bool, error) {
	g, err := t.login.lake.Confirm(t.upstreamHistory(ForAbilities))
	newest, _ := g.Snapshot()
	seenAfter := seen
	if err == nil && newest > seen {
		seenAfter, err = t.askSnapshot(ForAbilities)
	}
	if err == nil && (newest < seen || newest > seenAfter) {
		t.log.Warn("the metadata tables that catproxy has found are another lake's, and are not used: set --catalog-schema")
		return false, nil
	}
	return err == nil, err
}

func unlessRefused(err error) error {
	if duckerr.Refused(err) {
		return nil
	}
	return err
}

// hasWorkers tells duckgres's modes apart. A control plane writes parameters into the
// SQL that it sends to a worker, so a column gets its name from the value.
func (t *task) hasWorkers() (bool, error) {
	value := []byte("catproxy")
	columns, err := t.columnsOf(wire.Call{SQL: "SELECT $1", Params: [][]byte{value}})
	if err != nil {
		return false, err
	}
	return bytes.Contains(columns[0].Name, value), nil
}

func (t *task) columnsOf(call wire.Call) ([]pgproto3.FieldDescription, error) {
	call.Manner = wire.Described
	described, err := t.run(ForAbilities, call, 0)
	if err != nil {
		return nil, err
	}
	columns := columnsIn(described.Description)
	if len(columns) == 0 {
		return nil, errors.New("the upstream did not describe a query")
	}
	return columns, nil
}
