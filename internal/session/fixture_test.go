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

var (
	postgres = dialect.Postgres
	duckgres = dialect.Duckgres
)

// catalogRead is the statement that the fake catalog can answer.
const catalogRead = "SELECT relname FROM pg_class"

// A fakeCatalog counts the changes that are announced to it. It wants to be asked only about catalogRead.
type fakeCatalog struct {
	begun         int // calls of BeginChange
	ended         int // calls of EndChange
	workerChanges int // calls of WorkerChanged
	// lastChange is the footprint that BeginChange was last given.
	lastChange             *footprint.Change
	wantsPreparation       bool
	wantsPreparationForDDL bool
}

func (*fakeCatalog) WantsParts() bool { return true }

func (*fakeCatalog) PlanOf(sql []byte, _ rewrite.Effect) (*planner.Plan, reason.Reason, bool) {
	plan := &planner.Plan{SQL: string(sql), Label: "a read", Describable: true, Reach: planner.Reach{Scans: true}}
	if !strings.HasPrefix(plan.SQL, catalogRead) {
		return plan, reason.Bypassed, false
	}
	return plan, "", true
}

func (c *fakeCatalog) WantsPreparationForDDL() bool { return c.wantsPreparationForDDL }

func (c *fakeCatalog) WantsPreparation() bool { return c.wantsPreparation }

func (c *fakeCatalog) BeginChange(change *footprint.Change) {
	c.begun++
	c.lastChange = change
}

func (c *fakeCatalog) EndChange(*footprint.Change) { c.ended++ }

func (c *fakeCatalog) WorkerChanged() { c.workerChanges++ }

func (c *fakeCatalog) Changes() Changes {
	return Changes{Ended: uint64(c.ended), InWorkers: uint64(c.workerChanges)}
}

// threeRows returns the answer to catalogRead.
func threeRows() *wire.Result {
	columns := []pgproto3.FieldDescription{{Name: []byte("relname")}}
	result := &wire.Result{
		Parameters:  wire.Encode(&pgproto3.ParameterDescription{}),
		Description: wire.Encode(&pgproto3.RowDescription{Fields: columns}),
		Count:       3,
		Complete:    wire.SelectComplete(3),
	}
	for i := range result.Count {
		result.Rows = wire.Append(result.Rows, &pgproto3.DataRow{Values: [][]byte{fmt.Append(nil, i)}})
	}
	return result
}

// A driver plays the client, the upstream and the caller of a Machine, and notes what the Machine has them write.
type driver struct {
	*Machine
	catalog fakeCatalog
	now     time.Time

	// next is what the Machine has returned for the client's latest message.
	next Next
	// up has the type byte of each message that was written to the upstream.
	up string
	// down has the type byte of each message that was written to the client.
	down string
	// passed has the statements that were reported to [Config.Passed].
	passed []Passed
}

func newDriver(traits *dialect.Traits) *driver {
	d := &driver{}
	d.Machine = New(Config{
		Traits:        traits,
		Status:        wire.Idle,
		Catalog:       &d.catalog,
		MaxStatements: 10000,
		Now:           func() time.Time { return d.now },
		Passed:        func(p Passed) { d.passed = append(d.passed, p) },
	})
	return d
}

// typesOf returns the type byte of each message in the chunks.
func typesOf(chunks ...[]byte) (types string) {
	for _, chunk := range chunks {
		for msg := range wire.Messages(chunk) {
			types += string(msg[0])
		}
	}
	return types
}

// write calls do with an empty Output, and notes the messages that it puts there.
func (d *driver) write(do func(*Output)) {
	var out Output
	do(&out)
	d.up += typesOf(out.Upstream...)
	d.down += typesOf(out.Client...)
}

// forgetWritten discards the notes of what has been written so far.
func (d *driver) forgetWritten() {
	d.up = ""
	d.down = ""
}

// request offers the Machine one message from the client.
func (d *driver) request(m pgproto3.Message) {
	msg := wire.Encode(m)
	start := msg[:NeededOf(msg[0], len(msg))]
	d.write(func(out *Output) { d.next = d.Request(start, len(msg), out) })
	if d.next == Stream {
		d.up += string(msg[0])
	}
}

