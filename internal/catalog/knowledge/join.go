package knowledge

import (
	"errors"

	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
)

// Logins share all that is known of a lake, its answers included, once each has proved over its own
// connection that it can read that very lake's metadata tables. Such a login could work out any catalog
// answer by itself. A login's name proves nothing.
//
// The first login of a tenant takes the whole check of check.go. Jobs get a new login each, so this file
// has a short check for the later ones. Its two statements also do the work that any new connection has
// to do: one reads the worker's fingerprint, and the other the lake's newest generation.

// errOtherLake reports that the connection's metadata tables are not those of the lake that it was taken to see.
var errOtherLake = errors.New("the connection sees another lake than before")

// join tries the short check, and reports whether the login has passed it. If not, only the whole check can
// say why. An error says that neither can be made now.
func (c *Conn) join(r *request.Read) (can facts.Abilities, hasJoined bool, err error) {
	candidate := c.latestLake()
	if candidate == nil {
		return can, false, nil
	}
	// The whole check also tries catproxy's statements on this release of duckgres. That has to be recent.
	first := candidate.state.load().lastWholeCheck
	if first.at.IsZero() || c.now().Sub(first.at) >= c.lastingAge() {
		return can, false, nil
	}
	can = first.can

	greeting, check, err := c.greetWithFingerprint(r, &can)
	if err != nil {
		return can, false, unlessRefused(err)
	}
	if greeting.Passthrough || greeting.Workers != can.HasWorkers || greeting.InlinesArguments != can.InlinesArguments {
		return can, false, nil
	}

	// The read of the snapshots fails with errOtherLake unless the tables have the candidate's identity.
	c.enterLake(candidate)
	isSameLake, err := c.findSnapshotInMetadata(&can, greeting.Snapshot)
	if errors.Is(err, errOtherLake) {
		return can, false, nil
	}
	if err != nil || !isSameLake {
		return can, false, unlessRefused(err)
	}
	c.noteProof()

	// A BEGIN must not wait for a survey, since its transaction may never read the catalog.
	if check != nil && (r.Topic != session.Preparation || c.store.Get(c.surveySlot(check.fingerprint)) != nil) {
		_ = c.finishWorkerCheck(r, check) // After an error the next read checks the worker again.
	}
	return can, true, nil
}

// greetWithFingerprint also reads the worker's full fingerprint, if duckgres has workers. The check is nil otherwise.
func (c *Conn) greetWithFingerprint(r *request.Read, can *facts.Abilities) (ducklake.Greeting, *workerCheck, error) {
	if !can.HasWorkers {
		greeting, err := c.greet(true)
		return greeting, nil, err
	}
	at := c.checkTimeNow(r, can)
	call := ducklake.Greet(true)
	call.SQL = ducklake.WithFingerprint(call.SQL, true)
	reply := c.run.Run(runner.ForAbilities, runner.SmallResult, call)
	if reply.Err != nil {
		return ducklake.Greeting{}, nil, reply.Err
	}
	greeting, err := ducklake.ParseGreeting(reply.Result)
	return greeting, &workerCheck{at: at, isFull: true, fingerprint: ducklake.Fingerprint(reply.Result)}, err
}

// unlessRefused returns an error unless the upstream would give it again.
func unlessRefused(err error) error {
	if duckerr.Refused(err) {
		return nil
	}
	return err
}

// SharesLake reports whether the connection has a lake that other logins can have too.
func (c *Conn) SharesLake() bool { return c.lake != c.login.own }

// enterLake makes a lake the connection's.
func (c *Conn) enterLake(l *lake) {
	c.lake = l
	c.seesOtherLake = false
}

// followLogin gives the connection its login's lake, unless it has a shared one that it still sees.
// While a lake is being moved, a login's old connections and its new ones can see different ones.
func (c *Conn) followLogin() {
	state := c.login.state.load()
	if c.seesOtherLake && state.lake == c.lake {
		// Nobody has found out yet which lake that is.
		c.forgetAbilities()
	}
	keepsItsLake := c.lake != c.login.own && state.lake != c.login.own && !c.seesOtherLake
	if !keepsItsLake {
		c.enterLake(state.lake)
	}
}
