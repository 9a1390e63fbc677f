package proxy

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// request handles the client's next message.
func (s *session) request(kind byte, size int) error {
	switch kind {
	case wire.Query, wire.Parse, wire.Bind, wire.Describe, wire.Execute, wire.Close, wire.FunctionCall:
	case wire.Sync:
		return s.sync(size)
	case wire.Flush:
		if !s.batchOpen && s.answered {
			return s.fromClient.Discard(size)
		}
		return s.fromClient.CopyTo(s.toUpstream, size)
	case wire.CopyData:
		if s.fromClient.Buffered() < size {
			return s.fromClient.CopyTo(s.toUpstream, size)
		}
		s.toUpstream.Write(s.fromClient.Run(kind))
		return s.toUpstream.Err()
	case wire.CopyDone, wire.CopyFail:
		if _, err := s.awaitCopy(); err != nil {
			return err
		}
		s.pipeline.endCopy()
		return s.fromClient.CopyTo(s.toUpstream, size)
	case wire.Terminate:
		s.clientDone.Store(true)
		fallthrough
	default:
		return s.fromClient.CopyTo(s.toUpstream, size)
	}

	if size > wire.MaxWhole {
		return s.stream(kind, size)
	}
	if _, err := s.peekRequest(size); err != nil {
		return err
	}
	msg, _ := s.fromClient.Take(size)
	switch kind {
	case wire.Query:
		return s.query(msg)
	case wire.Parse:
		return s.parse(msg)
	case wire.Bind:
		return s.bind(msg)
	case wire.Describe:
		return s.describe(msg)
	case wire.Execute:
		return s.execute(msg)
	}
	return s.forward(msg)
}

// forward sends a message other than Query and Parse upstream.
func (s *session) forward(msg []byte) error {
	req, err := s.requestFor(msg)
	if err == nil {
		s.send(&req, msg)
	}
	return err
}

// requestFor returns the request for a message without SQL. It needs only the
// message's start.
func (s *session) requestFor(msg []byte) (req request, err error) {
	req.kind = msg[0]
	switch body := wire.Body(msg); req.kind {
	case wire.Bind:
		name, rest := wire.CString(body)
		statementName, _ := wire.CString(rest)
		req.defines, req.name = s.pipeline.portals, name
		if req.def, err = s.use(wire.Statement, statementName); req.def.statement != nil {
			req.def.portal = &portal{}
		}
	case wire.Describe:
		req.def, err = s.use(wire.Target(body))
	case wire.Execute:
		name, _ := wire.CString(body)
		req.def, err = s.use(wire.Portal, name)
	case wire.Close:
		kind, name := wire.Target(body)
		req.defines, req.name, req.def = s.table(kind), name, undefined
	case wire.FunctionCall:
		req.def.effect = rewrite.Opaque
	}
	return req, err
}

func (s *session) table(kind byte) *table {
	if kind == wire.Statement {
		return s.pipeline.statements
	}
	return s.pipeline.portals
}

// resolve returns what a name stands for, waiting for replies if it has to.
func (s *session) resolve(kind byte, name []byte) (definition, error) {
	def, sure := s.pipeline.lookup(s.table(kind), name)
	if sure && !def.owed {
		return def, nil
	}
	if err := s.settle(); errors.Is(err, errCopying) {
		return undefined, nil // the message is out of place, and the upstream will say so
	} else if err != nil {
		return def, err
	}
	def, _ = s.pipeline.lookup(s.table(kind), name)
	return def, nil
}

// use is resolve for a message that goes upstream, which first has to catch up.
func (s *session) use(kind byte, name []byte) (definition, error) {
	def, err := s.resolve(kind, name)
	if err == nil && def.owed {
		def = s.catchUp(kind, def)
	}
	return def, err
}

// planned is SQL text that may be answered here, with what was found out about it.
type planned struct {
	sql    string
	effect rewrite.Effect
	plan   *rewrite.Plan
}

// define returns the definition that SQL text makes.
func (s *session) define(sql []byte) definition {
	if last := &s.lastPlanned; last.sql == string(sql) && last.plan != nil { // a poll, or a walk
		return definition{effect: last.effect, statement: &statement{plan: last.plan}}
	}
	def := definition{effect: s.scanner.Scan(sql, nil)}
	if def.effect.Has(rewrite.Sets | rewrite.Prepares) {
		def.text = string(sql)
	}
	if !def.effect.Has(rewrite.MentionsCatalog) {
		return def
	}
	var bypass bool
	s.text, bypass = rewrite.Normalize(s.text[:0], sql)
	plan := s.catalog.Plan(s.text)
	def.statement = &statement{plan: plan, refusal: catalog.Refusal(plan, def.effect, bypass, s.traits)}
	if def.statement.answerable() {
		s.lastPlanned = planned{string(sql), def.effect, plan}
	}
	return def
}

