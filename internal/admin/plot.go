package admin

import (
	"fmt"
	"math"
	"time"

	"github.com/catproxy/catproxy/internal/stats"
)

// slots is how many intervals a plot has. More would be noise at its size.
const slots = 60

// intervals are the lengths of time that one bar can stand for. With the last, a plot covers the history's hour.
var intervals = []time.Duration{2 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute}

// A plot is a row of stacked bars in a box that is slots wide and 100 high, which the page stretches.
// An interval without reads has no bar.
type plot struct {
	Bars            []bar
	Top, Middle     string // labels of the vertical axis, which starts at 0
	Interval, Since string // the length of one bar, and of all
}

// A bar has a part for what was left to the upstream or waited for, and above it one for what catproxy gained.
type bar struct {
	Slot       int
	Rest, Gain float64 // heights
	Title      string
}

// GainY returns the top of the upper part.
func (b bar) GainY() float64 { return b.RestY() - b.Gain }

// RestY returns the top of the lower part.
func (b bar) RestY() float64 { return 100 - b.Rest }

// plots returns one plot of the reads in each interval, and one of their time.
func plots(history []stats.Sample) (reads, times plot) {
	sums, interval := bySlot(history)
	reads = plot{Interval: formatSpan(interval), Since: formatSpan(slots * interval)}
	times = reads
	for slot, s := range sums {
		if s.Reads == 0 {
			continue
		}
		reads.Bars = append(reads.Bars, bar{
			Slot:  slot,
			Rest:  float64(s.Reads - s.SpedUp),
			Gain:  float64(s.SpedUp),
			Title: fmt.Sprintf("%s of %s sped up", formatCount(s.SpedUp), formatAmount(s.Reads, "read")),
		})
		title := formatSeconds(s.Waited) + " waited"
		if s.Saved > 0 {
			title += ", " + formatSeconds(s.Saved) + " saved"
		}
		times.Bars = append(times.Bars, bar{Slot: slot, Rest: float64(s.Waited), Gain: float64(s.Saved), Title: title})
	}

	topCount := 2 * uint64(math.Ceil(roundUp(max(reads.tallest(), 1))/2))
	reads.scale(float64(topCount), formatCount(topCount), formatCount(topCount/2))
	tallest := max(stats.Seconds(times.tallest()), 1e-6)
	unit := unitFor(tallest).size
	topTime := stats.Seconds(roundUp(float64(tallest/unit))) * unit
	times.scale(float64(topTime), formatSeconds(topTime), formatSeconds(topTime/2))
	return reads, times
}

// bySlot returns what happened in each interval, up to the present one. The intervals are fixed
// on the clock, so that a bar keeps its height from one refresh to the next.
func bySlot(history []stats.Sample) (sums [slots]stats.Sample, interval time.Duration) {
	now := history[len(history)-1].At
	for _, interval = range intervals {
		if now.Sub(history[0].At) <= (slots-1)*interval {
			break
		}
	}
	for i, to := range history[1:] {
		from := history[i]
		age := int(now.Truncate(interval).Sub(from.At.Truncate(interval)) / interval)
		if age < 0 || age >= slots { // it is too old, or the clock has been set back
			continue
		}
		sum := &sums[slots-1-age]
		sum.Reads += to.Reads - from.Reads
		sum.SpedUp += to.SpedUp - from.SpedUp
		sum.Waited += to.Waited - from.Waited
		sum.Saved += to.Saved - from.Saved
	}
	return sums, interval
}

func (p *plot) tallest() (height float64) {
	for _, b := range p.Bars {
		height = max(height, b.Rest+b.Gain)
	}
	return height
}

// scale makes top the height of the box. A part that is there at all stays tall enough to be seen.
func (p *plot) scale(top float64, topLabel, middleLabel string) {
	p.Top = topLabel
	p.Middle = middleLabel
	scaled := func(height float64) float64 {
		if height <= 0 {
			return 0
		}
		return max(math.Round(100*height/top), 1)
	}
	for i := range p.Bars {
		b := &p.Bars[i]
		b.Rest = scaled(b.Rest)
		b.Gain = scaled(b.Gain)
	}
}

// roundUp returns a round value of at least n, whose half is round too.
func roundUp(n float64) float64 {
	magnitude := math.Pow(10, math.Floor(math.Log10(n)))
	for _, step := range []float64{1, 2, 3, 4, 6, 8} {
		if step*magnitude >= n {
			return step * magnitude
		}
	}
	return 10 * magnitude
}
