package main

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/catproxy/catproxy/internal/catalog/forecast"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/reason"
)

func findAll(t *testing.T, pattern string, files ...string) (matches [][]string) {
	t.Helper()
	for _, file := range files {
		text, err := os.ReadFile("../../" + file)
		if err != nil {
			t.Fatal(err)
		}
		found := regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1)
		if len(found) == 0 {
			t.Fatalf("nothing in %s matches %s", file, pattern)
		}
		matches = append(matches, found...)
	}
	return matches
}

func TestDocsGiveEachStatementsHandling(t *testing.T) {
	for _, row := range findAll(t, "(?m)^\\| `(.+)` \\| (.+) \\| (.+) \\|$", "docs/statements.md") {
		duck := explainStatement(row[1], dialect.Duckgres)
		cost := costOf(duck.Outside)
		inside := costOf(duck.Inside)
		if inside != cost {
			cost += " / " + inside
		}
		got := []string{duck.handling, cost}
		if !slices.Equal(got, row[2:]) {
			t.Errorf("%s: %q, but the docs say %q", row[1], got, row[2:])
		}
	}
}

func costOf(miss forecast.Miss) string {
	switch {
	case miss.OverColumns:
		return "columns"
	case miss.WhyScanned != "":
		return "scan"
	}
	return map[route.Way]string{route.NoWay: "plain", route.ByLookup: "lookup", route.OverLight: "names"}[miss.Way]
}

func TestDocsShowWhatExplainPrints(t *testing.T) {
	for _, example := range findAll(t, "(?s)\\$ catproxy explain \"(.+?)\"\n(.+?)```", "docs/statements.md") {
		got := wantRun(t, []string{"explain", example[1]}, "", 0)
		if got != example[2] {
			t.Errorf("explain prints\n%s\nbut the docs show\n%s", got, example[2])
		}
	}
}

func TestDocsExplainEveryReason(t *testing.T) {
	documented := map[string]string{}
	for _, row := range findAll(t, "(?m)^- `(\\w+)`: (.+)$", "docs/statements.md") {
		documented[row[1]] = row[2]
	}
	for _, constant := range findAll(t, `Reason = "(\w+)"`, "internal/reason/reason.go") {
		name := constant[1]
		want := reason.Reason(name).Explain()
		if want == "" || documented[name] != want {
			t.Errorf("%s: the docs say %q, the code %q", name, documented[name], want)
		}
		delete(documented, name)
	}
	if len(documented) > 0 {
		t.Errorf("the docs have reasons that the code lacks: %v", documented)
	}
}
