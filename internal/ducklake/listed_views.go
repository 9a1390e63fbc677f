package ducklake

import (
	"fmt"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/wire"
)

// ListedViews reads the views that a login sees, in the lake and in its instance's memory. Any login may run it.
// It neither scans nor binds a view. duckgres leaves out the views whose names are [Special].
const ListedViews = "SELECT table_schema, table_name FROM information_schema.views"

// ParseListedViews reads the result of [ListedViews].
func ParseListedViews(result *wire.Result) ([]footprint.Relation, error) {
	var views []footprint.Relation
	for _, row := range result.Text() {
		if len(row) != 2 {
			return nil, fmt.Errorf("a row of the list of views has %d values, not 2", len(row))
		}
		views = append(views, footprint.Relation{Schema: row[0], Name: row[1]})
	}
	return views, nil
}
