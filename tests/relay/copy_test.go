package relay_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

var copyDone = &pgproto3.CopyDone{}

func TestCopyInAndOutBetweenCatalogReads(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		var data messages
		for i := range 5000 {
			data = append(data, copyData(fmt.Sprintf("%d\tnote %d\n", i, i)))
		}
		data = append(data, copyData(strings.Repeat("7\tone long message\n", 20000)))
		read := query(columnsSQL(r.Schema, "orders"))
		job := func(s *harness.Session) harness.Replies {
			rig.Must(t, s.Send(read, query(r.Expand("COPY @.orders FROM STDIN"))))
			replies := receive(t, s, 1, 'G')
			rig.Must(t, s.Send(join(data, copyDone, read)...))
			replies = append(replies, receive(t, s, 2, 'Z')...)
			return append(replies, s.Do(query(r.Expand("COPY (SELECT * FROM @.orders ORDER BY id, note) TO STDOUT")), read, query(r.Expand("DELETE FROM @.orders")))...)
		}
		got := job(r.Dial(t))
		wantSame(t, got, job(r.DialDirect(t)))
		if n := strings.Count(got.Types(), "d"); n != 25000 || rig.Hits(t, r.Proxy) == 0 {
			t.Errorf("%d rows came out, with %d cache hits", n, rig.Hits(t, r.Proxy))
		}
	})
}

func TestCopyThatFailsLeavesRepliesInStep(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		for name, rest := range map[string]messages{
			"bad data": {copyData("x\ty\n"), copyData("1\ta\n"), copyDone},
			"CopyFail": {copyData("1\ta\n"), &pgproto3.CopyFail{Message: "changed my mind"}},
		} {
			job := func(s *harness.Session) string {
				rig.Must(t, s.Send(query(r.Expand("COPY @.orders FROM STDIN"))))
				receive(t, s, 1, 'G')
				rig.Must(t, s.Send(join(rest, query(existsSQL(r.Schema, "orders")), copyDone, query(r.Expand("SELECT * FROM @.orders")))...))
				replies := receive(t, s, 3, 'Z')
				return replies.Code() + " " + replies.Types() // duckgres's message names a temporary file
			}
			if got, want := job(r.Dial(t)), job(r.DialDirect(t)); got != want {
				t.Errorf("%s: got %s, want %s", name, got, want)
			}
		}
	})
}

func TestSyncAndFlushDuringCopy(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	start, row := unsynced(r.Expand("COPY @.orders FROM STDIN")), copyData("1\ta\n")
	type stage struct {
		send  messages
		until byte
	}
	for name, stages := range map[string][]stage{
		"as libpq sends it":     {{join(start, syncMessage), 'G'}, {join(row, copyDone, syncMessage), 'Z'}},
		"among the data":        {{join(start, flush), 'G'}, {join(row, syncMessage, flush, row, syncMessage, copyDone, syncMessage), 'Z'}},
		"in a simple query":     {{join(query(r.Expand("COPY @.orders FROM STDIN")), row, syncMessage, flush, copyDone), 'Z'}},
		"all in one write":      {{join(start, syncMessage, row, copyDone, syncMessage), 'Z'}},
		"CopyDone after error":  {{join(start, syncMessage), 'G'}, {join(copyData("x\ty\n")), 'E'}, {join(row, copyDone, syncMessage), 'Z'}},
		"error at CopyDone":     {{join(start, syncMessage), 'G'}, {join(copyData("x"), copyDone, syncMessage), 'Z'}},
		"that never starts":     {{join(unsynced("COPY absent FROM STDIN"), syncMessage, row, copyDone), 'Z'}},
		"two in one query":      {{join(query(r.Expand("COPY @.orders FROM STDIN; COPY @.orders FROM STDIN")), row, copyDone, row, copyDone), 'Z'}},
		"a read before the end": {{join(start, row, copyDone, unsynced(existsSQL(r.Schema, "orders")), syncMessage), 'Z'}},
		"COPY TO":               {{join(unsynced("COPY (SELECT 1) TO STDOUT"), unsynced(existsSQL(r.Schema, "orders")), syncMessage), 'Z'}},
	} {
		t.Run(name, func(t *testing.T) {
			job := func(s *harness.Session) (replies harness.Replies) {
				for _, stage := range stages {
					rig.Must(t, s.Send(stage.send...))
					replies = append(replies, receive(t, s, 1, stage.until)...)
				}
				read := query(existsSQL(r.Schema, "orders"))
				return append(replies, s.Do(read, read, query(r.Expand("DELETE FROM @.orders")))...)
			}
			wantSame(t, job(r.Dial(t)), job(r.DialDirect(t)))
		})
	}
}
