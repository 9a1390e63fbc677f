package reason

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The reasons are found in the source, so that a new one cannot be forgotten here too.
func TestEveryReasonHasAnExplanationAndAdvice(t *testing.T) {
	source, err := os.ReadFile("reason.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared []Reason
	for _, match := range regexp.MustCompile(`\w+ +Reason += "(\w+)"`).FindAllSubmatch(source, -1) {
		declared = append(declared, Reason(match[1]))
	}
	for _, r := range declared {
		if !strings.HasSuffix(r.Explain(), ".") || !strings.HasSuffix(r.Advice(), ".") {
			t.Errorf("%s needs a sentence in reason.go and one in advice.go", r)
		}
	}
	if advised := slices.Collect(maps.Keys(advice)); len(advised) != len(declared) {
		t.Errorf("there is advice for %v, and the source declares %v", advised, declared)
	}
}
