package proxy

import (
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
	"github.com/catproxy/catproxy/snapshotcache"
)

var postgres, duckgres = dialect.Postgres, dialect.Duckgres

// played returns a pipeline after the given events, which are separated by commas.
// ">P name sql" is a request and "<1" a reply, each by its type byte. A Parse
// defines a statement, which an Execute runs by that name.
func played(traits *dialect.Traits, events string) *pipeline {
	cache := snapshotcache.New(snapshotcache.Options{MaxBytes: 1 << 20, MaxStaleness: time.Hour, MaxAge: time.Hour, Now: time.Now})
	p := newPipeline(traits, traits.NewSession(time.Hour, time.Now), cache, wire.Idle)
	define := func(sql string) definition {
		return definition{effect: new(rewrite.Scanner).Scan([]byte(sql), nil), text: sql}
	}
	for event := range strings.SplitSeq(events, ", ") {
		r, rest := request{kind: event[1]}, strings.TrimSpace(event[2:])
		if event[0] == '<' {
			p.replied(r.kind, []byte(rest))
			continue
		}
		switch name, sql, _ := strings.Cut(rest, " "); r.kind {
		case wire.Query:
			r.def = define(rest)
		case wire.Parse:
			r.defines, r.name, r.def = p.statements, []byte(strings.Trim(name, `"`)), define(sql)
		case wire.Close:
			r.defines, r.name, r.def = p.statements, []byte(name), undefined
		case wire.Execute:
			r.def, _ = p.lookup(p.statements, []byte(name))
		}
		p.push(&r)
	}
	return p
}

func TestPipelineMatchesRepliesToRequests(t *testing.T) {
	for _, c := range []struct {
		name              string
		traits            *dialect.Traits
		events            string
		awaited           string
		skipping, copying bool
	}{
		{"a whole batch", postgres, ">P, >B, >D, >E, >S, <1, <2, <T, <D, <C, <Z I", "", false, false},
		{"a statement's description is two messages", postgres, ">D, >S, <t", "DS", false, false},
		{"no description", postgres, ">D, >S, <t, <n", "S", false, false},
		{"each way for an Execute to end", postgres, ">E, >E, >E, >S, <s, <I, <C", "S", false, false},
		{"a volunteered description ends nothing", duckgres, ">E, <T, <D", "E", false, false},
		{"a Query ends only when ready", postgres, ">Q, <T, <C, <I, <E", "Q", false, false},
		{"a function call ends only when ready", postgres, ">F, >F, <V, <Z I, <E", "F", false, false},
		{"unprompted messages end nothing", postgres, ">P, <N, <A, <S", "P", false, false},
		{"an error skips to the Sync", postgres, ">P, >B, >E, >S, >P, <E", "SP", false, false},
		{"an error skips what is sent later", postgres, ">P, <E, >B, >E", "", true, false},
		{"a later Sync ends the skipping", postgres, ">P, <E, >B, >S, >B", "SB", false, false},
		{"PostgreSQL skips a Query", postgres, ">P, >Q, <E, >Q", "", true, false},
		{"duckgres runs a Query", duckgres, ">P, >B, >Q, >B, <E", "QB", false, false},
		{"an error at Sync skips nothing", postgres, ">S, >P, <E, <Z I", "P", false, false},
		{"COPY reads data", postgres, ">E, <G", "E", false, true},
		{"an error ends COPY", postgres, ">Q, <G, <E", "Q", false, false},
		{"a reply to nothing", postgres, "<N, <E, <Z I", "", false, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, awaited := played(c.traits, c.events), ""
			for _, r := range p.queue.items[p.queue.next:] {
				awaited += string(r.kind)
			}
			if awaited != c.awaited || p.skipping != c.skipping || p.copying != c.copying {
				t.Errorf("awaits %q, skipping %v, copying %v", awaited, p.skipping, p.copying)
			}
		})
	}
}

