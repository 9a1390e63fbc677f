package proxy

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/wire"
)

// An exchange is the client's messages for one catalog read, held back until it
// is known who answers them: a Query, or else Bind and Execute of the unnamed
// portal, perhaps with a Parse before and a Describe between them.
type exchange struct {
	def                                   definition // of the statement
	query, parse, bind, describe, execute []byte
}

var (
	parseComplete = wire.Encode(&pgproto3.ParseComplete{})
	bindComplete  = wire.Encode(&pgproto3.BindComplete{})
)

// collect gathers the rest of an exchange that begins with first. Waiting for it
// is safe: a client that wants a reply sends Flush or Sync, which ends the wait.
func (s *session) collect(x *exchange, first []byte) (err error) {
	s.held = append(s.held[:0], first...)
	if first[0] == wire.Bind {
		x.bind = s.held
	} else {
		x.parse = s.held
		x.bind, err = s.holdNext(wire.Bind, "\x00\x00") // the unnamed portal and statement
	}
	if x.bind != nil && err == nil {
		x.describe, err = s.holdNext(wire.Describe, "P\x00")
	}
	if x.bind != nil && err == nil {
		x.execute, err = s.holdNext(wire.Execute, "\x00")
	}
	if x.execute == nil {
		return errors.Join(err, s.release(x, nil))
	}
	return s.answer(x)
}

// holdNext takes the client's next message if it has that type and start.
func (s *session) holdNext(kind byte, bodyPrefix string) ([]byte, error) {
	next, size, err := s.nextRequest()
	if err != nil || next != kind || size > wire.MaxWhole {
		return nil, err
	}
	msg, err := s.peekRequest(size)
	if err != nil || !bytes.HasPrefix(wire.Body(msg), []byte(bodyPrefix)) {
		return nil, err
	}
	s.held = append(s.held, msg...)
	return s.held[len(s.held)-size:], s.fromClient.Discard(size)
}

// release sends an exchange upstream as the client wrote it. rec may be nil.
func (s *session) release(x *exchange, rec *recording) error {
	if x.query != nil {
		s.answered = false
		s.send(&request{kind: wire.Query, def: x.def, recording: rec}, x.query)
	}
	if x.parse != nil {
		s.send(&request{kind: wire.Parse, def: x.def, defines: s.pipeline.statements, recording: rec}, x.parse)
	}
	for _, msg := range [][]byte{x.bind, x.describe, x.execute} {
		if msg == nil {
			continue
		}
		req, err := s.requestFor(msg)
		if err != nil {
			return err
		}
		req.recording = rec
		s.send(&req, msg)
	}
	return nil
}

// answer has the catalog decide a read, and replies to the client.
func (s *session) answer(x *exchange) error {
	// An earlier statement may begin a transaction, change a setting or run DDL.
	err := s.settle()
	if err != nil && !errors.Is(err, errCopying) {
		return err
	}
	read, ok := s.decode(x)
	if err != nil || !ok {
		s.passed(x.def.statement)
		return s.release(x, nil)
	}

	if x.bind != nil {
		if err := s.closeSuspended(); err != nil {
			return err
		}
	}
	s.link.begin(x)
	result := s.catalog.Answer(&read)
	switch {
	case s.link.broken != nil:
		return s.link.broken
	case s.link.forwarded != nil:
		s.tell(s.link.forwarded.messages)
		s.link.forwarded = nil
	case result == nil && s.link.stopped(), s.link.failure != nil:
		if x.query != nil || x.parse != nil {
			s.dropUnnamed(&s.pipeline.statements.unnamed)
		}
		s.dropUnnamed(&s.pipeline.portals.unnamed)
		return s.failHere(x.query != nil)
	case result == nil:
		return s.release(x, nil)
	case x.query != nil:
		s.serveQuery(result)
	default:
		s.serveExecute(x, result)
	}
	return nil
}