// reply gives the Machine one message from the upstream.
func (d *driver) reply(msg []byte) {
	delivery := d.Reply(msg)
	d.down += typesOf(delivery.Before)
	if delivery.Pass {
		d.down += string(msg[0])
	}
}

// play acts out events that are separated by commas. A message from the client is written as > and its type byte:
//
//	>Q sql               Query
//	>P name sql          Parse
//	>B portal statement  Bind
//	>DS name, >DP name   Describe of a statement, of a portal
//	>E portal limit      Execute
//	>CS name, >CP name   Close of a statement, of a portal
//	>S, >H, >F, >c       Sync, Flush, FunctionCall, CopyDone
//
// A message from the upstream is written as < and its type byte, and may be followed by its body:
//
//	<1, <2, <3           ParseComplete, BindComplete, CloseComplete
//	<t, <T, <n           ParameterDescription, RowDescription, NoData
//	<D, <s, <C tag       DataRow, PortalSuspended, CommandComplete
//	<E message, <N       ErrorResponse, NoticeResponse
//	<G, <Z status        CopyInResponse, ReadyForQuery
//
// The events serve, forward, record and fail answer the open Question, and own runs a statement of catproxy's own.
//
// A name that is left out or written as "" is the empty name, and @ stands for catalogRead.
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
			d.write(func(out *Output) { d.actOnQuestion(verb, out) })
		}
	}
	return d
}

// actOnQuestion does one of the things that the caller of a Machine may do while a Question is open.
func (d *driver) actOnQuestion(verb string, out *Output) {
	const limit = 40 // bytes of replies to record
	switch verb {
	case "serve":
		d.Serve(threeRows(), out)
	case "forward":
		d.Forward(nil, out)
	case "record":
		d.Record(limit, out)
	case "fail":
		d.Fail(wire.ParseError(wire.Error("57014", "canceled")), nil, nil, out)
	case "own":
		d.Run([]wire.Call{{SQL: "SELECT 1"}}, limit, out)
	default:
		panic("unknown event " + verb)
	}
}

// clientMessage returns the message for an event of [driver.play] that begins with >. verb is what follows the >.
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
		"S":  &pgproto3.Sync{},
		"H":  &pgproto3.Flush{},
		"F":  &pgproto3.FunctionCall{},
		"c":  &pgproto3.CopyDone{},
	}[verb]
}

// serverMessage returns an upstream's message with a short body. For an error, body is the error's text.
func serverMessage(kind byte, body string) []byte {
	if kind == wire.ErrorResponse {
		return wire.Error("XX000", body)
	}
	return append([]byte{kind, 0, 0, 0, byte(4 + len(body))}, body...)
}

// repliesByMark has the replies to one statement for each of the marks that [driver.run] takes.
var repliesByMark = map[rune]string{
	'.': "<C",
	'?': "<N, <C",
	'!': "<E",
	'#': "<E TransactionContext Error: Failed to commit",
}

// run acts out Query messages together with their replies. Each is written like "T.! BEGIN; SELECT x". The first letter
// is the status in the final ReadyForQuery. A mark follows for each statement that gets a reply, and then the SQL.
//
//	.  the statement succeeds
//	?  it succeeds with a notice
//	!  it fails
//	#  it fails with DuckDB's error for a commit that did not go through
func (d *driver) run(queries ...string) *driver {
	for _, query := range queries {
		replies, sql, _ := strings.Cut(query, " ")
		d.request(&pgproto3.Query{String: sql})
		if d.next == Ask {
			d.play("forward")
		}
		for _, mark := range replies[1:] {
			d.play(repliesByMark[mark])
		}
		d.reply(wire.Ready(replies[0]))
	}
	return d
}

// awaited returns the type byte of each request that is still in the queue.
func (d *driver) awaited() (types string) {
	for _, r := range d.queue.all() {
		types += string(r.kind)
	}
	return types
}

// wantWritten checks the type bytes of all messages that have been written to the upstream and to the client.
func (d *driver) wantWritten(t *testing.T, up, down string) {
	t.Helper()
	if d.up != up || d.down != down {
		t.Errorf("the upstream got %q and the client %q, want %q and %q", d.up, d.down, up, down)
	}
}
