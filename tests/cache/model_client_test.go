package cache

import (
	"fmt"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
)

// A route is how a client of the model sends its reads.
type route string

const (
	unnamed        route = "unnamed"
	simpleQuery    route = "simple query"
	namedStatement route = "named statement" // prepared once, and kept through every change
	namedPortal    route = "named portal"    // of such a statement
)

var routes = []route{unnamed, simpleQuery, namedStatement, namedPortal}

// A client changes only its own table, so that no two wait for each other.
type client struct {
	*harness.Session
	table    string
	route    route
	prepared map[string]string // the names of its statements, by their text

	inTx   bool
	edits  []edit // uncommitted
	pinned int    // in history, if the transaction has a snapshot; else -1
	// misreported is set after END or ABORT on duckgres, which goes on reporting
	// the transaction that it has closed, and so ignores BEGIN.
	misreported bool
}

func newClient(s *harness.Session, table string) *client {
	return &client{Session: s, table: table, route: unnamed, prepared: map[string]string{}, pinned: -1}
}

func anyClient(*client) bool { return true }
func idle(c *client) bool    { return !c.inTx }

func (c *client) endTransaction() { c.inTx, c.edits, c.pinned = false, nil, -1 }

// status returns what the upstream's ReadyForQuery says to c.
func (c *client) status() byte {
	if c.inTx || c.misreported {
		return 'T'
	}
	return 'I'
}

// messages returns a read by c's route. The caller has to send it.
func (c *client) messages(sql string, params ...string) []harness.Message {
	switch c.route {
	case unnamed:
		return extended.messages(sql, params)
	case simpleQuery:
		return simple.messages(sql, params)
	}
	var messages []harness.Message
	if c.prepared[sql] == "" {
		c.prepared[sql] = fmt.Sprint("s", len(c.prepared))
		messages = append(messages, &pgproto3.Parse{Name: c.prepared[sql], Query: sql})
	}
	portal := ""
	if c.route == namedPortal {
		portal = "p"
	}
	messages = append(messages,
		&pgproto3.Bind{DestinationPortal: portal, PreparedStatement: c.prepared[sql], Parameters: harness.Values(params...)},
		&pgproto3.Describe{ObjectType: 'P', Name: portal}, &pgproto3.Execute{Portal: portal})
	if portal != "" {
		messages = append(messages, &pgproto3.Close{ObjectType: 'P', Name: portal})
	}
	return append(messages, &pgproto3.Sync{})
}
