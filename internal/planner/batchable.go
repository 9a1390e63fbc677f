package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// A Batchable is a Template that a [Batch] answers exactly, for any values of its keys.
type Batchable struct {
	Template
	// IsUnsorted is set if a batch cannot know the order in which the statement by itself gives its rows.
	IsUnsorted bool
}

// maxBatchKeys is the most keys that a Batchable has. A statement with more is not batched.
const maxBatchKeys = 16

// batchableOf returns a statement as a Batchable, and where its keys stand in the tree. Both are nil if no
// batch can answer the statement exactly.
func batchableOf(s *statement) (*Batchable, []keyInTree) {
	keys := batchKeysOf(s)
	namesTable := slices.ContainsFunc(keys, func(key keyInTree) bool { return key.Role != SchemaKey })
	if !namesTable || len(keys) > maxBatchKeys {
		return nil, nil
	}
	template, ok := s.template(keys)
	if !ok {
		return nil, nil
	}
	isOrderKnown := len(s.query.SortClause) > 0 || comesInAnyOrder(s.query, s.facts) ||
		followsOneList(s.query, s.facts)
	return &Batchable{Template: template, IsUnsorted: !isOrderKnown}, keys
}

// batchKeysOf returns the values that a batch can vary, in the order in which they were visited. Each constant
// is a key of its own, and all the uses of one parameter are a single key.
func batchKeysOf(s *statement) []keyInTree {
	candidates := exactCandidates(s.query, s.facts)
	isFixed := fixedParams(candidates, s.facts)

	var keys []keyInTree
	for _, c := range candidates {
		key := keyOf(c.node, c.role)
		if isFixed[key.Param] || !s.canReplace(c.node) {
			continue
		}
		earlier := slices.IndexFunc(keys, func(k keyInTree) bool { return k.Key == key })
		if key.Param > 0 && earlier >= 0 {
			keys[earlier].nodes = append(keys[earlier].nodes, c.node)
		} else {
			keys = append(keys, keyInTree{Key: key, nodes: []*pg.Node{c.node}})
		}
	}
	return keys
}

// fixedParams returns the numbers of the parameters that a batch cannot vary. It can vary one only if every
// use of it is a candidate, and all have one role. That rules out "table_name = $1 AND data_type = $1".
func fixedParams(candidates []keyCandidate, f *facts) map[int]bool {
	roleOfUse := map[*pg.ParamRef]Role{}
	for _, c := range candidates {
		roleOfUse[c.node.GetParamRef()] = c.role
	}

	isFixed := map[int]bool{}
	previousRole := map[int]Role{}
	for param := range f.params() {
		number := int(param.Number)
		role, isCandidate := roleOfUse[param]
		previous, wasUsed := previousRole[number]
		if !isCandidate || (wasUsed && role != previous) {
			isFixed[number] = true
		}
		previousRole[number] = role
	}
	return isFixed
}
