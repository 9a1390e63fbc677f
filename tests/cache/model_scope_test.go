package cache

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

var (
	modelOperations = flag.Int("model.operations", 0, "reads and changes in a long run of ConcurrentChanges; 0 for the quick run")
	modelRounds     = flag.Int("model.rounds", 80, "rounds of about 11 reads for each change, in a long run")
	modelSeed       = flag.Uint64("model.seed", 1, "seed of the actors' choices in ConcurrentChanges")
)

// A world is some actors that change and read one lake, all at once.
type world struct {
	*rig.Rig
	strict bool // --max-staleness is 0
	rounds int  // of reading, for each change
	plots  []*plot

	// mayScan lets the actors expire snapshots. A transaction whose snapshot has expired may have to scan.
	mayScan bool

	// quiet is held shared during each step of an actor, and alone for a restore,
	// which no lake undergoes while it is in use.
	quiet sync.RWMutex

	left    atomic.Int64 // operations
	mu      sync.Mutex
	changes map[string]int // made so far, by kind
}

// An actor changes its own plot, through the proxy or behind its back, and reads all plots.
type actor struct {
	*world
	rand        *rand.Rand
	plot        *plot
	client      *client
	direct      *harness.Session
	deck        []string // kinds of change that have not had their turn
	columnsMade int
	diary       []string // its latest statements, for a failure's message

	// In a transaction, snapshots has the states that each plot may be in, given the answers
	// so far, and uncommitted has the own plot's if the transaction has changed it.
	snapshots   map[*plot][]*layout
	uncommitted *layout
}

// breach is what an actor panics with to end its run.
type breach string

// The seed fixes each actor's choices, but not how the actors interleave. For a long run:
// go test -run ConcurrentChanges -timeout 1h -v -model.operations 1000000 -model.seed 2
func TestConcurrentChangesKeepThePromisesOfScopedReads(t *testing.T) {
	rig.Parallel(t)
	// Without staleness every read costs a statement, so a long run does fewer of those.
	for _, c := range []struct {
		staleness      string
		quick, percent int
	}{{"1h", 1200, 60}, {"0", 900, 10}, {defaultFlags, 600, 30}} {
		t.Run("staleness "+c.staleness, func(t *testing.T) {
			w := newWorld(t, c.staleness)
			operations := c.quick
			if *modelOperations > 0 {
				w.rounds, operations = *modelRounds, *modelOperations*c.percent/100
			}
			began := time.Now()
			if w.mayScan {
				w.run(operations)
			} else {
				rig.WantNoScan(t, w.Upstream, w.Proxy, func() { w.run(operations) })
			}
			if t.Failed() {
				return
			}
			t.Logf("%d operations at %.0f a second; changes: %v; reads: %v",
				operations, float64(operations)/time.Since(began).Seconds(), w.changes, rig.Scrape(t, w.Proxy).Reads())
			wantSomeHits(w.Rig)
		})
	}
}

// newWorld returns a world without a tap, which would keep every statement.
func newWorld(t *testing.T, staleness string) *world {
	w := &world{Rig: rig.NewLake(t, harness.NewDuck(t)), strict: staleness == "0", rounds: 1, changes: map[string]int{}}
	if staleness == defaultFlags {
		rig.Enlarge(t, w.Upstream)
		w.Proxy = rig.NewDefaultProxy(t, w.Upstream.Endpoint)
	} else {
		w.Proxy = rig.NewProxy(t, w.Upstream.Endpoint, "--max-staleness", staleness)
		w.mayScan = true
	}
	return w
}

func (w *world) run(operations int) {
	w.left.Store(int64(operations))
	var actors []*actor
	for i := range 3 {
		actors = append(actors, &actor{
			world: w, rand: rand.New(rand.NewPCG(*modelSeed, uint64(i))), plot: w.addPlot(),
			client: newClient(w.Dial(w.T), ""), direct: w.DialDirect(w.T),
		})
	}
	var running sync.WaitGroup
	for _, a := range actors {
		running.Go(a.act)
	}
	running.Wait()
}

// addPlot makes two schemas, with two tables in the first and a view of one in the second.
func (w *world) addPlot() *plot {
	prefix := fmt.Sprintf("%s_%d", w.Schema, len(w.plots))
	p := &plot{schemas: []string{prefix + "x", prefix + "y"}, macro: fmt.Sprintf("%s.macro%d", w.Schema, len(w.plots))}
	for _, schema := range p.schemas {
		for _, name := range []string{"a", "b", "c", "d"} {
			p.places = append(p.places, place{schema, name})
		}
		w.Outside("CREATE SCHEMA " + schema)
		w.Afterwards("DROP SCHEMA IF EXISTS " + schema + " CASCADE")
	}
	w.Afterwards("DROP MACRO TABLE IF EXISTS " + p.macro)
	a, b, view := p.places[0], p.places[1], p.places[len(p.places)-1]
	w.Outside(fmt.Sprintf("CREATE TABLE %s (a int); CREATE TABLE %s (b int); CREATE VIEW %s AS SELECT * FROM %[1]s", a, b, view))
	p.history = []*layout{{
		schemas:   map[string]bool{p.schemas[0]: true, p.schemas[1]: true},
		relations: map[place]relation{a: {columns: "a"}, b: {columns: "b"}, view: {isView: true, source: a, told: true}},
	}}
	w.plots = append(w.plots, p)
	return p
}

