package session

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/wire"
)

// A modelServer is a small server in either upstream's manner. It shares no code with
// the Machine. Its statements are BEGIN, COMMIT, FAIL, and queries of three rows.
type modelServer struct {
	duck       bool
	status     byte
	skipping   bool
	statements map[string]*modelStatement
	portals    map[string]*modelPortal
	// held is what it has not flushed.
	held, flushed [][]byte
}

type modelStatement struct {
	sql       string
	described bool
}

type modelPortal struct {
	*modelStatement
	described, suspended bool
	sent                 int
}

func newModelServer(traits *dialect.Traits) *modelServer {
	return &modelServer{duck: traits.Lake, status: wire.Idle, statements: map[string]*modelStatement{}, portals: map[string]*modelPortal{}}
}

func (s *modelServer) send(messages ...[]byte) {
	for _, chunk := range messages {
		s.held = slices.AppendSeq(s.held, wire.Messages(chunk))
	}
}

func (s *modelServer) flush() { s.flushed, s.held = append(s.flushed, s.held...), nil }

func (s *modelServer) fail(code string) bool {
	s.send(wire.Error(code, ""))
	if s.status == wire.InTransaction && (!s.duck || code == "XX000") {
		s.status = wire.Failed
	}
	s.flush()
	return false
}

func (s *modelServer) receive(msg []byte) {
	backend := pgproto3.NewBackend(strings.NewReader(string(msg)), nil)
	m, err := backend.Receive()
	if err != nil {
		panic(err)
	}
	query, isQuery := m.(*pgproto3.Query)
	switch {
	case msg[0] == wire.Flush:
		s.flush()
	case msg[0] == wire.Sync, isQuery && (s.duck || !s.skipping):
		if s.skipping = false; isQuery {
			s.query(query.String)
		}
		if !s.duck && s.status == wire.Idle {
			clear(s.portals)
		}
		s.send(wire.Ready(s.status))
		s.flush()
	case !s.skipping:
		s.skipping = !s.extended(m)
	}
}

func (s *modelServer) query(sql string) {
	ran := s.execute(&modelPortal{modelStatement: &modelStatement{sql: sql}}, 0, true)
	if s.duck {
		return
	}
	if delete(s.statements, ""); ran {
		delete(s.portals, "")
	}
}

func (s *modelServer) refuses(sql string) bool {
	return !s.duck && s.status == wire.Failed && sql != "COMMIT"
}

func (s *modelServer) extended(m pgproto3.FrontendMessage) (ok bool) {
	switch m := m.(type) {
	case *pgproto3.Parse:
		if !s.duck && m.Name == "" {
			delete(s.statements, "")
		}
		switch {
		case s.refuses(m.Query):
			return s.fail("25P02")
		case !s.duck && s.statements[m.Name] != nil:
			return s.fail("42P05")
		}
		s.statements[m.Name] = &modelStatement{sql: m.Query}
		s.send(parseComplete)
	case *pgproto3.Bind:
		switch st := s.statements[m.PreparedStatement]; {
		case st == nil:
			return s.fail("26000")
		case s.refuses(st.sql):
			return s.fail("25P02")
		case !s.duck && m.DestinationPortal != "" && s.portals[m.DestinationPortal] != nil:
			return s.fail("42P03")
		default:
			s.portals[m.DestinationPortal] = &modelPortal{modelStatement: st, described: st.described}
		}
		s.send(bindComplete)
	case *pgproto3.Describe:
		return s.describe(m)
	case *pgproto3.Execute:
		if s.portals[m.Portal] == nil {
			return s.fail("34000")
		}
		return s.execute(s.portals[m.Portal], int(m.MaxRows), s.duck)
	case *pgproto3.Close:
		if m.ObjectType == wire.Statement {
			delete(s.statements, m.Name)
		} else {
			delete(s.portals, m.Name)
		}
		s.send(wire.Encode(&pgproto3.CloseComplete{}))
	}
	return true
}

