package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/catproxy/catproxy/tests/harness"
)

const (
	pgbouncerConfig = `[databases]
* = host=127.0.0.1 port=6543 user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = 6432
unix_socket_dir =
auth_type = any
pool_mode = session
max_client_conn = 300
default_pool_size = 300
log_connections = 0
log_disconnections = 0
`
	// pgpoolConfig takes its own port, the upstream's, and a directory.
	pgpoolConfig = `backend_clustering_mode = 'raw'
listen_addresses = '127.0.0.1'
port = %[1]s
backend_hostname0 = '127.0.0.1'
backend_port0 = %[2]s
socket_dir = '%[3]s'
unix_socket_directories = '%[3]s'
pcp_listen_addresses = ''
pcp_socket_dir = '%[3]s'
wd_ipc_socket_dir = '%[3]s'
pid_file_name = '%[3]s/pgpool.pid'
logdir = '%[3]s'
pool_passwd = ''
num_init_children = 16
sr_check_period = 0
memory_cache_enabled = on
memqcache_oiddir = '%[3]s/oids'
`
)

// configure writes a peer's configuration, for a free port in front of upstream.
func (r *rig) configure(name, format string, upstream harness.Endpoint) (e harness.Endpoint, path string, err error) {
	dir, err := r.tempDir()
	if err != nil {
		return e, "", err
	}
	addr, err := harness.FreeAddr()
	if err != nil {
		return e, "", err
	}
	path = filepath.Join(dir, name)
	err = os.WriteFile(path, fmt.Appendf(nil, format, port(addr), port(upstream.Addr), dir), 0o600)
	return upstream.At(addr), path, errors.Join(err, os.Chmod(path, 0o644))
}

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr) // It came from a listener.
	return port
}

func (r *rig) startPgBouncer(ctx context.Context, upstream harness.Endpoint) (harness.Endpoint, error) {
	return r.startPgBouncerWith(ctx, upstream, pgbouncerConfig)
}

func (r *rig) startPgBouncerWith(ctx context.Context, upstream harness.Endpoint, config string) (harness.Endpoint, error) {
	bouncer, err := harness.StartPgBouncer(ctx, upstream, config)
	if errors.Is(err, harness.ErrNoPgBouncer) {
		return harness.Endpoint{}, fmt.Errorf("pgbouncer is %w (apt-get install pgbouncer)", errNotInstalled)
	} else if err != nil {
		return harness.Endpoint{}, err
	}
	r.recordVersion(ctx, "PgBouncer", bouncer.Program)
	r.onClose(bouncer.Close)
	return bouncer.Endpoint, nil
}

func (r *rig) startPgpool(ctx context.Context, upstream harness.Endpoint) (e harness.Endpoint, err error) {
	program, err := findProgram("pgpool", "pgpool2")
	if err != nil {
		return e, err
	}
	r.recordVersion(ctx, "Pgpool-II", program)
	e, config, err := r.configure("pgpool.conf", pgpoolConfig, upstream)
	if err != nil {
		return e, err
	}
	return e, r.serve(ctx, e, program, "--dont-detach", "--config-file", config, "--pcp-file", os.DevNull)
}

func (r *rig) startByteCopy(ctx context.Context, upstream harness.Endpoint) (e harness.Endpoint, err error) {
	dir, err := r.tempDir()
	if err != nil {
		return e, err
	}
	program := filepath.Join(dir, "bytecopy")
	if _, err := output(exec.CommandContext(ctx, "go", "build", "-o", program, "github.com/catproxy/catproxy/tests/bench/bytecopy")); err != nil {
		return e, err
	}
	addr, err := harness.FreeAddr()
	if err != nil {
		return e, err
	}
	return upstream.At(addr), r.serve(ctx, upstream.At(addr), program, addr, upstream.Addr)
}

// leftOut reports whether err is for a missing peer, and if so notes it.
func (r *rig) leftOut(err error) bool {
	if !errors.Is(err, errNotInstalled) {
		return false
	}
	r.progress("left out: %v", err)
	r.report.note(fmt.Sprintf("Left out: %v.", err))
	return true
}

// cachedByPgpool doubts a run that Pgpool-II did not serve from its cache.
func (run runner) cachedByPgpool(pgpool harness.Endpoint) runner {
	return func(ctx context.Context) (sample, error) {
		before, err := pgpoolHits(ctx, pgpool)
		if err != nil {
			return sample{}, err
		}
		s, err := run(ctx)
		if err != nil {
			return s, err
		}
		after, err := pgpoolHits(ctx, pgpool)
		if hits := after - before; float64(hits) < warmShare*float64(len(s.latencies)) {
			s.doubt = fmt.Sprintf("its cache served only %d of %d queries", hits, len(s.latencies))
		}
		return s, err
	}
}

func pgpoolHits(ctx context.Context, pgpool harness.Endpoint) (hits int, err error) {
	client, err := pgpool.Dial(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	replies, err := client.Query("SHOW pool_cache")
	if err != nil {
		return 0, err
	}
	if len(replies.Rows()) == 0 {
		return 0, fmt.Errorf("SHOW pool_cache gave no row:\n%v", replies)
	}
	return strconv.Atoi(replies.Rows()[0][0])
}
