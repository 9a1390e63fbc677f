// Package testdata embeds what was recorded from a real duckgres (dfd24c0c,
// DuckDB 1.5.5, DuckLake 1.0), so that tests in any directory can read it.
// The recordings are of standalone mode. Those in control-plane/ hold only what
// is different or additional in that mode.
package testdata

import (
	_ "embed" // for the recordings
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

var (
	// Fixture creates the objects that the recordings are about. It can be run again.
	//
	//go:embed fixture.sql
	Fixture string

	//go:embed shapes.jsonl
	shapes string
	//go:embed tool-shapes.jsonl
	toolShapes string
	//go:embed walk-shapes.jsonl
	walkShapes string
	//go:embed session-shapes.jsonl
	sessionShapes string
	//go:embed scans.jsonl
	scans string
	//go:embed answers.jsonl
	answers string
	//go:embed wire.jsonl
	wire string
	//go:embed control-plane/answers.jsonl
	controlPlaneAnswers string
	//go:embed control-plane/wire.jsonl
	controlPlaneWire string
)

// Shape is a statement written after those that a real client sends.
type Shape struct {
	ID     string
	Family string // model-labelled
	Like   string // the client
	// Before has the statements that the client sends first.
	Before []string
	SQL    string
	Params []string
	InTx   bool `json:"in_tx"`
}

// Answer is what duckgres said to the Shape with the same ID.
type Answer struct {
	ID      string
	Columns []struct {
		Name    string
		TypeOID uint32 `json:"type_oid"`
	}
	Rows      [][]*string // the first 20
	RowCount  int         `json:"row_count"`
	Tag       string
	LaterTags []string `json:"later_tags"`
	Error     *struct{ SQLState, Message string }
}

// Scan says that duckgres fetches every table's statistics for the Shape with the same ID.
type Scan struct {
	ID    string `json:"id"`
	Fails bool   `json:"fails,omitempty"` // whether the statement then ends in an error
}

// Exchange is a sequence of messages and duckgres' replies, each a JSON object
// whose "type" is the message's name in the protocol manual.
type Exchange struct {
	Name          string
	Send, Receive []json.RawMessage
}

// Shapes returns the statements. The last two write.
func Shapes() []Shape { return decodeLines[Shape](shapes) }

// UndoShapes drops the tables that the two writing Shapes make.
const UndoShapes = "DROP TABLE IF EXISTS app.table_list; DROP TABLE IF EXISTS app.missing"

// ToolShapes returns more statements, after those of dbt, JDBC, BI tools and
// ORMs. They have no Family and no recorded Answer.
func ToolShapes() []Shape { return decodeLines[Shape](toolShapes) }

// WalkShapes returns statements that tools send about one table after another. Each of their
// Params says what stands there: the table's schema, name or oid.
func WalkShapes() []Shape { return decodeLines[Shape](walkShapes) }

// SessionShapes returns reads in cursors, in COPY, in shared messages and in transactions.
func SessionShapes() []Shape { return decodeLines[Shape](sessionShapes) }

// Scans names those of the reading Shapes and ToolShapes that scan. The benchmarks'
// flag -record-scans writes the list.
func Scans() []Scan { return decodeLines[Scan](scans) }

// Answers returns the answers, in the order of Shapes.
func Answers() []Answer { return decodeLines[Answer](answers) }

// Exchanges returns the recorded exchanges.
func Exchanges() []Exchange { return decodeLines[Exchange](wire) }

// ControlPlaneAnswers is Answers for control-plane mode.
func ControlPlaneAnswers() []Answer {
	return amend(Answers(), decodeLines[Answer](controlPlaneAnswers), func(a Answer) string { return a.ID })
}

// ControlPlaneExchanges is Exchanges for control-plane mode, followed by some
// that were recorded only there.
func ControlPlaneExchanges() []Exchange {
	return amend(Exchanges(), decodeLines[Exchange](controlPlaneWire), func(e Exchange) string { return e.Name })
}

// amend puts each of the changes in the place of the value with its key, or at the end.
func amend[T any](values, changes []T, key func(T) string) []T {
	for _, change := range changes {
		if i := slices.IndexFunc(values, func(v T) bool { return key(v) == key(change) }); i >= 0 {
			values[i] = change
		} else {
			values = append(values, change)
		}
	}
	return values
}

func decodeLines[T any](text string) []T {
	var values []T
	for line := range strings.Lines(text) {
		var v T
		if err := json.Unmarshal([]byte(line), &v); err != nil {
			panic(fmt.Sprintf("embedded recording is malformed: %v", err))
		}
		values = append(values, v)
	}
	return values
}
