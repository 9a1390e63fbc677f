// Package reason names the causes for which a catalog read is not made faster, and words them for an operator.
//
// A read can have two reasons. One says why its answer is not cached. The other says why duckgres
// has to scan for it. The code calls them WhyUncached and WhyScanned everywhere.
package reason

// A Reason is also a metric's label. The empty one says that nothing stands in the way.
type Reason string

// The reasons for which an answer is not cached that follow from the statement's text alone.
const (
	TooComplex    Reason = "too_complex"
	Unparsed      Reason = "unparsed"
	NotCatalog    Reason = "not_catalog"
	DataColumn    Reason = "statistics"
	UnknownColumn Reason = "unknown_column"
	Volatile      Reason = "volatile_function"
	Unsupported   Reason = "unsupported_syntax"
)

// The other reasons for which an answer is not cached.
const (
	Bypassed             Reason = "bypassed"
	AmbiguousName        Reason = "ambiguous_name"
	ViewOverFiles        Reason = "view_over_files"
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
	ConnectionMemory     Reason = "connection_memory"
	ShadowTransaction    Reason = "shadow_transaction"
	Fault                Reason = "fault"
	CheapRead            Reason = "cheap_read"
	SmallLake            Reason = "small_lake"
)

// The reasons for which a statement that fetches statistics does not take the light source.
const (
	LightOff         Reason = "light_off"
	LightUnavailable Reason = "light_unavailable"
	InexactColumn    Reason = "inexact_column"
	MayFail          Reason = "may_fail"
	MayWrite         Reason = "may_write"
	UnboundViews     Reason = "unbound_views"
	OpenCursor       Reason = "open_cursor"
	WouldMove        Reason = "would_move"
	LightFailed      Reason = "light_failed"
	MetadataBusy     Reason = "metadata_busy"
	InCursor         Reason = "in_cursor"
	Prepared         Reason = "prepared"
)

var explanations = map[Reason]string{
	TooComplex:    "The statement is too long or too deeply nested to parse safely.",
	Unparsed:      "PostgreSQL's grammar does not accept the statement.",
	NotCatalog:    "It is more than one read of the allow-listed catalog relations.",
	DataColumn:    "It reads a column that changes without a catalog change, such as a row count.",
	UnknownColumn: "It reads a column that is not on the allow-list.",
	Volatile:      "It uses a function, operator or type that is not known to be stable.",
	Unsupported:   "It uses syntax that catproxy does not analyse.",

	Bypassed:             "It carries a catproxy:bypass comment.",
	AmbiguousName:        "A user's table or macro may hide a catalog name that it uses.",
	ViewOverFiles:        "It may list the columns of a view over files, which change without a commit.",
	PrivateOIDs:          "It uses OIDs, which on duckgres are private to a connection.",
	ParameterType:        "A parameter's meaning can change, as a timestamp's can.",
	MessageOrder:         "It shares a batch with other work, or on PostgreSQL its portal is named or paused.",
	FailedTransaction:    "The transaction has failed, or its state is not known.",
	ChangedInTransaction: "The transaction may have changed the catalog, and has to see its own changes.",
	SnapshotUnknown:      "This login cannot find out the transaction's schema version.",
	PrivateState:         "The connection has temporary, attached or memory objects, or settings that could not be followed.",
	NoLake:               "This login was not found to see a DuckLake catalog through duckgres's own views.",
	NoGeneration:         "There is no schema version, and DDL is under way or --max-staleness is 0.",
	CacheOff:             "--cache-size is 0.",
	TooLarge:             "The answer is too large to cache.",
	NotAResult:           "The upstream answered with an error, a notice or only a part of the rows.",
	ConnectionMemory:     "The connection holds too many catalog statements or unread rows.",
	ShadowTransaction:    "Shadow mode cannot tell what catproxy would do with it, as in a cursor or in a message with other statements.",
	Fault:                "The connection's settings, or what its worker holds, could not be read.",
	CheapRead:            "It is as fast directly, and has not been sent before.",
	SmallLake:            "The lake is so small that a first read is faster directly.",

	LightOff:         "--light-source is off.",
	LightUnavailable: "This login or this release of duckgres does not allow the light source.",
	InexactColumn:    "It reads a column that the light source cannot know here, such as a row count after the transaction has written.",
	MayFail:          "Over the light source it could fail, and abort the transaction.",
	MayWrite:         "Some part of it is not known to only read.",
	UnboundViews:     "Avoiding the scan would make DuckDB work out the columns of the lake's views.",
	OpenCursor:       "The light source would close the connection's cursor or portal, or cannot run beside it.",
	WouldMove:        "The light source cannot go into its text, and a macro would move the session to a larger worker.",
	LightFailed:      "It failed over the light source, so the upstream ran it as the client wrote it.",
	MetadataBusy:     "It needed the metadata tables while another connection was kept waiting for them.",
	InCursor:         "It is a cursor's query, and catproxy could not put its rows into the cursor.",
	Prepared:         "It runs by EXECUTE. DuckDB has planned it at PREPARE, where the light source cannot reach.",
}

// Explain returns a sentence for an operator.
func (r Reason) Explain() string { return explanations[r] }
