package catalog

import (
	"errors"

	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/knowledge"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
)

// A Checked says what catproxy does for a duckgres login. catproxy check prints it.
type Checked struct {
	facts.Abilities
	// Tables counts the lake's, if the login can read the metadata tables.
	Tables int
	// Existence and Listing say how ExistenceCheck and TableListing have fared.
	Existence, Listing Rehearsal
	// Survey is nil if the login may not read the definitions of duckgres's views.
	Survey *ducklake.Survey
	// SharesLake is set if the login has proved which lake it sees, and so shares answers with others that have.
	SharesLake bool
	// SameLake is set if the database of --catalog-dsn has the snapshot that the login sees.
	SameLake bool
	Lost     []knowledge.Loss
}

// Check finds out what catproxy does for the login. It rehearses two reads, and forwards neither.
// The upstream must be duckgres, and no transaction may be open.
func (c *Conn) Check() (Checked, error) {
	if c.duckgres == nil {
		return Checked{}, errors.New("the upstream is not duckgres")
	}
	return c.duckgres.check()
}

func (c *duckgresConn) check() (Checked, error) {
	c.run.Start(runner.Turn{Duckgres: true})
	can, err := c.knowledge.CheckNow()
	if err != nil || !can.SeesLake {
		return Checked{Lost: c.knowledge.Losses()}, err
	}
	checked := Checked{Abilities: can, Tables: c.knowledge.CountedTables(), SharesLake: c.knowledge.SharesLake()}

	var idle session.Status
	c.rehearse(ExistenceCheck, idle) // This one pays for what is done only once.
	checked.Existence = c.rehearse(ExistenceCheck, idle)
	checked.Listing = c.rehearse(TableListing, idle)

	// On a small lake neither of those has taken a survey.
	listing := c.beginRehearsal(TableListing, idle)
	checked.Survey = c.knowledge.ObserveAfresh(listing).Value.Survey.Value
	if checked.Listing.Way == route.OverLight && checked.Survey != nil {
		// Only a transaction would find these views, and the report should name the loss.
		c.knowledge.FindUnexpectedViews(listing, checked.Survey)
	}
	checked.SameLake = c.knowledge.WatcherHasAgreed()
	checked.Lost = c.knowledge.Losses()
	return checked, c.run.Failure()
}
