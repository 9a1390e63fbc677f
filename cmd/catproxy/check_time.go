package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
)

const (
	timeFlag = "--time"
	// directPatience is how long the direct reads may take together.
	directPatience = 5 * time.Minute
)

// timeReads runs the reads that the check has rehearsed as a client would without catproxy, and
// says what to expect. Each line is written as soon as it is known.
func timeReads(ctx context.Context, conn *pgconn.PgConn, can catalog.Abilities, stdout io.Writer) error {
	say := func(name, text string) {
		var r report
		r.add(name, text)
		_, _ = io.WriteString(stdout, r.String()) // The report before it has shown that stdout works.
	}
	if !can.Lake {
		say("expect", "catproxy can spare this login no scan, so there is nothing to time.")
		return nil
	}
	say("timing", "Now reading directly. Each read scans the lake's statistics, which can take a minute on a large one.")
	var slowest, own time.Duration
	for _, read := range []struct {
		name, sql string
		own       catalog.Rehearsal
	}{{"existence", catalog.ExistenceCheck, can.Existence}, {"listing", catalog.TableListing, can.Listing}} {
		began := time.Now()
		if err := conn.Exec(ctx, runner.ForTiming.Comment()+read.sql).Close(); err != nil {
			return fmt.Errorf("the direct %s read has failed: %w", read.name, err)
		}
		direct, way := time.Since(began), "catproxy forwards it"
		if read.own.Took > 0 {
			way = rounded(read.own.Took) + " catproxy's way"
		}
		say(read.name, rounded(direct)+" directly, "+way)
		slowest, own = max(slowest, direct), max(own, read.own.Took)
	}
	say("expect", expectation(can, slowest, own))
	return nil
}

func rounded(d time.Duration) string { return d.Round(time.Millisecond).String() }

// expectation compares the slowest reads of each kind, as only the first scan after a write is slow.
func expectation(can catalog.Abilities, direct, own time.Duration) string {
	const worthwhile = 2
	switch {
	case can.Listing.NotLight == reason.SmallLake:
		return "Little gain: this lake is so small that catproxy forwards most first reads, and only caches repeated ones."
	case own == 0:
		return "Only repeated reads gain, since catproxy cannot spare this login's first ones their scan."
	case direct < worthwhile*own:
		return "Little gain on first reads as the lake is now, but repeated ones come from the cache; a scan is slower just after a write."
	}
	return fmt.Sprintf("A first read of table names takes about %s in place of %s (%.0f times faster), and a repeated one next to nothing.",
		rounded(own), rounded(direct), direct.Seconds()/own.Seconds())
}
