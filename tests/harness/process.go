package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Process is a child process whose output is kept.
type Process struct {
	cmd    *exec.Cmd
	output output
	exited chan struct{}
}

// output collects what a process writes and wakes those who wait for more.
type output struct {
	mu    sync.Mutex
	text  strings.Builder
	grown chan struct{} // closed and replaced by each write
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.grown)
	o.grown = make(chan struct{})
	return o.text.Write(p)
}

func (o *output) snapshot() (string, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String(), o.grown
}

func startProcess(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	p.output.grown = make(chan struct{})
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.output, &p.output, Timeout
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Wait reports the exit code.
	}()
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed once the process has ended and its log is complete.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Log returns what the process has written to stdout and stderr so far.
func (p *Process) Log() string {
	text, _ := p.output.snapshot()
	return text
}

// WaitForLog returns the first complete line of the log that contains text,
// waiting for one if need be.
func (p *Process) WaitForLog(ctx context.Context, text string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	for exited := false; ; {
		log, grown := p.output.snapshot()
		for line := range strings.Lines(log) {
			if complete, ok := strings.CutSuffix(line, "\n"); ok && strings.Contains(complete, text) {
				return complete, nil
			}
		}
		if exited {
			return "", fmt.Errorf("%s ended (%v) without logging %q:\n%s", p.name(), p.cmd.ProcessState, text, log)
		}
		select {
		case <-grown:
		case <-p.exited:
			exited = true
		case <-ctx.Done():
			return "", fmt.Errorf("wait for %s to log %q: %w\n%s", p.name(), text, ctx.Err(), log)
		}
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(sig os.Signal) error {
	if err := p.cmd.Process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// Wait waits for the process to end and returns its exit code, which is -1 if a
// signal ended it. A process that outlasts Timeout is killed, with an error.
func (p *Process) Wait() (int, error) {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(Timeout):
		err := p.Signal(os.Kill)
		<-p.exited
		return -1, errors.Join(fmt.Errorf("%s did not end within %v", p.name(), Timeout), err)
	}
}

// end sends a signal and waits.
func (p *Process) end(sig os.Signal) (int, error) {
	if err := p.Signal(sig); err != nil {
		return -1, err
	}
	return p.Wait()
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }
