package proxy_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/catproxy/catproxy/proxy"
)

func Example() {
	server, err := proxy.NewServer(proxy.Config{Upstream: "postgres://127.0.0.1:5432?sslmode=require"})
	if err != nil {
		log.Fatal(err)
	}
	clients, err := net.Listen("tcp", "127.0.0.1:0") // they connect here, with their own credentials
	if err != nil {
		log.Fatal(err)
	}
	go server.Serve(clients)

	// The admin handler goes on any HTTP server.
	health := httptest.NewRecorder()
	server.AdminHandler().ServeHTTP(health, httptest.NewRequest(http.MethodGet, "/healthz", nil))
	fmt.Print(health.Body)

	// Open transactions get this long to finish.
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	server.Shutdown(ctx)
	// Output: ok
}
