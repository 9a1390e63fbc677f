package proxy

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/certs"
)

// A Mode says how much a Server does.
type Mode string

// The modes.
const (
	// ModeOn answers catalog reads.
	ModeOn Mode = "on"
	// ModeShadow forwards every read, and compares the answer with catproxy's own.
	ModeShadow Mode = "shadow"
	// ModeOff is a plain relay.
	ModeOff Mode = "off"
)

// None stands for an amount of zero in the fields of a [Config] where 0 means the default.
const None = -1

// Config describes a Server. Only Upstream is required: the zero value of every other
// field means the default of the catproxy command's flag.
type Config struct {
	// Upstream is the duckgres or PostgreSQL server, as a URL, as keywords or as
	// host:port. It needs no credentials.
	Upstream string
	// CatalogDSN names DuckLake's metadata database, from which the generation can be
	// read more cheaply.
	CatalogDSN string
	// CatalogSchema holds DuckLake's metadata tables. By default it is found.
	CatalogSchema string

	// Mode is ModeOn by default.
	Mode Mode
	// Verify is the share of served answers, from 0 to 1, to check against the upstream.
	Verify float64
	// Probe says how existence checks are answered on duckgres: "auto", which is the
	// default, "lookup", "limit0" or "off".
	Probe string
	// NoLightSource keeps catalog reads on duckgres from running over the light source, which
	// spares them the statistics scan.
	NoLightSource bool
	// SmallLake says which reads are cheap: those that cost the upstream less than a scan of so many tables,
	// 20 by default. A cheap read is forwarded, and cached only if it is repeated. With None, no read is cheap.
	SmallLake int
	// NoScanTiming keeps catproxy from timing a scan about once an hour for each tenant, on a connection whose
	// client has left. The time saved is then known only for statements that have also been forwarded.
	NoScanTiming bool
	// MaxStaleness is how long a catalog change made elsewhere may go unseen: 1 second
	// by default. With None, every read checks.
	MaxStaleness time.Duration
	// MaxAge is how long any answer may be kept: 5 minutes by default. It may be None.
	MaxAge time.Duration
	// CacheSize is the memory for cached answers in bytes: 256 MiB by default. None turns
	// the cache off.
	CacheSize int64

	// TLS is offered to clients. By default it has a self-signed certificate.
	TLS *tls.Config
	// UpstreamSNI sends the upstream its own host name, in place of the TLS server name
	// that the client sent.
	UpstreamSNI bool
	// AllowPlaintext accepts plaintext clients from other hosts even if the link to the
	// upstream is encrypted.
	AllowPlaintext bool

	// MaxConnections bounds the clients that are connected at once: 2,000 by default.
	MaxConnections int
	// MaxPreparedStatements bounds those of one connection: 10,000 by default.
	MaxPreparedStatements int
	// LoginTimeout is how long a client may take to log in: 1 minute by default.
	LoginTimeout time.Duration

	// Log is slog's default logger by default.
	Log *slog.Logger
	// Version is shown on the status page and among the metrics.
	Version string
	// Metrics are served beside catproxy's own. A [prometheus.Registry] can hold several.
	Metrics prometheus.Collector
}

// check returns an error for the first field whose value is missing or invalid.
func (c Config) check() error {
	probes := []string{"", facts.ProbeAuto, facts.ProbeLookup, facts.ProbeLimit0, facts.ProbeOff}
	isShare := c.Verify >= 0 && c.Verify <= 1 // false for NaN
	switch {
	case c.Upstream == "":
		return errors.New(`proxy.Config.Upstream is empty: give a DSN such as "postgres://host:5432?sslmode=require"`)
	case !slices.Contains([]Mode{"", ModeOn, ModeShadow, ModeOff}, c.Mode):
		return fmt.Errorf(`proxy.Config.Mode is %q: use "on", "shadow" or "off"`, c.Mode)
	case !slices.Contains(probes, c.Probe):
		return fmt.Errorf(`proxy.Config.Probe is %q: use "auto", "lookup", "limit0" or "off"`, c.Probe)
	case !isShare:
		return fmt.Errorf("proxy.Config.Verify is %v: use a share from 0 to 1", c.Verify)
	case c.MaxStaleness < None, c.MaxAge < None, c.CacheSize < None, c.SmallLake < None:
		return errors.New("proxy.Config.MaxStaleness, MaxAge, CacheSize or SmallLake is negative: " +
			"use None for an amount of zero")
	case c.MaxConnections < 0, c.MaxPreparedStatements < 0, c.LoginTimeout < 0:
		return errors.New("proxy.Config.MaxConnections, MaxPreparedStatements or LoginTimeout is negative: " +
			"use 0 for the default")
	case c.TLS != nil && !hasCertificate(c.TLS):
		return errors.New("proxy.Config.TLS has no certificate: give it one, or leave it nil for a self-signed one")
	}
	return nil
}

func hasCertificate(config *tls.Config) bool {
	return len(config.Certificates) > 0 || config.GetCertificate != nil || config.GetConfigForClient != nil
}

// withDefaults returns c with the defaults in place of zero values, and with zero in place of None.
func (c Config) withDefaults() (Config, error) {
	c.Mode = cmp.Or(c.Mode, ModeOn)
	c.Probe = cmp.Or(c.Probe, facts.ProbeAuto)
	c.MaxStaleness = max(cmp.Or(c.MaxStaleness, time.Second), 0)
	c.MaxAge = max(cmp.Or(c.MaxAge, 5*time.Minute), 0)
	c.CacheSize = max(cmp.Or(c.CacheSize, 256<<20), 0)
	c.SmallLake = max(cmp.Or(c.SmallLake, 20), 0)
	c.MaxConnections = cmp.Or(c.MaxConnections, 2000)
	c.MaxPreparedStatements = cmp.Or(c.MaxPreparedStatements, 10000)
	c.LoginTimeout = cmp.Or(c.LoginTimeout, time.Minute)
	c.Log = cmp.Or(c.Log, slog.Default())

	if c.TLS == nil {
		selfSigned, err := certs.Load("", "")
		if err != nil {
			return c, err
		}
		c.TLS = selfSigned.TLSConfig()
	}
	if len(c.TLS.NextProtos) == 0 { // A direct TLS connection has to negotiate this ALPN protocol.
		c.TLS = c.TLS.Clone()
		c.TLS.NextProtos = []string{"postgresql"}
	}
	return c, nil
}
