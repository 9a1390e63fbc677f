//go:build clients

package clients

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

// counters holds catproxy's catalog reads by outcome, and those it passed by reason.
type counters map[string]int

var counterLine = regexp.MustCompile(`(?m)^catproxy_(?:reads|passed)_total\{\w+="(\w+)"\} (\d+)$`)

func scrape(t *testing.T, proxy *harness.Proxy) counters {
	t.Helper()
	client := http.Client{Timeout: harness.Timeout}
	response, err := client.Get("http://" + proxy.AdminAddr + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	counted := counters{}
	for _, match := range counterLine.FindAllStringSubmatch(string(body), -1) {
		if counted[match[1]], err = strconv.Atoi(match[2]); err != nil {
			t.Fatal(err)
		}
	}
	return counted
}

// requireHits checks that at least n reads were answered from the cache.
func (c counters) requireHits(t *testing.T, n int) {
	t.Helper()
	if c["hit"] < n {
		t.Errorf("%d cache hits, want at least %d; all counters: %v", c["hit"], n, c)
	}
}
