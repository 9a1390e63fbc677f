package config

import (
	"strings"

	"github.com/catproxy/catproxy/internal/upstream"
)

// A setting is one flag and its variable. Parsing, --help and the test of the manual all work from this one list.
type setting struct {
	name     string
	arg      string // stands for the value in --help; empty for a switch
	fallback string // the default, parsed like any other value
	help     string
	secret   bool // never shown in an error, and can come from a file through --<name>-file
	set      func(string) error
}

// settings returns every setting, each writing to its field of c.
func (c *Config) settings() []setting {
	return []setting{
		{name: "upstream", arg: "DSN", secret: true, set: c.setUpstream,
			help: "The duckgres or PostgreSQL server: URL, keywords or host:port. Required"},
		{name: "listen", arg: "ADDR", fallback: "127.0.0.1:6543", set: into(&c.Listen, address("6543")),
			help: "Where clients connect. A bare port means loopback; :PORT means every interface"},
		{name: "admin-listen", arg: "ADDR", fallback: "127.0.0.1:9543",
			set:  into(&c.AdminListen, orOff(address("9543"))),
			help: "Where the status page, /metrics, /healthz and /readyz are served, or off"},
		{name: "reuse-port", fallback: "false", set: into(&c.ReusePort, boolean),
			help: "Share both ports with another catproxy, so that a new one can take over while the old one drains"},

		{name: "mode", arg: "MODE", fallback: "on", set: into(&c.Mode, oneOf("on", "shadow", "off")),
			help: "on, shadow (forward everything and compare) or off (plain relay)"},
		{name: "verify", arg: "SHARE", fallback: "0", set: into(&c.Verify, share),
			help: "Share of served answers to check against the upstream, like 0.01 or 1%"},
		{name: "max-staleness", arg: "TIME", fallback: "1s", set: into(&c.MaxStaleness, duration),
			help: "How long a catalog change made elsewhere may go unseen; 0 checks on every read"},
		{name: "max-age", arg: "TIME", fallback: "5m", set: into(&c.MaxAge, duration),
			help: "How long any answer may be kept; a hit does not renew it"},
		{name: "cache-size", arg: "SIZE", fallback: "256MiB", set: into(&c.CacheSize, size),
			help: "Memory for cached answers; 0 turns the cache off"},
		{name: "probe", arg: "KIND", fallback: "auto", set: into(&c.Probe, oneOf("auto", "lookup", "limit0", "off")),
			help: "How existence checks are answered on duckgres: auto, lookup, limit0 or off"},
		{name: "light-source", fallback: "true", set: into(&c.LightSource, boolean),
			help: "Run catalog reads on duckgres without its statistics scan"},
		{name: "small-lake", arg: "N", fallback: "20", set: into(&c.SmallLake, orZero(count)),
			help: "A read that costs less than a scan of N tables is forwarded, " +
				"and cached only if repeated; 0 for none"},
		{name: "time-scans", fallback: "true", set: into(&c.TimeScans, boolean),
			help: "Time each tenant's scan about once an hour, on a connection whose client has left"},
		{name: "catalog-dsn", arg: "DSN", secret: true, set: into(&c.CatalogDSN, optional(catalogDSN)),
			help: "DuckLake's metadata database: the primary, through a read-only login"},
		{name: "catalog-schema", arg: "NAME", set: into(&c.CatalogSchema, identifier),
			help: "The schema that holds DuckLake's metadata tables; found if not given"},

		{name: "tls-cert", arg: "FILE", set: into(&c.TLSCert, optional(fileName)),
			help: "PEM certificate chain shown to clients; self-signed if not given"},
		{name: "tls-key", arg: "FILE", set: into(&c.TLSKey, optional(fileName)),
			help: "PEM key of that certificate"},
		{name: "sni", arg: "WHOSE", fallback: "client", set: into(&c.SNI, oneOf("client", "upstream")),
			help: "Which TLS server name goes upstream: client (the one it sent) or upstream (the DSN's host)"},
		{name: "allow-plaintext", fallback: "false", set: into(&c.AllowPlaintext, boolean),
			help: "Accept plaintext clients from other hosts although the upstream link is TLS"},

		{name: "max-connections", arg: "N", fallback: "2000", set: into(&c.MaxConnections, count),
			help: "Client connections open at once"},
		{name: "max-prepared-statements", arg: "N", fallback: "10000", set: into(&c.MaxStatements, count),
			help: "Prepared statements tracked per connection"},
		{name: "login-timeout", arg: "TIME", fallback: "60s", set: into(&c.LoginTimeout, positiveDuration),
			help: "How long a client may take from connecting to being logged in"},
		{name: "shutdown-timeout", arg: "TIME", fallback: "30s", set: into(&c.ShutdownTimeout, duration),
			help: "How long open transactions may run on after SIGTERM"},

		{name: "log-format", arg: "FORMAT", fallback: "text", set: into(&c.LogFormat, oneOf("text", "json")),
			help: "text or json"},
		{name: "log-level", arg: "LEVEL", fallback: "info", set: into(&c.LogLevel, logLevel),
			help: "debug, info, warn or error"},
	}
}

// checkSettings returns the settings that only the check command has. The usage line describes them.
func (c *Config) checkSettings() []setting {
	return []setting{
		{name: "time", fallback: "false", set: into(&c.Timed, boolean)},
		{name: "tenant", arg: "NAME", set: into(&c.Tenant, optional(serverName))},
	}
}

func (c *Config) setUpstream(dsn string) error {
	c.UpstreamDSN = dsn
	return into(&c.Upstream, optional(upstream.Parse))(dsn)
}

// withFiles returns all, with the --<name>-file flag of each secret after it.
func withFiles(all []setting) []setting {
	var flags []setting
	for _, s := range all {
		flags = append(flags, s)
		if s.secret {
			flags = append(flags, setting{name: s.fileFlag(), arg: "FILE", help: "Read --" + s.name + " from a file"})
		}
	}
	return flags
}

func (s setting) fileFlag() string { return s.name + "-file" }

// variable returns the environment variable that stands for a flag.
func variable(flag string) string {
	return "CATPROXY_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func into[T any](field *T, parse parser[T]) func(string) error {
	return func(s string) (err error) {
		*field, err = parse(s)
		return err
	}
}
