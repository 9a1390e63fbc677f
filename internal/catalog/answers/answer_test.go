package answers_test

import (
	"testing"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/tests/scripted"
)

func TestALostOrderIsNoticed(t *testing.T) {
	const sql = "select column_name, data_type from information_schema.columns"
	ab := scripted.Rows([]string{"a", "int"}, []string{"b", "int"})
	ba := scripted.Rows([]string{"b", "int"}, []string{"a", "int"})
	for order, want := range map[string]outcome.Verdict{
		"":                           outcome.Agree,
		" order by data_type":        outcome.Agree,
		" order by 2, column_name":   outcome.Mismatch,
		" order by ordinal_position": outcome.NotCompared,
	} {
		plan := planner.Parse(sql + order)
		got := answers.Compare(plan, answers.Rows{Result: ab}, ba)
		if got != want {
			t.Errorf("%q: got %s, want %s", order, got, want)
		}
		got = answers.Compare(plan, answers.Rows{Result: ab, HasOneOrder: true}, ba)
		if got != outcome.Mismatch {
			t.Errorf("%q, from a batch: got %s", order, got)
		}
	}
}
