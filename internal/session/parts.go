package session

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// This file takes a Query apart whose catalog reads share it with settings, cursors or transaction
// control. duckgres runs such statements one by one and stops at the first error, and so does this.
// Each part is a Query of its own, and the client gets one ReadyForQuery after the last.

// parts is a Query that is being taken apart. The caller offers it again after each step.
type parts struct {
	// left has the parts that have yet to run. It is nil until the catalog has said whether it wants them.
	left   [][]byte
	failed bool
}

func (s Script) isSeparable() bool {
	st := s.statement
	return st != nil && st.plan != nil && st.plan.Separable && st.whyUncached != reason.Bypassed
}

// queryInParts takes the next step with such a Query.
func (m *Machine) queryInParts(msg []byte, out *Output) Next {
	for !m.waitForAll(out) {
		if m.parts == nil {
			if m.parts = (&parts{}); m.config.Catalog.WantsPreparation() {
				m.exchange.question = Question{Topic: Preparation, Status: m.status()}
				return AskFirst
			}
		}
		if m.parts.left == nil {
			m.parts.left = m.partsOf(msg)
		}
		if m.parts.failed || len(m.parts.left) == 0 {
			m.parts, out.Client = nil, append(out.Client, wire.Ready(m.transaction.reported))
			return Done
		}
		part := m.parts.left[0]
		sql, _ := sqlOf(part)
		if m.parts.left = m.parts.left[1:]; m.wholeQuery(part, m.scriptOf(sql), out) == Ask {
			return AskFirst
		}
	}
	return Wait
}

// partsOf returns a Query for each statement, or just msg if the catalog has no use for them.
func (m *Machine) partsOf(msg []byte) (all [][]byte) {
	sql, _ := sqlOf(msg)
	if !m.config.Catalog.WantsParts() || hasNestedComment(sql) {
		return [][]byte{msg}
	}
	new(rewrite.Scanner).ScanEach(sql, nil, func(st rewrite.Statement) {
		all = append(all, wire.Encode(&pgproto3.Query{String: string(sql[st.Start:st.End])}))
	})
	return all
}

// hasNestedComment reports whether a text has one. duckgres misreads it only in a statement that comes alone.
func hasNestedComment(sql []byte) bool {
	l := sqltext.NewLexer(sql, nil)
	for !l.Nested {
		if l.Next().Kind == sqltext.End {
			break
		}
	}
	return l.Nested
}
