package knowledge

import (
	"fmt"
	"slices"

	"github.com/catproxy/catproxy/internal/ducklake"
)

// A Loss is something that catproxy cannot do for a login. The log and catproxy check show it.
type Loss struct{ What, Cause string }

// What can be lost.
const (
	lostEverything      = "this login is only relayed"
	lostInstance        = "this login gets neither the lookup nor the light source"
	lostConstantColumns = "only reads of a table's name and type are probed"
	lostMetadata        = "this login gets neither the lookup nor the lake's version"
	lostSharing         = "this login shares no answers with other logins"
	lostWatcher         = "--catalog-dsn is not used for this login"
	lostWorker          = "a DuckDB instance cannot be surveyed, " +
		"so its connections get neither the lookup nor the light source"
	lostInlining      = "some catalog views get the light source only in transactions"
	lostLight         = "neither the lookup nor the light source is used"
	lostLightInside   = "transactions do not get the light source"
	lostBatchesInside = "transactions read the columns of one table at a time"
	lostFootprints    = "any DDL ends the answers about columns"
	lostNames         = "names are not taken from the metadata tables"
)

// Losses returns those of the login, and of the lake that it shares with others.
func (c *Conn) Losses() []Loss {
	losses := c.login.own.state.load().losses
	if c.lake == c.login.own {
		return losses
	}
	return slices.Concat(losses, c.lake.state.load().losses)
}

// noteLoss logs each Loss once for the connection's lake, so that new logins do not repeat it.
func (c *Conn) noteLoss(what, cause string) {
	isNew := false
	c.lake.state.update(func(state *lakeState) {
		isNew = !slices.ContainsFunc(state.losses, func(loss Loss) bool { return loss.What == what })
		if isNew {
			state.losses = append(slices.Clip(state.losses), Loss{what, cause})
		}
	})
	if isNew {
		c.log.Warn(what, "cause", cause)
	}
}

// noteLossesIn notes the losses that follow from what an instance holds.
func (c *Conn) noteLossesIn(survey *ducklake.Survey) {
	if survey.Redefined {
		c.noteLoss(lostWorker, "a session has defined a macro whose name begins with duckdb_")
		return
	}
	unknown := survey.Views.Unknown()
	if len(unknown) > 0 {
		c.noteLoss(lostInlining, fmt.Sprintf("catproxy does not understand how duckgres defines %v", unknown))
	}
	if !survey.AllowsLight {
		c.noteLoss(lostLight, "DuckDB's duckdb_tables() lacks a column that catproxy knows, or gives it another type")
	}
	if survey.AnyErrorAborts {
		c.noteLoss(lostBatchesInside,
			"this DuckDB would abort a transaction if it could not plan a read of many tables")
	}
	if survey.HasLeftovers {
		c.noteLoss(lostFootprints, "sessions have left tables or views in a worker's memory catalog")
	}
}
