package reason

var explanations = map[Reason]string{
	TooComplex: "The statement is too long or too deeply nested for catproxy to analyse.",

	Unparsed: "catproxy could not parse the statement. It has a syntax error, or syntax that only DuckDB knows.",

	NotCatalog: "Only a plain read of the catalog is cached. This one reads something else, such as a table of yours " +
		"or a view of live activity, or it writes, or it is several statements sent together.",

	DataColumn: "It reads a value that changes without DDL, such as a row count, so a cached answer could be out of " +
		"date.",

	UnknownColumn: "It reads a column that catproxy does not know, so catproxy cannot tell when the answer changes.",

	Volatile: "It uses a function, operator or type that may give another result each time, as now() does, or one " +
		"that catproxy does not know.",

	Unsupported: "It uses SQL syntax that catproxy does not analyse.",

	Bypassed: "It has a catproxy:bypass comment, which asks catproxy to leave it to the upstream.",

	AmbiguousName: "It uses a name from the catalog, and catproxy cannot rule out that a table or macro of yours has " +
		"the same name.",

	ViewOverFiles: "Its answer may include the columns of a view that reads files, or of a view outside the lake. " +
		"Those can change without DDL in the lake.",

	PrivateOIDs: "It returns or is given OIDs, which on duckgres differ from one connection to the next. Checking " +
		"the OIDs of a cached answer would take as long as this read, or was not possible.",

	ParameterType: "One of its parameters has a type whose values may mean something else later, as the timestamp " +
		"'now' does.",

	MessageOrder: "The client sent it in a way that catproxy cannot answer, such as in one batch with other " +
		"statements. On PostgreSQL, a named portal or a fetch size has the same effect.",

	FailedTransaction: "Its transaction has failed, or catproxy cannot tell what state the transaction is in.",

	ChangedInTransaction: "Its transaction may have changed the catalog. Other connections cannot see that yet, so " +
		"the answer cannot be shared with them.",

	SnapshotUnknown: "It ran in a transaction, and catproxy could not find out which version of the catalog that " +
		"transaction sees. On PostgreSQL, this is always so at REPEATABLE READ and SERIALIZABLE.",

	PrivateState: "The connection may see another catalog than other connections do. It has temporary objects, " +
		"objects in memory, an attached database, or a setting whose effect catproxy cannot follow.",

	NoLake: "catproxy has not found a DuckLake catalog that it can work with for this login.",

	NoGeneration: "catproxy had no way to tell for how long the answer would stay true. That happens while DDL is " +
		"running, and when --max-staleness is 0.",

	CacheOff: "The cache is off, because --cache-size is 0.",

	TooLarge: "The answer is too large to cache. The limit is a quarter of --cache-size, and at most 16 MiB.",

	NotAResult: "There was no complete answer to cache. The read failed or was cancelled, or the upstream sent a " +
		"notice or only some of the rows.",

	ConnectionMemory: "The connection has so many prepared statements or unread rows that catproxy keeps no more for " +
		"it.",

	ShadowTransaction: "Shadow mode could not try this read, because it was in a transaction, in a cursor, or sent " +
		"together with other statements.",

	Fault: "catproxy could not check what the connection sees. One of its own statements failed, or what the " +
		"session's worker holds changed meanwhile.",

	CheapRead: "The upstream answers this read about as fast as catproxy could, so it is cached only once it is " +
		"repeated.",

	SmallLake: "The lake is so small, or its scan so quick, that catproxy leaves the read to the upstream. A read " +
		"that can be cached is cached once it is repeated.",

	LightOff: "--light-source is off, so catproxy does not replace the scan with its own list of tables.",

	LightUnavailable: "catproxy cannot replace the scan with its own list of tables for this login, or on this " +
		"release of duckgres.",

	InexactColumn: "It may read a value that catproxy cannot get without the scan, such as a table's CREATE " +
		"statement, or a row count that a write has just changed.",

	MayFail: "It ran in a transaction, and some row could make it fail if catproxy replaced the scan. That would " +
		"abort the transaction.",

	MayWrite: "catproxy cannot be sure that it only reads, and so does not replace its scan. It writes, or uses a " +
		"function or a view that might.",

	UnboundViews: "To avoid the scan, DuckDB would have to work out the columns of the lake's views. Here that would " +
		"take longer than the scan, or could change what some read shows.",

	OpenCursor: "The connection has an open cursor, or a result that it has only partly fetched. catproxy's own " +
		"statements would close that, or could not run beside it, so this read scans.",

	WouldMove: "Avoiding this scan would move the session to a larger duckgres worker, which costs more. Or the " +
		"statement needs that worker anyway, and the move failed.",

	LightFailed: "catproxy's attempt to avoid the scan failed, or DDL was committed during it. So the upstream ran " +
		"the statement as the client wrote it.",

	MetadataBusy: "Avoiding the scan takes a second connection to DuckLake's metadata database, and another session " +
		"was already waiting too long for one.",

	InCursor: "It is the query of a DECLARE CURSOR, and catproxy could not supply its rows. So the upstream ran it.",

	Prepared: "It was run by the SQL command EXECUTE. The upstream planned it at PREPARE, so catproxy cannot change " +
		"how it runs.",
}

// Explain says what the reason means, in sentences for an operator who knows PostgreSQL but not catproxy's code.
func (r Reason) Explain() string { return explanations[r] }
