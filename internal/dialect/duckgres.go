package dialect

import (
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// duckgres follows a connection by its statements. The server cannot be asked
// cheaply, and its ReadyForQuery does not always tell whether a transaction is open.
type duckgres struct {
	tx     Transaction
	status byte // what the server believes

	settings   settings
	private    bool
	hasObjects bool
}

func (d *duckgres) Ran(o Outcome) {
	d.followTransaction(o)
	if o.Failed && !o.Effect.Has(rewrite.Several) {
		return
	}
	inMemory := d.settings.inMemory
	if o.Effect.Has(rewrite.Sets) {
		// After an error, which of several statements ran is anyone's guess.
		d.private = d.private || o.Failed || o.Text == ""
		for _, s := range rewrite.Settings(o.Text) {
			d.settings.apply(s)
			inMemory = inMemory || d.settings.inMemory
		}
	}
	d.hasObjects = d.hasObjects || o.Effect.Has(rewrite.AddsPrivate)
	d.private = d.private || d.settings.unknown ||
		o.Effect.Has(rewrite.Shadows) || inMemory && o.Effect.Has(rewrite.DDL)
}

func (d *duckgres) followTransaction(o Outcome) {
	switch string(o.Tag) {
	case "BEGIN":
		d.status = wire.InTransaction
	case "COMMIT", "ROLLBACK":
		d.status = wire.Idle
	}
	controls := o.Effect.Has(rewrite.Begins | rewrite.Ends | rewrite.Steers)
	switch {
	case o.Failed:
		if d.tx == Open || controls && o.Effect.Has(rewrite.Several) {
			d.tx = Doubtful
		}
	case o.Effect.Has(rewrite.Steers):
		d.tx = Doubtful
	case o.Effect.Has(rewrite.Ends):
		d.tx = None
	case o.Effect.Has(rewrite.Begins) && !o.Noticed: // a BEGIN with a notice was ignored
		d.tx = Open
	}
}

func (d *duckgres) Ready(status byte) { d.status = status }

func (d *duckgres) Transaction() Transaction {
	// After END the server goes on reporting a transaction, and a failed probe would show.
	if d.status == wire.Failed || d.tx == None && d.status != wire.Idle {
		return Doubtful
	}
	return d.tx
}

func (d *duckgres) View(Runner) (View, error) {
	return View{
		Key:        d.settings.key,
		Private:    d.private,
		HasObjects: d.hasObjects,
		Collates:   d.settings.collates,
		Isolated:   true,
	}, nil
}
