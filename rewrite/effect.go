package rewrite

// Effect is the set of things that running some SQL text may do.
type Effect uint16

// The effects. Ordinary queries and DML have none.
const (
	// DDL may change the catalog on any server.
	DDL Effect = 1 << iota
	// Opaque text may change the catalog where functions can run DDL: it calls
	// one that is not known to be harmless, or its tokens are in doubt.
	Opaque
	// Begins opens a transaction, and is the text's only transaction control.
	Begins
	// Ends commits or rolls back, and is the text's last transaction control.
	Ends
	// Steers is any other transaction control, such as a savepoint.
	Steers
	// Sets changes a setting.
	Sets
	// Prepares makes or drops prepared statements in SQL.
	Prepares
	// Copies may switch the connection to the COPY protocol.
	Copies
	// AddsPrivate may make a temporary object or attach a database.
	AddsPrivate
	// Shadows may change what the catalog views themselves show to this
	// connection: it touches DuckDB's memory catalog, or replaces a function or
	// the lake.
	Shadows
	// Several is set for more than one statement.
	Several
	// MentionsCatalog marks a single query that is worth a call of [Parse].
	MentionsCatalog
)

// Unknown is the effect of a statement whose text was never seen.
const Unknown = DDL | Opaque | Steers | Shadows

// Has reports whether e holds any of the given effects.
func (e Effect) Has(effects Effect) bool { return e&effects != 0 }

// A Statement is what the lexical pass finds out about one statement of a text.
type Statement struct {
	// Effect never holds Several.
	Effect Effect
	// Start and End are its byte offsets in the text.
	Start, End int
	// PlainRead is set for SHOW, and for a query that holds no DML or DDL.
	PlainRead bool
	// Moves is set for the common statements for which duckgres is sure to move a session off its
	// exploratory worker. Any other that is no PlainRead may do so too, unless duckgres ignores it.
	Moves bool
	// Attaches is set for ATTACH.
	Attaches bool
	// NamesCursor is set for DECLARE, FETCH, MOVE and CLOSE.
	NamesCursor bool
	// ListsTables is set if it names a relation for which DuckDB goes through all tables, whatever
	// kind of statement it is. Defers is set instead if it only keeps that query for later, as DECLARE does.
	ListsTables, Defers bool
	// Resumes is set if it runs a query that was kept earlier: it is a FETCH, MOVE or EXECUTE.
	Resumes bool
}

// then returns the effect of a text that has e's statements and then next's.
func (e Effect) then(next Effect) Effect {
	const control = Begins | Ends | Steers
	if e.Has(control) && next.Has(control) {
		// Only an ending leaves a known state, since duckgres may ignore a BEGIN.
		if e &^= control; !next.Has(Ends) {
			next = next&^control | Steers
		}
	}
	return (e | next | Several) &^ MentionsCatalog
}
