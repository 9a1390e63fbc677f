package catalog

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/catproxy/catproxy/internal/ducklake"
)

// A Loss is something that catproxy cannot do for a login.
type Loss struct{ What, Cause string }

// What can be lost.
const (
	lostEverything      = "this login is only relayed"
	lostInstance        = "this login gets neither the lookup nor the light source"
	lostConstantColumns = "only reads of a table's name and type are probed"
	lostMetadata        = "this login gets neither the lookup nor the lake's version"
	lostWorker          = "a DuckDB instance cannot be surveyed, so its connections get neither the lookup nor the light source"
	lostProbes          = "some catalog views are not probed, and take the light source instead"
	lostLight           = "the light source is not used"
	lostLightInside     = "transactions do not get the light source"
	lostScopes          = "any DDL ends the answers about columns"
	lostNames           = "names are not taken from the metadata tables"
)

// losses logs each Loss of a login once, whichever connection finds it.
type losses struct {
	login *login
	log   *slog.Logger
}

func (l losses) note(what, cause string) {
	isNew := false
	l.login.update(func(known *knowledge) {
		if isNew = !slices.ContainsFunc(known.lost, func(loss Loss) bool { return loss.What == what }); isNew {
			known.lost = append(slices.Clip(known.lost), Loss{what, cause})
		}
	})
	if isNew {
		l.log.Warn(what, "cause", cause)
	}
}

// noteSurvey notes what follows from a survey.
func (l losses) noteSurvey(s *ducklake.Survey) {
	if s.Redefined {
		l.note(lostWorker, "a session has defined a macro whose name begins with duckdb_")
		return
	}
	if unknown := s.Unknown(); len(unknown) > 0 {
		l.note(lostProbes, fmt.Sprintf("duckgres defines %v otherwise than the releases that catproxy knows", unknown))
	}
	if !s.AllowsLight {
		l.note(lostLight, "DuckDB's duckdb_tables() lacks a column that catproxy knows, or gives it another type")
	}
	if s.HasLeftovers {
		l.note(lostScopes, "sessions have left tables or views in a worker's memory catalog")
	}
}
