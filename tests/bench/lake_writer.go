package bench

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// write runs statements on the writer's connection, which does not pass through catproxy.
func (l *lake) write(ctx context.Context, statements ...string) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return execute(ctx, l.writer, statements...)
}

// insert commits a data file, which makes DuckLake discard its statistics. It has
// too many rows to be inlined in the metadata.
func (l *lake) insert(ctx context.Context) error {
	return l.write(ctx, "INSERT INTO "+scratch+".written SELECT * FROM generate_series(1, 1000)")
}

// changeOtherTable creates a table that nothing reads, or drops it again.
func (l *lake) changeOtherTable(ctx context.Context) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	statements := [...]string{"CREATE TABLE " + scratch + ".staging (n bigint)", "DROP TABLE " + scratch + ".staging"}
	if err := execute(ctx, l.writer, statements[l.changes%len(statements)]); err != nil {
		return err
	}
	l.changes++
	return nil
}

const writeEvery = 500 * time.Millisecond

// whileWriting calls do while another connection inserts, at most once for each
// batch. Else a slow sink could lose every race to commit, and never finish.
func (l *lake) whileWriting(ctx context.Context, do func() error) error {
	var seen int64
	return meanwhile(writeEvery, func() error {
		if l.batches.Load() == seen {
			return nil
		}
		seen = l.batches.Load()
		return l.insert(ctx)
	}, do)
}

// meanwhile calls write every period until do returns.
func meanwhile(period time.Duration, write, do func() error) error {
	stop, failed := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(failed)
		for tick := time.Tick(period); ; {
			select {
			case <-stop:
				return
			case <-tick:
			}
			if err := write(); err != nil {
				failed <- fmt.Errorf("concurrent writer: %w", err)
				return
			}
		}
	}()
	err := do()
	close(stop)
	return errors.Join(err, <-failed)
}
