package bench

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

func ordinaryOnLake(ctx context.Context, r *rig) error {
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	read := "SELECT count(*) FROM " + strings.Join(nameOf(0), ".") + " WHERE c0 = 7"
	for _, work := range []struct {
		title      string
		statements []string
		turns      int
	}{
		{"An ordinary SELECT", []string{read}, r.size(60, 6)},
		{"An ordinary transaction", []string{"BEGIN", read, "INSERT INTO " + scratch + ".written VALUES (1)", "COMMIT"}, r.size(25, 6)},
	} {
		rate := func(conn *pgconn.PgConn) runner {
			return timed(func(ctx context.Context) error { return execute(ctx, conn, work.statements...) }).asRate()
		}
		err := r.compare(ctx, &comparison{
			title:      work.title,
			on:         l.label,
			method:     "`" + strings.Join(work.statements, "; ") + "`, with one client.",
			unit:       perSecond,
			contenders: []*contender{{name: direct, run: rate(l.direct)}, {name: catproxy, run: rate(l.fronts[0].conn)}},
			targets:    []target{atLeast(0.95, catproxy, direct)},
			turns:      work.turns,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// asRate turns a run's milliseconds into runs a second.
func (run runner) asRate() runner {
	return func(ctx context.Context) (sample, error) {
		s, err := run(ctx)
		s.value = 1000 / s.value
		return s, err
	}
}
