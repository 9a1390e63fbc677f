package bench

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// insert commits a data file, which makes DuckLake discard its statistics. It has
// too many rows to be inlined in the metadata.
func (l *lake) insert(ctx context.Context) error {
	return execute(ctx, l.writer, "INSERT INTO "+scratch+".written SELECT * FROM generate_series(1, 1000)")
}

const writeEvery = 500 * time.Millisecond

// whileWriting calls do while another connection inserts, at most once for each
// batch. Else a slow sink could lose every race to commit, and never finish.
func (l *lake) whileWriting(ctx context.Context, do func() error) error {
	stop, failed := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(failed)
		var seen int64
		for tick := time.Tick(writeEvery); ; {
			select {
			case <-stop:
				return
			case <-tick:
			}
			if l.batches.Load() == seen {
				continue
			}
			seen = l.batches.Load()
			if err := l.insert(ctx); err != nil {
				failed <- fmt.Errorf("concurrent writer: %w", err)
				return
			}
		}
	}()
	err := do()
	close(stop)
	return errors.Join(err, <-failed)
}
