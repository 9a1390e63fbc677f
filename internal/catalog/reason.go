package catalog

import (
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/rewrite"
)

// A Reason says why a statement that mentions the catalog was passed through.
// Every [rewrite.Refusal] is one too.
type Reason string

// The reasons.
const (
	Bypassed             Reason = "bypassed"
	PrivateOIDs          Reason = "private_oids"
	ParameterType        Reason = "parameter_type"
	MessageOrder         Reason = "message_order"
	FailedTransaction    Reason = "failed_transaction"
	ChangedInTransaction Reason = "changed_in_transaction"
	SnapshotUnknown      Reason = "snapshot_unknown"
	PrivateState         Reason = "private_state"
	NoLake               Reason = "no_lake"
	NoGeneration         Reason = "no_generation"
	CacheOff             Reason = "cache_off"
	TooLarge             Reason = "too_large"
	NotAResult           Reason = "not_a_result"
	Fault                Reason = "fault"
)

var explanations = map[Reason]string{
	Reason(rewrite.TooComplex):    "The statement is too long or too deeply nested to parse safely.",
	Reason(rewrite.Unparsed):      "PostgreSQL's grammar does not accept the statement.",
	Reason(rewrite.NotCatalog):    "It reads something other than the allow-listed catalog relations, or takes locks.",
	Reason(rewrite.DataColumn):    "It reads a column that changes without a catalog change, such as a row count.",
	Reason(rewrite.UnknownColumn): "It reads a column that is not on the allow-list.",
	Reason(rewrite.Volatile):      "It uses a function, operator or type that is not known to be stable.",
	Reason(rewrite.Unsupported):   "It uses syntax that catproxy does not analyse.",

	Bypassed:             "It carries a catproxy:bypass comment.",
	PrivateOIDs:          "It returns or is given an OID, and on duckgres those are private to a connection.",
	ParameterType:        "A parameter has a type whose values can change their meaning, such as a timestamp.",
	MessageOrder:         "It uses a named portal, or its Execute does not follow its Bind.",
	FailedTransaction:    "The transaction has failed, or its state is not known.",
	ChangedInTransaction: "The transaction may have changed the catalog, and has to see its own changes.",
	SnapshotUnknown:      "The transaction reads a snapshot whose generation this login cannot find out.",
	PrivateState:         "The connection has temporary, attached or memory objects, or settings that could not be followed.",
	NoLake:               "This login was not found to see a DuckLake catalog through duckgres's own views.",
	NoGeneration:         "There is no schema version to go by, and a possible change is under way or --max-staleness is 0.",
	CacheOff:             "--cache-size is 0.",
	TooLarge:             "The answer is too large to cache.",
	NotAResult:           "The upstream answered with an error, a notice or only a part of the rows.",
	Fault:                "The connection's settings could not be read.",
}

// Explain returns a sentence for an operator.
func (r Reason) Explain() string { return explanations[r] }

// Refusal says why a statement is never answered in front of the given kind of
// upstream. It is empty if it may be.
func Refusal(plan *rewrite.Plan, effect rewrite.Effect, bypass bool, traits *dialect.Traits) Reason {
	switch {
	case bypass:
		return Bypassed
	case plan.Refusal != "":
		return Reason(plan.Refusal)
	case effect.Has(traits.Changes): // the server may read the text otherwise than the parser did
		return Reason(rewrite.Unsupported)
	case plan.DuckDBOnly && !traits.Lake:
		return Reason(rewrite.NotCatalog)
	case plan.UsesOIDs && traits.Lake:
		return PrivateOIDs
	}
	return ""
}
