package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/catproxy/catproxy/internal/certs"
	"github.com/catproxy/catproxy/internal/upstream"
)

// A parser reads one kind of value. Its error says what to write instead, and leaves quoting the value to the caller.
type parser[T any] func(string) (T, error)

// optional reads the empty string as the zero value.
func optional[T any](parse parser[T]) parser[T] {
	return func(s string) (zero T, _ error) {
		if s == "" {
			return zero, nil
		}
		return parse(s)
	}
}

func orOff(parse parser[string]) parser[string] {
	return func(s string) (string, error) {
		if slices.Contains([]string{"", "off", "none", "false", "no", "disabled"}, strings.ToLower(s)) {
			return "", nil
		}
		return parse(s)
	}
}

func oneOf(choices ...string) parser[string] {
	return func(s string) (string, error) {
		s = strings.ToLower(s)
		if slices.Contains(choices, s) {
			return s, nil
		}
		last := len(choices) - 1
		return "", fmt.Errorf("use %s or %s", strings.Join(choices[:last], ", "), choices[last])
	}
}

var (
	digits   = regexp.MustCompile(`^\d+$`)
	hostName = regexp.MustCompile(`^[\w.-]*$`)
)

// serverName reads a TLS server name, which cannot be an IP address.
func serverName(s string) (string, error) {
	if !hostName.MatchString(s) || net.ParseIP(s) != nil {
		return "", errors.New("use the host name that the tenant's clients connect to, like acme.dw.example.com")
	}
	return s, nil
}

// address returns a parser for an address to listen on. A bare port means loopback, and :PORT means every
// interface.
func address(defaultPort string) parser[string] {
	return func(s string) (string, error) {
		host, port, err := net.SplitHostPort(s)
		switch {
		case digits.MatchString(s):
			host, port = "127.0.0.1", s
		case err != nil:
			host, port = strings.Trim(s, "[]"), defaultPort
		case host == "*":
			host = ""
		}
		_, ipErr := netip.ParseAddr(host)
		isHost := ipErr == nil || hostName.MatchString(host)
		_, portErr := strconv.ParseUint(port, 10, 16)
		if s == "" || !isHost || portErr != nil {
			return "", fmt.Errorf("use a port up to 65535 or host:port, like %[1]s, :%[1]s or [::1]:%[1]s", defaultPort)
		}
		return net.JoinHostPort(host, port), nil
	}
}

func boolean(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, errors.New("use true or false")
}

func logLevel(s string) (slog.Level, error) {
	if strings.EqualFold(s, "warning") {
		return slog.LevelWarn, nil
	}
	var level slog.Level
	if level.UnmarshalText([]byte(s)) != nil {
		return 0, errors.New("use debug, info, warn or error")
	}
	return level, nil
}

func identifier(s string) (string, error) {
	if strings.ContainsRune(s, 0) {
		return "", errors.New("give a schema's name, like public")
	}
	return s, nil
}

func fileName(s string) (string, error) {
	return s, certs.CheckFileName(s)
}

func catalogDSN(s string) (string, error) {
	if _, err := upstream.CatalogConfig(s); err != nil {
		return "", err
	}
	return upstream.Normalize(s)
}
