package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
)

// directPatience is how long the direct reads may take together.
const directPatience = 5 * time.Minute

// timeReads runs an existence check and a listing directly, as a client would without catproxy. It compares their
// times with those of catproxy's own ways, and says what to expect. Each line is written as soon as it is known.
func timeReads(ctx context.Context, conn *pgconn.PgConn, can catalog.Checked, stdout io.Writer) error {
	say := func(name, text string) {
		var r report
		r.add(name, text)
		_, _ = io.WriteString(stdout, r.String()) // The report before it has shown that stdout works.
	}
	if !can.SeesLake {
		say("expect", "catproxy can spare this login no scan, so there is nothing to time.")
		return nil
	}
	say("timing", "Now reading directly. Each read scans the lake's statistics, "+
		"which can take a minute on a large one.")
	var directTimes []time.Duration
	for _, read := range []struct {
		name, sql, how string
		own            catalog.Rehearsal
	}{
		{"existence", catalog.ExistenceCheck, "directly", can.Existence},
		{"listing", catalog.TableListing, "directly with the statistics at hand from that scan", can.Listing},
	} {
		began := time.Now()
		if err := conn.Exec(ctx, runner.ForTiming.Comment()+read.sql).Close(); err != nil {
			return fmt.Errorf("the direct %s read has failed: %w", read.name, err)
		}
		direct := time.Since(began)
		way := "catproxy forwards it"
		if read.own.Took > 0 {
			way = rounded(read.own.Took) + " catproxy's way"
		}
		say(read.name, rounded(direct)+" "+read.how+", "+way)
		directTimes = append(directTimes, direct)
	}
	// Standalone duckgres gives this connection a new DuckDB, so there the first scan is always cold.
	if can.HasWorkers && directTimes[0] < 2*directTimes[1] {
		say("doubt", "The first scan took less than twice as long as the second, so it may not have been cold. "+
			"Unless the lake has just been written to, write a row to any table and run this again.")
	}
	say("expect", expectation(can, slices.Max(directTimes)))
	return nil
}

func rounded(d time.Duration) string { return d.Round(time.Millisecond).String() }

// expectation says how much the login would gain from catproxy. scan is the time of the slower direct read, because
// only the first scan after a write is slow.
func expectation(can catalog.Checked, scan time.Duration) string {
	const worthwhile = 2
	existence := can.Existence.Took
	listing := cmp.Or(can.Listing.Took, scan)
	switch {
	case can.Listing.WhyScanned == reason.SmallLake:
		return "Little gain: this lake is so small that catproxy forwards most first reads, " +
			"and only caches repeated ones."
	case existence == 0:
		return "Only repeated reads gain, since catproxy cannot spare this login's first ones their scan."
	case scan < worthwhile*existence:
		return "Little gain on first reads, unless scans are slower after a write than now, " +
			"but repeated reads come from the cache."
	default:
		return fmt.Sprintf("A gain: in place of a scan of %s, a first existence check takes about %s, "+
			"a first listing %s, and a repeated read next to nothing.",
			rounded(scan), rounded(existence), rounded(listing))
	}
}
