package relay_test

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestNotificationsReachAListener(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	listener, notifier := r.Dial(t), r.DialDirect(t)
	listener.Run("LISTEN news")

	notifier.Run("NOTIFY news, 'while idle'")
	wantTypes(t, receive(t, listener, 1, 'A'), "A")

	for _, during := range []string{"current_schemas", "information_schema"} { // catproxy's own statement, then the client's
		listener.Run("SET search_path = public")
		hold := r.Tap.HoldStatement(harness.Containing(during))
		rig.Must(t, listener.Send(query(existsSQL(r.Schema, during))))
		rig.Await(t, hold)
		notifier.Run("NOTIFY news, 'during a read'")
		hold.Release()
		if got := receive(t, listener, 2, 'A', 'Z').Types(); strings.Replace(got, "A", "", 1) != "TCZ" {
			t.Errorf("during %s: got %s", during, got)
		}
		if got := listener.Run(existsSQL(r.Schema, during)).Types(); got != "TCZ" {
			t.Errorf("the notification was cached: %s", got)
		}
	}
}

func TestNoticesAndParameterChangesKeepTheirPlace(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	read := unsynced(existsSQL(r.Schema, "orders"))
	replies := newPair(t, r).compare(t, join(read, unsynced("COMMIT"), syncMessage, read, syncMessage,
		unsynced("SET application_name = 'renamed'"), read, syncMessage, query("RESET application_name")))
	if types := replies.Types(); !strings.Contains(types, "N") || !strings.Contains(types, "S") {
		t.Errorf("got %s", types)
	}
}

func TestCursors(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		read := query(columnsSQL(r.Schema, "orders"))
		replies := newPair(t, r).compare(t, join(read, query("BEGIN"), query("DECLARE c CURSOR FOR "+columnsSQL(r.Schema, "orders")),
			query("FETCH 1 FROM c"), unsynced("FETCH 5 FROM c"), syncMessage, query("CLOSE c"), read, query("COMMIT")))
		wantRows(t, replies, 6)
	})
}

func TestLargeObjects(t *testing.T) {
	rig.Parallel(t)
	conn := harness.NewConn(t, rig.NewProxy(t, harness.NewPostgres(t).Endpoint).Endpoint)
	content := bytes.Repeat([]byte("large\x00object"), 50000)
	rig.Must(t, pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error {
		objects := tx.LargeObjects()
		oid, err := objects.Create(t.Context(), 0)
		rig.Must(t, err)
		object, err := objects.Open(t.Context(), oid, pgx.LargeObjectModeRead|pgx.LargeObjectModeWrite)
		rig.Must(t, err)
		_, err = object.Write(content)
		rig.Must(t, err)
		_, err = object.Seek(0, io.SeekStart)
		rig.Must(t, err)
		got, err := io.ReadAll(object)
		if !bytes.Equal(got, content) {
			t.Errorf("read back %d other bytes", len(got))
		}
		return err
	}))
}

func TestFunctionCalls(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	oid, err := strconv.ParseUint(r.DialDirect(t).Value("SELECT 'md5(text)'::regprocedure::oid"), 10, 32)
	rig.Must(t, err)
	call := func(function uint64, argument string) harness.Message {
		return &pgproto3.FunctionCall{Function: uint32(function), Arguments: harness.Values(argument)}
	}
	read := query(existsSQL(r.Schema, "orders"))
	batch := join(read, call(oid, "abc"), read, call(1, "no such function"), call(oid, strings.Repeat("x", 1<<20)), read)
	job := func(s *harness.Session) harness.Replies {
		go func() { _ = s.Send(batch...) }() // a failure shows as missing replies
		return receive(t, s, len(batch), 'Z')
	}
	got := job(r.Dial(t))
	wantTypes(t, got, "TDCZVZTDCZEZVZTDCZ")
	wantSame(t, got, job(r.DialDirect(t)))
}

func TestReplicationConnections(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewPostgresServer(t, harness.PostgresOptions{
		Settings: map[string]string{"wal_level": "logical", "max_wal_senders": "4"}, HBA: []string{"host replication all 127.0.0.1/32 trust"},
	})
	proxy := rig.NewProxy(t, u.Endpoint)
	login := func(kind string) *harness.Client {
		c := open(t, proxy.Endpoint)
		rig.Must(t, c.Login(0, map[string]string{"replication": kind}))
		return c
	}
	run := func(c *harness.Client, command string, rows int) {
		replies, err := c.Query(command)
		rig.Must(t, err)
		wantRows(t, replies, rows)
	}
	run(login("true"), "IDENTIFY_SYSTEM", 1)

	logical, s := login("database"), harness.NewSession(t, proxy.Endpoint)
	wantRows(t, s.Run(existsSQL("public", "events")), 0)
	run(logical, "CREATE TABLE events (note text)", 0)
	wantRows(t, s.Run(existsSQL("public", "events")), 1)

	s.Run("CREATE PUBLICATION everything FOR ALL TABLES")
	run(logical, "CREATE_REPLICATION_SLOT feed TEMPORARY LOGICAL pgoutput", 1)
	s.Run("INSERT INTO events VALUES ('streamed')")
	rig.Must(t, logical.Send(query("START_REPLICATION SLOT feed LOGICAL 0/0 (proto_version '1', publication_names 'everything')")))
	for streamed := false; !streamed; {
		replies, err := logical.ReceiveUntil(1, 'd', 'E')
		rig.Must(t, err)
		rig.Must(t, replies.Err())
		streamed = bytes.Contains(replies[len(replies)-1].Message().(*pgproto3.CopyData).Data, []byte("streamed"))
	}
	rig.Must(t, logical.Send(copyDone))
	replies, err := logical.ReceiveUntil(1, 'Z')
	rig.Must(t, err)
	rig.Must(t, replies.Err())
}
