package bench

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/catproxy/catproxy/tests/harness"
)

//go:embed scripts/*.sql
var scripts embed.FS

// pgbench's query modes.
const (
	simple   = "simple"
	extended = "extended"
	prepared = "prepared"
)

// A load is one way to run pgbench.
type load struct {
	builtin, script string // one of the two
	mode            string
	clients         int
	// transactions is how many each client runs. By default they are as many as fill a slice.
	transactions int
	// reconnect opens a connection for each transaction.
	reconnect bool
}

// catalogScript returns the variant of a catalog script that suits mode.
func catalogScript(name, mode string) string {
	if mode == simple {
		return name + "-simple.sql"
	}
	return name + ".sql"
}

func (l load) args() []string {
	schema, table := harness.FillName(0)
	args := []string{
		"--no-vacuum", "--log", "--protocol", l.mode, "--define", "schema=" + schema, "--define", "table=" + table,
		"--client", strconv.Itoa(l.clients), "--jobs", strconv.Itoa(min(l.clients, runtime.NumCPU())),
	}
	if l.script != "" {
		args = append(args, "--file", "-")
	} else {
		args = append(args, "--builtin", l.builtin)
	}
	if l.reconnect {
		args = append(args, "--connect")
	}
	return append(args, "--transactions", strconv.Itoa(l.transactions))
}

// pgbench measures transactions a second, in one slice. pgbench's clock counts only
// whole seconds, so each run gets the transactions that the one before says will fit.
func (r *rig) pgbench(e harness.Endpoint, l load) runner {
	const fewest = 20 // for each client
	if l.transactions > 0 {
		return func(ctx context.Context) (sample, error) { return runPgbench(ctx, e, l) }
	}
	slice := func(ctx context.Context) (sample, error) {
		l.transactions = max(l.transactions, fewest)
		s, err := runPgbench(ctx, e, l)
		// A few transactions can give a wild rate, so their number grows by steps.
		l.transactions = int(min(s.value*r.Duration.Seconds()/float64(l.clients), 50*float64(l.transactions)))
		return s, err
	}
	return func(ctx context.Context) (sample, error) {
		if l.transactions == 0 {
			if _, err := slice(ctx); err != nil {
				return sample{}, err
			}
		}
		return slice(ctx)
	}
}

func runPgbench(ctx context.Context, e harness.Endpoint, l load) (s sample, err error) {
	dir, err := os.MkdirTemp("", "catproxy-pgbench-")
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	cmd, err := pgbenchCommand(ctx, e, l.args()...)
	if err != nil {
		return s, err
	}
	if cmd.Dir = dir; l.script != "" {
		if cmd.Stdin, err = scripts.Open("scripts/" + l.script); err != nil {
			return s, err
		}
	}
	if _, err := output(cmd); err != nil {
		return s, err
	}
	log, err := readLogs(dir)
	if err != nil {
		return s, err
	}
	if s.value, s.latencies = log.steadyRate(), log.latencies; l.reconnect {
		s.latencies = log.intervals()
	}
	return s, nil
}

// byLatency replaces a run's figure by its median latency.
func (run runner) byLatency() runner {
	return func(ctx context.Context) (sample, error) {
		s, err := run(ctx)
		s.value = median(s.latencies)
		return s, err
	}
}

func pgbenchCommand(ctx context.Context, e harness.Endpoint, args ...string) (*exec.Cmd, error) {
	path, err := findProgram("pgbench", "postgresql")
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, append(args, e.As(e.User, "").DSN())...)
	cmd.Env = append(os.Environ(), "LC_ALL=C", "PGPASSWORD="+e.Password, "PGGSSENCMODE=disable")
	return cmd, nil
}

// readLogs reads the log of each of pgbench's threads.
func readLogs(dir string) (transactionLog, error) {
	files, err := os.ReadDir(dir)
	var text []byte
	for _, file := range files {
		part, readErr := os.ReadFile(filepath.Join(dir, file.Name()))
		text, err = append(text, part...), errors.Join(err, readErr)
	}
	if err != nil {
		return transactionLog{}, err
	}
	return parseLog(string(text))
}

// output runs a command, and makes what it said part of any error.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if out = bytes.TrimSpace(out); err != nil {
		return "", fmt.Errorf("%s: %w\n%.2000s", filepath.Base(cmd.Path), err, out)
	}
	return string(out), nil
}
