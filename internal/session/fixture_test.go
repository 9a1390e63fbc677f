package session

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

var postgres, duckgres = dialect.Postgres, dialect.Duckgres

// catalogRead is the statement that the fake catalog can answer.
const catalogRead = "SELECT relname FROM pg_class"

// A fakeCatalog counts what it is told.
type fakeCatalog struct {
	begun, ended, workerChanges int
	wantsPreparation            bool
	lastChange                  *footprint.Change
}

func (*fakeCatalog) WantsParts() bool { return true }

func (*fakeCatalog) PlanOf(sql []byte, _ rewrite.Effect) (*planner.Plan, reason.Reason, bool) {
	plan := &planner.Plan{SQL: string(sql), Label: "a read", Describable: true, Reach: planner.Reach{Scans: true}}
	if !strings.HasPrefix(plan.SQL, catalogRead) {
		return plan, reason.Bypassed, false
	}
	return plan, "", true
}

func (c *fakeCatalog) WantsPreparation() bool          { return c.wantsPreparation }
func (c *fakeCatalog) BeginChange(s *footprint.Change) { c.begun, c.lastChange = c.begun+1, s }
func (c *fakeCatalog) EndChange(*footprint.Change)     { c.ended++ }
func (c *fakeCatalog) Changes() Changes                { return Changes{uint64(c.ended), uint64(c.workerChanges)} }
func (c *fakeCatalog) WorkerChanged()                  { c.workerChanges++ }

// threeRows returns the answer to catalogRead.
func threeRows() *wire.Result {
	result := &wire.Result{
		Parameters:  wire.Encode(&pgproto3.ParameterDescription{}),
		Description: wire.Encode(&pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte("relname")}}}),
		Count:       3, Complete: wire.SelectComplete(3),
	}
	for i := range result.Count {
		result.Rows = wire.Append(result.Rows, &pgproto3.DataRow{Values: [][]byte{fmt.Append(nil, i)}})
	}
	return result
}

// A driver plays both sides of a Machine.
type driver struct {
	*Machine
	catalog fakeCatalog
	now     time.Time

	next Next // for the last request
	// up and down have the type of each message that was written to the upstream and to the client.
	up, down string
	passed   []Passed
}

func newDriver(traits *dialect.Traits) *driver {
	d := &driver{}
	d.Machine = New(Config{
		Traits: traits, Status: wire.Idle, Catalog: &d.catalog, MaxStatements: 10000, Now: func() time.Time { return d.now },
		Passed: func(p Passed) { d.passed = append(d.passed, p) },
	})
	return d
}

func typesOf(chunks ...[]byte) (types string) {
	for _, chunk := range chunks {
		for msg := range wire.Messages(chunk) {
			types += string(msg[0])
		}
	}
	return types
}

func (d *driver) write(do func(*Output)) {
	var out Output
	do(&out)
	d.up, d.down = d.up+typesOf(out.Upstream...), d.down+typesOf(out.Client...)
}

func (d *driver) request(m pgproto3.Message) {
	msg := wire.Encode(m)
	d.write(func(out *Output) { d.next = d.Request(msg[:NeededOf(msg[0], len(msg))], len(msg), out) })
	if d.next == Stream {
		d.up += string(msg[0])
	}
}

func (d *driver) reply(msg []byte) {
	route := d.Reply(msg)
	if d.down += typesOf(route.Before); route.Pass {
		d.down += string(msg[0])
	}
}

// play takes events that are separated by commas.
//
//	>Q sql, >P name sql, >B portal statement, >DS name, >DP name, >E portal limit, >CS name, >CP name
//	>S, >H, >F, >c       the client's other messages, by their type
//	<C tag, <Z status, <E message, <1 and so on, the upstream's
//	serve, forward, record, fail, own   what the caller does about a Question
//
// A name that is left out or written as "" is the empty one, and @ stands for catalogRead.
func (d *driver) play(events string) *driver {
	for event := range strings.SplitSeq(strings.ReplaceAll(events, "@", catalogRead), ", ") {
		verb, rest, _ := strings.Cut(event, " ")
		switch {
		case verb == "":
		case verb[0] == '>':
			d.request(clientMessage(verb[1:], rest))
		case verb[0] == '<':
			d.reply(serverMessage(verb[1], rest))
		default:
			d.write(map[string]func(*Output){
				"serve":   func(out *Output) { d.Serve(threeRows(), out) },
				"forward": func(out *Output) { d.Forward(nil, out) },
				"record":  func(out *Output) { d.Record(40, out) },
				"fail":    func(out *Output) { d.Fail(wire.ParseError(wire.Error("57014", "canceled")), nil, nil, out) },
				"own":     func(out *Output) { d.Run([]wire.Call{{SQL: "SELECT 1"}}, 40, out) },
			}[verb])
		}
	}
	return d
}

func clientMessage(verb, rest string) pgproto3.Message {
	name, second, _ := strings.Cut(rest, " ")
	name = strings.Trim(name, `"`)
	limit, _ := strconv.Atoi(second)
	return map[string]pgproto3.Message{
		"Q":  &pgproto3.Query{String: rest},
		"P":  &pgproto3.Parse{Name: name, Query: second},
		"B":  &pgproto3.Bind{DestinationPortal: name, PreparedStatement: second},
		"DS": &pgproto3.Describe{ObjectType: wire.Statement, Name: name},
		"DP": &pgproto3.Describe{ObjectType: wire.Portal, Name: name},
		"E":  &pgproto3.Execute{Portal: name, MaxRows: uint32(limit)},
		"CS": &pgproto3.Close{ObjectType: wire.Statement, Name: name},
		"CP": &pgproto3.Close{ObjectType: wire.Portal, Name: name},
		"S":  &pgproto3.Sync{}, "H": &pgproto3.Flush{}, "F": &pgproto3.FunctionCall{}, "c": &pgproto3.CopyDone{},
	}[verb]
}

func serverMessage(kind byte, body string) []byte {
	if kind == wire.ErrorResponse {
		return wire.Error("XX000", body)
	}
	return append([]byte{kind, 0, 0, 0, byte(4 + len(body))}, body...)
}

// run plays Queries. Each is the status of its ReadyForQuery, then a mark for each
// statement that got a reply (. for a tag, ? for a notice and a tag, ! for an error), then
// a space and its SQL.
func (d *driver) run(queries ...string) *driver {
	for _, query := range queries {
		replies, sql, _ := strings.Cut(query, " ")
		if d.request(&pgproto3.Query{String: sql}); d.next == Ask {
			d.play("forward")
		}
		for _, mark := range replies[1:] {
			d.play(map[rune]string{'.': "<C", '?': "<N, <C", '!': "<E", '#': "<E TransactionContext Error: Failed to commit"}[mark])
		}
		d.reply(wire.Ready(replies[0]))
	}
	return d
}

func (d *driver) awaited() (types string) {
	for _, r := range d.queue.items[d.queue.next:] {
		types += string(r.kind)
	}
	return types
}

func (d *driver) wantWritten(t *testing.T, up, down string) {
	t.Helper()
	if d.up != up || d.down != down {
		t.Errorf("the upstream got %q and the client %q, want %q and %q", d.up, d.down, up, down)
	}
}
