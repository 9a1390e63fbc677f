package session

// These constants bound what one connection keeps in memory. Reaching one never makes a statement fail.
const (
	// maxQueued is how many requests may await their replies. The client's next message then has to wait.
	maxQueued = 4096
	// maxQueuedBytes bounds the memory of the scripts in the requests that await their replies. Beyond it, the
	// client's next message has to wait.
	maxQueuedBytes = 1 << 20

	// maxKeptBytes bounds the plans, texts and unread rows that are kept for prepared statements and portals.
	// Beyond it, only the effect of a new statement is remembered, and a catalog read goes upstream uncached.
	maxKeptBytes = 2 << 20
	// reservedForUnnamed is room beyond maxKeptBytes that only the unnamed statement may use. It can thus be cached
	// even when named statements have taken all the rest.
	reservedForUnnamed = 512 << 10

	// maxPortals is how many named portals are followed. At the limit, those that the upstream has are forgotten.
	// Local portals exist nowhere else and cannot be forgotten, so they may fill only half of it.
	maxPortals = 1024

	// maxCursors is how many cursors are followed by name. Further ones are only counted.
	maxCursors = 1024
	// maxDeferred is how many catalog reads are kept for cursors that have yet to be opened. As many again are kept
	// for statements made by PREPARE. Each has a plan of at most a few hundred kilobytes.
	maxDeferred = 8

	// maxSteps is how many statements of one text are followed one by one. In a longer text, the last step stands
	// for all the remaining statements.
	maxSteps = 64

	// maxSettings is how many SET statements and the like are remembered on duckgres. With more than that, the
	// connection's settings count as unknown.
	maxSettings = 64

	// maxKeyLength is the length of the longest statement or portal name that is kept as it is. A longer name is
	// kept as a SHA-256 digest, which has one byte more and so cannot be mistaken for a name.
	maxKeyLength = 31
)
