package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/catproxy/catproxy/internal/certs"
	"github.com/catproxy/catproxy/internal/config"
	"github.com/catproxy/catproxy/internal/socket"
	"github.com/catproxy/catproxy/proxy"
)

// serve runs the proxy until SIGTERM or SIGINT.
func serve(ctx context.Context, cfg *config.Config, stderr io.Writer) error {
	log := newLogger(cfg, stderr)
	certificates, err := certs.Load(cfg.TLSCert, cfg.TLSKey)
	if err != nil {
		return usageError{err}
	}
	limitMemory(cfg)

	reloader := newReloader(certificates)
	serverConfig := proxyConfig(cfg, certificates.TLSConfig(), log)
	serverConfig.Metrics = reloader.metrics()
	server, err := proxy.NewServer(serverConfig)
	if err != nil {
		return usageError{err}
	}

	// The admin port stays open until the last client has gone. With --reuse-port it closes at the signal instead,
	// so that the new process gets its requests.
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stopBackground := context.WithCancel(ctx)
	defer stopBackground()
	stopping, stopSignals := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stopSignals()
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)
	background.Go(func() { reloader.run(ctx, hangUps, log, server.ReloadUpstream) })

	clients, err := listen(ctx, "--listen", cfg.Listen, cfg.ReusePort)
	if err != nil {
		return err
	}
	context.AfterFunc(stopping, func() { _ = clients.Close() })
	adminAddress := ""
	if cfg.AdminListen != "" {
		operators, err := listen(ctx, "--admin-listen", cfg.AdminListen, cfg.ReusePort)
		if err != nil {
			return err
		}
		adminAddress = operators.Addr().String()
		web := &http.Server{
			Handler:           server.AdminHandler(),
			ReadHeaderTimeout: 10 * time.Second,
			IdleTimeout:       time.Minute,
		}
		context.AfterFunc(ctx, func() { _ = web.Close() })
		if cfg.ReusePort {
			context.AfterFunc(stopping, func() { _ = errors.Join(operators.Close(), web.Shutdown(ctx)) })
		}
		background.Go(func() { _ = web.Serve(operators) }) // Serve returns when web is closed.
	}

	log.Info("listening", "listen", clients.Addr().String(), "admin", adminAddress,
		"upstream", cfg.Upstream.String(), "mode", cfg.Mode, "version", buildVersion())
	server.Serve(clients)

	stopSignals() // a second signal ends the process at once
	log.Info("shutting down; open transactions may finish", "deadline", cfg.ShutdownTimeout.String())
	deadline, cancel := context.WithTimeout(ctx, cfg.ShutdownTimeout)
	defer cancel()
	if cfg.ReusePort {
		patience, cancel := context.WithTimeout(ctx, cfg.ShutdownTimeout/2)
		defer cancel()
		server.AwaitClients(patience)
	}
	server.Shutdown(deadline)
	log.Info("stopped")
	return nil
}

func newLogger(cfg *config.Config, w io.Writer) *slog.Logger {
	opts := &slog.HandlerOptions{Level: cfg.LogLevel}
	if cfg.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, opts))
	}
	return slog.New(slog.NewTextHandler(w, opts))
}

func proxyConfig(cfg *config.Config, offered *tls.Config, log *slog.Logger) proxy.Config {
	return proxy.Config{
		Upstream:              cfg.UpstreamDSN,
		CatalogDSN:            cfg.CatalogDSN,
		CatalogSchema:         cfg.CatalogSchema,
		Mode:                  proxy.Mode(cfg.Mode),
		Verify:                cfg.Verify,
		Probe:                 cfg.Probe,
		NoLightSource:         !cfg.LightSource,
		NoScanTiming:          !cfg.TimeScans,
		MaxStaleness:          cmp.Or(cfg.MaxStaleness, proxy.None),
		MaxAge:                cmp.Or(cfg.MaxAge, proxy.None),
		CacheSize:             cmp.Or(cfg.CacheSize, proxy.None),
		SmallLake:             cmp.Or(cfg.SmallLake, proxy.None),
		TLS:                   offered,
		UpstreamSNI:           cfg.SNI == "upstream",
		AllowPlaintext:        cfg.AllowPlaintext,
		MaxConnections:        cfg.MaxConnections,
		MaxPreparedStatements: cfg.MaxStatements,
		LoginTimeout:          cfg.LoginTimeout,
		Log:                   log,
		Version:               buildVersion(),
	}
}

// limitMemory keeps the garbage collector from letting a full cache double the
// heap. The limit is soft, and GOMEMLIMIT replaces it.
func limitMemory(cfg *config.Config) {
	const fixed, perConnection = 64 << 20, 64 << 10
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(cfg.CacheSize + fixed + int64(cfg.MaxConnections)*perConnection)
	}
}

func listen(ctx context.Context, flag, address string, shared bool) (net.Listener, error) {
	// A client that has vanished is noticed after about a minute.
	keepAlive := net.KeepAliveConfig{Enable: true, Idle: 30 * time.Second, Interval: 10 * time.Second, Count: 3}
	lc := net.ListenConfig{KeepAliveConfig: keepAlive}
	if shared {
		lc.Control = socket.SharePort
		lc.SetMultipathTCP(false) // A multipath socket would refuse the filter that SharedListener.Close sets.
	}
	l, err := lc.Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, portInUse(flag, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with %s", err, flag)
	}
	if tcp, isTCP := l.(*net.TCPListener); isTCP && shared {
		return &socket.SharedListener{TCPListener: tcp}, nil
	}
	return l, nil
}

// portInUse words the error for an address that is taken. It does not offer --reuse-port as a remedy, because two
// proxies for different upstreams would then share the port in silence, and a client could reach either.
func portInUse(flag string, err error) error {
	return fmt.Errorf("another process has the port of %[1]s (%[2]w). "+
		"Stop that process, or give %[1]s another address. "+
		"--reuse-port is only for handing the port over to a new catproxy with the same upstream: "+
		"both need that flag, and have to run as the same user", flag, err)
}
