package bench

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth = 760
	barsLeft   = 240
	barsWidth  = 420
	rowHeight  = 24
	barHeight  = 16
	panelGap   = 22
)

// chartStyle has mid tones on no background, to read on a white page and a dark one.
const chartStyle = `text{font:14px -apple-system,"Segoe UI",Helvetica,Arial,sans-serif;fill:#747c87}` +
	`path{stroke:#747c87;stroke-width:1.5}rect{fill:#8c959f;opacity:.55}.title{font-size:15px;font-weight:600}.hint{font-size:13px;font-weight:400}` +
	`.ours{fill:#2f81f7;opacity:1;font-weight:600}`

// Chart returns an SVG of the headline comparisons, or of all if none of those ran.
func (r *Report) Chart() string {
	panels := slices.DeleteFunc(slices.Clone(r.results), func(res *result) bool { return !res.Headline })
	if len(panels) == 0 {
		panels = slices.Clone(r.results)
	}
	// The lake's matter most.
	rank := map[string]int{standalone: -2, controlPlane: -1}
	slices.SortStableFunc(panels, func(a, b *result) int { return rank[a.On] - rank[b.On] })
	var body []byte
	y := 0
	for _, res := range panels {
		body = res.appendPanel(body, y)
		y += rowHeight*(1+len(res.Figures)) + panelGap
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`+
		"\n<title>catproxy beside its peers</title>\n<style>%s</style>\n%s</svg>\n", chartWidth, y, chartStyle, body)
}

// appendPanel draws a bar for each contender, on a linear scale from zero, and a line over its interval.
func (res *result) appendPanel(svg []byte, top int) []byte {
	hint := "lower is better"
	if res.Unit.higherIsBetter() {
		hint = "higher is better"
	}
	svg = fmt.Appendf(svg, `<text class="title" x="8" y="%d">%s<tspan class="hint" dx="10">%s</tspan></text>`+"\n",
		top+20, html.EscapeString(res.name()), hint)

	longest := 0.0
	for _, f := range res.Figures {
		longest = max(longest, f.Estimate.top())
	}
	length := func(value float64) float64 { return max(barsWidth*value/longest, 1) }
	for i, f := range res.Figures {
		class, value := "peer", f.Estimate.Value
		if strings.Contains(f.Name, catproxy) {
			class = "ours"
		}
		label := res.Unit.format(value)
		if f.Doubt != "" {
			label += " (unverified)"
		}
		y, width := top+8+rowHeight*(i+1), length(value)
		svg = fmt.Appendf(svg, `<text class="%[1]s" x="%[2]d" y="%[3]d" text-anchor="end">%[4]s</text>`+
			`<rect class="%[1]s" x="%[5]d" y="%[6]d" width="%.1[7]f" height="%[8]d" rx="2"/>`+
			`<text class="%[1]s" x="%.1[9]f" y="%[3]d">%[10]s</text>`+"\n",
			class, barsLeft-10, y+13, html.EscapeString(f.Name), barsLeft, y, width, barHeight, barsLeft+length(f.Estimate.top())+8, label)
		if e := f.Estimate; !math.IsNaN(e.Low) {
			svg = fmt.Appendf(svg, `<path d="M%.1f %dH%.1f"/>`+"\n", barsLeft+length(e.Low), y+barHeight/2, barsLeft+length(e.High))
		}
	}
	return svg
}

// top returns the end of the interval, or the figure if it has none.
func (e estimate) top() float64 {
	if math.IsNaN(e.High) {
		return e.Value
	}
	return e.High
}
