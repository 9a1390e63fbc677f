package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/config"
	"github.com/catproxy/catproxy/internal/reason"
)

// reportAbilities adds the lines that say what catproxy can do for a login that sees the lake.
func reportAbilities(cfg *config.Config, can catalog.Checked, r *report) {
	if can.HasWorkers {
		r.add("mode", "control-plane")
	} else {
		r.add("mode", "standalone")
	}
	if can.CanReadMetadata {
		r.add("lake", english.Plural(can.Tables, "table", ""))
	}
	switch {
	case can.SameLake:
		r.add("generation", "the metadata database (--catalog-dsn), from the lake's next commit on")
	case can.CanReadMetadata:
		r.add("generation", "DuckLake's snapshot table, over the client's own connection")
	default:
		r.add("generation", fmt.Sprintf("a local counter; answers live for %v (--max-staleness), "+
			"and none are kept in transactions", cfg.MaxStaleness))
	}
	r.add("sharing", describeSharing(can))
	r.add("probe", describeProbe(cfg, can))
	r.add("light", describeLight(cfg, can))
	r.add("views", describeViews(can))
	reportLosses(can, r)

	switch {
	case !can.CanUseDuckDB:
		// The login has an access policy, which no setting of catproxy's changes.
	case !can.CanReadMetadata && cfg.CatalogSchema != "":
		r.add("advice", fmt.Sprintf("This login cannot read DuckLake's tables in the schema %q. "+
			"One that can gets the lookup probe; "+
			"if they are in another schema, leave out --catalog-schema or correct it.", cfg.CatalogSchema))
	case !can.CanReadMetadata:
		r.add("advice", "This login cannot read DuckLake's tables in the metadata database's default schema. "+
			"One that can gets the lookup probe; if they are in another schema, set --catalog-schema.")
	case cfg.Probe != facts.ProbeAuto && cfg.Probe != facts.ProbeLookup:
		r.add("advice", "Set --probe auto for the lookup probe, which also works for listings.")
	}
}

func reportLosses(can catalog.Checked, r *report) {
	for _, loss := range can.Lost {
		r.add("limit", loss.What+": "+loss.Cause)
	}
}

func describeSharing(can catalog.Checked) string {
	switch {
	case can.SharesLake:
		return "answers are shared with the tenant's other logins that can read the same metadata tables"
	case can.CanUseDuckDB:
		return "answers are shared only between this login's connections"
	}
	return "none: this login has an access policy, so each connection keeps its own answers"
}

func describeProbe(cfg *config.Config, can catalog.Checked) string {
	way := can.Existence.Way
	switch {
	case way == route.ByLookup:
		return "lookup"
	case way == route.ByLimit0 && cfg.Probe == facts.ProbeAuto, way == route.OverListedNames:
		return "limit0, and information_schema.columns for listings and in transactions"
	case way == route.ByLimit0:
		return "limit0, outside transactions"
	case can.Existence.WhyScanned == reason.SmallLake:
		return "not needed on so small a lake"
	case way == route.OverLight:
		return "none; existence checks take the light source"
	}
	return "none"
}

func describeLight(cfg *config.Config, can catalog.Checked) string {
	const scans = ", so a catalog read that is neither cached nor probed fetches every table's statistics"
	switch {
	case !cfg.LightSource:
		return "off (--light-source)" + scans
	case can.Listing.WhyScanned == reason.SmallLake:
		return fmt.Sprintf("not needed: with %s the lake is read directly (--small-lake), "+
			"and repeated reads are cached", english.Plural(can.Tables, "table", ""))
	case can.Listing.Way != route.OverLight:
		return "unavailable" + scans + ". " + can.Listing.WhyScanned.Explain()
	case !can.CanReadMetadata:
		return "on, but not for tables' comments and row counts, which take DuckLake's tables"
	}
	return "on"
}

// describeViews says whether catproxy can put the light source into duckgres's catalog views.
func describeViews(can catalog.Checked) string {
	if can.Survey == nil {
		return "this login may not read their definitions, so only reads of a table's name and type are probed"
	}
	var unknown []string
	for _, source := range can.Survey.Views.Unknown() {
		unknown = append(unknown, string(source))
	}
	if len(unknown) == 0 {
		return "read from the upstream, and understood"
	}
	return "unknown definition of " + strings.Join(unknown, ", ") + "; outside transactions such reads may scan"
}
