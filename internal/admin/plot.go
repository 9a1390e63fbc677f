package admin

import (
	"fmt"
	"math"
	"strings"

	"github.com/catproxy/catproxy/internal/stats"
)

// maxSteps is the most intervals that a plot shows. More would be noise at its size.
const maxSteps = 60

// A plot is a line in a box of 100 by 100 units, which the page stretches. The zero value has nothing to show.
type plot struct {
	Line, Area  string // SVG path data
	Top, Middle string // labels of the vertical axis, which starts at 0
	Since       string // how long ago the left edge was
}

// A point is the value y, from 0 to 1, at the time of a sample.
type point struct {
	sample stats.Sample
	y      float64
}

// hitRatePlot shows the hit rate of each interval. One without reads has no rate, and the line passes over it.
func hitRatePlot(history []stats.Sample) plot {
	samples := thin(history)
	var points []point
	for i := 1; i < len(samples); i++ {
		from, to := samples[i-1], samples[i]
		if to.Reads == from.Reads {
			continue
		}
		rate := float64(to.Hits-from.Hits) / float64(to.Reads-from.Reads)
		if points == nil {
			points = append(points, point{from, rate})
		}
		points = append(points, point{to, rate})
	}
	return draw(samples, points, "100%", "50%")
}

// savedPlot shows the time saved, or in shadow mode the time that would have been, since the history began.
func savedPlot(history []stats.Sample, shadow bool) plot {
	saved := func(s stats.Sample) stats.Seconds {
		if shadow {
			return s.WouldSave - history[0].WouldSave
		}
		return s.Saved - history[0].Saved
	}
	total := saved(history[len(history)-1])
	if total == 0 {
		return plot{}
	}
	top := roundUp(total)
	samples := thin(history)
	points := make([]point, len(samples))
	for i, s := range samples {
		points[i] = point{s, float64(saved(s) / top)}
	}
	return draw(samples, points, formatSeconds(top), formatSeconds(top/2))
}

// thin keeps at most maxSteps+1 evenly spaced samples, the first and the last among them. Samples are totals, so
// dropping some loses detail but no reads.
func thin(history []stats.Sample) []stats.Sample {
	last := len(history) - 1
	if last <= maxSteps {
		return history
	}
	samples := make([]stats.Sample, maxSteps+1)
	for i := range samples {
		samples[i] = history[i*last/maxSteps]
	}
	return samples
}

func draw(samples []stats.Sample, points []point, top, middle string) plot {
	start := samples[0].At
	span := samples[len(samples)-1].At.Sub(start)
	if len(points) < 2 || span <= 0 {
		return plot{}
	}
	x := func(p point) float64 { return 100 * p.sample.At.Sub(start).Seconds() / span.Seconds() }
	pairs := make([]string, len(points))
	for i, p := range points {
		pairs[i] = fmt.Sprintf("%.1f,%.1f", x(p), 100*(1-p.y))
	}
	line := "M" + strings.Join(pairs, " L")
	return plot{
		Line: line,
		Area: fmt.Sprintf("%s V100 H%.1f Z", line, x(points[0])),
		Top:  top, Middle: middle,
		Since: formatSpan(span),
	}
}

// roundUp returns a value of at least s that is round in the unit that it will be shown in, as is its half.
func roundUp(s stats.Seconds) stats.Seconds {
	unit := unitFor(s).size
	n := float64(s / unit)
	magnitude := math.Pow(10, math.Floor(math.Log10(n)))
	for _, step := range []float64{1, 2, 3, 4, 6, 8} {
		if step*magnitude >= n {
			return stats.Seconds(step*magnitude) * unit
		}
	}
	return stats.Seconds(10*magnitude) * unit
}