// decode returns the read that a settled exchange asks for.
func (s *session) decode(x *exchange) (read catalog.Read, ok bool) {
	p, st := s.pipeline, x.def.statement
	if done, _ := p.check(func(p *pipeline) bool { return p.queue.len() == 0 && !p.skipping }); !done {
		return read, false
	}
	read = s.newRead(st)
	if x.query != nil {
		read.Simple, read.Described = true, true
		return read, true
	}

	var bind pgproto3.Bind
	if bind.Decode(wire.Body(x.bind)) != nil || len(wire.Body(x.execute)) != 5 || len(x.describe) > wire.HeaderSize+2 {
		return read, false
	}
	if x.parse == nil { // what the name stands for was a guess until now
		if def, _ := p.lookup(p.statements, []byte(bind.PreparedStatement)); def.statement != st {
			return read, false
		}
	}
	read.Params, read.ParamFormats, read.ResultFormats = bind.Parameters, bind.ParameterFormatCodes, bind.ResultFormatCodes
	read.Described = x.describe != nil || s.traits.VolunteersDescription && !st.described
	return read, true
}

func (s *session) newRead(st *statement) catalog.Read {
	return catalog.Read{
		Plan: st.plan,
		Call: wire.Call{Types: st.types},
		Transaction: catalog.Transaction{
			Number:   s.pipeline.transactions,
			Implicit: s.batchOpen && s.traits.AtomicBatches,
			Changed:  s.pipeline.uncommitted,
		},
	}
}

func (s *session) serveQuery(result *wire.Result) {
	s.tell(result.Description, result.Rows, result.Complete)
	s.dropUnnamed(&s.pipeline.statements.unnamed)
	s.dropUnnamed(&s.pipeline.portals.unnamed)
	s.answered = false
	s.readyHere()
}

// dropUnnamed drops a statement or portal as the upstream would have.
func (s *session) dropUnnamed(unnamed *slot) {
	if s.traits.QueryDropsUnnamed {
		unnamed.held = definition{effect: undefined.effect, owed: true}
	}
}

func (s *session) serveExecute(x *exchange, result *wire.Result) {
	p, def := s.pipeline, x.def
	def.owed = true
	if x.parse != nil {
		def.statement.parse = bytes.Clone(x.parse)
		p.statements.unnamed.held = def
		s.tell(parseComplete)
	}
	def.portal = &portal{described: def.statement.described, bind: bytes.Clone(x.bind), result: result, born: p.portalsEnded}
	p.portals.unnamed.held = def
	s.tell(bindComplete)
	if x.describe != nil || s.traits.VolunteersDescription && !def.portal.described {
		s.tell(result.Description)
	}
	if x.describe != nil {
		def.markDescribed()
	}
	s.serveRows(def.portal, rowLimit(x.execute))
	s.answered = true
}

// rowLimit returns the most rows that an Execute asks for; 0 or less means all.
func rowLimit(execute []byte) int {
	return int(int32(binary.BigEndian.Uint32(execute[len(execute)-4:])))
}

// describeStatement answers a Describe that the upstream might run the statement for.
func (s *session) describeStatement(st *statement, msg []byte) error {
	if err := s.settle(); errors.Is(err, errCopying) || err == nil && s.pipeline.skipping {
		return s.forward(msg)
	} else if err != nil {
		return err
	}
	read := s.newRead(st)
	s.link.begin(nil)
	result := s.catalog.Describe(&read)
	switch {
	case s.link.broken != nil:
		return s.link.broken
	case s.link.failure != nil:
		return s.failHere(false)
	case result == nil:
		return s.forward(msg)
	}
	s.tell(result.Parameters, result.Description)
	st.described, s.answered = true, true
	return nil
}

// failHere gives the client the link's failure as that of its own statement.
func (s *session) failHere(simple bool) error {
	if s.link.broken != nil {
		return s.link.broken
	}
	s.tell(s.link.failure.Raw)
	if s.answered = !simple; simple {
		s.readyHere()
	} else {
		s.pipeline.skipping = true
	}
	return nil
}

// readyHere ends a batch of which the upstream has nothing left to finish.
func (s *session) readyHere() {
	p := s.pipeline
	p.skipping = false
	p.ready(p.status)
	s.tell(wire.Ready(p.status))
	s.keepAlive()
}
