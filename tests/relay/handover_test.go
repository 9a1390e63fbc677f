package relay_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// writeBatch writes one row in a transaction, over a connection of its own.
func writeBatch(ctx context.Context, e harness.Endpoint, schema string) error {
	conn, err := e.Connect(ctx)
	if err != nil {
		return err
	}
	for _, sql := range []string{"BEGIN", existsSQL(schema, "orders"), "INSERT INTO " + schema + ".orders (id) VALUES (1)", "COMMIT"} {
		if err := conn.PgConn().Exec(ctx, sql).Close(); err != nil {
			return errors.Join(err, conn.Close(ctx))
		}
	}
	return conn.Close(ctx)
}

func TestAnUpgradeAndAStepBackRefuseNobodyAndLoseNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a process leave a shared port without a gap")
	}
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		ctx, stop := context.WithCancel(t.Context())
		var clients sync.WaitGroup
		defer clients.Wait()
		defer stop()
		repeat := func(do func() error) {
			clients.Go(func() {
				for ctx.Err() == nil {
					if err := do(); err != nil {
						t.Errorf("a client was let down: %v", err)
						return
					}
				}
			})
		}
		var written atomic.Int64
		repeat(func() error {
			defer written.Add(1)
			return writeBatch(t.Context(), r.Proxy.Endpoint, r.Schema)
		})

		old := r.Proxy
		for _, mode := range []string{"on", "off"} {
			open := harness.NewSession(t, old.Endpoint)
			open.Run("BEGIN")
			next := rig.NewProxy(t, r.Tap.Endpoint, "--reuse-port", "--listen", old.Addr, "--admin-listen", old.AdminAddr, "--mode", mode)
			rig.Must(t, old.Signal(syscall.SIGTERM))
			_, err := old.WaitForLog(t.Context(), "shutting down")
			rig.Must(t, err)
			before := written.Load()
			r.Eventually("batches go through the new process", func() bool { return written.Load() >= before+3 || t.Failed() })
			if page := rig.Page(t, next, "/metrics"); !strings.Contains(page, `catproxy_build_info{mode="`+mode+`",version="`) {
				t.Errorf("the admin port is not the new process's:\n%.500s", page)
			}

			r.Run(open, "INSERT INTO @.orders (id) VALUES (2)", "COMMIT")
			rig.Must(t, open.Close())
			wantCleanExit(t, old)
			old = next
		}
		stop()
		clients.Wait()
		if got, want := r.Direct.Value(r.Expand("SELECT count(*) FROM @.orders")), fmt.Sprint(written.Load()+2); got != want {
			t.Errorf("the table has %s rows, want %s", got, want)
		}
	}, "--reuse-port", "--mode", "shadow")
}
