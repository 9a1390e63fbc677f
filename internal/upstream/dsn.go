package upstream

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// pgconn.ParseConfig gives a DSN its meaning, but this file splits it first. pgconn does not tell which
// certificate files a DSN names, which catproxy reads by itself, and its errors quote passwords.

// errForm is the error for any text that is not one DSN. Such a text has many readings, so it names no single cause.
var errForm = errors.New("expected one DSN and nothing else: " +
	"a URL like postgres://user:password@host:5432/db?sslmode=verify-full&connect_timeout=5, " +
	"with a space, /, ?, @, & or % in a value written as %20, %2F, %3F, %40, %26 or %25; " +
	"or keywords like host=name port=5432 sslmode=verify-full, with single quotes around a value that has spaces")

var (
	// wrapper matches what JDBC and DuckLake's ATTACH put in front of a DSN.
	wrapper = regexp.MustCompile(`(?i)^(jdbc:|ducklake:)`)
	scheme  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://`)
	// postgresScheme allows for SQLAlchemy's driver suffix, as in postgresql+psycopg.
	postgresScheme = regexp.MustCompile(`(?i)^postgres(ql)?(\+\w+)?$`)
	// keywordStart allows for DuckLake's prefix, as in postgres:host=db.
	keywordStart = regexp.MustCompile(`^(postgres:)?\w+\s*=`)
	// keywordPair matches a keyword and its value, which is in single quotes, bare or missing.
	keywordPair = regexp.MustCompile(`(?s)^(\w+)\s*=\s*` +
		`(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*)|$)\s*`)
	escaped  = regexp.MustCompile(`(?s)\\(.)`)
	portOnly = regexp.MustCompile(`^:?\d+$`)
	// gap matches white space that is not next to a separator of a URL's query. The URL has ended there.
	gap = regexp.MustCompile(`[^\s?&=]\s+[^\s?&=]`)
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

// parseOptions never quotes a value in an error: in a DSN that does not parse, any part could be the password.
func parseOptions(dsn string) (options, error) {
	opts, err := split(wrapper.ReplaceAllString(unwrap(dsn), ""))
	if err != nil {
		return nil, err
	}
	if len(opts) == 0 {
		return nil, errors.New("the DSN is empty: write it like postgres://host:5432?sslmode=require")
	}
	if slices.ContainsFunc(opts, option.hidesSetting) {
		return nil, errForm
	}
	opts = opts.splitSocketFile()
	if err := opts.check(); err != nil {
		return nil, err
	}
	return opts, opts.refuseUnknown(mayHoldPassword(dsn))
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
	if isIPOrSocket(dsn) {
		return options{{"host", dsn}}, nil
	}
	if portOnly.MatchString(dsn) {
		return options{{"host", "localhost"}, {"port", strings.TrimPrefix(dsn, ":")}}, nil
	}
	if keywordStart.MatchString(dsn) {
		return splitKeywords(strings.TrimPrefix(dsn, "postgres:"))
	}
	m := scheme.FindStringSubmatch(dsn)
	if m != nil {
		if !postgresScheme.MatchString(m[1]) {
			return nil, errors.New("the URL must start with postgres:// or postgresql://")
		}
		dsn = dsn[len(m[0]):]
	}
	return splitURL(dsn)
}

// splitKeywords lets a keyword override an earlier one, as libpq does, but only in a text of one line.
// In several lines, a repeated keyword is the sign of a second DSN.
func splitKeywords(s string) (options, error) {
	severalLines := strings.ContainsAny(s, "\r\n")
	var opts options
	for s != "" {
		m := keywordPair.FindStringSubmatch(s)
		if m == nil {
			return nil, errForm
		}
		if severalLines && opts.get(m[1]) != "" {
			return nil, errForm
		}
		opts = append(opts, option{m[1], escaped.ReplaceAllString(m[2]+m[3], "$1")})
		s = s[len(m[0]):]
	}
	return opts, nil
}

// splitURL reads what follows the scheme. net/url cannot: it refuses a socket directory or a list as the host.
func splitURL(s string) (options, error) {
	if gap.MatchString(s) {
		return nil, errForm
	}
	s, query, _ := strings.Cut(s, "?")
	hosts, database, _ := strings.Cut(s, "/")
	var user, password string
	at := strings.LastIndexByte(hosts, '@')
	if at >= 0 {
		user, password, _ = strings.Cut(hosts[:at], ":")
		hosts = hosts[at+1:]
	}
	if strings.Contains(database, "@") || strings.Contains(hosts, "=") {
		return nil, errForm
	}
	host, port, err := splitHosts(hosts)
	if err != nil {
		return nil, err
	}

	parts := options{{"host", host}, {"port", port}, {"dbname", database}, {"user", user}, {"password", password}}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, errForm
		}
		if pair == "ssl=true" { // JDBC's spelling, which libpq accepts too
			if strings.HasPrefix(parts.get("sslmode"), "verify-") {
				continue // It asks for TLS, and must not turn verification off.
			}
			key, value = "sslmode", "require"
		}
		parts = append(parts, option{strings.TrimSpace(key), value})
	}

	var opts options
	for _, part := range parts {
		value, err := url.PathUnescape(strings.TrimSpace(part.value))
		if err != nil {
			return nil, errForm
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
			host, port, ok = strings.Cut(inner, "]")
			if !ok {
				return "", "", errors.New("the IPv6 address lacks its closing ]")
			}
			port = strings.TrimPrefix(port, ":")
		}
		if strings.Contains(port, ":") {
			return "", "", errors.New("the address has too many colons: " +
				"write an IPv6 address in brackets, like [::1]:5432")
		}
		hosts = append(hosts, host)
		ports = append(ports, port)
	}
	return strings.Join(hosts, ","), strings.Join(ports, ","), nil
}

// mayHoldPassword reports whether a DSN could contain a password. In doubt it reports true.
func mayHoldPassword(dsn string) bool {
	return strings.Contains(dsn, "@") || strings.Contains(strings.ToLower(dsn), "pass")
}

// isHost reports whether s could be a host name, an IP address, a socket directory, or empty for libpq's default.
func isHost(s string) bool {
	if isIPOrSocket(s) {
		return true
	}
	return !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_", r)
	})
}

func isIPOrSocket(s string) bool {
	_, err := netip.ParseAddr(s)
	return err == nil || strings.HasPrefix(s, "/")
}
