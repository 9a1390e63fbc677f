package bench

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	// Before version 14 there are two rates, of which the first includes connecting.
	rateLine   = regexp.MustCompile(`(?m)^tps = ([0-9.]+) \((?:without initial|including reconnection|excluding connections)`)
	failedLine = regexp.MustCompile(`(?m)^number of failed transactions: [1-9].*`)
)

// parseRate returns the transactions a second in pgbench's summary.
func parseRate(summary string) (float64, error) {
	if line := failedLine.FindString(summary); line != "" {
		return 0, errors.New("pgbench: " + line)
	}
	match := rateLine.FindStringSubmatch(summary)
	if match == nil {
		return 0, fmt.Errorf("pgbench printed no rate:\n%s", summary)
	}
	return strconv.ParseFloat(match[1], 64)
}

// A transactionLog is what pgbench --log writes.
type transactionLog struct {
	latencies []float64 // in milliseconds
	ends      []int64   // in microseconds
}

// parseLog reads lines of client, number, latency, script, and the second and
// microsecond of the end.
func parseLog(text string) (log transactionLog, err error) {
	for line := range strings.Lines(text) {
		var n [6]int64
		fields := strings.Fields(line)
		for i := 0; i < min(len(n), len(fields)) && err == nil; i++ {
			n[i], err = strconv.ParseInt(fields[i], 10, 64)
		}
		if err != nil || len(fields) < len(n) {
			return log, fmt.Errorf("pgbench logged %q", line)
		}
		log.latencies = append(log.latencies, float64(n[2])/1000)
		log.ends = append(log.ends, n[4]*1e6+n[5])
	}
	if len(log.ends) == 0 {
		return log, errors.New("pgbench finished no transaction")
	}
	return log, nil
}

// intervals returns the milliseconds from each end to the next. For a single
// client those are its latencies with the time to connect, which pgbench leaves out.
func (log transactionLog) intervals() []float64 {
	var intervals []float64
	for i := 1; i < len(log.ends); i++ {
		intervals = append(intervals, float64(log.ends[i]-log.ends[i-1])/1000)
	}
	return intervals
}
