// Command outside runs catproxy as a program of another module would: through its public
// packages alone. scripts/test-install builds it in such a module.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/catproxy/catproxy/proxy"
	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	err := run(ctx)
	if cancel(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("a program outside the module has served a read from its cache")
}

func run(ctx context.Context) (err error) {
	upstream, err := harness.StartTestServer(ctx, duckserver.Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, upstream.Close()) }()

	server, err := proxy.NewServer(proxy.Config{Upstream: upstream.UpstreamDSN()})
	if err != nil {
		return err
	}
	clients, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go server.Serve(clients)
	defer server.Shutdown(ctx)

	// On so small a lake, an answer is kept once its read is repeated.
	const read = "SELECT table_name FROM information_schema.tables"
	if err := upstream.At(clients.Addr().String()).Exec(ctx, read, read, read); err != nil {
		return err
	}
	metrics := httptest.NewRecorder()
	server.AdminHandler().ServeHTTP(metrics, httptest.NewRequestWithContext(ctx, http.MethodGet, "/metrics", nil))
	if !strings.Contains(metrics.Body.String(), `catproxy_reads_total{outcome="hit"} 1`+"\n") {
		return fmt.Errorf("the third read was no hit:\n%s", metrics.Body)
	}
	return nil
}
