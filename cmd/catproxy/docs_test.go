package main

import (
	"os"
	"regexp"
	"testing"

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
	for _, row := range findAll(t, "(?m)^\\| `(.+)` \\| (.+) \\| (.+) \\| .+ \\|$", "docs/statements.md") {
		for i, traits := range []*dialect.Traits{dialect.Duckgres, dialect.Postgres} {
			if got := explainStatement(row[1], traits).handling; got != row[2+i] {
				t.Errorf("%s on %s: %s, but the docs say %s", row[1], traits.Name, got, row[2+i])
			}
		}
	}
}

func TestDocsExplainEveryReason(t *testing.T) {
	documented := map[string]string{}
	for _, row := range findAll(t, "(?m)^\\| `(\\w+)` \\| ([^|]+) \\|$", "docs/statements.md") {
		documented[row[1]] = row[2]
	}
	for _, constant := range findAll(t, `(?:Reason|Refusal) = "(\w+)"`, "internal/reason/reason.go", "rewrite/plan.go") {
		name := constant[1]
		if want := reason.Reason(name).Explain(); want == "" || documented[name] != want {
			t.Errorf("%s: the docs say %q, the code %q", name, documented[name], want)
		}
		delete(documented, name)
	}
	if len(documented) > 0 {
		t.Errorf("the docs have reasons that the code lacks: %v", documented)
	}
}
