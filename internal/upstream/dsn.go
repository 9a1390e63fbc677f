package upstream

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// pgconn.ParseConfig gives a DSN its meaning, but this file splits it first. pgconn does not tell which
// certificate files a DSN names, which a relay has to load by itself, and its errors quote passwords.

var (
	// wrapper matches what JDBC and DuckLake's ATTACH put in front of a DSN.
	wrapper = regexp.MustCompile(`(?i)^(jdbc:|ducklake:)`)
	scheme  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://`)
	// postgresScheme allows for SQLAlchemy's driver suffix, as in postgresql+psycopg.
	postgresScheme = regexp.MustCompile(`(?i)^postgres(ql)?(\+\w+)?$`)
	// keywordStart allows for DuckLake's prefix, as in postgres:host=db.
	keywordStart = regexp.MustCompile(`^(postgres:)?\w+\s*=`)
	keywordPair  = regexp.MustCompile(`(?s)^(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*)|$)\s*`)
	escaped      = regexp.MustCompile(`(?s)\\(.)`)
	portOnly     = regexp.MustCompile(`^:?\d+$`)
)

// Normalize rewrites a DSN as people type it into libpq's keyword form. It accepts URLs, keywords, host, host:port,
// IPv6 addresses and Unix socket directories or files, and drops surrounding spaces, quotes and a jdbc: prefix.
// It reads no file. The result holds the password, if the DSN did.
func Normalize(dsn string) (string, error) {
	opts, err := parseOptions(dsn)
	if err != nil {
		return "", err
	}
	return opts.String(), nil
}

// parseOptions never quotes the DSN in an error: in one that does not parse, any part could be the password.
func parseOptions(dsn string) (options, error) {
	opts, err := split(wrapper.ReplaceAllString(unwrap(dsn), ""))
	if err != nil {
		return nil, err
	}
	if len(opts) == 0 {
		return nil, errors.New("the DSN is empty: write it like postgres://host:5432?sslmode=require")
	}
	opts = opts.splitSocketFile()
	return opts, opts.check()
}

// unwrap removes what shells, editors and env files leave around a value.
func unwrap(s string) string {
	s = strings.TrimSpace(strings.TrimPrefix(s, "\uFEFF"))
	for len(s) >= 2 && s[0] == s[len(s)-1] && strings.ContainsRune("\"'`", rune(s[0])) {
		s = strings.TrimSpace(s[1 : len(s)-1])
	}
	return s
}

func split(dsn string) (options, error) {
	if _, err := netip.ParseAddr(dsn); err == nil || strings.HasPrefix(dsn, "/") {
		return options{{"host", dsn}}, nil
	}
	if portOnly.MatchString(dsn) {
		return options{{"host", "localhost"}, {"port", strings.TrimPrefix(dsn, ":")}}, nil
	}
	if keywordStart.MatchString(dsn) {
		return splitKeywords(strings.TrimPrefix(dsn, "postgres:"))
	}
	if m := scheme.FindStringSubmatch(dsn); m != nil {
		if !postgresScheme.MatchString(m[1]) {
			return nil, errors.New("the URL must start with postgres:// or postgresql://")
		}
		dsn = dsn[len(m[0]):]
	}
	return splitURL(dsn)
}

func splitKeywords(s string) (options, error) {
	var opts options
	for s != "" {
		m := keywordPair.FindStringSubmatch(s)
		if m == nil {
			return nil, errors.New("expected keyword=value pairs: put a value that has spaces in single quotes, and close them")
		}
		opts = append(opts, option{m[1], escaped.ReplaceAllString(m[2]+m[3], "$1")})
		s = s[len(m[0]):]
	}
	return opts, nil
}

// splitURL reads what follows the scheme. net/url cannot: it refuses a socket directory or a list as the host.
func splitURL(s string) (options, error) {
	s, query, _ := strings.Cut(s, "?")
	hosts, database, _ := strings.Cut(s, "/")
	var user, password string
	if at := strings.LastIndexByte(hosts, '@'); at >= 0 {
		user, password, _ = strings.Cut(hosts[:at], ":")
		hosts = hosts[at+1:]
	}
	if strings.Contains(database, "@") {
		return nil, errors.New("the URL has an @ after a /: write / in a password as %2F, and @ in a database name as %40")
	}
	host, port, err := splitHosts(hosts)
	if err != nil {
		return nil, err
	}

	parts := options{{"host", host}, {"port", port}, {"dbname", database}, {"user", user}, {"password", password}}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, errors.New("expected name=value pairs after the URL's ?: write ? in a password as %3F, and & as %26")
		}
		if pair == "ssl=true" { // JDBC's spelling, which libpq accepts too
			key, value = "sslmode", "require"
		}
		parts = append(parts, option{strings.TrimSpace(key), value})
	}

	var opts options
	for _, part := range parts {
		value, err := url.PathUnescape(strings.TrimSpace(part.value))
		if err != nil {
			return nil, errors.New("the URL has a % that starts no escape: write it as %25")
		}
		if value != "" {
			opts = append(opts, option{part.key, value})
		}
	}
	return opts, nil
}

// splitHosts turns "a:1,[::1]:2" into libpq's two lists, "a,::1" and "1,2".
func splitHosts(s string) (hostList, portList string, err error) {
	var hosts, ports []string
	for address := range strings.SplitSeq(strings.TrimSpace(s), ",") {
		host, port, _ := strings.Cut(address, ":")
		if inner, ok := strings.CutPrefix(address, "["); ok {
			if host, port, ok = strings.Cut(inner, "]"); !ok {
				return "", "", errors.New("the IPv6 address lacks its closing ]")
			}
			port = strings.TrimPrefix(port, ":")
		}
		if strings.Contains(port, ":") {
			return "", "", errors.New("the address has too many colons: write an IPv6 address in brackets, like [::1]:5432")
		}
		hosts, ports = append(hosts, host), append(ports, port)
	}
	return strings.Join(hosts, ","), strings.Join(ports, ","), nil
}

// mayHoldPassword errs towards yes.
func mayHoldPassword(dsn string) bool {
	return strings.Contains(dsn, "@") || strings.Contains(strings.ToLower(dsn), "pass")
}

// isHost reports whether s could be a host name, an IP address, a socket directory, or empty for libpq's default.
func isHost(s string) bool {
	if _, err := netip.ParseAddr(s); err == nil || strings.HasPrefix(s, "/") {
		return true
	}
	return !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_", r)
	})
}
