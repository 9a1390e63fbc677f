package main

import (
	"fmt"
	"strings"
)

// A report is labelled lines for a person to read.
type report struct{ strings.Builder }

// add appends a line, unless its value is empty.
func (r *report) add(label, value string) {
	const width = 12
	if value != "" {
		indented := strings.ReplaceAll(value, "\n", "\n"+strings.Repeat(" ", width))
		_, _ = fmt.Fprintf(r, "%-*s%s\n", width, label+":", indented)
	}
}