func (s *modelServer) describe(m *pgproto3.Describe) bool {
	p := s.portals[m.Name]
	if m.ObjectType == wire.Statement {
		if p = (&modelPortal{modelStatement: s.statements[m.Name]}); p.modelStatement == nil {
			return s.fail("26000")
		}
	}
	switch {
	case p == nil:
		return s.fail("34000")
	case s.refuses(p.sql):
		return s.fail("25P02")
	case m.ObjectType == wire.Statement:
		s.send(threeRows().Parameters)
	}
	if !strings.HasPrefix(p.sql, "SELECT") {
		s.send(wire.Encode(&pgproto3.NoData{}))
		return true
	}
	p.described, p.modelStatement.described = true, true
	s.send(threeRows().Description)
	return true
}

func (s *modelServer) execute(p *modelPortal, limit int, volunteer bool) bool {
	switch {
	case s.refuses(p.sql):
		return s.fail("25P02")
	case p.sql == "SELECT FAIL":
		return s.fail("XX000")
	case p.sql == "BEGIN":
		s.status = cmp.Or(map[byte]byte{wire.Failed: wire.Failed}[s.status], wire.InTransaction)
	case p.sql == "COMMIT":
		s.status = wire.Idle
		for name, other := range s.portals {
			if !s.duck || other.suspended {
				delete(s.portals, name)
			}
		}
	default:
		s.sendRows(p, limit, volunteer)
		return true
	}
	s.send(wire.Encode(&pgproto3.CommandComplete{CommandTag: []byte(p.sql)}))
	return true
}

func (s *modelServer) sendRows(p *modelPortal, limit int, volunteer bool) {
	if s.duck && !p.suspended {
		p.sent = 0
	}
	if volunteer && !p.described && !p.suspended {
		s.send(threeRows().Description)
	}
	rows := slices.Collect(wire.Messages(threeRows().Rows))[p.sent:]
	if p.suspended = limit > 0 && len(rows) >= limit; p.suspended {
		rows = rows[:limit]
	}
	s.send(rows...)
	switch p.sent += len(rows); {
	case p.suspended:
		s.send(portalSuspended)
	case s.duck:
		s.send(wire.SelectComplete(p.sent))
	default:
		s.send(wire.SelectComplete(len(rows)))
	}
}

// randomScript returns a client's messages, most of which make sense.
func randomScript(r *rand.Rand) (events []string) {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	for range 4 + r.IntN(20) {
		sql := pick("@", "@", "@", "@", "SELECT 1", "BEGIN", "COMMIT", "SELECT FAIL")
		statement, portal, limit := pick("", "", "s"), pick("", "", "p"), pick("0", "0", "1", "2", "3")
		run := []string{">B " + portal + " " + statement, pick("", ">DP "+portal), ">E " + portal + " " + limit}
		switch r.IntN(8) {
		case 0, 1, 2:
			events = slices.Concat(events, []string{pick("", ">CS "+statement), ">P " + statement + " " + sql, pick("", "", ">DS "+statement)}, run)
		case 3:
			events = append(events, run...)
		case 4:
			events = append(events, ">Q "+sql)
		default:
			events = append(events, pick(run[0], run[2], run[2], run[2], ">DP "+portal, ">DS "+statement, ">CP "+portal, ">P "+statement+" "+sql))
		}
		events = append(events, pick("", "", ">H", ">S", ">S"))
	}
	return slices.DeleteFunc(append(events, ">S", ">Q COMMIT"), func(event string) bool { return event == "" })
}

// A modelProxy runs a Machine in front of a modelServer, whose replies come at random times.
type modelProxy struct {
	*driver
	rand     *rand.Rand
	server   *modelServer
	toClient []byte
	served   int
}

func (p *modelProxy) carryOut(do func(*Output)) {
	var out Output
	do(&out)
	p.toClient = append(p.toClient, slices.Concat(out.Client...)...)
	for _, msg := range out.Upstream {
		p.server.receive(msg)
	}
}

// deliver passes on up to n of the replies that the server has flushed.
func (p *modelProxy) deliver(n int) {
	for ; n > 0 && len(p.server.flushed) > 0; n-- {
		msg := p.server.flushed[0]
		route := p.Reply(msg)
		if p.toClient, p.server.flushed = append(p.toClient, route.Before...), p.server.flushed[1:]; route.Pass {
			p.toClient = append(p.toClient, msg...)
		}
	}
}

