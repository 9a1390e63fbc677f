package session

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/wire"
)

// randomEvents returns a client's messages in the notation of [driver.play]. Most of them make sense, and some do not.
func randomEvents(r *rand.Rand) (events []string) {
	// A choice that is listed several times is more likely. The empty string stands for no message, or the empty name.
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	for range 4 + r.IntN(20) {
		sql := pick("@", "@", "@", "@", "SELECT 1", "BEGIN", "COMMIT", "SELECT FAIL")
		statement := pick("", "", "s")
		portal := pick("", "", "p")
		limit := pick("0", "0", "1", "2", "3")

		parse := ">P " + statement + " " + sql
		bind := ">B " + portal + " " + statement
		execute := ">E " + portal + " " + limit
		run := []string{bind, pick("", ">DP "+portal), execute}
		switch r.IntN(8) {
		case 0, 1, 2:
			events = append(events, pick("", ">CS "+statement), parse, pick("", "", ">DS "+statement))
			events = append(events, run...)
		case 3:
			events = append(events, run...)
		case 4:
			events = append(events, ">Q "+sql)
		default:
			lone := pick(bind, execute, execute, execute, ">DP "+portal, ">DS "+statement, ">CP "+portal, parse)
			events = append(events, lone)
		}
		events = append(events, pick("", "", ">H", ">S", ">S"))
	}
	events = append(events, ">S", ">Q COMMIT")
	return slices.DeleteFunc(events, func(event string) bool { return event == "" })
}

// A modelProxy runs a Machine in front of a modelServer, whose replies come at random times.
type modelProxy struct {
	*driver
	rand   *rand.Rand
	server *modelServer
	// toClient has all the bytes that the client has been sent.
	toClient []byte
	// served counts the Questions that were answered locally.
	served int
}

// carryOut calls do with an empty Output, and writes the messages that it puts there.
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
		p.server.flushed = p.server.flushed[1:]
		delivery := p.Reply(msg)
		p.toClient = append(p.toClient, delivery.Before...)
		if delivery.Pass {
			p.toClient = append(p.toClient, msg...)
		}
	}
}

// await delivers replies until the Machine reports progress.
func (p *modelProxy) await() {
	for len(p.Progress()) == 0 {
		if len(p.server.flushed) == 0 {
			panic("the machine waits for a reply that will never come")
		}
		p.deliver(1)
	}
	<-p.Progress()
}

// settle delivers replies until the Machine has had all that it awaits.
func (p *modelProxy) settle() {
	for {
		var settled, overflowed bool
		p.carryOut(func(out *Output) { settled, overflowed = p.Settled(out) })
		if settled {
			return
		}
		if !overflowed {
			p.await()
		}
	}
}

// offer gives the Machine a client's message, as often as it takes, and does what the Machine asks for.
func (p *modelProxy) offer(msg []byte) {
	p.deliver(p.rand.IntN(4))
	for {
		p.carryOut(func(out *Output) { p.next = p.Request(msg, len(msg), out) })
		switch p.next {
		case Wait:
			p.await()
		case AskFirst:
			p.decide(p.Question())
		case Ask:
			p.decide(p.Question())
			return
		case Stream:
			p.server.receive(msg)
			return
		default:
			return
		}
	}
}

// decide answers a Question in a way that is chosen at random from those that the catalog may use.
func (p *modelProxy) decide(q Question) {
	usable := q.Transaction != Unclear
	if usable && p.rand.IntN(3) == 0 {
		p.carryOut(func(out *Output) { p.Run([]wire.Call{{SQL: "SELECT 2"}}, 100, out) })
		p.settle()
		reply := p.Replies()[0]
		if reply.Err != nil || reply.Result.Count != 3 {
			panic(fmt.Sprint("its own statement gave ", reply))
		}
	}
	choice := p.rand.IntN(6)
	switch {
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
		text += string(msg[0])
		if msg[0] == wire.ErrorResponse {
			text += "(" + wire.ParseError(msg).Code + ")"
		}
	}
	return text
}

// Random messages are sent both straight to a model server and through a Machine. The replies must be the same bytes.
func TestTheClientCannotTellWhoAnswered(t *testing.T) {
	const seeds = 1500
	for _, traits := range []*dialect.Traits{postgres, duckgres} {
		served := 0
		for seed := range uint64(seeds) {
			served += compareWithDirect(t, traits, seed)
		}
		if served < seeds/2 {
			t.Errorf("%s: only %d reads were served", traits.Name, served)
		}
	}
}

// compareWithDirect checks one random series of messages, and returns how many of its reads were answered locally.
func compareWithDirect(t *testing.T, traits *dialect.Traits, seed uint64) (served int) {
	random := rand.New(rand.NewPCG(seed, 0))
	events := randomEvents(random)
	direct := newModelServer(traits)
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
	want := slices.Concat(direct.flushed...)
	if !slices.Equal(p.toClient, want) {
		t.Fatalf("%s\n got %s\nwant %s", name, summary(p.toClient), summary(want))
	}
	if !p.Idle() || p.catalog.begun != p.catalog.ended {
		t.Fatalf("%s\nit is not idle, or has announced %d changes and ended %d", name, p.catalog.begun, p.catalog.ended)
	}

	// Once every name has been dropped, no memory may be counted as in use.
	for _, table := range []*names{&p.statements, &p.portals} {
		p.define(&table.unnamed, undefined, false)
		p.forget(table, func(*slot) bool { return true })
	}
	if p.keptBytes != 0 || p.queue.bytes != 0 {
		t.Fatalf("%s\nit counts %d and %d bytes for nothing", name, p.keptBytes, p.queue.bytes)
	}
	return p.served
}
