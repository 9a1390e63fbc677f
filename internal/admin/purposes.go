package admin

// purposeMeanings says what catproxy's own statements are for. The keys are the values of runner.Purpose.
var purposeMeanings = map[string]string{
	"audit":      "looks for what makes caching unsafe, such as views over files",
	"cancel":     "aborts a transaction whose read the client has cancelled",
	"capability": "finds out what a login may run, and which lake it sees",
	"changes":    "finds out which tables DDL has touched",
	"cleanup":    "undoes a transaction or a temporary macro of catproxy's",
	"closing":    "spares duckgres the scan that it makes after a client has left",
	"comments":   "checks whether a transaction's DDL has touched a table with a comment",
	"cursor":     "puts catproxy's answer into a client's cursor",
	"describe":   "gets the names and types of a statement's result columns",
	"generation": "checks whether DDL has changed the catalog",
	"light":      "runs a client's read without the scan",
	"listing":    "runs a client's read for many tables at once",
	"move":       "moves a session to the larger worker that its next statement needs",
	"probe":      "looks up table names for a client's read, without the scan",
	"settings":   "reads the connection's settings that can change an answer",
	"survey":     "lists what DuckDB holds beside the lake, such as attached databases",
	"timing":     "times one scan after a client has left, to learn what a scan costs on this lake",
}
