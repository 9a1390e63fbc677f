package bench

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A transactionLog is what pgbench --log writes.
type transactionLog struct {
	latencies []float64 // in milliseconds
	ends      []int64   // in microseconds
}

// parseLog reads lines of client, number, latency, script, and the second and
// microsecond of the end. A transaction that failed has no latency, which is an error.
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

// steadyRate returns transactions a second, without the first and the last tenth of
// them. In those, new backends are still cold, or some clients have already finished.
func (log transactionLog) steadyRate() float64 {
	ends := slices.Sorted(slices.Values(log.ends))
	ends = ends[len(ends)/10 : len(ends)-len(ends)/10]
	return 1e6 * float64(len(ends)-1) / float64(ends[len(ends)-1]-ends[0])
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
