package relay_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
	"github.com/catproxy/catproxy/tests/testdata"
)

type recordedMessage struct {
	Type, Name, SQL, Portal, Statement, Kind, Protocol string

	Params        json.RawMessage
	ParamOIDs     []uint32 `json:"param_oids"`
	ParamFormats  []int16  `json:"param_formats"`
	ResultFormats []int16  `json:"result_formats"`
	MaxRows       uint32   `json:"max_rows"`
}

func TestRecordedExchangesColdAndWarm(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewDuck(t)
	rig.Must(t, u.Exec(t.Context(), testdata.Fixture))
	proxy := rig.NewProxy(t, u.Endpoint)
	direct, proxied := harness.NewSession(t, u.Endpoint), harness.NewSession(t, proxy.Endpoint)
	for _, exchange := range testdata.Exchanges() {
		t.Run(exchange.Name, func(t *testing.T) {
			want := replay(t, u.Endpoint, direct, exchange.Send)
			if len(want) != len(exchange.Receive) {
				t.Fatalf("%d replies were recorded, but the upstream gives:\n%s", len(exchange.Receive), want)
			}
			emptyCache(t, proxy)
			for range 2 {
				wantSame(t, replay(t, proxy.Endpoint, proxied, exchange.Send), want)
			}
		})
	}
	if n := rig.Hits(t, proxy); n < len(testdata.Exchanges())/2 {
		t.Errorf("only %d reads were answered from the cache", n)
	}
}

func unmarshal[T any](t *testing.T, data []byte) (v T) {
	t.Helper()
	rig.Must(t, json.Unmarshal(data, &v))
	return v
}

// replay sends recorded messages on s, or on a new connection to e if they are a login.
func replay(t *testing.T, e harness.Endpoint, s *harness.Session, send []json.RawMessage) harness.Replies {
	t.Helper()
	var batch, cleanup messages
	for _, data := range send {
		switch m := unmarshal[recordedMessage](t, data); m.Type {
		case "SSLRequest": // the endpoint sends it
		case "StartupMessage":
			version := map[string]uint32{"3.0": 3 << 16, "3.2": 3<<16 + 2}[m.Protocol]
			return greeting(t, e, version, unmarshal[map[string]string](t, m.Params))
		case "Query":
			batch = append(batch, query(m.SQL))
		case "Parse":
			batch = append(batch, &pgproto3.Parse{Name: m.Name, Query: m.SQL, ParameterOIDs: m.ParamOIDs})
		case "Bind":
			b := &pgproto3.Bind{
				DestinationPortal: m.Portal, PreparedStatement: m.Statement,
				ParameterFormatCodes: m.ParamFormats, ResultFormatCodes: m.ResultFormats,
			}
			for _, value := range unmarshal[[]*string](t, m.Params) {
				if value == nil {
					value = new(harness.Null)
				}
				b.Parameters = append(b.Parameters, harness.Values(*value)...)
			}
			batch, cleanup = append(batch, b), append(cleanup, closeMessage('P', m.Portal))
		case "Describe":
			batch = append(batch, describe(m.Kind[0], m.Name))
		case "Execute":
			batch = append(batch, execute(m.Portal, m.MaxRows))
		case "Close":
			batch = append(batch, closeMessage(m.Kind[0], m.Name))
		case "Sync":
			batch = append(batch, syncMessage)
		default:
			t.Fatalf("cannot replay a %s", m.Type)
		}
	}
	replies, err := s.Exchange(batch...)
	rig.Must(t, err)
	_, err = s.Exchange(join(cleanup, syncMessage, query("BEGIN"), query("ROLLBACK"))...) // leaves no portal and no status
	rig.Must(t, err)
	return replies
}

// greeting logs in and returns the replies in a form that is the same each time.
func greeting(t *testing.T, e harness.Endpoint, version uint32, params map[string]string) harness.Replies {
	t.Helper()
	c := open(t, e)
	rig.Must(t, c.Login(version, params))
	for i, reply := range c.Greeting {
		if reply.Type() == 'K' {
			c.Greeting[i] = c.Greeting[0] // the key is random
		}
	}
	slices.SortFunc(c.Greeting, func(a, b harness.Reply) int { return strings.Compare(a.String(), b.String()) })
	return c.Greeting
}

// open connects without logging in.
func open(t *testing.T, e harness.Endpoint) *harness.Client {
	t.Helper()
	c, err := e.Open(t.Context())
	rig.Must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}
