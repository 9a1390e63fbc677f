package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
)

// A proxy is a running catproxy.
type proxy struct{ harness.Proxy }

// startProxy runs catproxy, with the user's flags and environment, until the rig closes.
func (r *rig) startProxy(ctx context.Context, upstream harness.Endpoint, flags ...string) (*proxy, error) {
	path, err := harness.Binary(ctx)
	if err != nil {
		return nil, err
	}
	p, err := r.startBinary(ctx, path, upstream, flags...)
	if err != nil {
		return nil, err
	}
	r.progress("catproxy is process %d, with its status at http://%s", p.PID(), p.AdminAddr)
	return p, nil
}

func (r *rig) startBinary(ctx context.Context, path string, upstream harness.Endpoint, flags ...string) (*proxy, error) {
	process, err := harness.RunOtherBinary(path, r.Env, slices.Concat([]string{
		"--upstream", upstream.UpstreamDSN(), "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--log-format", "json",
	}, flags, r.Flags)...)
	if err != nil {
		return nil, err
	}
	p := &proxy{harness.Proxy{Process: process}}
	r.onClose(p.Kill)
	line, err := process.WaitForLog(ctx, `"msg":"listening"`)
	if err != nil {
		return nil, err
	}
	var listening struct{ Listen, Admin string }
	if err := json.Unmarshal([]byte(line), &listening); err != nil {
		return nil, err
	}
	p.Endpoint, p.AdminAddr = upstream.At(listening.Listen), listening.Admin
	return p, nil
}

func (p *proxy) admin(ctx context.Context, method, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+p.AdminAddr+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	return string(body), errors.Join(err, response.Body.Close())
}

func (p *proxy) flush(ctx context.Context) error {
	_, err := p.admin(ctx, http.MethodPost, "/flush")
	return err
}

func (p *proxy) metrics(ctx context.Context) (metrics, error) {
	text, err := p.admin(ctx, http.MethodGet, "/metrics")
	return parseMetrics(text), err
}

// awaitNoConnection waits until the last connection has ended, with any timing of the scan. It returns the metrics.
func (p *proxy) awaitNoConnection(ctx context.Context) (metrics, error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	for tick := time.Tick(50 * time.Millisecond); ; <-tick {
		now, err := p.metrics(ctx)
		if err != nil || now["catproxy_connections"] == 0 {
			return now, err
		}
	}
}