func choose[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func (a *actor) act() {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case breach:
			a.left.Store(0)
			a.T.Errorf("seed %d: %s\nthis actor's latest statements:\n%s", *modelSeed, cause, strings.Join(a.diary, "\n"))
		default:
			panic(cause)
		}
	}()
	for a.left.Load() > 0 {
		a.step(a.change)
		a.maintain()
		a.step(func() { a.survey(a.plot) })
		for range a.rounds {
			a.step(a.browse)
		}
	}
}

func (a *actor) step(do func()) {
	a.quiet.RLock()
	defer a.quiet.RUnlock()
	do()
}

func (a *actor) failf(format string, args ...any) { panic(breach(fmt.Sprintf(format, args...))) }

func (a *actor) note(format string, args ...any) {
	a.diary = append(a.diary[max(0, len(a.diary)-40):], fmt.Sprintf(format, args...))
}

func (a *actor) count(kind string) {
	a.left.Add(-1)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.changes[kind]++
}

func (a *actor) send(s *harness.Session, statements ...string) {
	for _, sql := range statements {
		a.note("%s (directly: %t)", sql, s == a.direct)
		messages := []harness.Message{harness.Query(sql)}
		if a.rand.IntN(2) == 0 {
			messages = harness.Extended(sql)
		}
		if replies, err := s.Exchange(messages...); err != nil || replies.Err() != nil {
			a.failf("%s gave %v:\n%s", sql, err, replies)
		}
	}
}

// maintain now and then expires the snapshots, or gives the present state the numbers of
// an earlier one. Only a proxy without staleness is bound to notice that at once.
func (a *actor) maintain() {
	server, ctx := a.Upstream.Server, context.Background()
	var err error
	switch turn := a.rand.IntN(25); {
	case server == nil:
	case turn == 0 && a.mayScan:
		a.count("expire")
		a.note("expire")
		a.step(func() { err = server.ExpireSnapshots(ctx, server.Snapshot().ID-a.rand.Int64N(3)) })
	case turn == 1 && a.strict:
		a.quiet.Lock()
		defer a.quiet.Unlock()
		earlier := server.Snapshot()
		a.apply(a.draft(false), a.direct)
		a.count("restore")
		a.note("restore")
		err = server.Restore(ctx, earlier)
	}
	if err != nil {
		a.failf("%v", err)
	}
}

// draft makes up the next change. Each kind has its turn before any has another.
func (a *actor) draft(told bool) *draft {
	history, _ := a.plot.states()
	for {
		if len(a.deck) == 0 {
			a.deck = append(slices.Sorted(maps.Keys(scopedChanges)), "create table", "create view")
			a.rand.Shuffle(len(a.deck), func(i, j int) { a.deck[i], a.deck[j] = a.deck[j], a.deck[i] })
		}
		kind, d := a.deck[0], &draft{actor: a, next: history[len(history)-1].clone()}
		a.deck, d.next.told = a.deck[1:], told
		if scopedChanges[kind](d); len(d.sql) > 0 {
			a.count(kind)
			return d
		}
	}
}

// apply commits a change as a whole.
func (a *actor) apply(d *draft, s *harness.Session) {
	sql := d.sql
	if len(sql) > 1 {
		sql = slices.Concat([]string{"BEGIN"}, sql, []string{"COMMIT"})
	}
	a.send(s, sql[:len(sql)-1]...)
	a.plot.propose(d.next)
	a.send(s, sql[len(sql)-1])
	a.plot.settle()
}

func (a *actor) change() {
	switch a.rand.IntN(5) {
	case 0, 1:
		a.apply(a.draft(false), a.direct)
	case 2, 3:
		a.apply(a.draft(true), a.client.Session)
	default:
		a.changeAmidReads(a.draft(true), a.rand.IntN(3) > 0)
	}
}

