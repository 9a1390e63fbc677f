package rewrite

// Effect is the set of things that running some SQL text may do.
type Effect uint16

// The effects. Ordinary queries and DML have none.
const (
	// DDL is set if the text may change the catalog, on any server.
	DDL Effect = 1 << iota
	// Opaque is set if the text calls a function that is not known to be harmless, or if its tokens are in doubt.
	// It may then change the catalog, on a server whose functions can run DDL.
	Opaque
	// Begins is set if the text opens a transaction, and has no other transaction control.
	Begins
	// Ends is set if the text's last transaction control is a commit or a rollback.
	Ends
	// Steers is set for transaction control that neither Begins nor Ends describes, such as a savepoint.
	Steers
	// Sets is set if the text may change a setting.
	Sets
	// Prepares is set if the text makes or drops prepared statements, as PREPARE and DEALLOCATE do.
	Prepares
	// Copies is set if the text may switch the connection to the COPY protocol.
	Copies
	// AddsPrivate is set if the text may make a temporary object or attach a database.
	AddsPrivate
	// Shadows is set if the text may change what the catalog views themselves show to this connection.
	// It touches DuckDB's memory catalog, or replaces a function or the lake.
	Shadows
	// Several is set if the text has more than one statement.
	Several
	// MentionsCatalog is set if the text is a single query that names the catalog, and so is worth a call of [Parse].
	MentionsCatalog
)

// Unknown is the effect of a statement whose text was never seen.
const Unknown = DDL | Opaque | Steers | Shadows

// Has reports whether e holds any of the given effects.
func (e Effect) Has(effects Effect) bool { return e&effects != 0 }

// A Statement is what the lexical pass finds out about one statement of a text.
type Statement struct {
	// Effect is what this statement alone may do, so it never holds Several.
	Effect Effect
	// Start and End are the statement's byte offsets in the text.
	Start, End int
	// PlainRead is set for SHOW, and for a query that holds no DML or DDL.
	PlainRead bool
	// Moves is set for the common statements that are sure to make duckgres move a session from its exploratory
	// worker to a larger one. Other statements may do that too, if they are not a PlainRead.
	Moves bool
	// Writes is set for the common statements that change a table's rows, CREATE TABLE AS among them.
	Writes bool
	// Attaches is set for ATTACH.
	Attaches bool
	// NamesCursor is set for DECLARE, FETCH, MOVE and CLOSE.
	NamesCursor bool
	// ListsTables is set if the statement, of whatever kind, reads a relation for which DuckDB goes through
	// all tables, such as pg_class.
	ListsTables bool
	// Defers is set in the place of ListsTables if the statement only keeps such a query for later,
	// as DECLARE and PREPARE do.
	Defers bool
	// Resumes is set for FETCH, MOVE and EXECUTE, which run a query that was kept earlier.
	Resumes bool
}

// then returns the effect of a text that has e's statements and then next's.
func (e Effect) then(next Effect) Effect {
	const control = Begins | Ends | Steers
	if e.Has(control) && next.Has(control) {
		// The later transaction control replaces the earlier. Only a commit or a rollback then leaves
		// a known state, since duckgres may ignore a BEGIN.
		e &^= control
		if !next.Has(Ends) {
			next = next&^control | Steers
		}
	}
	return (e | next | Several) &^ MentionsCatalog
}
