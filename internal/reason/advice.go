package reason

var advice = map[Reason]string{
	TooComplex:    "Split it up, or pass a long list as one array parameter.",
	Unparsed:      "Write it in PostgreSQL's syntax. catproxy explain checks a statement offline.",
	NotCatalog:    "Send the catalog read by itself, without that, and its answer can be cached.",
	DataColumn:    "Leave that out, and the answer can be cached. If you need it, nothing can be done.",
	UnknownColumn: "Leave that out, and the answer can be cached. If you need it, nothing can be done.",
	Volatile:      "Move that into a statement of its own, and the rest can be cached.",
	Unsupported:   "Write it as a plain SELECT. catproxy explain checks a statement offline.",

	Bypassed:             "Remove the comment, unless the read has to reach the upstream.",
	AmbiguousName:        "Write pg_catalog. before a relation's name if the catalog is meant, or rename the table or macro.",
	ViewOverFiles:        "Ask for the columns of tables by name. Those answers are cached.",
	PrivateOIDs:          "Look objects up by name, and use OIDs only to join within one statement.",
	ParameterType:        "Send the parameters as text, names, booleans or integers.",
	MessageOrder:         "Send the read in a batch of its own. On PostgreSQL, use the unnamed portal and no fetch size.",
	FailedTransaction:    "Roll back before reading the catalog.",
	ChangedInTransaction: "Read the catalog before the DDL, or commit first.",
	SnapshotUnknown:      "Set --catalog-dsn, or read the catalog outside the transaction.",
	PrivateState:         "Read the catalog on a connection that has no such objects or settings.",
	NoLake:               "Run catproxy check with this login to see what it lacks.",
	NoGeneration:         "Set --catalog-dsn on duckgres, or raise --max-staleness above 0.",
	CacheOff:             "Give --cache-size a size, such as 256MiB.",
	TooLarge:             "Ask for fewer rows or columns, or raise --cache-size if it is small.",
	NotAResult:           "Look at the client's errors and notices, and fetch all the rows at once.",
	ConnectionMemory:     "Have the client close the statements and portals that it has finished with.",
	ShadowTransaction:    "Nothing: --mode on may well serve it.",
	CheapRead:            "Nothing: it is as fast as it can be.",
	SmallLake:            "Nothing, unless such reads are slow on your lake. Then lower --small-lake.",
	OpenCursor:           "Have the client read its cursors and portals to the end, and close them, before it reads the catalog.",
	Fault:                "Look for errors in the upstream's log. --log-level debug shows more in catproxy's.",

	LightOff:         "Set --light-source=true.",
	LightUnavailable: "Run catproxy check with this login to see what it lacks.",
	InexactColumn:    "Leave that out if you can. Row counts and comments are known before a transaction writes, but a table's SQL never is.",
	MayFail:          "Run it outside the transaction.",
	UnboundViews:     "Read the catalog before the transaction's DDL, and by way of pg_class or information_schema.",
	MayWrite:         "Send the catalog read by itself, without that.",
	InCursor:         "Select only texts, numbers and booleans, without casts, and send the first FETCH by itself.",
	MetadataBusy:     "Give the metadata database's pool more connections.",
	Prepared:         "Send the query itself, or prepare it through the driver.",
	WouldMove:        "Name catalog relations only in FROM, WHERE or the select list, or run it in a transaction.",
	LightFailed:      "If it succeeds directly, look for a cast that fails on some row, and filter those rows out first.",
}

// Advice returns a sentence on what an operator can do about it.
func (r Reason) Advice() string { return advice[r] }
