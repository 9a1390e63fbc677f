package ducklake

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

// A Survey describes what one DuckDB instance holds beside the lake, and how its releases of duckgres and DuckDB
// behave. Both can change the answer to a catalog read. Connections share a Survey, so it must not be changed once
// it is made.
type Survey struct {
	// Key is a hash of what the survey has found. Two instances with the same Key give the same answers about one
	// lake, apart from its OIDs, and so can share cached answers.
	Key string
	// Fingerprint is the instance's full fingerprint at the time of the survey. The survey holds for as long as
	// [WithFingerprint] gives the same one. Unlike Key, it differs from one process of duckgres to the next.
	Fingerprint string

	// InMemory has the tables and views of DuckDB's memory catalog: duckgres's own, and any that sessions have left.
	InMemory []MemoryRelation
	// HasLeftovers is set if InMemory has a table or view that does not look like one of duckgres's own.
	HasLeftovers bool
	// HasLeftoverViews is set if InMemory has a view that does not look like one of duckgres's own.
	HasLeftoverViews bool
	// Attached is set if the instance has a database attached other than the lake and its metadata. The survey does not
	// list such a database's contents.
	Attached bool
	// ShowsMetadata is set if this build of DuckLake lists its metadata database among DuckDB's databases. Such a build
	// may give NULL as the row count of a table that was never written. The later builds, which hide it, give 0.
	ShowsMetadata bool
	// Collates is set if the instance has a default collation, under which different names may compare as equal.
	Collates bool
	// MayShowUser is set if one of the instance's views or macros may give each user another result.
	MayShowUser bool

	// AllowsLight is set if a light source can stand in for duckdb_tables(). That function must have all the columns
	// that the light source imitates, and Redefined must not be set.
	AllowsLight bool
	// OtherColumns is set if the columns of duckdb_tables() are not exactly those of the light source. Together with
	// AllowsLight, that means that it has additional columns or another order.
	OtherColumns bool
	// Redefined is set if a macro may take the place of one of DuckDB's lists, such as duckdb_tables().
	Redefined bool
	// AnyErrorAborts is set from DuckDB 2.0 on, where any error aborts a transaction. In earlier versions a
	// transaction outlives a statement that cannot be planned.
	AnyErrorAborts bool

	// Views has the instance's catalog views, ready to be read over a light source.
	Views *Views

	// suspectMacros has the names, in lower case, of the macros that may change what a catalog read means. They are
	// outside the memory catalog, or unsafe over the light source, or named like one of DuckDB's lists.
	suspectMacros []string
}

// A MemoryRelation is a table or view in DuckDB's memory catalog.
type MemoryRelation struct {
	// Schema is the schema's name as DuckDB stores it. That is main where duckgres shows public.
	Schema string
	Name   string
	IsView bool
}

// ErrNoSurvey reports that a survey could not find the tables of the memory catalog, because this release of DuckDB
// describes them in a way that catproxy does not know.
var ErrNoSurvey = errors.New("DuckDB cannot list the memory catalog")

// A surveyRow is one row of the result of [SurveyQuery]. The parts of that query, in survey_sql.go, say which kinds
// there are and what the other fields hold for each.
type surveyRow struct {
	kind     string
	database string
	schema   string
	name     string
	// text is a definition if the kind begins with "text of", and otherwise a hash of the object's details.
	text string
}

// ParseSurvey reads the result of [SurveyQuery].
func ParseSurvey(result *wire.Result) (*Survey, error) {
	reader := surveyReader{survey: &Survey{}, definitions: newDefinitions()}
	key := sha256.New()
	for _, values := range result.Text() {
		if len(values) != 5 {
			return nil, fmt.Errorf("a row of the survey has %d values, not 5", len(values))
		}
		row := surveyRow{kind: values[0], database: values[1], schema: values[2], name: values[3], text: values[4]}
		if err := reader.read(row); err != nil {
			return nil, err
		}
		if row.belongsInKey() {
			_, _ = fmt.Fprintf(key, "%q", values) // Writing to a hash cannot fail.
		}
	}
	if !reader.understandsPlan {
		return nil, ErrNoSurvey
	}

	s := reader.survey
	s.Key = string(key.Sum(nil))
	s.Redefined = slices.ContainsFunc(s.suspectMacros, isNamedLikeDuckDBList)
	s.AllowsLight = reader.hasImitatedColumns && !s.Redefined
	s.Views = newViews(reader.definitions)
	return s, nil
}

// belongsInKey reports whether a row counts towards [Survey.Key]. Rows that differ between instances without changing
// any answer are left out. Otherwise no two workers could share their cached answers.
func (r surveyRow) belongsInKey() bool {
	// duckgres writes the time at which it started into these two macros.
	hasStartTime := r.kind == "macro" && (r.name == "uptime" || r.name == "worker_uptime")
	// The lake's macros are a part of its catalog, and answers are already kept apart by that catalog's version.
	isInLake := r.database == catalog
	return r.kind != "fingerprint" && !hasStartTime && !isInLake
}

// isInMemoryMain reports whether the row's object is in the schema where duckgres keeps its own views and macros.
func (r surveyRow) isInMemoryMain() bool {
	return r.database == "memory" && r.schema == "main"
}

