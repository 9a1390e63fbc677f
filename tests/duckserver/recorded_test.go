package duckserver_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/testdata"
)

func TestMain(m *testing.M) { harness.Main(m) }

func withFixture(t *testing.T, config duckserver.Config) *harness.Upstream {
	t.Helper()
	u := harness.NewTestServer(t, config)
	harness.NewSession(t, u.Endpoint).Run(testdata.Fixture)
	return u
}

// eachManner runs test on a test server in each manner, or else on the real
// duckgres if one is configured.
func eachManner(t *testing.T, test func(*testing.T, *harness.Upstream)) {
	if os.Getenv(harness.DuckgresEnv) != "" {
		test(t, harness.NewDuck(t))
		return
	}
	for _, mode := range []string{"standalone", "control-plane"} {
		t.Run(mode, func(t *testing.T) {
			t.Setenv(harness.ModeEnv, mode)
			test(t, harness.NewDuck(t))
		})
	}
}

// addFixture gives u what the lake had when it was recorded.
func addFixture(t *testing.T, u *harness.Upstream) {
	t.Helper()
	// duckgres makes this table in some configurations, and one shape makes app.missing.
	must(t, u.Exec(t.Context(), testdata.Fixture, "DROP TABLE IF EXISTS app.missing", "CREATE SCHEMA IF NOT EXISTS ducklake.system",
		`CREATE TABLE IF NOT EXISTS ducklake.system.checkpoints (started_at timestamptz NOT NULL,
			finished_at timestamptz NOT NULL, duration_ms bigint NOT NULL, status text NOT NULL, error text)`))
}

// unmatched lists the shapes whose answers differ on purpose. The test fails if
// one of them starts to match on the test server.
var unmatched = map[string]string{
	"co12": "pg_attrdef is DuckDB's own and lacks DuckLake's NULL defaults",
	"oc01": "returns a relation OID, which is arbitrary",
	"nc01": "pg_stat_activity is an empty view",
}

// A real duckgres passes only if its lake holds nothing but the fixture,
// which takes DUCKGRES_QUERY_LOG_ENABLED=false.
func TestRecordedAnswers(t *testing.T) { eachManner(t, testRecordedAnswers) }

func testRecordedAnswers(t *testing.T, u *harness.Upstream) {
	addFixture(t, u)
	answers := testdata.Answers()
	if u.ControlPlane {
		answers = testdata.ControlPlaneAnswers()
	}
	for i, shape := range testdata.Shapes() {
		t.Run(shape.ID, func(t *testing.T) {
			s := harness.NewSession(t, u.Endpoint)
			if shape.InTx {
				s.Run("BEGIN")
			}
			problem := compareAnswer(s.Try(shape.SQL, shape.Params...), answers[i])
			switch reason, listed := unmatched[shape.ID]; {
			case listed && problem == "" && u.Kind == harness.TestServer:
				t.Errorf("matches, but is listed as unmatched: %s", reason)
			case !listed && problem != "":
				t.Errorf("%s\n%s", shape.SQL, problem)
			}
		})
	}
}

// compareAnswer returns how got differs from want, or "". It ignores row order.
func compareAnswer(got harness.Replies, want testdata.Answer) string {
	var columns, wantColumns []string
	for _, r := range got {
		switch m := r.Message().(type) {
		case *pgproto3.ErrorResponse:
			// The excerpt after LINE shows the translated SQL, whose spelling is free.
			message, _, _ := strings.Cut(m.Message, "\n\nLINE")
			if want.Error != nil && m.Code == want.Error.SQLState && strings.HasPrefix(want.Error.Message, message) {
				return ""
			}
			return fmt.Sprintf("got %v, want error %+v", r, want.Error)
		case *pgproto3.RowDescription:
			for _, f := range m.Fields {
				columns = append(columns, fmt.Sprintf("%s:%d", f.Name, f.DataTypeOID))
			}
		}
	}
	for _, c := range want.Columns {
		wantColumns = append(wantColumns, fmt.Sprintf("%s:%d", c.Name, c.TypeOID))
	}
	if want.Error != nil || !slices.Equal(columns, wantColumns) {
		return fmt.Sprintf("got columns %q, want %q and error %+v", columns, wantColumns, want.Error)
	}
	if tags := append([]string{want.Tag}, want.LaterTags...); !slices.Equal(got.Tags(), tags) {
		return fmt.Sprintf("got tags %q, want %q", got.Tags(), tags)
	}
	rows := got.Rows()
	for _, values := range want.Rows {
		row := texts(values)
		i := slices.IndexFunc(rows, func(r []string) bool { return slices.Equal(r, row) })
		if i < 0 {
			return fmt.Sprintf("row %q is missing from %.60q", row, rows[:min(len(rows), 20)])
		}
		rows = slices.Delete(rows, i, i+1)
	}
	return ""
}

func texts(values []*string) []string {
	row := make([]string, len(values))
	for i, v := range values {
		if row[i] = harness.Null; v != nil {
			row[i] = *v
		}
	}
	return row
}

