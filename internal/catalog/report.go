package catalog

import "github.com/catproxy/catproxy/internal/outcome"

type (
	Outcome = outcome.Outcome
	Verdict = outcome.Verdict
	Report  = outcome.Report
)

const (
	Passed, Hit, Probed, Listed, Miss, Light = outcome.Passed, outcome.Hit, outcome.Probed, outcome.Listed, outcome.Miss, outcome.Light
	NotCompared, Agree, Stale, Mismatch      = outcome.NotCompared, outcome.Agree, outcome.Stale, outcome.Mismatch
)