func TestPipelineFollowsStatementNames(t *testing.T) {
	for _, c := range []struct {
		name      string
		traits    *dialect.Traits
		events    string
		statement string
		sql       string
		sure      bool
	}{
		{"never defined", postgres, ">S", "a", "", true},
		{"on its way in this batch", postgres, ">P a one", "a", "one", true},
		{"on its way in an earlier batch", postgres, ">P a one, >S", "a", "one", false},
		{"confirmed", postgres, ">P a one, >S, <1", "a", "one", true},
		{"redefinition refused", postgres, ">P a one, >P a two, <1, <E", "a", "one", true},
		{"redefinition skipped", duckgres, ">P a one, >B, >P a two, <1, <E", "a", "one", true},
		{"closed", postgres, ">P a one, >C a, <1, <3", "a", "", true},
		{"Close skipped", postgres, ">P a one, >B, >C a, <1, <E", "a", "one", true},
		{"DEALLOCATE on its way", postgres, ">P a one, <1, >Q DEALLOCATE a", "a", "one", false},
		{"deallocated", postgres, ">P a one, <1, >Q DEALLOCATE a, <C, <Z I", "a", "", true},
		{"another deallocated", postgres, ">P a one, <1, >Q DEALLOCATE b, <C, <Z I", "a", "one", true},
		{"DISCARD ALL", postgres, ">P a one, <1, >Q DISCARD ALL, <C, <Z I", "a", "", true},
		{"DISCARD ALL refused", postgres, ">P a one, <1, >Q DISCARD ALL, <E, <Z E", "a", "one", true},
		{"duckgres ignores DEALLOCATE", duckgres, ">P a one, <1, >Q DEALLOCATE ALL, <C, <Z I", "a", "one", true},
		{"a Query drops the unnamed one", postgres, `>P "" one, <1, >Q SELECT 1, <Z I`, "", "", true},
		{"but not on duckgres", duckgres, `>P "" one, <1, >Q SELECT 1, <Z I`, "", "one", true},
		{"a failed Parse drops the unnamed one", postgres, `>P "" one, >P "" two, <1, <E`, "", "", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := played(c.traits, c.events)
			if def, sure := p.lookup(p.statements, []byte(c.statement)); def.text != c.sql || sure != c.sure {
				t.Errorf("got %q, sure %v", def.text, sure)
			}
			if c.sql == "" && len(p.statements.named) > 0 {
				t.Error("a name is kept that stands for nothing")
			}
		})
	}
}

func TestPipelineAnnouncesPossibleChanges(t *testing.T) {
	const ddlInTransaction = ">Q BEGIN, <C, <Z T, >Q DROP TABLE t, <C, <Z T"
	for _, c := range []struct {
		name                  string
		traits                *dialect.Traits
		events                string
		underWay, uncommitted bool
	}{
		{"DML", postgres, ">Q DELETE FROM t", false, false},
		{"DDL sent", postgres, ">Q DROP TABLE t, <C", true, true},
		{"DDL done", postgres, ">Q DROP TABLE t, <C, <Z I", false, false},
		{"DDL only prepared", postgres, ">P a DROP TABLE t", false, false},
		{"duckgres may run DDL to check it", duckgres, ">P a DROP TABLE t", true, true},
		{"prepared DDL run again", postgres, ">P a DROP TABLE t, >S, <1, <Z I, >E a", true, true},
		{"an unknown portal", postgres, ">E a", true, true},
		{"PostgreSQL commits at Sync", postgres, ">P a DROP TABLE t, >E a, >S, <1, <C", true, true},
		{"duckgres commits at once", duckgres, ">P a DROP TABLE t, >E a, >S, <1, <C", false, false},
		{"DDL skipped", postgres, ">P a DROP TABLE t, >E a, >S, <E, <Z I", false, false},
		{"in a transaction", duckgres, ddlInTransaction, false, true},
		{"at its COMMIT", duckgres, ddlInTransaction + ", >Q COMMIT, <C", true, true},
		{"after its COMMIT", duckgres, ddlInTransaction + ", >Q COMMIT, <C, <Z I", false, false},
		{"in a transaction that duckgres does not report", duckgres, ">Q START TRANSACTION, <Z I, >Q DROP TABLE t, <Z I", false, true},
		{"a second change behind the first", postgres, ">Q DROP TABLE t, >Q DROP TABLE u, <Z I", true, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := played(c.traits, c.events)
			if underWay := !p.cache.Counted().Valid(); underWay != c.underWay || p.uncommitted != c.uncommitted {
				t.Errorf("under way %v, uncommitted %v", underWay, p.uncommitted)
			}
			if p.abandon(); !p.cache.Counted().Valid() {
				t.Error("a change outlives its connection")
			}
		})
	}
}

func TestPipelineRoutesReplies(t *testing.T) {
	rec, described := &recording{}, definition{portal: &portal{described: true}}
	for _, c := range []struct {
		name     string
		request  request
		reply    byte
		recorded bool
		dropped  bool
	}{
		{"the client's", request{kind: wire.Execute}, wire.RowDescription, false, false},
		{"a description that the client has", request{kind: wire.Execute, def: described}, wire.RowDescription, false, true},
		{"one that it asks for again", request{kind: wire.Describe, def: described}, wire.RowDescription, false, false},
		{"catproxy's own", request{own: true, recording: rec}, wire.ErrorResponse, true, false},
		{"a notification meanwhile", request{own: true, recording: rec}, wire.NotificationResponse, false, false},
		{"a new setting meanwhile", request{hidden: true}, wire.ParameterStatus, false, false},
		{"a hidden success", request{hidden: true}, wire.ParseComplete, false, true},
		{"a hidden failure", request{hidden: true}, wire.ErrorResponse, false, false},
		{"an error that is replaced", request{refusal: []byte("E")}, wire.ErrorResponse, false, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := played(duckgres, "<N")
			p.push(&c.request)
			if to := p.route(c.reply); (to.recording != nil) != c.recorded || to.drop != c.dropped {
				t.Errorf("got %+v", to)
			}
		})
	}
}
