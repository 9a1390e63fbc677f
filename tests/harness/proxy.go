package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// BinaryEnv names a catproxy binary to use instead of building one.
const BinaryEnv = "CATPROXY_TEST_BINARY"

var build struct {
	once sync.Once
	dir  string
	path string
	err  error
}

// Binary builds catproxy on the first call and returns its path. The binary has
// the race detector if the caller has. Cleanup removes it.
func Binary(ctx context.Context) (string, error) {
	build.once.Do(func() {
		if build.path = os.Getenv(BinaryEnv); build.path != "" {
			return
		}
		if build.dir, build.err = os.MkdirTemp("", "catproxy-binary-"); build.err != nil {
			return
		}
		build.path = filepath.Join(build.dir, "catproxy")
		cmd := exec.CommandContext(context.WithoutCancel(ctx), "go", "build", fmt.Sprint("-race=", raceDetector),
			"-o", build.path, "github.com/catproxy/catproxy/cmd/catproxy")
		if out, err := cmd.CombinedOutput(); err != nil {
			build.err = fmt.Errorf("build catproxy: %w\n%s", err, out)
		}
	})
	return build.path, build.err
}

// RunBinary starts catproxy with exactly the given arguments and does not wait
// for it. env adds to an environment from which CATPROXY_ variables are removed.
func RunBinary(ctx context.Context, env []string, args ...string) (*Process, error) {
	path, err := Binary(ctx)
	if err != nil {
		return nil, err
	}
	return RunOtherBinary(path, env, args...)
}

// RunOtherBinary is RunBinary for the catproxy at path, such as an earlier release.
func RunOtherBinary(path string, env []string, args ...string) (*Process, error) {
	cmd := exec.Command(path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CATPROXY_") })
	// By default a binary with the race detector sleeps for a second on exit.
	cmd.Env = append(append(cmd.Env, "GORACE=atexit_sleep_ms=0"), env...)
	return startProcess(cmd)
}

// Proxy is a running catproxy. Its endpoint is the upstream's login at the
// proxy's address.
type Proxy struct {
	Endpoint
	*Process
	AdminAddr string
}

// StartProxy starts catproxy in front of upstream and waits until it listens.
// flags come last, so they can override the harness's own.
func StartProxy(ctx context.Context, upstream Endpoint, flags ...string) (*Proxy, error) {
	process, err := RunBinary(ctx, nil, append([]string{
		"--upstream", upstream.UpstreamDSN(), "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--log-format", "json",
	}, flags...)...)
	if err != nil {
		return nil, err
	}
	var listening struct{ Listen, Admin string }
	line, err := process.WaitForLog(ctx, `"msg":"listening"`)
	if err == nil {
		err = json.Unmarshal([]byte(line), &listening)
	}
	if err != nil {
		_, killErr := process.end(os.Kill)
		return nil, errors.Join(err, killErr)
	}
	upstream.PlainCancel = false // catproxy takes cancel requests either way.
	return &Proxy{Endpoint: upstream.At(listening.Listen), Process: process, AdminAddr: listening.Admin}, nil
}

// Stop sends SIGTERM and waits. An exit code other than 0 is an error.
func (p *Proxy) Stop() error {
	code, err := p.end(syscall.SIGTERM)
	if err == nil && code != 0 {
		err = fmt.Errorf("catproxy ended with %v", p.cmd.ProcessState)
	}
	return err
}

// Kill ends the process at once.
func (p *Proxy) Kill() error {
	_, err := p.end(os.Kill)
	return err
}
