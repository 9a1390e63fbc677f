package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/config"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/loginguard"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/upstream"
	"github.com/catproxy/catproxy/snapshotcache"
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
	login := cfg.Upstream.Config()
	conn, err := cfg.Upstream.Login(ctx, cfg.Tenant)
	if err != nil {
		const hint = "check takes the user, password and database from --upstream or " +
			"PGUSER, PGPASSWORD and PGDATABASE, and the tenant from --tenant or the DSN's host"
		if server, ok := errors.AsType[*pgconn.PgError](err); ok {
			err = fmt.Errorf("%w; %s", server, hint)
		} else if errors.Is(err, upstream.ErrNoPassword) {
			err = fmt.Errorf("%w; %s", err, hint)
		} else if cause := errors.Unwrap(err); cause != nil {
			err = cause
		}
		return fmt.Errorf("cannot log in to %s as %q: %s", cfg.Upstream, login.User, strings.Join(strings.Fields(err.Error()), " "))
	}
	defer func() { _ = conn.Close(ctx) }()

	var r report
	traits := dialect.Detect(conn.ParameterStatus("server_version"))
	r.add("upstream", fmt.Sprintf("%s at %s, server_version %q", traits.Name, cfg.Upstream, conn.ParameterStatus("server_version")))
	r.add("tenant", cfg.Tenant)
	r.add("login", fmt.Sprintf("user %q, database %q", login.User, login.Database))
	r.add("tls", describeTLS(conn, login.TLSConfig))
	var can catalog.Checked
	if traits.Lake {
		can, err = checkLake(ctx, cfg, conn, &r)
	} else {
		r.add("generation", fmt.Sprintf("a local counter; answers live for %v (--max-staleness)", cfg.MaxStaleness))
		r.add("probe", "none: PostgreSQL's own lookups are indexed")
	}
	if _, writeErr := io.WriteString(stdout, r.String()); err != nil || writeErr != nil || !cfg.Timed {
		return errors.Join(err, writeErr)
	}
	return timeReads(ctx, conn, can, stdout)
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

func checkLake(ctx context.Context, cfg *config.Config, conn *pgconn.PgConn, r *report) (can catalog.Checked, err error) {
	log := slog.New(slog.DiscardHandler)
	var watcher *ducklake.Watcher
	var watcherErr error
	if cfg.CatalogDSN != "" {
		if watcher, watcherErr = ducklake.NewWatcher(cfg.CatalogDSN, cfg.CatalogSchema, loginguard.New(time.Now), log); watcherErr != nil {
			return can, usageError{watcherErr}
		}
		defer watcher.Close()
		watcherErr = watcher.Check(ctx)
	}
	service := catalog.NewService(catalog.Options{
		Cache: snapshotcache.Options{MaxBytes: cfg.CacheSize, MaxStaleness: cfg.MaxStaleness, MaxAge: cfg.MaxAge},
		Probe: cfg.Probe, Light: cfg.LightSource, SmallLake: cfg.SmallLake, MetadataSchema: cfg.CatalogSchema, Watcher: watcher,
	})
	can, err = service.NewConn(catalog.Identity{}, dialect.Duckgres, directLink{ctx, conn}, log).Check()
	if err != nil {
		return can, fmt.Errorf("cannot find out what the login may run: %w", err)
	}
	if !can.SeesLake {
		r.add("generation", "none")
		r.add("probe", "none")
		reportLosses(can, r)
		return can, nil
	}

	reportAbilities(cfg, can, r)
	switch {
	case watcher == nil && !can.CanReadMetadata:
		r.add("advice", "Set --catalog-dsn to the lake's metadata database, and this login's answers last until DDL.")
	case watcher == nil:
		r.add("advice", "Set --catalog-dsn to the lake's metadata database to make generation checks nearly free.")
	case watcherErr != nil:
		return can, fmt.Errorf("--catalog-dsn cannot be used: %s", strings.Join(strings.Fields(watcherErr.Error()), " "))
	case !can.SameLake:
		return can, errors.New("--catalog-dsn is not this upstream's lake: check the database and --catalog-schema")
	}
	return can, nil
}

