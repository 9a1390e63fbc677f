package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/config"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/upstream"
)

// check logs in with the DSN's own credentials, and reports what catproxy could
// do for that login. With --time, it also runs two reads directly.
func check(ctx context.Context, cfg *config.Config, stdout io.Writer) error {
	patience := cfg.LoginTimeout + time.Minute
	if cfg.Timed {
		patience += directPatience
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := cfg.Upstream.Login(ctx, cfg.Tenant)
	if err != nil {
		return loginFailure(cfg, err)
	}
	defer func() { _ = conn.Close(ctx) }()

	var r report
	traits := dialect.Detect(conn.ParameterStatus("server_version"))
	reportConnection(cfg, conn, traits, &r)
	var can catalog.Checked
	if traits.Lake {
		can, err = checkLake(ctx, cfg, conn, &r)
	} else {
		r.add("generation", fmt.Sprintf("a local counter; answers live for %v (--max-staleness)", cfg.MaxStaleness))
		r.add("probe", "none: PostgreSQL's own lookups are indexed")
	}

	// What has been found is printed even if the check has failed.
	_, writeErr := io.WriteString(stdout, r.String())
	if err != nil || writeErr != nil {
		return errors.Join(err, writeErr)
	}
	if !cfg.Timed {
		return nil
	}
	return timeReads(ctx, conn, can, stdout)
}

// loginFailure rewords the error of a failed login. If the credentials may be at fault, it says where they come from.
func loginFailure(cfg *config.Config, err error) error {
	const hint = "check takes the user, password and database from --upstream or " +
		"PGUSER, PGPASSWORD and PGDATABASE, and the tenant from --tenant or the DSN's host"
	serverErr, isRefusal := errors.AsType[*pgconn.PgError](err)
	cause := errors.Unwrap(err)
	switch {
	case isRefusal:
		err = fmt.Errorf("%w; %s", serverErr, hint)
	case errors.Is(err, upstream.ErrNoPassword):
		err = fmt.Errorf("%w; %s", err, hint)
	case cause != nil:
		err = cause
	}
	return fmt.Errorf("cannot log in to %s as %q: %s", cfg.Upstream, cfg.Upstream.Config().User, oneLine(err))
}

// oneLine returns an error's text with each run of white space replaced by one space.
func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// reportConnection adds the lines that say which server was reached, as whom, and how securely.
func reportConnection(cfg *config.Config, conn *pgconn.PgConn, traits *dialect.Traits, r *report) {
	login := cfg.Upstream.Config()
	serverVersion := conn.ParameterStatus("server_version")
	r.add("upstream", fmt.Sprintf("%s at %s, server_version %q", traits.Name, cfg.Upstream, serverVersion))
	r.add("tenant", cfg.Tenant)
	r.add("login", fmt.Sprintf("user %q, database %q", login.User, login.Database))
	r.add("tls", describeTLS(conn, login.TLSConfig))
}

func describeTLS(conn *pgconn.PgConn, config *tls.Config) string {
	secure, ok := conn.Conn().(*tls.Conn)
	if !ok {
		return "off; add sslmode=verify-full if the link leaves this host"
	}
	name := tls.VersionName(secure.ConnectionState().Version)
	switch {
	case config != nil && !config.InsecureSkipVerify:
		return name + ", certificate and host name verified"
	case config != nil && (config.VerifyPeerCertificate != nil || config.VerifyConnection != nil):
		return name + ", certificate verified; sslmode=verify-full also checks the host name"
	}
	return name + ", certificate not verified; add sslmode=verify-full and sslrootcert to verify it"
}
