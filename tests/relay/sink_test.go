package relay_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// A sink writes numbered batches to a table of its own, now and then adds a
// column, and reconnects after any fault.
type sink struct {
	*rig.Rig
	table   string
	random  *rand.Rand
	client  *harness.Client
	batches int

	acknowledged []string // ids of the batches
	columns      int      // the fewest that the table can have
}

// errInjected is any way for a batch to end that an injected fault explains.
var errInjected = errors.New("injected fault")

// exchange returns the replies to one statement, if it succeeds.
func (s *sink) exchange(sql string, params ...string) (harness.Replies, error) {
	replies, err := s.client.Exchange(harness.Extended(sql, params...)...)
	switch code := replies.Code(); {
	case timedOut(err):
		return nil, fmt.Errorf("%s hangs: %w", sql, err)
	case code == "57014", code == "08006", code == "" && err != nil:
		return nil, errInjected
	case code == "25000" && strings.Contains(replies.Err().Error(), "aborted"):
		return nil, errInjected // duckgres reports a canceled Describe only at the Execute
	}
	return replies, replies.Err()
}

func (s *sink) batch() error {
	s.batches++
	id, name := strconv.Itoa(s.batches), s.Schema+"."+s.table
	for table, want := range map[string]int{s.table: 1, "absent" + id: 0} {
		replies, err := s.exchange("SELECT 1 FROM information_schema.tables WHERE table_schema = $1 AND table_name = $2 LIMIT 1", s.Schema, table)
		if err != nil {
			return err
		}
		if len(replies.Rows()) != want {
			return fmt.Errorf("wrong answer about %s:\n%s", table, replies)
		}
	}
	if _, err := s.exchange("BEGIN"); err != nil {
		return err
	}
	replies, err := s.exchange(columnsSQL(s.Schema, s.table))
	if err != nil {
		return err
	}
	columns := len(replies.Rows())
	if columns < s.columns {
		return fmt.Errorf("%d columns were committed, but got:\n%s", s.columns, replies)
	}
	// Naming the last column shows that the answer had none too many.
	statements := []string{fmt.Sprintf("INSERT INTO %s (id, c%d) VALUES (%s, 0)", name, columns-1, id), "COMMIT"}
	if s.random.IntN(4) == 0 {
		statements = append([]string{fmt.Sprintf("ALTER TABLE %s ADD COLUMN IF NOT EXISTS c%d integer", name, columns)}, statements...)
		columns++
	}
	for _, sql := range statements {
		if replies, err = s.exchange(sql); err != nil {
			return err
		}
	}
	if replies.Tags()[0] != "COMMIT" {
		return fmt.Errorf("no statement failed, but COMMIT gave:\n%s", replies)
	}
	s.acknowledged, s.columns = append(s.acknowledged, id), columns
	return nil
}

// survive runs batches until one fault has struck, at a random upstream statement
// of this sink's, be that its own or catproxy's.
func (s *sink) survive(t *testing.T) error {
	var err error
	if s.client, err = s.Proxy.Dial(t.Context()); err != nil {
		return err
	}
	defer func() { _ = s.client.Close() }()

	client, conn, left, own := s.client, 0, 1+s.random.IntN(24), "SELECT '"+s.table+" "+strconv.Itoa(s.batches)+"'"
	match := func(statement harness.Statement) bool {
		if statement.SQL == own {
			conn = statement.Conn
		} else if statement.Conn == conn {
			left--
		}
		return left == 0
	}
	hold := []func(harness.Matcher) *harness.Hold{s.Tap.HoldStatement, s.Tap.HoldReply}[s.random.IntN(2)](match)
	fault := []func(){
		hold.Cut,
		func() { _ = client.Close() },
		func() { _ = client.Cancel(t.Context()) },
	}[s.random.IntN(3)]
	if _, err := s.exchange(own); err != nil {
		return err
	}

	struck := make(chan struct{})
	go func() {
		select {
		case <-hold.Reached():
			fault()
			hold.Release()
		case <-t.Context().Done():
		}
		close(struck)
	}()
	for {
		err := s.batch()
		if server, ok := errors.AsType[*harness.ServerError](err); ok && server.Code == "40001" {
			// The COMMIT of the connection that it last abandoned was still on its way.
			t.Logf("%s, batch %d: %v", s.table, s.batches, server)
			if _, err = s.exchange("ROLLBACK"); errors.As(err, &server) && server.Code == "25000" {
				err = nil // the conflict has ended the transaction
			}
		}
		if errors.Is(err, errInjected) {
			select {
			case <-hold.Reached():
				<-struck
				return nil
			default:
				return errors.New("a batch failed before any fault was injected")
			}
		} else if err != nil {
			return err
		}
		select {
		case <-struck:
			return nil
		default:
		}
	}
}

func TestSinksSurvive200Faults(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(_ *testing.T, r *rig.Rig) { runSinks(r, 100) })
}

func TestSinksSurviveFaultsWithDefaultFlags(t *testing.T) {
	rig.Parallel(t)
	r := rig.NewWithDefaults(t, harness.NewDuck(t))
	rig.WantNoScan(t, r.Upstream, r.Proxy, func() { runSinks(r, 30) })
}

// runSinks has two sinks survive so many faults each, and checks what they have stored.
func runSinks(r *rig.Rig, faultsEach int) {
	const sinks = 2
	t := r.T
	goroutines, descriptors := r.Metric("go_goroutines"), r.Metric("process_open_fds")

	var all []*sink
	for i := range uint64(sinks) {
		s := &sink{Rig: r, table: fmt.Sprint("sink", i), random: rand.New(rand.NewPCG(i, 0)), columns: 2}
		r.Outside("CREATE TABLE @." + s.table + " (id bigint, c1 integer)")
		all = append(all, s)
	}
	var running sync.WaitGroup
	for _, s := range all {
		running.Go(func() {
			for range faultsEach {
				if err := s.survive(t); err != nil {
					t.Errorf("%s, batch %d: %v", s.table, s.batches, err)
					return
				}
			}
		})
	}
	running.Wait()

	r.AwaitConnections(0)
	direct := r.DialDirect(t) // only now, since a control plane closes idle connections
	for _, s := range all {
		stored := map[string]bool{}
		for _, row := range direct.Run(r.Expand("SELECT id FROM @." + s.table)).Rows() {
			if stored[row[0]] {
				t.Errorf("%s: batch %s is stored twice", s.table, row[0])
			}
			stored[row[0]] = true
		}
		for _, id := range s.acknowledged {
			if !stored[id] {
				t.Errorf("%s: batch %s was acknowledged and is lost", s.table, id)
			}
		}
		t.Logf("%s: %d batches, %d acknowledged, %d stored", s.table, s.batches, len(s.acknowledged), len(stored))
		if len(s.acknowledged) < faultsEach/2 {
			t.Error("too few batches got through to prove anything")
		}
		c := r.Dial(t)
		wantSame(t, c.Run(columnsSQL(r.Schema, s.table)), direct.Run(columnsSQL(r.Schema, s.table)))
		rig.Must(t, c.Close())
	}
	if rig.Hits(t, r.Proxy) == 0 {
		t.Error("nothing was answered from the cache")
	}
	rig.Eventually(t, "no goroutine is left", func() bool { return r.Metric("go_goroutines") <= goroutines })
	if runtime.GOOS == "linux" {
		rig.Eventually(t, "no descriptor is left", func() bool { return r.Metric("process_open_fds") <= descriptors })
	}
}
