package relay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// A pair is a direct connection and one through the proxy.
type pair struct {
	*rig.Rig
	plain, proxied *harness.Session
}

func newPair(t *testing.T, r *rig.Rig) pair {
	t.Helper()
	return pair{r, r.DialDirect(t), r.Dial(t)}
}

func emptyCache(t *testing.T, p *harness.Proxy) {
	t.Helper()
	rig.Flush(t, p)
	if n := rig.Scrape(t, p).Value(t, "catproxy_cache_entries"); n > 0 {
		t.Fatalf("the cache has %v entries after a flush", n)
	}
}

// compare plays bursts on both connections, with a cold cache and then with a
// warm one, from which something has to be answered.
func (p pair) compare(t *testing.T, bursts ...messages) (want harness.Replies) {
	t.Helper()
	s := script{{messages: join(closeMessage('S', "s"), syncMessage)}}
	for _, m := range bursts {
		s = append(s, burst{messages: m})
	}
	emptyCache(t, p.Proxy)
	before := rig.Hits(t, p.Proxy)
	for range 2 {
		var err error
		want, err = s.play(p.plain.Client, p.Upstream.IsDuck())
		rig.Must(t, err)
		got, err := s.play(p.proxied.Client, p.Upstream.IsDuck())
		rig.Must(t, err)
		wantSame(t, got, want)
	}
	if rig.Hits(t, p.Proxy) == before {
		t.Fatal("nothing was answered from the cache")
	}
	return want
}

func TestLocalAnswersKeepTheirPlace(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		read, probed := unsynced(columnsSQL(r.Schema, "orders")), unsynced(existsSQL(r.Schema, "orders"))
		plain, failing := unsynced("SELECT 42 AS n"), unsynced("SELECT CAST('x' AS integer)")
		suspended := join(parse("", columnsSQL(r.Schema, "orders")), bind("", ""), describe('P', ""), execute("", 1))
		both := newPair(t, r)
		var long messages
		for i := range 100 {
			long = join(long, unsynced(fmt.Sprintf("SELECT %d AS n", i)), read)
		}
		for name, bursts := range map[string][]messages{
			"between ordinary statements": {join(plain, read, plain, probed, plain, syncMessage)},
			"between simple queries":      {join(query("SELECT 1"), query(columnsSQL(r.Schema, "orders")), query("SELECT 2"), query(existsSQL(r.Schema, "orders")))},
			"in a long pipeline":          {join(long, syncMessage)},
			"skipped after an error":      {join(read, failing, read, probed, syncMessage, read, syncMessage)},
			"skipped after an error that has arrived": {
				join(read, failing, flush), join(read, flush), join(syncMessage, read, syncMessage)},
			"in a failed transaction": {join(query("BEGIN"), read, failing, syncMessage, read, syncMessage, query("ROLLBACK"))},
			"on Flush alone":          {join(read, flush), join(plain, flush), join(probed, flush), join(syncMessage)},
			"with a Flush after each message": {
				join(read[0], flush), join(read[1], flush), join(read[2], flush), join(read[3], flush), join(syncMessage, read, syncMessage)},
			"before repeated Syncs":       {join(read, syncMessage, syncMessage, syncMessage)},
			"of a portal that is resumed": {join(read, syncMessage, suspended, execute("", 1), execute("", 1), execute("", 0), syncMessage)},
			// Were the tail cached, the last read would lack its first row.
			"after the tail of a suspended portal": {join(
				parse("", columnsSQL(r.Schema, "orders")+" LIMIT 9"), bind("", ""), describe('P', ""), execute("", 1), execute("", 0), syncMessage,
				unsynced(columnsSQL(r.Schema, "orders")+" LIMIT 9"), syncMessage)},
			"after the upstream's own portal was left suspended": {
				join(parse("", "SELECT n FROM (VALUES (1), (2), (3)) AS v(n)"), bind("", ""), execute("", 1), syncMessage),
				join(parse("", existsSQL(r.Schema, "never_asked")), bind("", ""), execute("", 0), syncMessage), join(query("SELECT 1"))},
			"after DISCARD ALL and DEALLOCATE": {join(
				parse("s", columnsSQL(r.Schema, "orders")), bind("", "s"), execute("", 0), syncMessage,
				query("DEALLOCATE s"), bind("", "s"), execute("", 0), syncMessage,
				parse("s", columnsSQL(r.Schema, "orders")), syncMessage, query("DEALLOCATE ALL"), bind("", "s"), execute("", 0), syncMessage,
				parse("s", columnsSQL(r.Schema, "orders")), syncMessage, query("DISCARD ALL"), bind("", "s"), execute("", 0), syncMessage,
				parse("s", "SELECT 7"), bind("", "s"), execute("", 0), syncMessage, read, syncMessage, read, syncMessage)},
			"of a portal that outlives an empty query": {join(
				query("BEGIN"), parse("", "SELECT 7"), bind("", ""), read, syncMessage, query(""), execute("", 0), syncMessage, query("ROLLBACK"))},
			"of a portal in a failed transaction": {join(
				unsynced("BEGIN"), syncMessage, read, bind("", "unknown"), syncMessage, query("SELECT 1"),
				describe('P', ""), syncMessage, query("ROLLBACK"))},
			"without the client's unnamed statement being lost": {
				join(parse("", "SELECT 7"), parse("s", existsSQL(r.Schema, "other")), bind("", "s"), execute("", 0), syncMessage),
				join(bind("", ""), execute("", 0), syncMessage)},
		} {
			t.Run(name, func(t *testing.T) { both.compare(t, bursts...) })
		}
	})
}

