package admin

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// A browser is a headless Chromium with one tab, driven over the DevTools protocol on a pair of pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	session  string
	lastID   int
	events   []devtoolsMessage // received since the last navigation began
}

type devtoolsMessage struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

type object = map[string]any

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("chromium is not on PATH, and CI must test the status page")
	}
	t.Skip("chromium is not on PATH: install it to test the status page in a browser")
	return ""
}

// startBrowser starts a Chromium in which every name under .test leads to loopback, and no other name resolves.
func startBrowser(t *testing.T) *browser {
	t.Helper()
	path := findChromium(t)
	// Not t.TempDir, which fails the test if one of Chromium's children writes there on its way out.
	profile, err := os.MkdirTemp("", "catproxy-chromium")
	check(t, err)
	cmd := exec.Command(path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // Chromium does not start as root without it
	}
	theirCommands, commands, err := os.Pipe()
	check(t, err)
	replies, theirReplies, err := os.Pipe()
	check(t, err)
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	check(t, errors.Join(cmd.Start(), theirCommands.Close(), theirReplies.Close()))
	t.Cleanup(func() {
		_ = commands.Close() // which tells Chromium to quit
		stuck := time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() })
		defer stuck.Stop()
		_, _, _ = cmd.Wait(), replies.Close(), os.RemoveAll(profile)
	})

	b := &browser{t: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	var ids struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &ids)
	b.call("Target.attachToTarget", object{"targetId": ids.TargetID, "flatten": true}, &ids)
	b.session = ids.SessionID
	b.call("Page.enable", nil, nil)
	b.call("Log.enable", nil, nil)
	return b
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// in returns the browser, reporting to a subtest from now on.
func (b *browser) in(t *testing.T) *browser {
	b.t = t
	return b
}

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.lastID++
	command, err := json.Marshal(struct {
		ID        int    `json:"id"`
		Method    string `json:"method"`
		Params    object `json:"params,omitempty"`
		SessionID string `json:"sessionId,omitempty"`
	}{b.lastID, method, params, b.session})
	check(b.t, err)
	_, err = b.commands.Write(append(command, 0))
	check(b.t, err)

	reply := b.receive()
	for reply.ID != b.lastID {
		reply = b.receive()
	}
	if reply.Error != nil {
		b.t.Fatalf("%s: %s", method, reply.Error)
	}
	if result != nil {
		check(b.t, json.Unmarshal(reply.Result, result))
	}
}

func (b *browser) receive() (m devtoolsMessage) {
	b.t.Helper()
	check(b.t, b.replies.SetReadDeadline(time.Now().Add(2*time.Minute)))
	data, err := b.reader.ReadBytes(0)
	check(b.t, err)
	check(b.t, json.Unmarshal(data[:len(data)-1], &m))
	if m.Method != "" {
		b.events = append(b.events, m)
	}
	return m
}

// seen returns the parameters of each such event since the last navigation began.
func (b *browser) seen(event string) (params []string) {
	for _, m := range b.events {
		if m.Method == event {
			params = append(params, string(m.Params))
		}
	}
	return params
}

// navigate runs start, and waits for the page that it leads to.
func (b *browser) navigate(start func()) {
	b.t.Helper()
	b.events = nil
	start()
	for b.seen("Page.loadEventFired") == nil {
		b.receive()
	}
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.navigate(func() { b.call("Page.navigate", object{"url": url}, nil) })
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.navigate(func() { b.eval("document.querySelector('" + selector + "').click()") })
}

// eval returns the value of a JavaScript expression as text. DevTools is exempt from the page's policy.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", object{"expression": "String(" + expression + ")"}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

func (b *browser) expect(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (b *browser) emulate(width int, scheme string) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// screenshot saves the whole page, if CATPROXY_TEST_SCREENSHOTS names a directory.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("CATPROXY_TEST_SCREENSHOTS"); dir != "" {
		var png struct{ Data []byte }
		b.call("Page.captureScreenshot", object{"captureBeyondViewport": true}, &png)
		check(b.t, os.WriteFile(filepath.Join(dir, name+".png"), png.Data, 0o600))
	}
}
