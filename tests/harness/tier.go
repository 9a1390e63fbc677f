package harness

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
)

// LogEnv names the environment variable that has the path of a real control plane's log, in text
// form and at level info. Set it only if that duckgres has the exploratory tier and no other users.
const LogEnv = "CATPROXY_TEST_DUCKGRES_LOG"

// ShowsTiers reports whether the upstream has the exploratory tier, and can tell which workers its sessions get.
func (u *Upstream) ShowsTiers() bool {
	return u.ControlPlane && (u.Kind == TestServer || os.Getenv(LogEnv) != "")
}

// TiersDuring returns the tiers of the sessions that log in while work runs and that get a worker.
// Those of several sessions are sorted and joined by commas. The upstream must show its tiers.
func (u *Upstream) TiersDuring(work func() error) (duckserver.Tiers, error) {
	watch := loggedTiersDuring
	if u.Kind == TestServer {
		watch = u.recordedTiersDuring
	}
	tiers, err := watch(work)
	var names []string
	for _, t := range tiers {
		if t != duckserver.NoWorker {
			names = append(names, string(t))
		}
	}
	slices.Sort(names)
	return cmp.Or(duckserver.Tiers(strings.Join(names, ", ")), duckserver.NoWorker), err
}

func (u *Upstream) recordedTiersDuring(work func() error) ([]duckserver.Tiers, error) {
	earlier := len(u.Server.Placements())
	err := work()
	var tiers []duckserver.Tiers
	for _, p := range u.Server.Placements()[earlier:] {
		tiers = append(tiers, p.Tiers)
	}
	return tiers, err
}

// workerLine matches what duckgres logs, before it answers the statement, when a session gets a worker.
var workerLine = regexp.MustCompile(` pid=(\d+) .*?msg="Connection (activated|escalated) [^"]*"( pinned=true)?`)

func loggedTiersDuring(work func() error) (_ []duckserver.Tiers, err error) {
	log, err := os.Open(os.Getenv(LogEnv))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	if _, err := log.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}
	if err := work(); err != nil {
		return nil, err
	}
	added, err := io.ReadAll(log)
	if err != nil {
		return nil, err
	}
	byProcessID := map[string]duckserver.Tiers{}
	for _, match := range workerLine.FindAllStringSubmatch(string(added), -1) {
		processID, event, pinned := match[1], match[2], match[3] != ""
		switch {
		case event == "escalated":
			byProcessID[processID] = duckserver.SmallThenStandard
		case pinned:
			byProcessID[processID] = duckserver.Standard
		default:
			byProcessID[processID] = duckserver.Small
		}
	}
	return slices.Collect(maps.Values(byProcessID)), nil
}

// NewTiered returns the real duckgres if that shows its tiers, and else a control plane of the test's
// own whose tiers have separate workers.
func NewTiered(t testing.TB) *Upstream {
	t.Helper()
	if os.Getenv(LogEnv) != "" {
		return NewDuck(t)
	}
	return NewControlPlane(t, duckserver.Config{LazyWorkers: true})
}

// Tiers is TiersDuring for a test.
func Tiers(t testing.TB, u *Upstream, work func()) duckserver.Tiers {
	t.Helper()
	tiers, err := u.TiersDuring(func() error {
		work()
		return nil
	})
	check(t, err)
	return tiers
}

// ForbiddenMoves returns the statements of catproxy's own that have asked a test server for a
// standard worker. Only the purpose move may do that.
func (u *Upstream) ForbiddenMoves() []string {
	if u.Server == nil {
		return nil
	}
	var forbidden []string
	for _, p := range u.Server.Placements() {
		comment := ownComment.FindStringSubmatch(p.MovedBy)
		if comment != nil && comment[1] != "move" && comment[1] != "bypass" {
			forbidden = append(forbidden, p.MovedBy)
		}
	}
	return forbidden
}

// forbidMoves fails the test at its end if catproxy has moved a session to a standard worker.
func forbidMoves(t testing.TB, u *Upstream) {
	t.Cleanup(func() {
		moves := u.ForbiddenMoves()
		if len(moves) > 0 {
			t.Errorf("catproxy moved %d sessions to a standard worker, the first by: %.300s", len(moves), moves[0])
		}
	})
}
