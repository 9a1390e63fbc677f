package planner

// A budget is the work that planning one text may still do. A unit is about one column that is
// copied or compared. Whatever can take more than one pass over the text has to spend from it:
// a star can double the columns at each level of a statement.
type budget int

const (
	// maxWork takes some tens of milliseconds, and at most about 50 MB.
	maxWork = 400_000
	// visitCost is the price of looking at one node of the tree by reflection.
	visitCost = 4
)

// overBudget is the value with which spend unwinds the planner.
type overBudget struct{}

func (b *budget) spend(units int) {
	if *b -= budget(units); *b < 0 {
		panic(overBudget{})
	}
}

// withinBudget calls plan with a full budget, and reports whether that was enough.
func withinBudget(plan func(*budget)) (enough bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (overBudget{}) {
			panic(cause)
		}
	}()
	plan(new(budget(maxWork)))
	return true
}
