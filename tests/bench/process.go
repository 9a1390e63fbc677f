package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
)

var errNotInstalled = errors.New("not installed")

// findProgram also looks where an ordinary user's PATH does not.
func findProgram(name, debianPackage string) (string, error) {
	candidates := []string{name, filepath.Join("/usr/sbin", name)}
	if dir, err := harness.PostgresBin(); err == nil {
		candidates = append(candidates, filepath.Join(dir, name))
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is %w (apt-get install %s)", name, errNotInstalled, debianPackage)
}

// serve runs a peer until the rig closes, and waits until it relays to e.
func (r *rig) serve(ctx context.Context, e harness.Endpoint, path string, args ...string) error {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var log bytes.Buffer // read only after the process has ended
	cmd := exec.CommandContext(life, path, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, 5*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := cmd.Start(); err != nil {
		end()
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // It is expected to end by a signal.
	}()
	r.onClose(func() error { end(); <-exited; return nil })

	ctx, cancel := context.WithTimeout(ctx, harness.Timeout)
	defer cancel()
	for retry := time.Tick(20 * time.Millisecond); ; {
		err := e.Exec(ctx, "SELECT 1")
		if err == nil {
			return nil
		}
		select {
		case <-retry:
			continue
		case <-exited:
		case <-ctx.Done():
		}
		end()
		<-exited
		return fmt.Errorf("start %s: %w\n%s", filepath.Base(path), err, &log)
	}
}
