package rig

import (
	"context"
	"io"
	"net/http"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

// adminClient keeps no connection, which would count as a descriptor left open.
var adminClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: harness.Timeout}

// Request sends a request to the proxy's admin port.
func Request(t testing.TB, p *harness.Proxy, method, path string) (status int, body string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context()) // A test's cleanup may send one too.
	request, err := http.NewRequestWithContext(ctx, method, "http://"+p.AdminAddr+path, nil)
	Must(t, err)
	response, err := adminClient.Do(request)
	Must(t, err)
	defer func() { Must(t, response.Body.Close()) }()
	text, err := io.ReadAll(response.Body)
	Must(t, err)
	return response.StatusCode, string(text)
}

func requestOK(t testing.TB, p *harness.Proxy, method, path string) string {
	t.Helper()
	status, body := Request(t, p, method, path)
	if status != http.StatusOK {
		t.Fatalf("%s %s: status %d: %s", method, path, status, body)
	}
	return body
}

// Page returns a page of the admin port, which must answer with 200.
func Page(t testing.TB, p *harness.Proxy, path string) string {
	t.Helper()
	return requestOK(t, p, http.MethodGet, path)
}

// Flush empties the proxy's cache.
func Flush(t testing.TB, p *harness.Proxy) {
	t.Helper()
	requestOK(t, p, http.MethodPost, "/flush")
}

// Flush is [Flush] for the rig's proxy.
func (r *Rig) Flush() {
	r.T.Helper()
	Flush(r.T, r.Proxy)
}
