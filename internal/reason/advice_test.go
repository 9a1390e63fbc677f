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
		if !strings.HasSuffix(r.Explain(), ".") || !strings.HasSuffix(r.Advice().Operator, ".") {
			t.Errorf("%s needs a sentence in explanation.go, and one for the operator in advice.go", r)
		}
	}
	advised := slices.Collect(maps.Keys(advice))
	if len(advised) != len(declared) {
		t.Errorf("there is advice for %v, and the source declares %v", advised, declared)
	}
}

func TestNoReasonIsWordedInTheTermsOfTheCode(t *testing.T) {
	jargon := regexp.MustCompile(`(?i)allow-list|light source|generation|audit|survey|fingerprint|footprint`)
	for r := range explanations {
		for _, text := range []string{r.Explain(), r.Advice().Operator, r.Advice().Author} {
			if jargon.MatchString(text) {
				t.Errorf("%s says %q in: %s", r, jargon.FindString(text), text)
			}
		}
	}
}
