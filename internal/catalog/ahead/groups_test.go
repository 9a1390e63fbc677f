package ahead

import (
	"fmt"
	"testing"

	"github.com/catproxy/catproxy/internal/planner"
)

const ofTable = " from information_schema.columns where table_name = $1"

func cut(l *groups, plan *planner.Plan, table string) string {
	answer := l.cut(plan.Listable, []string{table}, nil)
	if answer == nil {
		return "none"
	}
	return fmt.Sprint(answer.Text())
}

func TestEachTableGetsItsOwnAnswer(t *testing.T) {
	for sql, want := range map[string]string{
		"select column_name" + ofTable:                                 "[[i] [k]] [[j]] []",
		"select column_name" + ofTable + " order by 1 limit 1":         "[[i]] [[j]] []",
		"select column_name" + ofTable + " limit 2":                    "[[i] [k]] [[j]] []",
		"select column_name" + ofTable + " limit 1":                    "none [[j]] []",
		"select column_name" + ofTable + " order by data_type limit 1": "none [[j]] []",
		"select count(*)" + ofTable:                                    "[[2]] [[1]] [[0]]",
		"select exists (select 1" + ofTable + ")":                      "[[t]] [[t]] [[f]]",
	} {
		plan := planner.Parse(sql)
		l, err := groupRows(plan, encode("i a", "j b", "k a", "l -"))
		if err != nil {
			t.Fatal(err)
		}
		got := cut(l, plan, "a") + " " + cut(l, plan, "b") + " " + cut(l, plan, "")
		if got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}
