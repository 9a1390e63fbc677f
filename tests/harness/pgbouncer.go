package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/catproxy/catproxy/tests/harness/selfsigned"
)

// ErrNoPgBouncer reports that the program is missing.
var ErrNoPgBouncer = errors.New("PgBouncer is not installed (apt-get install pgbouncer)")

// A PgBouncer is a running one. Its endpoint is the upstream's login at its own address.
type PgBouncer struct {
	Endpoint
	// Program is its path.
	Program string
	process *Process
	dir     string
}

// StartPgBouncer starts one in front of upstream. Its configuration is written like deploy/pgbouncer.ini,
// whose ports and files are replaced.
func StartPgBouncer(ctx context.Context, upstream Endpoint, config string) (*PgBouncer, error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			return nil, ErrNoPgBouncer
		}
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	b := &PgBouncer{Endpoint: upstream.At(addr), Program: program}
	if b.dir, err = os.MkdirTemp("", "catproxy-pgbouncer-"); err != nil {
		return nil, err
	}
	b.TLS = false
	_, port, _ := net.SplitHostPort(addr)
	_, upstreamPort, _ := net.SplitHostPort(upstream.Addr)
	config = strings.NewReplacer("6432", port, "6543", upstreamPort, "/etc/pgbouncer", b.dir).Replace(config)
	err = b.writeFiles(config)

	cmd := exec.Command(program, filepath.Join(b.dir, "pgbouncer.ini"))
	if os.Geteuid() == 0 { // It refuses to run as root.
		cmd.Args = append(cmd.Args, "--user", "nobody")
	}
	if err == nil {
		b.process, err = startProcess(cmd)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(b.dir))
	}
	if err := b.await(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start PgBouncer: %w\n%s", err, b.process.Log()), b.Close())
	}
	return b, nil
}

// writeFiles lets everyone read the files, because PgBouncer may run as another user.
func (b *PgBouncer) writeFiles(config string) error {
	certificate, err := selfsigned.New()
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"pgbouncer.ini": []byte(config),
		"userlist.txt":  fmt.Appendf(nil, "%q %q\n", b.User, b.Password),
		"tls.crt":       certificate.CertPEM,
		"tls.key":       certificate.KeyPEM,
	} {
		path := filepath.Join(b.dir, name)
		err = errors.Join(err, os.WriteFile(path, content, 0o600), os.Chmod(path, 0o644))
	}
	return errors.Join(err, os.Chmod(b.dir, 0o755))
}

func (b *PgBouncer) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	for retry := time.Tick(20 * time.Millisecond); ; {
		err := b.Exec(ctx, "SELECT 1")
		if err == nil {
			return nil
		}
		select {
		case <-retry:
		case <-b.process.Exited():
			return err
		case <-ctx.Done():
			return err
		}
	}
}

// Close ends it.
func (b *PgBouncer) Close() error {
	_, err := b.process.end(os.Kill)
	return errors.Join(err, os.RemoveAll(b.dir))
}
