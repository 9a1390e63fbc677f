package knowledge

import (
	"errors"
	"math"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// findAudit returns the audit of the generation that a read sees. It is read once for each generation.
func (c *Conn) findAudit(rt *route.Route) facts.Fact[*ducklake.Audit] {
	can := rt.Can()
	seen := rt.Seen()
	if !can.CanReadMetadata {
		return facts.Without[*ducklake.Audit](facts.NotAllowed)
	}
	if !answers.IsVersioned(seen.Generation) {
		return facts.Without[*ducklake.Audit](facts.Failed)
	}
	at := answers.Slot{Generation: seen.Generation, Key: answers.Key(answers.KindAudit)}
	audit := answers.Load(c.store, rt.Read, at, func() *ducklake.Audit { return c.readAudit(can, seen.Pin.Snapshot) })
	if audit == nil {
		return facts.Without[*ducklake.Audit](facts.Failed)
	}
	if !audit.Incomplete {
		c.noteTables(audit.Tables)
	}
	return facts.Of(audit)
}

// worstAudit stands for that of a lake which cannot be audited. It assumes all that an audit can find.
var worstAudit = &ducklake.Audit{
	Incomplete: true,
	Clashes:    true,
	FileViews:  1,
	Tables:     math.MaxInt,
}

// readAudit audits the lake as of one snapshot. It returns nil on a fault, and if that snapshot has expired.
func (c *Conn) readAudit(can *facts.Abilities, snapshot int64) *ducklake.Audit {
	result, err := c.QueryMetadata(can, runner.ForAudit, can.Metadata.Audit(snapshot))
	if errors.Is(err, wire.ErrTooLarge) {
		c.noteLoss(lostNames, "the lake's views are too large to audit")
		return worstAudit
	}
	if err != nil {
		return nil
	}
	audit, err := ducklake.ParseAudit(result)
	if err != nil {
		return nil
	}
	if audit.Clashes {
		c.noteLoss(lostNames, "two of their rows claim one name, one ID or one comment")
	}
	return audit
}
