package session

import (
	"strings"
	"testing"
)

func TestATallyTellsWhenAConnectionIsIdle(t *testing.T) {
	for events, idle := range map[string]bool{
		">Q":                 false,
		">Q <ZI":             true,
		">Q <ZT":             false,
		">P >B >E":           false,
		">P >B >E >S <ZI":    true,
		">S >S <ZI":          false,
		">E >S <G >c":        false,
		">E >S <G >c >S <ZI": true,
		">Q <G >c <ZI":       true,
	} {
		var tally Tally
		for event := range strings.FieldsSeq(events) {
			if event[0] == '>' {
				tally.Request(event[1])
			} else {
				tally.Reply(serverMessage(event[1], event[2:]))
			}
		}
		if tally.Idle() != idle {
			t.Errorf("after %s: idle is %t", events, !idle)
		}
	}
}
