package session

import "testing"

func TestStatusTellsWhichCursorsExistAndWhichHaveRowsLeft(t *testing.T) {
	type state struct{ exists, rowsPending bool }
	none := state{}
	idle := state{exists: true}
	pending := state{exists: true, rowsPending: true}
	const (
		declared = ">Q DECLARE c CURSOR FOR SELECT 1, <C DECLARE CURSOR, <Z I"
		started  = declared + ", >Q FETCH 2 c, <T, <C FETCH 2, <Z I"
		escaped  = `>Q DECLARE U&"\0063" CURSOR FOR SELECT 1, <C DECLARE CURSOR, <Z I`
	)
	for events, want := range map[string]state{
		declared: idle,
		started:  pending,
		escaped:  pending,

		declared + ", >Q FETCH 0 c, <T, <C FETCH 0, <Z I":     pending,
		declared + ", >Q FETCH -1 c, <E, <Z I":                pending,
		declared + ", >Q FETCH BACKWARD 1 IN c, <E, <Z I":     idle,
		declared + ", >DP c, <T":                              pending,
		declared + ", >DP c, <n":                              idle,
		declared + ", >P s FETCH c, >DS s, <1, <t, <T":        pending,
		declared + ", >P s MOVE c, >DS s, <1, <t, <n":         idle,
		declared + ", >P s SELECT, >B c s, >DP c, <1, <2, <T": idle,

		started + ", >Q FETCH FORWARD 2 FROM C, <T, <C FETCH 1, <Z I": idle,
		started + ", >Q MOVE ALL c, <C MOVE 9, <Z I":                  idle,
		started + ", " + declared:                                     idle,
		started + ", >Q END, <C SELECT, <Z I":                         pending,
		started + `, >Q CLOSE "C", <E, <Z I`:                          pending,
		started + `, >Q CLOSE "c", <C CLOSE CURSOR, <Z I`:             none,
		started + ", >Q CLOSE ALL, <C CLOSE CURSOR, <Z I":             none,
		started + ", >Q COMMIT, <C COMMIT, <Z I":                      none,
		escaped + ", >Q CLOSE c, <C CLOSE CURSOR, <Z I":               none,

		">P  SELECT 1, >B p, >E p 1, >S, <1, <2, <s, <Z I": pending,
		">P  SELECT 1, >B p, >E p, >S, <1, <2, <C, <Z I":   none,
	} {
		status := newDriver(duckgres).play(events).status()
		got := state{exists: status.HasCursor, rowsPending: status.HasRowsPending}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", events, got, want)
		}
	}
}