func reportAbilities(cfg *config.Config, can catalog.Checked, r *report) {
	if can.HasWorkers {
		r.add("mode", "control-plane")
	} else {
		r.add("mode", "standalone")
	}
	if can.CanReadMetadata {
		r.add("lake", english.Plural(can.Tables, "table", "")+"; check --time shows what a scan of them costs")
	}
	switch {
	case can.SameLake:
		r.add("generation", "the metadata database (--catalog-dsn), from the lake's next commit on")
	case can.CanReadMetadata:
		r.add("generation", "DuckLake's snapshot table, over the client's own connection")
	default:
		r.add("generation", fmt.Sprintf("a local counter; answers live for %v (--max-staleness), and none are kept in transactions", cfg.MaxStaleness))
	}
	r.add("sharing", describeSharing(can))
	r.add("probe", describeProbe(cfg, can))
	r.add("light", describeLight(cfg, can))
	r.add("views", describeViews(can))
	reportLosses(can, r)

	switch {
	case !can.CanUseDuckDB:
		// The login has an access policy, which no setting of catproxy's changes.
	case !can.CanReadMetadata && cfg.CatalogSchema != "":
		r.add("advice", fmt.Sprintf("This login cannot read DuckLake's tables in the schema %q. One that can gets the lookup probe; "+
			"if they are in another schema, leave out --catalog-schema or correct it.", cfg.CatalogSchema))
	case !can.CanReadMetadata:
		r.add("advice", "This login cannot read DuckLake's tables in the metadata database's default schema. "+
			"One that can gets the lookup probe; if they are in another schema, set --catalog-schema.")
	case cfg.Probe != facts.ProbeAuto && cfg.Probe != facts.ProbeLookup:
		r.add("advice", "Set --probe auto for the lookup probe, which also works for listings.")
	}
}

func reportLosses(can catalog.Checked, r *report) {
	for _, loss := range can.Lost {
		r.add("limit", loss.What+": "+loss.Cause)
	}
}

func describeSharing(can catalog.Checked) string {
	switch {
	case can.SharesLake:
		return "answers are shared with the tenant's other logins that can read the same metadata tables"
	case can.CanUseDuckDB:
		return "answers are shared only between this login's connections"
	}
	return "none: this login has an access policy, so each connection keeps its own answers"
}

func describeProbe(cfg *config.Config, can catalog.Checked) string {
	switch way := can.Existence.Way; {
	case way == route.ByLookup:
		return "lookup"
	case way == route.ByLimit0 && cfg.Probe == facts.ProbeAuto, way == route.OverListedNames:
		return "limit0, and information_schema.columns for listings and in transactions"
	case way == route.ByLimit0:
		return "limit0, outside transactions"
	case can.Existence.WhyScanned == reason.SmallLake:
		return "not needed on so small a lake"
	case way == route.OverLight:
		return "none; existence checks take the light source"
	}
	return "none"
}

func describeLight(cfg *config.Config, can catalog.Checked) string {
	const scans = ", so a catalog read that is neither cached nor probed fetches every table's statistics"
	switch {
	case !cfg.LightSource:
		return "off (--light-source)" + scans
	case can.Listing.WhyScanned == reason.SmallLake:
		return fmt.Sprintf("not needed: with %s the lake is read directly (--small-lake), and repeated reads are cached",
			english.Plural(can.Tables, "table", ""))
	case can.Listing.Way != route.OverLight:
		return "unavailable" + scans + ". " + can.Listing.WhyScanned.Explain()
	case !can.CanReadMetadata:
		return "on, but not for tables' comments and row counts, which take DuckLake's tables"
	}
	return "on"
}

// describeViews says whether catproxy can put the light source into duckgres's catalog views.
func describeViews(can catalog.Checked) string {
	if can.Survey == nil {
		return "this login may not read their definitions, so only reads of a table's name and type are probed"
	}
	var unknown []string
	for _, source := range can.Survey.Views.Unknown() {
		unknown = append(unknown, string(source))
	}
	if len(unknown) == 0 {
		return "read from the upstream, and understood"
	}
	return "unknown definition of " + strings.Join(unknown, ", ") + "; outside transactions such reads may scan"
}
