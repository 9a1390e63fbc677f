package admin

import (
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/stats"
)

// The purposes are found in the source, so that a new one cannot be forgotten here too.
func TestThePageSaysWhatEveryPurposeMeans(t *testing.T) {
	source, err := os.ReadFile("../runner/link.go")
	if err != nil {
		t.Fatal(err)
	}
	declared := regexp.MustCompile(`\w+ +Purpose += "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if len(declared) == 0 {
		t.Fatal("the file declares no purpose")
	}
	recorder := stats.New("on", withCache)
	var want []string
	for _, match := range declared {
		purpose := match[1]
		if purposeMeanings[purpose] == "" {
			t.Errorf("%s needs a meaning in purposes.go", purpose)
		}
		recorder.Own(purpose, time.Second)
		want = append(want, purpose+" "+purposeMeanings[purpose]+" 1 1 s")
	}
	wantText(t, pageText(options(recorder), "/"), want, nil)
}
