package reason

// Advice says what can be done about the reads that were not made faster for one reason.
// Most SQL comes from tools that the operator cannot change, so the two parts are for different people.
type Advice struct {
	// Operator is what can be done without changing the client's code. It says so if that is nothing.
	Operator string
	// Author is what a change to the client's SQL or code could do. It is empty if no change is called for.
	Author string
}

const noSettingHelps = "Nothing. No setting changes this."

var advice = map[Reason]Advice{
	TooComplex: {
		Operator: noSettingHelps,
		Author:   "Split it up, or pass a long list of values as one array parameter.",
	},
	Unparsed: {
		Operator: noSettingHelps,
		Author:   "Write it in PostgreSQL's syntax. catproxy explain shows where the parser stops.",
	},
	NotCatalog: {
		Operator: noSettingHelps,
		Author: "If it also reads tables' names or columns, ask for those in a statement of their own, which can " +
			"be cached. If it does not, leave it as it is.",
	},
	DataColumn: {
		Operator: noSettingHelps,
		Author: "If the client does not use that value, leave it out, and the answer can be cached. If it does, " +
			"leave the statement as it is.",
	},
	UnknownColumn: {
		Operator: noSettingHelps,
		Author: "If the client does not use that column, leave it out, and the answer can be cached. If it does, " +
			"leave the statement as it is.",
	},
	Volatile: {
		Operator: noSettingHelps,
		Author: "If the rest is of use without that part, send the rest as a statement of its own, which can be " +
			"cached.",
	},
	Unsupported: {
		Operator: noSettingHelps,
		Author:   "Try a simpler SELECT. catproxy explain says whether a statement would be cached.",
	},
	Bypassed: {
		Operator: "Nothing. The comment is there to time the read, or to get the upstream's own answer. It affects " +
			"only the reads that have it.",
	},
	AmbiguousName: {
		Operator: "If a table, view or macro is named like a catalog relation or a built-in function, rename it. If " +
			"none is, run catproxy check to see whether this login can read DuckLake's metadata tables, where " +
			"catproxy looks for such names.",
		Author: "Write pg_catalog. before the names of catalog relations.",
	},
	ViewOverFiles: {
		Operator: "Nothing, unless you can drop those views or replace them with tables.",
		Author:   "Ask for the columns of one table at a time, by its schema and name. Those answers can be cached.",
	},
	PrivateOIDs: {
		Operator: noSettingHelps,
		Author:   "Look objects up by name, and use OIDs only to join within one statement.",
	},
	ParameterType: {
		Operator: noSettingHelps,
		Author:   "Send the parameters as text, booleans or integers.",
	},
	MessageOrder: {
		Operator: "Nothing, unless the client's driver has settings for pipelining or for a fetch size. Then try it " +
			"without them.",
		Author: "Send the read by itself, and fetch all its rows at once.",
	},
	FailedTransaction: {
		Operator: noSettingHelps,
		Author: "Roll back after an error, before reading the catalog. End transactions with COMMIT or ROLLBACK: " +
			"after END or ABORT, duckgres misreports their state.",
	},
	ChangedInTransaction: {
		Operator: noSettingHelps,
		Author:   "Read the catalog before the DDL, or after the commit.",
	},
	SnapshotUnknown: {
		Operator: "On duckgres, run catproxy check with this login. If the login cannot read DuckLake's metadata " +
			"tables, set --catalog-dsn. On PostgreSQL, nothing.",
		Author: "Read the catalog outside the transaction, or on PostgreSQL at READ COMMITTED.",
	},
	PrivateState: {
		Operator: noSettingHelps,
		Author:   "Read the catalog on a connection that has no such objects or settings.",
	},
	NoLake: {
		Operator: "Run catproxy check with this login. It says what the login lacks.",
	},
	NoGeneration: {
		Operator: "Nothing, if it happens only during DDL. If --max-staleness is 0, raise it. On duckgres, " +
			"--catalog-dsn also helps a login that cannot read DuckLake's metadata tables.",
	},
	CacheOff: {
		Operator: "Give --cache-size a size, such as 256MiB.",
	},
	TooLarge: {
		Operator: "If --cache-size is below 64MiB, raise it. Otherwise nothing.",
		Author:   "Ask for fewer rows or columns.",
	},
	NotAResult: {
		Operator: "Look for errors in the client's log or the upstream's. If there are none, nothing.",
		Author:   "If the client fetches the rows in parts, have it fetch them all at once.",
	},
	ConnectionMemory: {
		Operator: "If the client has a setting for how many prepared statements it keeps, lower that. Otherwise have " +
			"it reconnect more often, if you can.",
		Author: "Close prepared statements and portals when they are no longer needed.",
	},
	ShadowTransaction: {
		Operator: "To see what catproxy does with it, run with --mode on. Add --verify to have the answers checked.",
	},
	Fault: {
		Operator: "Nothing, if it is rare. Otherwise look for errors in the upstream's log, and in catproxy's with " +
			"--log-level debug.",
	},
	CheapRead: {
		Operator: "Nothing. The read is fast already.",
	},
	SmallLake: {
		Operator: "Nothing, unless these reads are slow. Then lower --small-lake. catproxy leaves the scan to the " +
			"upstream if the lake has fewer tables than that, or scans as quickly as such a lake.",
	},
	LightOff: {
		Operator: "Set --light-source=true.",
	},
	LightUnavailable: {
		Operator: "Run catproxy check with this login. It says what the login lacks.",
	},
	InexactColumn: {
		Operator: "If it reads row counts or comments, run catproxy check to see whether this login can read " +
			"DuckLake's metadata tables, which have them. Otherwise nothing.",
		Author: "If the client does not use that value, leave it out. Read row counts outside transactions.",
	},
	MayFail: {
		Operator: "If the client only reads, and has a setting for autocommit, turn that on. Otherwise nothing.",
		Author:   "Run it outside the transaction.",
	},
	MayWrite: {
		Operator: noSettingHelps,
		Author:   "If it only needs the catalog's rows as input, read those first, in a plain SELECT of their own.",
	},
	UnboundViews: {
		Operator: "If the lake has many views that read files, drop those that are not used. Otherwise nothing.",
		Author:   "Read the catalog before the transaction's DDL, and on a connection without temporary objects.",
	},
	OpenCursor: {
		Operator: noSettingHelps,
		Author:   "Read each cursor to its end, and close it, before reading the catalog.",
	},
	WouldMove: {
		Operator: noSettingHelps,
		Author: "Name catalog relations only in FROM, WHERE or the select list. Or run it in a transaction, if the " +
			"larger worker is acceptable.",
	},
	LightFailed: {
		Operator: "Nothing, if it is rare, or if the statement fails without catproxy too. Otherwise look in the " +
			"upstream's log for the error of a statement marked catproxy:light.",
		Author: "Look for a cast that fails on some rows, and filter those rows out first.",
	},
	MetadataBusy: {
		Operator: "Allow more connections in the metadata database's pool: two for each transaction that can be open " +
			"at once.",
	},
	InCursor: {
		Operator: noSettingHelps,
		Author: "Run the query without a cursor. Or select only text, numbers and booleans, without casts, and " +
			"send the first FETCH by itself.",
	},
	Prepared: {
		Operator: noSettingHelps,
		Author:   "Send the query itself, or use the driver's prepared statements, which catproxy does speed up.",
	},
}

// Advice says what can be done about reads that have this reason.
func (r Reason) Advice() Advice { return advice[r] }
