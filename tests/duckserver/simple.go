package duckserver

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/catproxy/catproxy/tests/duckserver/internal/dialect"
)

// simpleQuery answers a Query message. Each statement commits by itself, and
// an error skips the rest.
func (s *session) simpleQuery(ctx context.Context, body []byte) error {
	sql := string(bytes.TrimRight(body, "\x00"))
	if err := s.authorize(sql); err != nil {
		return err
	}
	pieces := dialect.Batch(sql)
	for _, piece := range pieces {
		if err := s.simpleStatement(ctx, piece, len(pieces) > 1); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) simpleStatement(ctx context.Context, sql string, inBatch bool) error {
	c, err := dialect.ParseCopy(sql)
	if c != nil && err == nil {
		err = s.needWorker(ctx, sql)
	}
	switch {
	case err != nil:
		return err
	case c != nil && c.In:
		return s.noteFailure(s.copyIn(ctx, c))
	case c != nil:
		return s.noteFailure(s.copyOut(ctx, c))
	}
	plan, err := dialect.Translate(sql)
	if err != nil {
		return err
	}
	if err := s.check(ctx, sql, plan); err != nil {
		return err
	}
	return s.execute(ctx, &portal{statement: &statement{sql: sql, plan: plan}, hidesErrors: inBatch}, 0)
}

// check has DuckDB vet SQL that PostgreSQL's grammar rejected.
func (s *session) check(ctx context.Context, sql string, plan *dialect.Plan) error {
	if !plan.Rejected {
		return nil
	}
	if err := s.needAnyWorker(ctx, sql); err != nil {
		return err
	}
	_, err := s.runSteps(ctx, plan.Check, nil, false)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return errors.New(strings.Replace(err.Error(), "EXPLAIN ", "", 1))
}
