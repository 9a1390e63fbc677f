package bench

import (
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
)

// A unit is what a comparison's figures are in.
type unit string

const (
	perSecond unit = "/s"
	megabytes unit = " MB/s"
	millis    unit = " ms"
	kilobytes unit = " KB"
	percent   unit = "%"
)

func (u unit) higherIsBetter() bool { return u == perSecond || u == megabytes || u == percent }

// format returns "" for NaN.
func (u unit) format(v float64) string {
	switch {
	case math.IsNaN(v):
		return ""
	case u == millis && v >= 1000:
		return number(v/1000) + " s"
	}
	return number(v) + string(u)
}

// number keeps three significant digits, or all before the point.
func number(v float64) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return ""
	}
	if math.Abs(v) >= 100 || v == 0 {
		return humanize.Comma(int64(math.Round(v)))
	}
	return strconv.FormatFloat(v, 'f', min(2-int(math.Floor(math.Log10(math.Abs(v)))), 4), 64)
}

func count(n int) string { return humanize.Comma(int64(n)) }
