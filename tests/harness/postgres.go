package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/catproxy/catproxy/tests/harness/selfsigned"
)

// PostgresOptions configures a PostgreSQL server. The zero value is usable.
type PostgresOptions struct {
	// TLS turns TLS on, with a self-signed certificate.
	TLS bool
	// Auth is the method for logins that no HBA line matches: trust (the
	// default), password, md5 or scram-sha-256.
	Auth string
	// HBA holds lines to put first in pg_hba.conf.
	HBA []string
	// Settings holds server settings, such as wal_level.
	Settings map[string]string
}

// Postgres is a PostgreSQL server in a temporary directory. Its endpoint is the
// superuser postgres, with password postgres, in the database postgres.
type Postgres struct {
	Endpoint
	// CertFile is the server's certificate and its own authority, with TLS.
	CertFile string

	bin       string
	dir       string
	owner     *syscall.Credential // nil unless running as root, which PostgreSQL refuses
	settings  []string
	process   *Process
	databases atomic.Int64
}

// PostgresBin returns the directory of PostgreSQL's server programs.
func PostgresBin() (string, error) {
	var dirs []string
	if path, err := exec.LookPath("initdb"); err == nil {
		if path, err = filepath.EvalSymlinks(path); err == nil {
			dirs = append(dirs, filepath.Dir(path))
		}
	}
	if out, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(out)))
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // The pattern is valid.
	slices.Reverse(debian)
	for _, dir := range append(dirs, debian...) {
		if _, err := exec.LookPath(filepath.Join(dir, "postgres")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("no PostgreSQL server found: install one (apt-get install postgresql) or put its initdb on PATH")
}

// StartPostgres creates a cluster and starts it on a free loopback port.
func StartPostgres(ctx context.Context, opts PostgresOptions) (*Postgres, error) {
	bin, err := PostgresBin()
	if err != nil {
		return nil, err
	}
	p := &Postgres{bin: bin, Endpoint: Endpoint{User: "postgres", Password: "postgres", Database: "postgres", TLS: opts.TLS}}
	if p.owner, err = unprivileged(); err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp("", "catproxy-postgres-"); err != nil {
		return nil, err
	}
	if err = p.initialize(ctx, opts); err == nil {
		err = p.startOnFreePort(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start PostgreSQL: %w", err), p.Close())
	}
	return p, nil
}

func unprivileged() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	u, err := user.Lookup("postgres")
	if err != nil {
		if u, err = user.Lookup("nobody"); err != nil {
			return nil, fmt.Errorf("find a user to run PostgreSQL as: %w", err)
		}
	}
	uid, uidErr := strconv.ParseUint(u.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(u.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (p *Postgres) initialize(ctx context.Context, opts PostgresOptions) error {
	auth := cmp.Or(opts.Auth, "trust")
	hba := append(slices.Clone(opts.HBA), "host all all 127.0.0.0/8 "+auth, "host replication all 127.0.0.0/8 "+auth, "")
	files := map[string][]byte{"password": []byte(p.Password), "hba.conf": []byte(strings.Join(hba, "\n"))}
	p.settings = []string{
		"listen_addresses=127.0.0.1", "unix_socket_directories=", "hba_file=" + p.path("hba.conf"),
		"fsync=off", "max_connections=300", "shared_buffers=32MB",
	}
	if auth == "md5" {
		p.settings = append(p.settings, "password_encryption=md5")
	}
	if opts.TLS {
		cert, err := selfsigned.New()
		if err != nil {
			return err
		}
		files["server.crt"], files["server.key"], p.CertFile = cert.CertPEM, cert.KeyPEM, p.path("server.crt")
		p.settings = append(p.settings, "ssl=on", "ssl_cert_file="+p.CertFile, "ssl_key_file="+p.path("server.key"))
	}
	for name, value := range opts.Settings {
		p.settings = append(p.settings, name+"="+value)
	}
	err := p.own(p.dir)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(p.path(name), content, 0o600), p.own(p.path(name)))
	}
	if err != nil {
		return err
	}
	// initdb stores the superuser's password in the form that --auth needs.
	out, err := p.command(ctx, "initdb", "--username", p.User, "--pwfile", p.path("password"), "--auth", auth,
		"--encoding", "UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return nil
}

func (p *Postgres) path(name string) string { return filepath.Join(p.dir, name) }

func (p *Postgres) own(path string) error {
	if p.owner == nil {
		return nil
	}
	return os.Chown(path, int(p.owner.Uid), int(p.owner.Gid))
}

func (p *Postgres) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(p.bin, program), append([]string{"-D", p.path("data")}, args...)...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), "LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

// startOnFreePort tries again if another process takes the port first.
func (p *Postgres) startOnFreePort(ctx context.Context) (err error) {
	for range 5 {
		if p.Addr, err = FreeAddr(); err != nil {
			return err
		}
		if err = p.Restart(ctx); err == nil || !strings.Contains(err.Error(), "could not bind") {
			break
		}
	}
	return err
}

// FreeAddr returns a loopback address on which nothing listens just now.
func FreeAddr() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Kill ends the server and its connections at once, as a crash would.
func (p *Postgres) Kill() error {
	if p.process == nil {
		return nil
	}
	_, err := p.process.end(syscall.SIGQUIT)
	return err
}

// Restart kills the server if it runs, and starts it on the same port and data.
func (p *Postgres) Restart(ctx context.Context) error {
	if err := p.Kill(); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(p.Addr)
	args := []string{"-p", port}
	for _, setting := range p.settings {
		args = append(args, "-c", setting)
	}
	var err error
	if p.process, err = startProcess(p.command(context.WithoutCancel(ctx), "postgres", args...)); err != nil {
		return err
	}
	_, err = p.process.WaitForLog(ctx, "ready to accept connections")
	return err
}

// Log returns the server's log since its last start.
func (p *Postgres) Log() string { return p.process.Log() }

// Close kills the server and removes its files.
func (p *Postgres) Close() error { return errors.Join(p.Kill(), os.RemoveAll(p.dir)) }

// CreateDatabase makes an empty database, which closing the Upstream drops.
func (p *Postgres) CreateDatabase(ctx context.Context) (*Upstream, error) {
	u := &Upstream{Endpoint: p.Endpoint, Kind: PostgreSQL, Postgres: p}
	u.Database = fmt.Sprint("test_", p.databases.Add(1))
	if err := p.Exec(ctx, "CREATE DATABASE "+u.Database); err != nil {
		return nil, err
	}
	u.close = func() error {
		select {
		case <-p.process.Exited():
			return nil
		default:
		}
		ctx, cancel := context.WithTimeout(context.Background(), Timeout)
		defer cancel()
		return p.Exec(ctx, "DROP DATABASE IF EXISTS "+u.Database+" WITH (FORCE)")
	}
	return u, nil
}
