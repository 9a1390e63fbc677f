package ahead

import (
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/planner"
)

func TestTheNextTablesAreGuessedAsTheClientWritesThem(t *testing.T) {
	tables := []table{{"b", "t_1", "4"}, {"a", "t_3", "3"}, {"a", "t_1", "1"}, {"b", "U 4", "5"}, {"a", "t_2", "2"}}
	byName := []planner.Key{{Role: planner.SchemaKey}, {Role: planner.TableKey}}
	for _, c := range []struct {
		keys         []planner.Key
		recent, want string
	}{
		{byName, "a,t_1;a,t_2", "a,t_3;b,U 4;b,t_1;a,t_1"},
		{byName, "a,t_3;a,t_2", "a,t_1;a,t_3;b,U 4;b,t_1"},
		{byName, `%,t\_2;%,t\_3`, `%,U 4;%,t\_1;%,t\_2;%,t\_1`},
		{byName, "a,t_1;a,absent", ""},
		{[]planner.Key{{Role: planner.OIDKey}}, "2;3", "5;4;2;1"},
		{[]planner.Key{{Role: planner.RelationKey}}, `"a"."t_2";"a"."t_3"`, `"b"."U 4";"b"."t_1";"a"."t_2";"a"."t_1"`},
	} {
		var recent [][]string
		for values := range strings.SplitSeq(c.recent, ";") {
			recent = append(recent, strings.Split(values, ","))
		}
		var got []string
		for values := range guessValues(c.keys, recent, tables) {
			got = append(got, strings.Join(values, ","))
		}
		joined := strings.Join(got, ";")
		if joined != c.want {
			t.Errorf("after %s: got %s, want %s", c.recent, joined, c.want)
		}
	}
}

func TestNamesThatSeveralTablesHaveAreAmbiguous(t *testing.T) {
	isAmbiguous := ambiguityIn([]planner.Key{{Role: planner.RelationKey}},
		[]table{{"a", "t", ""}, {"b", "t", ""}, {"a", "u", ""}})
	for name, want := range map[string]bool{"t": true, "a.t": true, "u": false, "t.u": false} {
		got := isAmbiguous([]string{name})
		if got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
