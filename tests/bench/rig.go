package bench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// A rig holds what the workloads share. It starts each server on first use.
type rig struct {
	Options
	began    time.Time
	workload string
	report   *Report
	closers  []func() error

	dir      lazy[string]
	cluster  lazy[*cluster]
	routes   lazy[[]route]
	duckLake lazy[*lake]
}

// A lazy value is made once, even if that fails.
type lazy[T any] struct {
	done  bool
	value T
	err   error
}

func (l *lazy[T]) get(create func() (T, error)) (T, error) {
	if !l.done {
		l.done = true
		l.value, l.err = create()
	}
	return l.value, l.err
}

func (r *rig) progress(format string, args ...any) {
	elapsed := int(time.Since(r.began).Seconds())
	_, _ = fmt.Fprintf(r.Progress, "%2d:%02d %-9s %s\n", elapsed/60, elapsed%60, r.workload, fmt.Sprintf(format, args...))
}

// size returns the full size, or the quick one.
func (r *rig) size(full, quick int) int {
	if r.Quick {
		return quick
	}
	return full
}

// tables is the size of an ordinary catalog.
func (r *rig) tables() int { return cmp.Or(r.Tables, r.size(3173, 200)) }

func (r *rig) tempDir() (string, error) {
	return r.dir.get(func() (string, error) {
		dir, err := os.MkdirTemp("", "catproxy-bench-")
		if err != nil {
			return "", err
		}
		r.onClose(func() error { return os.RemoveAll(dir) })
		return dir, os.Chmod(dir, 0o711) // PgBouncer may run as another user.
	})
}

func (r *rig) onClose(release func() error) { r.closers = append(r.closers, release) }

func (r *rig) close() (err error) {
	for _, release := range slices.Backward(r.closers) {
		err = errors.Join(err, release())
	}
	return err
}
