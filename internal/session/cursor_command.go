package session

import (
	"math"
	"strconv"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// A cursorCommand is a DECLARE, FETCH, MOVE or CLOSE. The zero value stands for one whose text is not known.
type cursorCommand struct {
	// verb is the first word, in lower case.
	verb string
	// name is the cursor's. It is empty if it cannot be told.
	name string
	// all is set for CLOSE ALL.
	all bool
	// direction and count are those of a FETCH or MOVE.
	direction direction
	count     int
}

// A direction says what duckgres does with a FETCH or MOVE.
type direction uint8

const (
	doubtful  direction = iota // it may open the cursor and then fail, as it does for a negative count
	forward                    // it opens the cursor, and takes up to count rows
	scrolling                  // it refuses the statement, and leaves the cursor as it is
)

func (c cursorCommand) fetches() bool { return c.verb == "fetch" || c.verb == "move" }

func cursorCommandIn(sql string) cursorCommand {
	words := sqltext.Split(sql)
	if len(words) < 2 {
		return cursorCommand{}
	}
	command := cursorCommand{verb: words[0].Name}
	last := len(words) - 1
	switch {
	case command.verb == "declare":
		command.name = cursorName(words[1], sql)
	case command.verb == "close" && words[last].Is("all"):
		command.all = true
	case command.verb == "close":
		command.name = cursorName(words[last], sql)
	case command.fetches():
		command.name = cursorName(words[last], sql)
		command.direction, command.count = directionOf(words[1:last], sql)
	}
	return command
}

// cursorName returns a name as PostgreSQL's parser does, or "" if it may have Unicode escapes.
func cursorName(word sqltext.Word, sql string) string {
	const longest = 63
	hasEscapes := strings.HasSuffix(sql[:word.Start], "&") || strings.HasPrefix(strings.ToLower(sql[word.Start:]), "u&")
	if !word.IsName() || hasEscapes {
		return ""
	}
	name := nameOf(word, sql)
	return strings.Clone(strings.ToValidUTF8(name[:min(len(name), longest)], ""))
}

// directionOf reads the words between FETCH or MOVE and the cursor's name.
func directionOf(words sqltext.Words, sql string) (d direction, count int) {
	if words.TakeOneOf("backward", "prior", "first", "last", "absolute", "relative") {
		return scrolling, 0
	}
	count = 1
	if !words.Take("next") {
		words.Take("forward")
		count = takeCount(&words, sql)
	}
	words.TakeOneOf("from", "in")
	if len(words) > 0 {
		return doubtful, 0
	}
	return forward, count
}

// takeCount removes ALL or a number from the start of words. Without either, the count is 1.
func takeCount(words *sqltext.Words, sql string) int {
	if words.Take("all") {
		return math.MaxInt
	}
	if len(*words) == 0 {
		return 1
	}
	count, err := strconv.ParseInt((*words)[:1].Text(sql), 10, 32)
	if err != nil {
		return 1
	}
	*words = (*words)[1:]
	return int(count)
}
