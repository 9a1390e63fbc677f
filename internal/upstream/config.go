package upstream

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/internal/certs"
)

// CatalogConfig reads the DSN of the metadata database, in any form that [Normalize] accepts, and its certificate
// files. Unlike [Parse] it allows several hosts, and takes a client certificate from wherever libpq would.
func CatalogConfig(dsn string) (*pgconn.Config, error) {
	opts, err := parseOptions(dsn)
	if err != nil {
		return nil, err
	}
	return opts.config()
}

// config is pgconn.ParseConfig, except that package certs reads the certificate files. pgconn would skip a
// certificate that follows a byte order mark.
func (o options) config() (*pgconn.Config, error) {
	all, err := o.withInherited()
	if err != nil {
		return nil, err
	}
	root := all.get("sslrootcert")
	rootIsFile := root != "" && root != "system"

	withoutFiles := slices.Concat(o, options{{"sslcert", ""}, {"sslkey", ""}})
	if rootIsFile {
		withoutFiles = append(withoutFiles, option{"sslrootcert", ""}, option{"sslmode", all.sslModeWithRoot()})
	}
	config, err := parseConfig(withoutFiles.String())
	if err != nil {
		return nil, err
	}

	for _, link := range tlsConfigs(config) {
		if rootIsFile {
			link.RootCAs, err = certs.ReadRoots(root)
			if err != nil {
				return nil, fmt.Errorf("sslrootcert: %w", err)
			}
		}
		certificate, err := all.clientCertificate(config.SSLCertMode)
		if err != nil {
			return nil, err
		}
		link.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return certificate, nil
		}
	}
	return config, nil
}

// sslModeWithRoot returns the mode that applies when there is a root file. libpq then takes require as verify-ca.
func (o options) sslModeWithRoot() string {
	mode := cmp.Or(o.get("sslmode"), "prefer")
	direct := o.get("sslnegotiation") == "direct"
	if mode == "require" || mode == "prefer" && direct {
		return "verify-ca"
	}
	return mode
}

// parseConfig is pgconn.ParseConfig without the DSN in its errors, which pgconn redacts only as best it can.
func parseConfig(dsn string) (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(dsn)
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parseErr.ConnString = ""
		return nil, errors.New(strings.TrimPrefix(parseErr.Error(), "cannot parse ``: "))
	}
	return config, err
}

// tlsConfigs returns the TLS configuration of each way to connect that has one.
func tlsConfigs(config *pgconn.Config) []*tls.Config {
	all := []*tls.Config{config.TLSConfig}
	for _, fallback := range config.Fallbacks {
		all = append(all, fallback.TLSConfig)
	}
	return slices.DeleteFunc(all, func(link *tls.Config) bool { return link == nil })
}

// clientCertificate reads sslcert and sslkey, or returns the empty certificate, which crypto/tls takes as none.
func (o options) clientCertificate(sslCertMode string) (*tls.Certificate, error) {
	cert, key := o.get("sslcert"), o.get("sslkey")
	if sslCertMode == "disable" || cert == "" && key == "" {
		return new(tls.Certificate), nil
	}
	if cert == "" || key == "" {
		return nil, errors.New("sslcert and sslkey go together: give both, or neither")
	}
	certificate, err := certs.ReadPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("sslcert and sslkey: %w", err)
	}
	return certificate, nil
}
