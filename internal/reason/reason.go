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
