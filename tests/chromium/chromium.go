// Package chromium drives a headless Chromium, for tests of the status page. Each method fails the test by itself.
package chromium

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A Browser is a headless Chromium with one tab at a time, driven over the DevTools protocol on a pair of pipes.
type Browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	session  string // of the open tab
	lastID   int
	events   []devtoolsMessage // received since the last navigation began
}

type devtoolsMessage struct {
	ID                    int
	Method, SessionID     string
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

// Start starts a Chromium in which every name under .test leads to loopback, and no other name resolves.
// It has no tab before [Browser.In].
func Start(t *testing.T) *Browser {
	t.Helper()
	path := findChromium(t)
	// Not t.TempDir, which fails the test if one of Chromium's children writes there on its way out.
	profile, err := os.MkdirTemp("", "catproxy-chromium")
	check(t, err)
	cmd := exec.Command(path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--hide-scrollbars",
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

	return &Browser{t: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// In returns the browser with a new tab, which closes when the subtest ends. A page can go on making requests
// after it has loaded, as for its icon. With a tab of its own, no subtest sees those of an earlier one.
func (b *Browser) In(t *testing.T) *Browser {
	t.Helper()
	b.t = t
	var ids struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &ids)
	t.Cleanup(func() {
		b.session = ""
		b.call("Target.closeTarget", object{"targetId": ids.TargetID}, nil)
	})
	b.call("Target.attachToTarget", object{"targetId": ids.TargetID, "flatten": true}, &ids)
	b.session = ids.SessionID
	b.call("Page.enable", nil, nil)
	b.call("Log.enable", nil, nil)
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
	return b
}

func (b *Browser) call(method string, params object, result any) {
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

func (b *Browser) receive() (m devtoolsMessage) {
	b.t.Helper()
	check(b.t, b.replies.SetReadDeadline(time.Now().Add(2*time.Minute)))
	data, err := b.reader.ReadBytes(0)
	check(b.t, err)
	check(b.t, json.Unmarshal(data[:len(data)-1], &m))
	if m.Method != "" && m.SessionID == b.session {
		b.events = append(b.events, m)
	}
	return m
}

// Seen returns the parameters of each such event since the last navigation began.
func (b *Browser) Seen(event string) (params []string) {
	for _, m := range b.events {
		if m.Method == event {
			params = append(params, string(m.Params))
		}
	}
	return params
}

// navigate runs start, and waits for the page that it leads to.
func (b *Browser) navigate(start func()) {
	b.t.Helper()
	b.events = nil
	start()
	for b.Seen("Page.loadEventFired") == nil {
		b.receive()
	}
}

// Open loads a page.
func (b *Browser) Open(url string) {
	b.t.Helper()
	b.navigate(func() { b.call("Page.navigate", object{"url": url}, nil) })
}

// Reload loads the page again.
func (b *Browser) Reload() {
	b.t.Helper()
	b.navigate(func() { b.call("Page.reload", nil, nil) })
}

// Click clicks a link or button, and waits for the page that it leads to.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	b.navigate(func() { b.Eval("document.querySelector('" + selector + "').click()") })
}

// Eval returns the value of a JavaScript expression as text, once it has one if it is a promise.
// DevTools is exempt from the page's policy.
func (b *Browser) Eval(expression string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", object{
		"expression": "Promise.resolve(" + expression + ").then(String)", "awaitPromise": true, "userGesture": true,
	}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

// Text returns what is shown of the first element that selector matches, on one line, or "" if none does.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(b.Eval("document.querySelector("+strconv.Quote(selector)+")?.innerText ?? ''")), " ")
}

// ExpectText checks that [Browser.Text] has each of the parts.
func (b *Browser) ExpectText(selector string, parts ...string) {
	b.t.Helper()
	text := b.Text(selector)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.t.Errorf("%s shows %q, which lacks %q", selector, text, part)
		}
	}
}

// Clipboard returns the text that has been copied. It leaves the page.
func (b *Browser) Clipboard() string {
	b.t.Helper()
	b.Open("data:text/html,<textarea></textarea>")
	b.Eval("document.querySelector('textarea').focus()")
	b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "commands": []string{"paste"}}, nil)
	return b.Eval("document.querySelector('textarea').value")
}

// Expect checks the value of a JavaScript expression.
func (b *Browser) Expect(expression, want string) {
	b.t.Helper()
	if got := b.Eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// Emulate sets the window's width, and the color scheme: "light" or "dark".
func (b *Browser) Emulate(width int, scheme string) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// Screenshot saves the whole page, if CATPROXY_TEST_SCREENSHOTS names a directory.
func (b *Browser) Screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("CATPROXY_TEST_SCREENSHOTS"); dir != "" {
		var png struct{ Data []byte }
		b.call("Page.captureScreenshot", object{"captureBeyondViewport": true}, &png)
		check(b.t, os.WriteFile(filepath.Join(dir, name+".png"), png.Data, 0o600))
	}
}
