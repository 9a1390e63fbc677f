package session

// The bounds on what one connection keeps. Reaching one never fails a statement.
const (
	// maxQueued and maxQueuedBytes bound the requests that await replies, and the
	// statements that they define. Beyond them the client is not read from.
	maxQueued      = 4096
	maxQueuedBytes = 1 << 20

	// maxKeptBytes bounds the plans, texts and unread rows that names stand for.
	// Beyond it a statement keeps only its effect, and a read passes through.
	maxKeptBytes = 2 << 20
	// reservedForUnnamed is beyond that, so that named statements cannot use it up.
	reservedForUnnamed = 512 << 10

	// maxPortals bounds the named portals that are followed. Beyond it the
	// upstream's are forgotten, so only half of it may be filled with local ones.
	maxPortals = 1024

	// maxCursors bounds the cursors that are followed by name.
	maxCursors = 1024
	// maxDeferred bounds the catalog reads that are kept for cursors, and those for PREPARE. Each
	// has a plan of at most a few hundred kilobytes.
	maxDeferred = 8

	// maxSteps bounds the statements of one text that are followed one by one.
	maxSteps = 64

	// maxKeyLength is the longest name that is kept as it is, and not as a digest.
	maxKeyLength = 31
)