// changeAmidReads makes a change in a transaction that reads before and after it.
func (a *actor) changeAmidReads(d *draft, commits bool) {
	a.begin()
	a.send(a.client.Session, d.sql...)
	// DuckLake keeps a view's columns from its first use, even if that saw DDL that is then undone.
	if a.uncommitted = d.next; commits || a.Upstream.Kind == harness.TestServer {
		a.walk(a.plot, choose(a.rand, []*topic{existence, columnNames}))
		a.readSome()
	}
	if !commits {
		a.end("ROLLBACK")
		return
	}
	a.plot.propose(d.next)
	a.end("COMMIT")
	a.plot.settle()
}

// begin opens a transaction, and takes its snapshot with a read of a table or of the catalog.
func (a *actor) begin() {
	a.send(a.client.Session, "BEGIN")
	a.client.inTx = true
	oldest := map[*plot]int{}
	for _, p := range a.plots {
		_, oldest[p] = p.states()
	}
	check := func() {}
	if p := choose(a.rand, a.plots); a.rand.IntN(2) == 0 {
		check = a.ask(p, choose(a.rand, topics), choose(a.rand, p.places))
	} else {
		a.send(a.client.Session, a.Expand("SELECT * FROM @.orders"))
	}
	a.snapshots = map[*plot][]*layout{}
	for _, p := range a.plots {
		history, _ := p.states()
		a.snapshots[p] = slices.Clone(history[oldest[p]:])
	}
	check()
}

func (a *actor) end(sql string) {
	a.send(a.client.Session, sql)
	a.client.inTx, a.snapshots, a.uncommitted = false, nil, nil
}

// browse reads here and there, sometimes in a transaction.
func (a *actor) browse() {
	if a.rand.IntN(3+a.rounds/10) == 0 { // Transactions are what a long run spends most on.
		a.begin()
	}
	a.readSome()
	if a.walk(choose(a.rand, a.plots), choose(a.rand, topics)); a.client.inTx {
		a.end("COMMIT")
	}
}

func (a *actor) readSome() {
	for range 6 {
		p := choose(a.rand, a.plots)
		a.ask(p, choose(a.rand, topics), choose(a.rand, p.places))()
	}
}

func (a *actor) survey(p *plot) {
	for _, about := range topics {
		a.walk(p, about)
	}
}

func (a *actor) walk(p *plot, about *topic) {
	for i, at := range p.places {
		if !about.ofSchema || i == 0 || at.schema != p.places[i-1].schema {
			a.ask(p, about, at)()
		}
	}
}

// ask makes a read, and returns a function that checks its answer.
func (a *actor) ask(p *plot, about *topic, at place) (check func()) {
	a.left.Add(-1)
	sql, params := about.spellings[0], []string{at.schema, at.name}
	if a.rand.IntN(8) == 0 {
		sql = choose(a.rand, about.spellings)
	}
	if about.ofSchema {
		params = params[:1]
	}
	a.client.route = choose(a.rand, routes)
	_, settled := p.states()
	replies, err := a.client.Exchange(a.client.messages(sql, params...)...)
	got := rig.FirstColumn(replies)
	a.note("%s of %s by %s: %q", about.name, at, a.client.route, got)
	if err != nil || replies.Status() != a.client.status() || !slices.Equal(replies.Tags(), []string{fmt.Sprint("SELECT ", len(replies.Rows()))}) {
		a.failf("%s %q gave %v:\n%s", sql, params, err, replies)
	}
	return func() {
		if allowed := a.allowed(p, settled, about, at, got); !slices.Contains(allowed, got) {
			bypassed, _ := a.client.Exchange(harness.Extended(bypass+sql, params...)...)
			a.failf("%s %q (in a transaction: %t) gave %q, want one of %q; the upstream now says %q",
				sql, params, a.client.inTx, got, allowed, rig.FirstColumn(bypassed))
		}
	}
}

// allowed returns answers that a read may give if it began when a plot had settled so far.
// They include got if that is one of them, and in a transaction later reads must agree with it.
func (a *actor) allowed(p *plot, settled int, about *topic, at place, got string) (answers []string) {
	switch {
	case p == a.plot && a.uncommitted != nil && about == columnNames && a.uncommitted.relations[at].isView:
		return []string{got} // It depends on whether the upstream had bound the view before the change.
	case p == a.plot && a.uncommitted != nil:
		return []string{about.answer(a.uncommitted, at)}
	case a.client.inTx:
		a.snapshots[p] = slices.DeleteFunc(a.snapshots[p], func(l *layout) bool {
			answers = append(answers, about.answer(l, at))
			return about.answer(l, at) != got
		})
		return answers
	}
	history, _ := p.states()
	for i := len(history) - 1; ; i-- {
		answers = append(answers, about.answer(history[i], at))
		if answers[len(answers)-1] == got || i == 0 || i <= settled && (a.strict || mustShow(history[i-1], history[i], about, at)) {
			return slices.Compact(answers)
		}
	}
}