func (p *modelProxy) await() {
	for len(p.Progress()) == 0 {
		if len(p.server.flushed) == 0 {
			panic("the machine waits for a reply that will never come")
		}
		p.deliver(1)
	}
	<-p.Progress()
}

func (p *modelProxy) settle() {
	for settled, overflowed := false, false; ; {
		if p.carryOut(func(out *Output) { settled, overflowed = p.Settled(out) }); settled {
			return
		}
		if !overflowed {
			p.await()
		}
	}
}

func (p *modelProxy) offer(msg []byte) {
	p.deliver(p.rand.IntN(4))
	for {
		if p.carryOut(func(out *Output) { p.next = p.Request(msg, len(msg), out) }); p.next == AskFirst {
			p.decide(p.Question())
		} else if p.next == Wait {
			p.await()
		} else {
			break
		}
	}
	switch p.next {
	case Stream:
		p.server.receive(msg)
	case Ask:
		p.decide(p.Question())
	}
}

// decide does anything that the catalog might.
func (p *modelProxy) decide(q Question) {
	usable := q.Transaction != Unclear
	if usable && p.rand.IntN(3) == 0 {
		p.carryOut(func(out *Output) { p.Run([]wire.Call{{SQL: "SELECT 2"}}, 100, out) })
		p.settle()
		if reply := p.Replies()[0]; reply.Err != nil || reply.Result.Count != 3 {
			panic(fmt.Sprint("its own statement gave ", reply))
		}
	}
	switch choice := p.rand.IntN(6); {
	case usable && q.Topic != Preparation && choice > 1:
		p.served++
		p.carryOut(func(out *Output) { p.Serve(threeRows(), out) })
	case q.Topic == Read && choice == 0:
		p.carryOut(func(out *Output) { p.Record(1+p.rand.IntN(150), out) })
		p.settle()
		_, replies := p.Recorded()
		p.toClient = append(p.toClient, replies...)
	default:
		p.carryOut(func(out *Output) { p.Forward(nil, out) })
	}
}

// summary returns the type of each reply, with the code of each error.
func summary(replies []byte) (text string) {
	for msg := range wire.Messages(replies) {
		if text += string(msg[0]); msg[0] == wire.ErrorResponse {
			text += "(" + wire.ParseError(msg).Code + ")"
		}
	}
	return text
}

func TestTheClientCannotTellWhoAnswered(t *testing.T) {
	const scripts = 1500
	for _, traits := range []*dialect.Traits{postgres, duckgres} {
		served := 0
		for seed := range uint64(scripts) {
			random := rand.New(rand.NewPCG(seed, 0))
			events, direct := randomScript(random), newModelServer(traits)
			p := &modelProxy{driver: newDriver(traits), rand: random, server: newModelServer(traits)}
			p.catalog.wantsPreparation = traits.Lake && seed%2 == 0
			for _, event := range events {
				verb, rest, _ := strings.Cut(strings.ReplaceAll(event, "@", catalogRead), " ")
				msg := wire.Encode(clientMessage(verb[1:], rest))
				direct.receive(msg)
				p.offer(msg)
				p.now = p.now.Add(keepAliveAfter / 4)
			}
			p.deliver(len(p.server.flushed))

			name := fmt.Sprintf("%s, seed %d: %s", traits.Name, seed, strings.Join(events, ", "))
			if want := slices.Concat(direct.flushed...); !slices.Equal(p.toClient, want) {
				t.Fatalf("%s\n got %s\nwant %s", name, summary(p.toClient), summary(want))
			}
			if !p.Idle() || p.catalog.begun != p.catalog.ended {
				t.Fatalf("%s\nit is not idle, or has announced %d changes and ended %d", name, p.catalog.begun, p.catalog.ended)
			}
			for _, table := range []*names{&p.statements, &p.portals} {
				p.define(&table.unnamed, undefined, false)
				p.forget(table, func(*slot) bool { return true })
			}
			if p.keptBytes != 0 || p.queue.bytes != 0 {
				t.Fatalf("%s\nit counts %d and %d bytes for nothing", name, p.keptBytes, p.queue.bytes)
			}
			served += p.served
		}
		if served < scripts/2 {
			t.Errorf("%s: only %d reads were served", traits.Name, served)
		}
	}
}
