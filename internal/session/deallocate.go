package session

import "github.com/catproxy/catproxy/internal/sqltext"

// This file follows the SQL that can drop or replace a statement which a Parse has made: DEALLOCATE, DISCARD ALL and
// PREPARE.

// deallocate applies SQL that makes or drops prepared statements.
// If sql is empty because the text was not kept, every named statement is taken for dropped.
func (m *Machine) deallocate(sql string) {
	dropped, all := preparedIn(sql)
	if all || sql == "" {
		for _, s := range m.statements.named {
			m.deallocateSlot(s)
		}
	}
	for _, name := range dropped {
		s := m.find(&m.statements, []byte(name))
		if s != nil {
			m.deallocateSlot(s)
		}
	}
}

// deallocateSlot notes that the client has dropped a prepared statement with SQL. On duckgres the name keeps its
// definition, because SQL cannot reach what a Parse has made there, and the client could still bind it.
func (m *Machine) deallocateSlot(s *slot) {
	s.deallocated = true
	if m.rules.sqlSeesNames {
		m.define(s, undefined, false)
	}
}

// preparedIn returns the names of the prepared statements that sql makes or drops.
// If sql may drop any of them, it returns no names and sets all.
func preparedIn(sql string) (names []string, all bool) {
	for _, words := range sqltext.Split(sql).Statements() {
		if len(words) < 2 {
			continue
		}
		var name sqltext.Word
		switch {
		case words[0].Is("prepare"):
			name = words[1]
		case words[0].Is("deallocate"), words[0].Is("discard") && words[1].Is("all"):
			name = words[len(words)-1]
		default:
			continue
		}
		if name.Is("all") || !name.IsName() {
			return nil, true
		}
		names = append(names, nameOf(name, sql))
	}
	return names, false
}

// nameOf returns the name that a word of sql stands for. A quoted name keeps its case, and any other is in lower case.
func nameOf(word sqltext.Word, sql string) string {
	if word.Kind == sqltext.Quoted {
		return word.Spelling(sql)
	}
	return word.Name
}