// A Sync of catproxy's own would commit the INSERT.
func TestCatalogReadDoesNotSplitAnImplicitTransaction(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	s := r.Dial(t)
	replies := s.Do(join(unsynced(r.Expand("INSERT INTO @.orders VALUES (1)")), unsynced(existsSQL(r.Schema, "orders")), unsynced("SELECT 1/0"), syncMessage)...)
	if replies.Code() != "22012" || len(replies.Rows()) != 1 {
		t.Fatalf("got:\n%s", replies)
	}
	wantRows(t, s.Run(r.Expand("SELECT * FROM @.orders")), 0)
}

// PostgreSQL sends as much of a long row as fills its buffer, and the rest at Sync.
func TestSyncPassesWhileARowIsHalfDelivered(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewPostgres(t)
	schema := rig.NewLake(t, u).Schema
	s := harness.NewSession(t, rig.NewProxy(t, u.Endpoint).Endpoint)
	read := unsynced(existsSQL(schema, "orders"))
	s.Do(join(read, syncMessage)...)

	// With a message half sent, the proxy has yet to flush its own answer.
	stray, err := harness.Encode(copyData("ignored"))
	rig.Must(t, err)
	start, err := harness.Encode(join(read, unsynced("SELECT 'first'"), unsynced("SELECT repeat('x', 100000)"))...)
	rig.Must(t, err)
	marker, err := harness.Encode(unsynced("SELECT 'marker'")...)
	rig.Must(t, err)
	rig.Must(t, s.SendBytes(slices.Concat(start, stray[:6])))
	receive(t, s, 2, 'C')
	rig.Must(t, s.SendBytes(slices.Concat(stray[6:], marker)))
	observer := harness.NewSession(t, u.Endpoint)
	rig.Eventually(t, "the upstream has the last statement", func() bool {
		return observer.Value("SELECT count(*) FROM pg_stat_activity WHERE query = $1", "SELECT 'marker'") == "1"
	})
	wantRows(t, s.Do(syncMessage), 2)
}

func TestMessagesFarLargerThanTheBuffers(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		both, read := newPair(t, r), unsynced(columnsSQL(r.Schema, "orders"))
		sizes := []int{64 << 10, 64<<10 - 30, 1 << 20}
		if r.Upstream.IsDuck() { // which is slow to translate long SQL
			sizes = sizes[:1]
		}
		for _, size := range sizes {
			text := strings.Repeat("x", size)
			both.compare(t,
				join(read, unsynced("SELECT CAST($1 AS text) AS v", text), syncMessage),
				join(read, unsynced("SELECT '"+text+"' AS v"), syncMessage),
				join(query("SELECT '"+text+"' AS v")),
				join(bind("", "unknown"), flush), join(unsynced("SELECT length('"+text+"')"), read, syncMessage, read, syncMessage))
		}
	})
}

func TestMessagesSplitAtEveryByte(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		batch := join(unsynced(existsSQL(r.Schema, "orders")), unsynced("SELECT 1"), syncMessage, query(columnsSQL(r.Schema, "orders")))
		positions := make([]int, 1000)
		for i := range positions {
			positions[i] = i
		}
		want, s := r.DialDirect(t).Do(batch...), r.Dial(t)
		for range 2 {
			got, err := s.ExchangeSplit(positions, batch...)
			rig.Must(t, err)
			wantSame(t, got, want)
		}
	})
}

func TestBrokenFramingEndsOnlyThatConnection(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	bystander, s := r.Dial(t), r.Dial(t)
	rig.Must(t, s.SendBytes([]byte{'Q', 0, 0, 0, 1}))
	wantError(t, untilClosed(t, s.Client).Err(), "08P01", "invalid message length")
	bystander.Run("SELECT 1")
}

// A raw message has a right length and any body.
type raw struct {
	pgproto3.Sync
	kind byte
	body string
}

func (m *raw) Encode(dst []byte) ([]byte, error) {
	return append(append(dst, m.kind, 0, 0, 0, byte(4+len(m.body))), m.body...), nil
}

func TestMalformedMessagesGetTheUpstreamsError(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewPostgres(t)
	schema := rig.NewLake(t, u).Schema
	direct, proxied := harness.NewSession(t, u.Endpoint), harness.NewSession(t, rig.NewProxy(t, u.Endpoint).Endpoint)
	read := unsynced(existsSQL(schema, "orders"))
	for _, kind := range []byte("PBDEC") {
		for _, body := range []string{"", "\x00", "\x00\x00", "P", "P\x00x", "X\x00", "\x00\x00\xff\xff", "\x00\x00\x00\x00\x00\x00x"} {
			for position := range len(read) + 1 {
				batch := join(read[:position], &raw{kind: kind, body: body}, read[position:], syncMessage)
				if got, want := proxied.Do(batch...), direct.Do(batch...); !got.Equal(want) {
					t.Errorf("%c %q at %d: got %s, want %s", kind, body, position, got.Types(), want.Types())
				}
			}
		}
	}
}
