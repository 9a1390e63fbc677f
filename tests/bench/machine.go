package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/catproxy/catproxy/tests/harness"
)

// describeMachine records what the figures depend on, as far as it can be found.
func (r *rig) describeMachine(ctx context.Context) {
	r.report.fact("Date", time.Now().UTC().Format(time.DateOnly))
	r.report.fact("Processor", strings.TrimSpace(fmt.Sprintf("%d × %s %s", runtime.NumCPU(), runtime.GOARCH, procField("cpuinfo", "model name"))))
	if kib, err := humanize.ParseBytes(strings.Replace(procField("meminfo", "MemTotal"), "kB", "KiB", 1)); err == nil {
		r.report.fact("Memory", humanize.IBytes(kib))
	}
	if system, err := output(exec.CommandContext(ctx, "uname", "-sr")); err == nil {
		r.report.fact("System", system+", "+runtime.Version())
	}
	r.report.fact("Rounds", fmt.Sprintf("%d, with pgbench in slices of %v", r.Rounds, r.Duration))
	if r.Quick {
		r.report.note("This was a quick run, on less data than the targets are meant for.")
	}

	r.progress("building catproxy")
	if binary, err := harness.Binary(ctx); err == nil { // The first workload reports an error.
		r.recordVersion(ctx, "catproxy", binary)
	}
	if settings := slices.Concat(r.Env, r.Flags); len(settings) > 0 {
		r.report.fact("catproxy's settings", "`"+strings.Join(settings, " ")+"`")
	}
	if pgbench, err := findProgram("pgbench", "postgresql"); err == nil {
		r.recordVersion(ctx, "pgbench", pgbench)
	}
}

func (r *rig) recordVersion(ctx context.Context, name, program string) {
	if out, err := output(exec.CommandContext(ctx, program, "--version")); err == nil {
		line, _, _ := strings.Cut(out, "\n")
		r.report.fact(name, line)
	}
}

// procField returns "" on a system without /proc.
func procField(file, name string) string {
	text, _ := os.ReadFile("/proc/" + file)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
