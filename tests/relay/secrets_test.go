package relay_test

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestSecretsReachNoLogMetricOrPage(t *testing.T) {
	rig.Parallel(t)
	const secret = "hunter2" // part of every password and literal below
	u := harness.NewTestServer(t, duckserver.Config{Users: map[string]duckserver.User{"alice": {Password: secret + "-login"}}})
	tap := harness.NewTap(t, u.Endpoint)
	nowhere, err := harness.FreeAddr()
	rig.Must(t, err)
	proxy := rig.NewProxy(t, tap.Endpoint, "--log-level", "debug", "--verify", "1",
		"--upstream", tap.As("alice", secret+"-upstream").DSN(), "--catalog-dsn", "postgres://reader:"+secret+"-catalog@"+nowhere+"/meta")

	_, err = proxy.As("alice", secret+"-wrong").Dial(t.Context())
	wantError(t, err, "28P01")
	s := harness.NewSession(t, proxy.As("alice", secret+"-login"))
	for range 2 {
		for _, sql := range []string{
			"CREATE OR REPLACE SECRET s (TYPE http, BEARER_TOKEN '§')",
			"CREATE SECRET broken (TYPE nothing, KEY '§')",
			existsSQL("app", "§"),
			"SELECT '§', $$§$$, E'§' FROM information_schema.columns /* § */ WHERE table_name = '§'",
			"SELECT random(), '§' FROM pg_tables",
			"SELECT * EXCLUDE (tablename), '§' FROM pg_tables WHERE",
			"SELECT 1 FROM information_schema.tables WHERE CAST('§' AS integer) = 1",
			"SELECT 1 FROM pg_tables WHERE tablename = '§",
			"SET s3_secret_access_key = '§'",
			"SHOW catproxy.stats",
		} {
			s.Try(strings.ReplaceAll(sql, "§", secret))
		}
		s.Try("SELECT 1 FROM information_schema.tables WHERE table_name = $1", secret)
	}
	shown := s.Run("SHOW catproxy.stats").String()
	rig.Must(t, s.Cancel(t.Context()))
	tap.Refuse(true)
	rig.Must(t, s.Cancel(t.Context()))
	_, err = proxy.Dial(t.Context())
	wantError(t, err, "08001")
	_, logErr := proxy.WaitForLog(t.Context(), "metadata database is down")
	rig.Must(t, logErr)

	page := rig.Page(t, proxy, "/")
	if !strings.Contains(page, "information_schema") {
		t.Error("the status page shows no statements, so this proves nothing")
	}
	_, readiness := rig.Request(t, proxy, http.MethodGet, "/readyz")
	places := map[string]string{
		"the page": page, "the metrics": rig.Page(t, proxy, "/metrics"), "/readyz": readiness,
		"SHOW": shown, "an error": err.Error(),
	}
	rig.Must(t, proxy.Stop())
	places["the log"] = proxy.Log()

	key := s.Greeting[slices.IndexFunc(s.Greeting, func(r harness.Reply) bool { return r.Type() == 'K' })].Message().(*pgproto3.BackendKeyData)
	keyBytes := binary.BigEndian.AppendUint32(nil, key.SecretKey)
	for place, text := range places {
		for _, form := range []string{secret, fmt.Sprintf("%09d", key.SecretKey), hex.EncodeToString(keyBytes), strings.Trim(fmt.Sprintf("%d", keyBytes), "[]")} {
			if i := strings.Index(text, form); i >= 0 {
				t.Errorf("%s has %q: %.300s", place, form, text[max(i-150, 0):])
			}
		}
	}
}
