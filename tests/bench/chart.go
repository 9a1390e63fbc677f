package bench

import (
	"fmt"
	"html"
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
	`rect{fill:#8c959f;opacity:.55}.title{font-size:15px;font-weight:600}.hint{font-size:13px;font-weight:400}` +
	`.ours{fill:#2f81f7;opacity:1;font-weight:600}`

// Chart returns an SVG of the headline comparisons, or of all if none of those ran.
func (r *Report) Chart() string {
	panels := slices.DeleteFunc(slices.Clone(r.comparisons), func(c *comparison) bool { return !c.headline })
	if slices.Reverse(panels); len(panels) == 0 { // The lake's come last, and matter most.
		panels = r.comparisons
	}
	var body []byte
	y := 0
	for _, c := range panels {
		body = c.appendPanel(body, y)
		y += rowHeight*(1+len(c.contenders)) + panelGap
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`+
		"\n<title>catproxy beside its peers</title>\n<style>%s</style>\n%s</svg>\n", chartWidth, y, chartStyle, body)
}

// appendPanel draws a bar for each contender, on a linear scale from zero.
func (c *comparison) appendPanel(svg []byte, top int) []byte {
	hint := "lower is better"
	if c.unit.higherIsBetter() {
		hint = "higher is better"
	}
	svg = fmt.Appendf(svg, `<text class="title" x="8" y="%d">%s<tspan class="hint" dx="10">%s</tspan></text>`+"\n",
		top+20, html.EscapeString(c.title), hint)

	longest := 0.0
	for _, who := range c.contenders {
		longest = max(longest, median(who.rounds))
	}
	for i, who := range c.contenders {
		class, value := "peer", median(who.rounds)
		if strings.Contains(who.name, catproxy) {
			class = "ours"
		}
		label := c.unit.format(value)
		if who.doubt != "" {
			label += " (unverified)"
		}
		y, width := top+8+rowHeight*(i+1), max(barsWidth*value/longest, 1)
		svg = fmt.Appendf(svg, `<text class="%[1]s" x="%[2]d" y="%[3]d" text-anchor="end">%[4]s</text>`+
			`<rect class="%[1]s" x="%[5]d" y="%[6]d" width="%.1[7]f" height="%[8]d" rx="2"/>`+
			`<text class="%[1]s" x="%.1[9]f" y="%[3]d">%[10]s</text>`+"\n",
			class, barsLeft-10, y+13, html.EscapeString(who.name), barsLeft, y, width, barHeight, barsLeft+width+8, label)
	}
	return svg
}
