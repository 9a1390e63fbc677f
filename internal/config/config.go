// Package config reads catproxy's settings from flags and CATPROXY_* variables.
//
// A flag beats its variable, which beats the default. Every error is one line that names the flag or variable at
// fault and the remedy, and never holds a secret.
package config

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/catproxy/catproxy/internal/upstream"
)

// Parse returns these when the command line asks for information instead of a proxy.
var (
	ErrHelp    = errors.New("help requested")
	ErrVersion = errors.New("version requested")
)

// Config is a complete, validated set of settings. [Usage] describes each.
type Config struct {
	Upstream    *upstream.Target
	UpstreamDSN string // as it was given; a secret
	Listen      string // host:port
	AdminListen string // host:port, or empty for none
	ReusePort   bool

	TLSCert, TLSKey string // both set or both empty
	SNI             string // client or upstream
	AllowPlaintext  bool

	Mode          string  // on, shadow or off
	Verify        float64 // 0 to 1
	MaxStaleness  time.Duration
	MaxAge        time.Duration
	CatalogDSN    string // in keyword form, or empty; a secret
	CatalogSchema string // or empty, to find it
	Probe         string // auto, lookup, limit0 or off
	LightSource   bool
	TimeScans     bool
	SmallLake     int   // tables
	CacheSize     int64 // bytes

	MaxConnections  int
	MaxStatements   int
	LoginTimeout    time.Duration
	ShutdownTimeout time.Duration

	LogFormat string // text or json
	LogLevel  slog.Level

	// Only [ParseCheck] sets these.
	Timed  bool
	Tenant string // a TLS server name, or empty for the upstream's host
}

// Parse reads args, which exclude the program's name and any subcommand, and the variables that getenv returns.
// An empty variable counts as unset.
func Parse(args []string, getenv func(string) string) (*Config, error) {
	c := new(Config)
	return c.parse(c.settings(), args, getenv)
}

// ParseCheck is [Parse] for the check command, which has some settings of its own.
func ParseCheck(args []string, getenv func(string) string) (*Config, error) {
	c := new(Config)
	return c.parse(slices.Concat(c.settings(), c.checkSettings()), args, getenv)
}

func (c *Config) parse(all []setting, args []string, getenv func(string) string) (*Config, error) {
	flags, err := parseFlags(all, args)
	if err != nil {
		return nil, err
	}
	for _, s := range all {
		v, err := s.resolve(flags, getenv)
		if err != nil {
			return nil, err
		}
		if err := s.apply(v); err != nil {
			return nil, err
		}
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	return c, nil
}

// check returns an error if the upstream is missing, or if settings that are valid by themselves contradict each
// other.
func (c *Config) check() error {
	switch {
	case c.Upstream == nil:
		return errors.New("no upstream: give --upstream 'postgres://host:5432?sslmode=require' " +
			"or set CATPROXY_UPSTREAM (see --help)")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together: give both, or neither for a self-signed certificate")
	case c.Listen == c.AdminListen && !strings.HasSuffix(c.Listen, ":0"):
		return fmt.Errorf("--listen and --admin-listen are both %s: give them different ports", c.Listen)
	case c.Listen == c.Upstream.String():
		return fmt.Errorf("--listen and --upstream are both %s: catproxy would connect to itself, so change one",
			c.Listen)
	case c.Tenant != "" && c.SNI == "upstream":
		return errors.New("with --sni upstream no client can choose a tenant: leave out that or --tenant")
	case c.Tenant != "" && c.Upstream.Config().TLSConfig == nil:
		return errors.New("--tenant is a TLS server name: give --upstream a host and port with sslmode=require")
	}
	return nil
}
