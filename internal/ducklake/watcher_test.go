package ducklake

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/loginguard"
	"github.com/catproxy/catproxy/internal/wire"
)

// watchForAnHour runs a Watcher against a server that asks for a cleartext password
// and answers it with verdict. It returns when each password came, and the log.
func watchForAnHour(t *testing.T, verdict []byte) (passwords []time.Duration, log string) {
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		w, err := NewWatcher("host=127.0.0.1 user=root password=secret sslmode=disable", "",
			loginguard.New(time.Now), slog.New(slog.NewTextHandler(&logged, nil)))
		if err != nil {
			t.Fatal(err)
		}
		start := time.Now()
		came := make(chan time.Duration, 3600)
		w.config.Load().DialFunc = func(context.Context, string, string) (net.Conn, error) {
			client, server := net.Pipe()
			go func() {
				defer func() { _ = server.Close() }()
				_, _ = wire.ReadStartup(server)
				_, _ = server.Write(wire.Encode(&pgproto3.AuthenticationCleartextPassword{}))
				if _, err := wire.NewReader(server).Next(); err == nil {
					came <- time.Since(start)
					_, _ = server.Write(verdict)
				}
			}()
			return client, nil
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		w.Run(ctx)
		synctest.Wait()
		for len(came) > 0 {
			passwords = append(passwords, <-came)
		}
		log = logged.String()
	})
	return passwords, log
}

func TestWatcherSpacesItsLogins(t *testing.T) {
	for name, c := range map[string]struct {
		verdict   []byte
		perWindow int // the most passwords that may come within five minutes
		logged    string
	}{
		"a rejected password":     {wire.Fatal("28P01", "no"), 1, "rejected the password of --catalog-dsn"},
		"a password with no word": {nil, 2, "metadata database is down"},
		"another refusal":         {wire.Fatal("53300", "full"), 15, "SQLSTATE 53300"},
	} {
		t.Run(name, func(t *testing.T) {
			passwords, log := watchForAnHour(t, c.verdict)
			for i, at := range passwords[min(c.perWindow, len(passwords)):] {
				if at-passwords[i] <= 5*time.Minute {
					t.Fatalf("passwords came at %v", passwords)
				}
			}
			if len(passwords) < 10 {
				t.Errorf("it gave up after %v", passwords)
			}
			if !strings.Contains(log, c.logged) || strings.Contains(log, "secret") || strings.Count(log, "\n") > 30 {
				t.Errorf("the log:\n%s", log)
			}
		})
	}
}
