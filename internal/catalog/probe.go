package catalog

import (
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// probe answers a read without the relations that fetch statistics. It finds the
// names by the first probe that will do, and has the upstream run the client's
// statement over them. The result, if any, belongs to t.gen.
func (c *Conn) probe(t *task) *wire.Result {
	// Outside a transaction a probe may fail, and the client's statement then says why.
	if !t.Plan.Probeable() || !t.isWellFormed() || t.inTx && (!t.Plan.Total || !t.isPlain()) {
		return nil
	}
	standIn, canLookUp := c.lookup(t)
	relation, canLimit0 := c.limit0(t)
	if !canLookUp && !canLimit0 {
		return nil
	}
	described := c.description(t)
	if described == nil {
		return nil
	}
	over := func(standIn ducklake.StandIn) *wire.Result {
		call := t.Call
		call.SQL = t.Plan.Substitute(standIn.Query)
		result, err := c.run(forProbe, call, maxAnswer)
		if err != nil || !sameTypes(result.Description, described.Description) {
			return nil
		}
		result.Description = described.Description
		return result
	}

	if canLookUp {
		standIn.Ordinary = asksOrdinaryName(t)
		// A relation beside the stand-ins is read as of now, not of the snapshot.
		if result := over(standIn); result != nil && (t.Plan.NamesOnly || c.stillCurrent(t)) {
			return result
		}
	}
	if canLimit0 {
		names, err := relation.Find(func(call wire.Call) (*wire.Result, error) { return c.run(forProbe, call, smallResult) })
		if err != nil {
			return nil
		}
		// Find takes several statements, so across a change it may be true of neither side.
		if result := over(ducklake.StandIn{Names: names, Ordinary: true}); result != nil && c.stillCurrent(t) {
			return result
		}
	}
	return nil
}

// lookup returns the stand-ins over the metadata tables, if they can be used.
func (c *Conn) lookup(t *task) (ducklake.StandIn, bool) {
	snapshot, versioned := t.gen.Snapshot()
	if !t.can.lookup || !versioned || !c.metadataHas(t, snapshot) {
		return ducklake.StandIn{}, false
	}
	return ducklake.StandIn{Names: c.metadata.Names(snapshot), BuiltIns: t.can.builtIns}, true
}

// limit0 returns the one relation that the read is about, if it can be probed
// with a statement that may fail.
func (c *Conn) limit0(t *task) (ducklake.Relation, bool) {
	if !c.traits.Lake || !c.allows(ProbeLimit0) || t.inTx || t.view.HasObjects || t.view.Collates {
		return ducklake.Relation{}, false
	}
	return onlyRelation(t)
}

func onlyRelation(t *task) (ducklake.Relation, bool) {
	source, _ := t.Plan.OnlySource()
	names, ok := t.names()
	if !ok || !t.Plan.Total || source != rewrite.Tables && source != rewrite.PGTables {
		return ducklake.Relation{}, false
	}
	schemas := named(t.Plan.Question, names, rewrite.SchemaKey)
	if len(schemas) == 0 {
		return ducklake.Relation{}, false
	}
	relation := ducklake.Relation{Schema: schemas[0], Name: named(t.Plan.Question, names, rewrite.TableKey)[0]}
	return relation, relation.Probeable()
}

// asksOrdinaryName reports whether the read keeps only rows of one name, which
// duckgres neither hides nor invents.
func asksOrdinaryName(t *task) bool {
	_, single := t.Plan.OnlySource()
	names, ok := t.names()
	return ok && single && !t.view.Collates && !ducklake.Special(named(t.Plan.Question, names, rewrite.TableKey)[0])
}
