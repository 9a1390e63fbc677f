package compat

import (
	"os"
	"regexp"
	"testing"

	"github.com/catproxy/catproxy/internal/planner"
)

// If the planner took a relation for one of duckgres's own views, it would cache reads of a user's table of that name.
func TestThePlannerKnowsWhichRelationsAUsersTableCanHide(t *testing.T) {
	list, err := os.ReadFile("../../../../internal/planner/relations.txt")
	if err != nil {
		t.Fatal(err)
	}
	relations := regexp.MustCompile(`(?m)^pg_catalog\.(\w+)`).FindAllStringSubmatch(string(list), -1)
	if len(relations) == 0 {
		t.Fatal("found no relations")
	}
	for _, relation := range relations {
		name := relation[1]
		_, hasView := View("", name)
		isHideable := len(planner.Parse("select 1 from "+name).Reach.Hideable) > 0
		if !hasView && !isHideable {
			t.Errorf("duckgres has no view for %s: add it to hideableRelations in internal/planner/relations.go", name)
		}
	}
}
