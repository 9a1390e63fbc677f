package upstream

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// options are a DSN's settings in the order written. The last one with a given key counts.
type options []option

type option struct{ key, value string }

var (
	sslModes = []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}

	// knownKeys are libpq's options that catproxy honours, or that concern only a login and so do no harm here.
	knownKeys = strings.Fields(`
		host port connect_timeout service servicefile
		sslmode sslrootcert sslcert sslkey sslcertmode sslnegotiation sslsni
		dbname database user password passfile options application_name client_encoding search_path
		channel_binding require_auth target_session_attrs min_protocol_version max_protocol_version`)

	// strayText matches, inside a value, a URL or a setting that was meant to stand on its own.
	strayText = regexp.MustCompile(`(?i)postgres(ql)?://|sslmode[\s:=]|` +
		`(^|[\s&;,?#])(ssl|sslrootcert|sslcert|sslkey|host|port|dbname|user|password)\s*=`)

	word    = regexp.MustCompile(`^\w+$`)
	quoting = strings.NewReplacer(`\`, `\\`, `'`, `\'`)
)

// hidesSetting reports whether the value has taken in text that was meant as another setting or another DSN.
// That text would be ignored, and it could be the sslmode that protects every password.
func (opt option) hidesSetting() bool {
	switch opt.key {
	case "host", "dbname", "database":
		if strings.ContainsAny(opt.value, "=\r\n") {
			return true
		}
	}
	return strayText.MatchString(opt.value)
}

func (o options) get(key string) string {
	for _, opt := range slices.Backward(o) {
		if opt.key == key {
			return opt.value
		}
	}
	return ""
}

// String returns the options in keyword form, password included.
func (o options) String() string {
	pairs := make([]string, len(o))
	for i, opt := range o {
		value := opt.value
		if value == "" || strings.ContainsAny(value, " \t\n\r\v\f'\"`\\") || value != strings.TrimSpace(value) {
			value = "'" + quoting.Replace(value) + "'"
		}
		pairs[i] = opt.key + "=" + value
	}
	return strings.Join(pairs, " ")
}

// splitSocketFile turns a socket file given as the host into the directory and port that libpq expects.
func (o options) splitSocketFile() options {
	host := o.get("host")
	port, ok := strings.CutPrefix(path.Base(host), ".s.PGSQL.")
	if !ok || !path.IsAbs(host) {
		return o
	}
	rest := slices.DeleteFunc(o, func(opt option) bool { return opt.key == "host" || opt.key == "port" })
	return append(options{{"host", path.Dir(host)}, {"port", port}}, rest...)
}

// check catches the mistakes that pgconn lets through, or reports without the remedy.
func (o options) check() error {
	for _, opt := range o {
		if !word.MatchString(opt.key) {
			return errors.New("an option's name may hold only letters, digits and underscores")
		}
	}
	for host := range strings.SplitSeq(o.get("host"), ",") {
		if !isHost(host) {
			return errors.New("the host is not a name, an IP address or an absolute socket path: " +
				"write postgres://host:5432, or host=name port=5432")
		}
	}
	for port := range strings.SplitSeq(o.get("port"), ",") {
		if n, err := strconv.ParseUint(port, 10, 16); port != "" && (err != nil || n == 0) {
			return errors.New("the port must be a number from 1 to 65535")
		}
	}
	mode := o.get("sslmode")
	if mode != "" && !slices.Contains(sslModes, mode) {
		return errors.New("sslmode must be one of " + strings.Join(sslModes, ", "))
	}
	how := o.get("sslnegotiation")
	if how != "" && how != "postgres" && how != "direct" {
		return errors.New("sslnegotiation must be postgres or direct")
	}
	if _, err := strconv.ParseUint(o.get("connect_timeout"), 10, 31); err != nil && o.get("connect_timeout") != "" {
		return errors.New("connect_timeout must be a whole number of seconds, without a unit")
	}
	return nil
}

// refuseUnknown keeps a slip such as sslmod=verify-full from quietly weakening the link. With secret set it does not
// name the option, which could be the tail of a password that lacks its quotes.
func (o options) refuseUnknown(secret bool) error {
	for i, opt := range o {
		switch {
		case slices.Contains(knownKeys, opt.key):
		case !secret:
			return fmt.Errorf("option %q is not supported: correct or remove it", opt.key)
		case i > 0:
			return fmt.Errorf("the option after %s is not supported: correct or remove it", o[i-1].key)
		default:
			return errors.New("the first option is not supported: correct or remove it")
		}
	}
	return nil
}
