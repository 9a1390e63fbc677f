package catalog

import (
	"errors"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
)

// Abilities report what a duckgres login may run.
type Abilities struct {
	// Lake is set if it sees a lake through duckgres's own catalog views.
	Lake bool
	// Workers is set if duckgres runs in control-plane mode.
	Workers bool
	// Metadata is set if it may read the metadata tables, and Lookup if it gets the probe that does.
	Metadata, Lookup bool
	// Light is set if it may use the light source.
	Light bool
	// Survey is nil if it may not read the definitions of duckgres's views.
	Survey *ducklake.Survey
	// SameLake is set if the watcher's database has the snapshot that it sees.
	SameLake bool
}

// Check finds out afresh what the login may run. The upstream must be duckgres, and no transaction may be open.
func (c *Conn) Check() (Abilities, error) {
	l, isLake := c.upstream.(*lakeConn)
	if !isLake {
		return Abilities{}, errors.New("the upstream is not duckgres")
	}
	c.run.Start(runner.Turn{Duckgres: true})
	can, err := l.check()
	if err != nil || can.kind <= noLake {
		return Abilities{}, err
	}
	if can.kind >= scoped && can.kind < withMetadata {
		l.snapshots.askPin(can, nil) // That compares the watcher with it.
	}
	if _, err := l.worker.begin(&read{}, can, true); err != nil {
		return Abilities{}, err
	}
	survey := l.worker.survey
	return Abilities{
		Lake: true, Workers: can.workers, Survey: survey, SameLake: l.login.load().trust.agreed, Metadata: can.kind == withMetadata,
		Lookup: can.kind == withMetadata && survey != nil && c.opts.allows(ProbeLookup),
		Light:  c.opts.Light && survey != nil && survey.AllowsLight,
	}, nil
}