// A surveyReader collects what the rows of a survey say.
type surveyReader struct {
	survey *Survey
	// definitions is what [Survey.Views] will be made from.
	definitions definitions
	// understandsPlan is set once a row has shown that the memory catalog's entries were found in DuckDB's plan.
	understandsPlan bool
	// hasImitatedColumns is set if duckdb_tables() has every column of the light source.
	hasImitatedColumns bool
}

// read notes what one row says. Rows of the kinds that it does not name matter only to [Survey.Key].
func (r *surveyReader) read(row surveyRow) error {
	s := r.survey
	switch row.kind {
	case "view", "table":
		return r.readRelation(row)
	case "macro", "foreign macro":
		r.readMacro(row)
	case "plan":
		r.understandsPlan = strings.HasSuffix(row.name, "_ENTRY")
	case "database":
		if row.database == metadataCatalog {
			s.ShowsMetadata = true
		} else {
			s.Attached = true
		}
	case "setting":
		// A setting's row has its name in the schema's place, and its value in the name's.
		if row.schema == "default_collation" && row.name != "" {
			s.Collates = true
		}
	case "asks for user":
		s.MayShowUser = true
	case "text of view":
		fullName := strings.ToLower(row.database + "." + row.schema + "." + row.name)
		r.definitions.views[fullName] = row.text
	case "text of macro":
		r.definitions.toRegclass = row.text
	case "text of translations":
		r.definitions.translated = row.text
	case "columns":
		r.hasImitatedColumns, s.OtherColumns = compareColumns(row.name)
	case "version":
		s.AnyErrorAborts = !strings.HasPrefix(row.name, "v1.")
	case "fingerprint":
		s.Fingerprint = row.name
	}
	return nil
}

// readRelation notes a table or view of the memory catalog.
func (r *surveyReader) readRelation(row surveyRow) error {
	if row.schema == "" || row.name == "" {
		return ErrNoSurvey // This release of DuckDB keeps an entry's name somewhere else in its plan.
	}
	s := r.survey
	relation := MemoryRelation{Schema: row.schema, Name: row.name, IsView: row.kind == "view"}
	s.InMemory = append(s.InMemory, relation)
	if !relation.looksLikeDuckgres() {
		s.HasLeftovers = true
		if relation.IsView {
			s.HasLeftoverViews = true
		}
	}
	if row.isInMemoryMain() {
		r.definitions.relations[strings.ToLower(row.name)] = true
	}
	return nil
}

// looksLikeDuckgres reports whether the relation's name suggests that duckgres has made it, and not a session.
func (m MemoryRelation) looksLikeDuckgres() bool {
	isCatalogView := m.IsView && Special(m.Name)
	return isCatalogView || strings.HasPrefix(m.Name, duckgresTablePrefix)
}

// readMacro notes a macro that is not DuckDB's own.
func (r *surveyReader) readMacro(row surveyRow) {
	name := strings.ToLower(row.name)
	if row.isInMemoryMain() {
		r.definitions.macros[name] = true
	}
	// duckgres itself gives each session a temporary macro named current_database.
	isDuckgresTemporary := row.database == "temp" && row.name == "current_database"
	isForeign := row.kind == "foreign macro" && !isDuckgresTemporary
	if isForeign || isNamedLikeDuckDBList(name) {
		r.survey.suspectMacros = append(r.survey.suspectMacros, name)
	}
}

// Hides reports whether a macro on the instance, or a table that a session has left in its memory catalog, may take the
// place of a catalog relation or function. It considers those that the statement names, and DuckDB's lists on which the
// catalog views are built.
func (s *Survey) Hides(reach *planner.Reach) bool {
	if hidesFunction(s.suspectMacros, reach) {
		return true
	}
	if !s.HasLeftovers {
		return false
	}
	return slices.ContainsFunc(s.InMemory, func(r MemoryRelation) bool {
		return !r.IsView && hidesRelation([]string{strings.ToLower(r.Name)}, reach)
	})
}

// MayHaveView reports whether the memory catalog or an attached database may have a view with one of the names. They
// must be sorted and in lower case, as in [planner.Reach.UserRelations].
func (s *Survey) MayHaveView(names []string) bool {
	if s.Attached {
		return true
	}
	return slices.ContainsFunc(s.InMemory, func(r MemoryRelation) bool {
		return r.IsView && mayBeAmong(r.Name, names)
	})
}

// MayHold reports whether the memory catalog has a table or view with the relation's name, in any schema.
func (s *Survey) MayHold(r Relation) bool {
	return slices.ContainsFunc(s.InMemory, func(m MemoryRelation) bool { return m.Name == r.Name })
}

// Size returns an estimate of the bytes that the survey keeps alive.
func (s *Survey) Size() int {
	const (
		fixed   = 256
		perName = 64
	)
	size := fixed + s.Views.size()
	for _, r := range s.InMemory {
		size += perName + len(r.Schema) + len(r.Name)
	}
	for _, name := range s.suspectMacros {
		size += perName + len(name)
	}
	return size
}
