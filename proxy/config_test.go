package proxy

import (
	"crypto/tls"
	"errors"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/config"
)

func unwrapped(socket net.Conn) net.Conn { return socket }

func TestZeroValuesAreTheCommandsDefaults(t *testing.T) {
	flags, err := config.Parse([]string{"--upstream", "localhost"}, func(string) string { return "" })
	must(t, err)
	got, err := Config{}.withDefaults()
	must(t, err)
	want := Config{
		CatalogSchema: flags.CatalogSchema, Mode: Mode(flags.Mode), Verify: flags.Verify, Probe: flags.Probe,
		MaxStaleness: flags.MaxStaleness, MaxAge: flags.MaxAge, CacheSize: flags.CacheSize, SmallLake: flags.SmallLake,
		UpstreamSNI: flags.SNI == "upstream", AllowPlaintext: flags.AllowPlaintext,
		MaxConnections:        flags.MaxConnections,
		MaxPreparedStatements: flags.MaxStatements,
		LoginTimeout:          flags.LoginTimeout,
		TLS:                   got.TLS, Log: got.Log,
	}
	if got != want || got.TLS == nil || got.Log == nil {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}

	got, err = Config{MaxStaleness: None, MaxAge: None, CacheSize: None}.withDefaults()
	if err != nil || got.MaxStaleness != 0 || got.MaxAge != 0 || got.CacheSize != 0 {
		t.Errorf("with None: got %+v and error %v", got, err)
	}
}

func TestABadConfigIsAnErrorThatNamesTheField(t *testing.T) {
	const secret = "hunter2"
	for field, c := range map[string]Config{
		"Upstream is empty": {},
		"Upstream:":         {Upstream: "postgres://a:" + secret + "@localhost:port"},
		"CatalogDSN":        {Upstream: "localhost", CatalogDSN: "postgres://a:" + secret + "@localhost:port"},
		"Mode":              {Upstream: "localhost", Mode: "On"},
		"Probe":             {Upstream: "localhost", Probe: "fast"},
		"Verify is 5":       {Upstream: "localhost", Verify: 5},
		"Verify is NaN":     {Upstream: "localhost", Verify: math.NaN()},
		"MaxAge":            {Upstream: "localhost", MaxAge: -time.Second},
		"MaxConnections":    {Upstream: "localhost", MaxConnections: None},
		"TLS":               {Upstream: "localhost", TLS: new(tls.Config)},
	} {
		_, err := NewServer(c)
		if err == nil || !strings.Contains(err.Error(), field) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestEveryModeServesClientsAndItsAdminRoutes(t *testing.T) {
	for _, mode := range []Mode{"", ModeOn, ModeShadow, ModeOff} {
		c := testConfig(mockUpstream(t, nil))
		c.Mode = mode
		server, addr := serve(t, c, unwrapped)
		client, err := connect(t, addr, "require")
		must(t, err)
		must(t, client.Exec(t.Context(), "").Close())
		if (server.catalog == nil) != (mode == ModeOff) {
			t.Errorf("mode %q has the catalog %v", mode, server.catalog)
		}

		status := func(route string) int {
			method, path, _ := strings.Cut(route, " ")
			response := httptest.NewRecorder()
			server.AdminHandler().ServeHTTP(response, httptest.NewRequest(method, path, nil))
			return response.Code
		}
		for _, route := range []string{"GET /", "GET /metrics", "GET /healthz", "GET /readyz", "POST /flush"} {
			got := status(route)
			if got != http.StatusOK {
				t.Errorf("mode %q, %s: status %d", mode, route, got)
			}
		}
		server.Shutdown(t.Context())
		if status("GET /readyz") != http.StatusServiceUnavailable {
			t.Errorf("mode %q is ready after Shutdown", mode)
		}
	}
}

func TestShutdownEndsServeWhicheverComesFirst(t *testing.T) {
	server, err := NewServer(testConfig("localhost"))
	must(t, err)
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(listen(t)) })
	server.Shutdown(t.Context())
	server.Serve(listen(t))
	serving.Wait()
	if server.stopped.Err() == nil {
		t.Error("its background work goes on")
	}
}

// A brokenListener has an error of its own, whether it is open or closed.
type brokenListener struct {
	net.Listener
	tried chan struct{}
}

func (l brokenListener) Accept() (net.Conn, error) {
	select {
	case l.tried <- struct{}{}:
	default:
	}
	return nil, errors.New("mux: server closed")
}

func TestServeReturnsAfterShutdownWhateverItsListenerSays(t *testing.T) {
	server, err := NewServer(testConfig("localhost"))
	must(t, err)
	l := brokenListener{listen(t), make(chan struct{})}
	done := make(chan struct{})
	go func() {
		defer close(done)
		server.Serve(l)
	}()
	<-l.tried
	server.Shutdown(t.Context())
	select {
	case <-done:
	case <-time.After(time.Minute):
		t.Error("Serve goes on")
	}
}
