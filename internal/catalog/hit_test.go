package catalog_test

import (
	"testing"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/rewrite"
	"github.com/catproxy/catproxy/tests/scripted"
)

// BenchmarkHit times the catalog's part in a hit, from the statement's text to the decision.
func BenchmarkHit(b *testing.B) {
	for _, traits := range []*dialect.Traits{dialect.Duckgres, dialect.Postgres} {
		b.Run(traits.Name, func(b *testing.B) {
			c := scripted.NewWorld(b, catalog.Options{Light: true, SmallLake: 20}).Connect(traits)
			c.Read(scripted.Exists, "app", "a")
			sql := []byte(scripted.Exists)
			q := session.Question{Described: true, Bound: true}
			q.Params = [][]byte{[]byte("app"), []byte("a")}
			b.ReportAllocs()
			for b.Loop() {
				q.Plan, _, _ = c.Conn.PlanOf(sql, rewrite.MentionsCatalog)
				if c.Conn.Decide(q).Outcome != outcome.Hit {
					b.Fatal("it was no hit")
				}
			}
		})
	}
}
