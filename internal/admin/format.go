package admin

import (
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/catproxy/catproxy/internal/stats"
)

type timeUnit struct {
	name string
	size stats.Seconds
}

var timeUnits = []timeUnit{
	{name: "d", size: 86400},
	{name: "h", size: 3600},
	{name: "min", size: 60},
	{name: "s", size: 1},
	{name: "ms", size: 1e-3},
	{name: "µs", size: 1e-6},
}

// unitFor returns the largest unit that s fills.
func unitFor(s stats.Seconds) timeUnit {
	for _, unit := range timeUnits {
		if s >= unit.size {
			return unit
		}
	}
	return timeUnits[len(timeUnits)-1]
}

func formatSeconds(s stats.Seconds) string {
	if s == 0 {
		return "0 s"
	}
	unit := unitFor(s)
	n := float64(s / unit.size)
	if n >= 100 {
		n = math.Round(n)
	}
	return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64) + " " + unit.name
}

func formatSpan(d time.Duration) string { return formatSeconds(stats.Seconds(d.Seconds())) }

// formatSince returns the time since t, in whole seconds and at least one.
func formatSince(t time.Time) string {
	return formatSpan(max(time.Since(t).Round(time.Second), time.Second))
}

// formatPercent rounds down, so that 100% means all.
func formatPercent(share float64) string {
	const slack = 1e-9 // 0.29 is a little less than that in binary
	return strconv.FormatFloat(math.Floor(share*1000+slack)/10, 'f', -1, 64) + "%"
}

func formatCount(n uint64) string { return humanize.Comma(int64(n)) }

// formatAmount returns a count with its noun, which must have a regular plural.
func formatAmount(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return formatCount(n) + " " + noun
}

// formatAddress words the address of a listener, whose host may stand for all of the machine's.
func formatAddress(address string) string {
	parsed, err := netip.ParseAddrPort(address)
	if err == nil && parsed.Addr().IsUnspecified() {
		return fmt.Sprintf("port %d of any interface", parsed.Port())
	}
	return address
}

func formatBytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
