package duckserver

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/tests/duckserver/internal/dialect"
	"github.com/catproxy/catproxy/tests/duckserver/internal/lake"
	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// A cursor's query runs at its first FETCH, as in duckgres.
type cursor struct {
	query  string
	result *lake.Result
}

// isCursorCommand reports whether a statement is one for runCursorCommand.
func isCursorCommand(sql string) bool { return sqltext.Scan(sql).At(0).Is("DECLARE", "FETCH", "CLOSE") }

func (s *session) runCursorCommand(ctx context.Context, sql string) error {
	tokens := sqltext.Scan(sql)
	if tokens[len(tokens)-1].Is(";") {
		tokens = tokens[:len(tokens)-1]
	}
	if tokens[0].Is("DECLARE") {
		for i, token := range tokens {
			if token.Is("FOR") && i+1 < len(tokens) {
				s.closeCursor(tokens[1].Text)
				s.cursors[tokens[1].Text] = &cursor{query: sql[tokens[i+1].Start:]}
				s.complete("DECLARE CURSOR")
				return nil
			}
		}
		return dialect.Errorf("42601", "syntax error in DECLARE")
	}
	name := tokens[len(tokens)-1].Text
	c, found := s.cursors[name]
	switch {
	case !found:
		return dialect.Errorf("34000", "cursor %q does not exist", name)
	case tokens[0].Is("CLOSE"):
		s.closeCursor(name)
		s.complete("CLOSE CURSOR")
		return nil
	}
	count := 1
	if amount := tokens[1:].Skip("FORWARD").At(0); amount.Is("ALL") {
		count = math.MaxInt
	} else if n, err := strconv.Atoi(amount.Text); err == nil {
		count = n
	}
	return s.noteFailure(s.fetch(ctx, c, count))
}

func (s *session) fetch(ctx context.Context, c *cursor, count int) error {
	if c.result == nil {
		plan, err := dialect.Translate(c.query)
		if err == nil {
			err = s.reachWorker(ctx, c.query)
		}
		if err == nil {
			c.result, err = s.query(ctx, plan.Steps, nil)
		}
		if err != nil {
			return err
		}
	}
	s.sendRowDescription(c.result.Columns, nil)
	sent := 0
	for ; sent < count; sent++ {
		values, err := s.nextRow(c.result, nil)
		if err != nil {
			return err
		} else if values == nil {
			break
		}
		s.send(&pgproto3.DataRow{Values: values})
	}
	s.complete(fmt.Sprint("FETCH ", sent))
	return nil
}

func (s *session) closeCursor(name string) {
	if c, found := s.cursors[name]; found {
		c.result.Close()
		delete(s.cursors, name)
	}
}