// passed counts a statement that mentions the catalog and goes upstream unseen.
func (s *session) passed(st *statement) {
	switch {
	case st == nil:
	case st.refusal != "":
		s.catalog.Passed(st.refusal, st.plan.Label)
	default:
		s.catalog.Passed(catalog.MessageOrder, st.plan.Label)
	}
}

func (s *session) query(msg []byte) error {
	sql, rest := wire.CString(wire.Body(msg))
	def := s.define(sql)
	// In an open batch a Query also ends what came before, so it has to go up.
	if def.statement.answerable() && len(rest) == 0 && !s.batchOpen {
		return s.answer(&exchange{def: def, query: msg})
	}
	s.passed(def.statement)
	s.answered = false
	s.send(&request{kind: wire.Query, def: def}, msg)
	return nil
}

func (s *session) parse(msg []byte) error {
	name, rest := wire.CString(wire.Body(msg))
	if s.refusesStatement(name) {
		return nil
	}
	sql, _ := wire.CString(rest)
	def := s.define(sql)
	if st := def.statement; st.answerable() {
		var parse pgproto3.Parse
		if parse.Decode(wire.Body(msg)) != nil {
			st.refusal = catalog.MessageOrder
		}
		if st.types = parse.ParameterOIDs; st.plan.Stats && st.answerable() {
			parse.Query = s.catalog.StatsQuery()
			msg = wire.Encode(&parse)
		}
		if len(name) == 0 && st.answerable() {
			return s.collect(&exchange{def: def}, msg)
		}
	}
	s.send(&request{kind: wire.Parse, def: def, defines: s.pipeline.statements, name: name}, msg)
	return nil
}

// refusesStatement fails a Parse beyond the limit. The upstream is sent a message
// that it is sure to reject, so that its transaction ends as the client thinks it does.
func (s *session) refusesStatement(name []byte) bool {
	limit := s.server.opts.MaxStatements
	if len(name) == 0 || s.pipeline.hasRoomFor(name, limit) {
		return false
	}
	if s.settle() == nil && s.pipeline.hasRoomFor(name, limit) { // a Close was on its way
		return false
	}
	s.send(&request{kind: wire.Describe, refusal: wire.Error("54000", fmt.Sprintf(
		"catproxy: too many prepared statements: the limit is %d a connection (--max-prepared-statements)", limit))},
		wire.Encode(&pgproto3.Describe{ObjectType: wire.Statement, Name: "catproxy.refused"}))
	return true
}

func (s *session) bind(msg []byte) error {
	portalName, rest := wire.CString(wire.Body(msg))
	statementName, _ := wire.CString(rest)
	if def, _ := s.pipeline.lookup(s.pipeline.statements, statementName); def.statement.answerable() && len(portalName) == 0 {
		return s.collect(&exchange{def: def}, msg)
	}
	return s.forward(msg)
}

func (s *session) describe(msg []byte) error {
	kind, name := wire.Target(wire.Body(msg))
	if kind != wire.Statement && kind != wire.Portal || len(wire.Body(msg)) != len(name)+2 {
		s.send(&request{kind: wire.Describe, def: undefined}, msg) // the upstream says what is wrong with it
		return nil
	}
	def, err := s.resolve(kind, name)
	if err != nil {
		return err
	}
	if kind == wire.Statement && def.statement.answerable() && s.traits.DescribeRuns && def.statement.plan.Describable {
		return s.describeStatement(def.statement, msg)
	}
	if kind == wire.Portal && s.describeLocalPortal(def) {
		return nil
	}
	return s.forward(msg)
}

func (s *session) execute(msg []byte) error {
	name, _ := wire.CString(wire.Body(msg))
	def, err := s.resolve(wire.Portal, name)
	if err != nil || s.resumeLocalPortal(def, msg) {
		return err
	}
	if def.owed {
		def = s.catchUp(wire.Portal, def)
	}
	s.passed(def.statement)
	s.send(&request{kind: wire.Execute, def: def}, msg)
	return nil
}

func (s *session) sync(size int) error {
	// The upstream ignores a Sync during COPY FROM STDIN, but answers it if the COPY
	// has just failed. Dropping it leaves no doubt about which replies will come.
	copying, err := s.awaitCopy()
	if err != nil {
		return err
	}
	if copying {
		return s.fromClient.Discard(size)
	}
	answered := s.answered
	s.answered = false
	if answered && !s.batchOpen && size == len(syncMessage) {
		if err := s.settle(); err != nil {
			return err
		}
		s.readyHere()
		return s.fromClient.Discard(size)
	}
	s.push(&request{kind: wire.Sync})
	return s.fromClient.CopyTo(s.toUpstream, size)
}

// awaitCopy waits until every COPY that has been sent is over, or one is reading data.
func (s *session) awaitCopy() (copying bool, err error) {
	return s.await(func(p *pipeline) bool { return p.copies == 0 })
}
