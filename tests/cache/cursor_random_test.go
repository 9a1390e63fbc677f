package cache

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/catproxy/catproxy/tests/internal/rig"
)

var (
	cursorSeed    = flag.Uint64("cursors.seed", 1, "the seed of the random cursor scripts")
	cursorScripts = flag.Int("cursors.scripts", 12, "how many random cursor scripts each mode runs")
)

// A cursorScript draws a client's steps. It leaves out those on which standalone duckgres would hang.
type cursorScript struct {
	*rand.Rand
	rig   *rig.Rig
	steps []cursorStep
	// started names the cursor that may have rows left, if there is one.
	started       string
	inTransaction bool
}

func (s *cursorScript) oneOf(choices ...string) string { return choices[s.IntN(len(choices))] }

// send adds a statement in any protocol.
func (s *cursorScript) send(sql string) {
	protocols := []func(string) cursorStep{asQuery, asQuery, asExtended, asUndescribed, asPrepared}
	s.add(protocols[s.IntN(len(protocols))](s.rig.Expand(sql)))
}

// add sometimes joins a step to the one before, so that the client does not wait between them.
func (s *cursorScript) add(step cursorStep) {
	last := len(s.steps) - 1
	if last >= 0 && s.IntN(4) == 0 {
		s.steps[last] = slices.Concat(s.steps[last], step)
		return
	}
	s.steps = append(s.steps, step)
}

func (s *cursorScript) declare(name string) {
	query := s.oneOf(tableNames, tableNames, tableFacts, tableFacts, untranslated, unbound, failsOnARow, "select 1")
	s.send(fmt.Sprintf("declare %s cursor %s for %s", name, s.oneOf("", "with hold"), query))
	s.stop(name)
}

func (s *cursorScript) stop(name string) {
	if s.started == name {
		s.started = ""
	}
}

func (s *cursorScript) fetch(name string) {
	direction := s.oneOf("", "next", "1", "forward 2", "0", "all", "forward all", "backward 1", "first", "-1")
	s.send(fmt.Sprintf("%s %s from %s", s.oneOf("fetch", "fetch", "move"), direction, name))
	switch direction {
	case "all", "forward all":
		s.stop(name)
	case "backward 1", "first":
	default:
		s.started = name
	}
}

func (s *cursorScript) beginOrEnd() {
	if s.inTransaction {
		s.send(s.oneOf("commit", "rollback"))
		s.started = ""
	} else {
		s.send("begin")
	}
	s.inTransaction = !s.inTransaction
}

func (s *cursorScript) drawStep() {
	name := s.oneOf("c", "c", `"D"`)
	mayRun := s.started == ""
	mayOpen := mayRun || s.started == name
	switch n := s.IntN(12); {
	case n < 3:
		s.declare(name)
	case n < 7 && mayOpen:
		s.fetch(name)
	case n == 7 && mayOpen:
		s.add(describeCursor(map[string]string{"c": "c", `"D"`: "D"}[name]))
		s.started = name
	case n == 8 && (mayRun || s.inTransaction):
		s.beginOrEnd()
	case n == 9 && mayRun:
		s.send(s.oneOf(tableNames, tableFacts, "select 1"))
	case n == 10:
		s.send("close " + name)
		s.stop(name)
	case n == 11 && s.IntN(3) == 0:
		s.send("close all")
		s.started = ""
	}
}

func TestRandomCursorScriptsGetTheDirectReplies(t *testing.T) {
	rig.Parallel(t)
	base := newSessionRig(t)
	for i, flags := range [][]string{{"--mode", "on"}, {"--mode", "shadow"}, {"--verify", "100%"}} {
		t.Run(flags[1], func(t *testing.T) {
			r := base.WithProxy(t, flags...)
			pair := newCursorPair(r)
			random := rand.New(rand.NewPCG(*cursorSeed, uint64(i)))
			for range *cursorScripts {
				s := &cursorScript{Rand: random, rig: r}
				if s.IntN(2) == 0 {
					s.beginOrEnd()
				}
				s.declare("c")
				for range 20 {
					s.drawStep()
				}
				if s.inTransaction {
					s.beginOrEnd()
				}
				if s.IntN(2) == 0 {
					r.Flush()
				}
				pair.play(s.steps...)
			}
			r.WantMetric(`catproxy_comparisons_total{mode="verify",verdict="mismatch"}`, 0)
		})
	}
}
