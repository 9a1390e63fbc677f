package outcome

import "time"

// This file has what the operator's figures need in order to say what a read would have cost without catproxy.

// A ScanKind says how much work a scan has to do. A DuckDB instance keeps the tables' statistics from one scan
// to the next, until any rows of the lake change.
type ScanKind uint8

const (
	// RepeatedScan finds the statistics at hand.
	RepeatedScan ScanKind = iota
	// ColdScan has to fetch them anew.
	ColdScan
	// WritersScan is a cold scan on a connection that has written since its last one.
	WritersScan
	// UnknownScan is the first of a lake, for which nothing says what its worker has done before.
	UnknownScan
)

// A ScanTiming says how long a scan takes on one lake. The zero value stands for a lake that has not been timed.
type ScanTiming struct {
	// Cold is 0 until a scan has been timed that surely had to fetch the statistics.
	Cold time.Duration
	// Repeated is the time of a scan right after another. On a lake that is written to all the time, that is cold too.
	Repeated time.Duration
	// Light is the time of a whole trivial read over the light source, with catproxy's checks.
	Light time.Duration
	// Source and SourceOverColumns are the times of just such a read's statement, over each kind of light source.
	Source, SourceOverColumns time.Duration
	// FetchesAtOnce is what [FetchesAtOnce] says of the cold scan.
	FetchesAtOnce bool
}

// FetchesAtOnce reports whether a cold scan of some tables was too quick for one query for each. Such a build of
// DuckLake also fetches all statistics to commit a write, unless a scan has done so. So if a client that writes is
// spared a cold scan, its next COMMIT does the fetching, and it saves only what a repeated scan takes.
func FetchesAtOnce(cold time.Duration, tables int) bool {
	// DuckLake always takes longer than this to query one table's statistics.
	const quickestQuery = 500 * time.Microsecond
	return cold > 0 && cold < time.Duration(tables)*quickestQuery
}

// Of returns how much time it saves to avoid some kind of scan, and whether that is known.
func (t *ScanTiming) Of(kind ScanKind) (time.Duration, bool) {
	switch {
	case kind == WritersScan && t.FetchesAtOnce:
		return t.Repeated, true
	case kind == ColdScan, kind == WritersScan, kind == UnknownScan && t.Cold > 0:
		return t.Cold, t.Cold > 0
	}
	return t.Repeated, t.Repeated > 0
}

// Circumstances are what a read has in common with the same read sent directly.
type Circumstances struct {
	// ScanKind is set for a read that scans if it is sent directly.
	ScanKind ScanKind
	// Tables is set for such a read too. It is the number of the lake's tables, or 0 if that is not known.
	Tables int
	// Reruns is how often duckgres would run such a read again, only to learn its columns. Each is a repeated scan.
	Reruns int
	// Reloading is how long a statement of catproxy's has waited for DuckLake to load its catalog, or for
	// duckgres to start a worker. The direct read would have waited instead.
	Reloading time.Duration
	// OverLight is how long the statement has run over the light source, if it has.
	OverLight time.Duration
	// IsOverColumns says which kind of light source that was.
	IsOverColumns bool
}

// Avoidable returns how much of a direct read's time the client saves if catproxy answers that read.
func (c *Circumstances) Avoidable(direct time.Duration) time.Duration {
	if c.ScanKind == WritersScan && FetchesAtOnce(direct, c.Tables) {
		// The client's next COMMIT would fetch the statistics. That takes about as long as one run of the read.
		runs := 1 + c.Reruns
		fetching := direct / time.Duration(runs+1)
		return direct - fetching
	}
	return direct
}