func TestRecordedExchanges(t *testing.T) { eachManner(t, testRecordedExchanges) }

func testRecordedExchanges(t *testing.T, u *harness.Upstream) {
	addFixture(t, u)
	exchanges := testdata.Exchanges()
	if u.ControlPlane {
		exchanges = testdata.ControlPlaneExchanges()
	}
	for _, exchange := range exchanges {
		t.Run(exchange.Name, func(t *testing.T) {
			var got, want []map[string]any
			for _, r := range replay(t, u, exchange.Send) {
				data, err := json.Marshal(recordedForm(r))
				must(t, err)
				got = append(got, unmarshal[map[string]any](t, data))
			}
			for _, data := range exchange.Receive {
				want = append(want, unmarshal[map[string]any](t, data))
			}
			if strings.HasPrefix(exchange.Name, "startup") { // ParameterStatus comes in any order.
				byText := func(a, b map[string]any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }
				slices.SortFunc(got, byText)
				slices.SortFunc(want, byText)
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got\n%q\nwant\n%q", fmt.Sprint(got), fmt.Sprint(want))
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unmarshal[T any](t *testing.T, data []byte) T {
	t.Helper()
	var v T
	must(t, json.Unmarshal(data, &v))
	return v
}

type recordedMessage struct {
	Type, Name, SQL, Portal, Statement, Kind, Protocol string

	Params        json.RawMessage
	ParamOIDs     []uint32 `json:"param_oids"`
	ParamFormats  []int16  `json:"param_formats"`
	ResultFormats []int16  `json:"result_formats"`
	MaxRows       uint32   `json:"max_rows"`
}

func replay(t *testing.T, u *harness.Upstream, send []json.RawMessage) harness.Replies {
	t.Helper()
	var messages []harness.Message
	for _, data := range send {
		switch m := unmarshal[recordedMessage](t, data); m.Type {
		case "StartupMessage":
			c, err := u.Open(t.Context())
			must(t, err)
			version := map[string]uint32{"3.0": 3 << 16, "3.2": 3<<16 + 2}[m.Protocol]
			must(t, c.Login(version, unmarshal[map[string]string](t, m.Params)))
			must(t, c.Close())
			return c.Greeting
		case "Query":
			messages = append(messages, harness.Query(m.SQL))
		case "Parse":
			messages = append(messages, &pgproto3.Parse{Name: m.Name, Query: m.SQL, ParameterOIDs: m.ParamOIDs})
		case "Bind":
			messages = append(messages, &pgproto3.Bind{
				DestinationPortal: m.Portal, PreparedStatement: m.Statement, ParameterFormatCodes: m.ParamFormats,
				Parameters: harness.Values(texts(unmarshal[[]*string](t, m.Params))...), ResultFormatCodes: m.ResultFormats,
			})
		case "Describe":
			messages = append(messages, &pgproto3.Describe{ObjectType: m.Kind[0], Name: m.Name})
		case "Execute":
			messages = append(messages, &pgproto3.Execute{Portal: m.Portal, MaxRows: m.MaxRows})
		case "Close":
			messages = append(messages, &pgproto3.Close{ObjectType: m.Kind[0], Name: m.Name})
		case "Sync":
			messages = append(messages, &pgproto3.Sync{})
		}
	}
	s := harness.NewSession(t, u.Endpoint)
	defer func() { must(t, s.Terminate()) }()
	return s.Do(messages...)
}

// recordedForm returns a reply as wire.jsonl spells it.
func recordedForm(r harness.Reply) map[string]any {
	name, _, _ := strings.Cut(r.String(), " ")
	form := map[string]any{"type": name}
	switch m := r.Message().(type) {
	case *pgproto3.ParameterStatus:
		form["name"], form["value"] = m.Name, m.Value
	case *pgproto3.BackendKeyData:
		form["key_bytes"] = 4 // No other length decodes.
	case *pgproto3.ReadyForQuery:
		form["status"] = string(m.TxStatus)
	case *pgproto3.CommandComplete:
		form["tag"] = string(m.CommandTag)
	case *pgproto3.ParameterDescription:
		form["oids"] = m.ParameterOIDs
	case *pgproto3.ErrorResponse:
		form["fields"] = map[string]string{"S": m.Severity, "C": m.Code, "M": m.Message}
	case *pgproto3.RowDescription:
		var fields []any
		for _, f := range m.Fields {
			fields = append(fields, map[string]any{
				"name": string(f.Name), "table_oid": f.TableOID, "attnum": f.TableAttributeNumber,
				"type_oid": f.DataTypeOID, "type_size": f.DataTypeSize, "type_mod": f.TypeModifier, "format": f.Format,
			})
		}
		form["fields"] = fields
	case *pgproto3.DataRow:
		var values []any
		for _, v := range m.Values {
			if len(v) > 0 && v[0] < ' ' {
				values = append(values, map[string]string{"hex": hex.EncodeToString(v)})
			} else {
				values = append(values, string(v))
			}
		}
		form["values"] = values
	}
	return form
}
