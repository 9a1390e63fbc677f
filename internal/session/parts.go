package session

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A Query may mix catalog reads with settings, cursors or transaction control. The catalog cannot answer it as a whole,
// so this file splits it into parts: one Query for each statement.
//
// duckgres would run those statements one by one and stop at the first error, and the parts are run in the same way.
// The client gets a single ReadyForQuery, after the last of them.

// parts is the state of a Query that is being run one statement at a time.
type parts struct {
	// left has a Query message for each part that has yet to run. It is nil until the Query has been split.
	left [][]byte
	// failed is set once a part has failed, after which the others are not run.
	failed bool
}

// isSeparable reports whether a text may be run one statement at a time so that its catalog reads can be answered.
func (s Script) isSeparable() bool {
	st := s.statement
	if st == nil || st.plan == nil {
		return false
	}
	return st.plan.Separable && st.whyUncached != reason.Bypassed
}

// continueInParts runs the parts of a Query until it has to wait for a reply or for the catalog.
// The caller offers the same Query again after each wait, until the result is Done.
func (m *Machine) continueInParts(msg []byte, out *Output) Next {
	for !m.repliesAreDue() {
		if m.parts == nil {
			m.parts = &parts{}
			// Whether the catalog has any use for the parts depends on what it finds out when it prepares.
			if m.config.Catalog.WantsPreparation() {
				m.exchange.question = Question{Topic: Preparation, Status: m.status()}
				return AskFirst
			}
		}
		if m.parts.left == nil {
			m.parts.left = m.splitQuery(msg)
		}
		if m.parts.failed || len(m.parts.left) == 0 {
			m.parts = nil
			out.Client = append(out.Client, wire.Ready(m.transaction.reported))
			return Done
		}

		next := m.startNextPart(out)
		if next == Ask {
			return AskFirst // After Ask the caller would discard the Query, whose other parts have yet to run.
		}
	}
	return m.waitForAll(out)
}

// startNextPart treats the next part as a Query that the client has sent by itself.
func (m *Machine) startNextPart(out *Output) Next {
	part := m.parts.left[0]
	m.parts.left = m.parts.left[1:]
	sql, _ := sqlOf(part)
	return m.askOrSendQuery(part, m.scriptOf(sql), out)
}

// splitQuery returns a Query message for each statement in msg. If the Query is better left whole, it is the only part.
func (m *Machine) splitQuery(msg []byte) (queries [][]byte) {
	sql, _ := sqlOf(msg)
	// duckgres misreads a nested comment in a statement that comes alone, but not in a text of several statements.
	// Splitting such a text would change what it does.
	if !m.config.Catalog.WantsParts() || hasNestedComment(sql) {
		return [][]byte{msg}
	}
	new(rewrite.Scanner).ScanEach(sql, nil, func(st rewrite.Statement) {
		query := pgproto3.Query{String: string(sql[st.Start:st.End])}
		queries = append(queries, wire.Encode(&query))
	})
	return queries
}

// hasNestedComment reports whether sql has a /* comment */ inside another.
func hasNestedComment(sql []byte) bool {
	lexer := sqltext.NewLexer(sql, nil)
	for !lexer.Nested {
		token := lexer.Next()
		if token.Kind == sqltext.End {
			break
		}
	}
	return lexer.Nested
}
