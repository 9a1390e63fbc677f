package session

import (
	"math"
	"strconv"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// A cursorCommand is what has been read from the text of a DECLARE, FETCH, MOVE or CLOSE.
// The zero value stands for a statement whose text is not known.
type cursorCommand struct {
	// verb is the statement's first word, in lower case.
	verb string
	// name is the name of the cursor. It is empty if it could not be read.
	name string
	// all is set for CLOSE ALL.
	all bool
	// direction says whether a FETCH or MOVE opens its cursor.
	direction direction
	// count is how many rows a forward FETCH or MOVE asks for.
	count int
}

// A direction says what duckgres does with a FETCH or MOVE.
type direction uint8

const (
	// doubtful means that the statement was not understood. duckgres may open the cursor and then fail, as it does for
	// a negative count.
	doubtful direction = iota
	// forward means that duckgres opens the cursor, and takes at most the number of rows that was asked for.
	forward
	// scrolling means that the statement goes backward or to a position. duckgres refuses that, and leaves the cursor
	// as it is.
	scrolling
)

func (c cursorCommand) isFetchOrMove() bool { return c.verb == "fetch" || c.verb == "move" }

// cursorCommandIn reads the text of a DECLARE, FETCH, MOVE or CLOSE.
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
	case command.isFetchOrMove():
		command.name = cursorName(words[last], sql)
		command.direction, command.count = directionOf(words[1:last], sql)
	}
	return command
}

// cursorName returns the name that PostgreSQL's parser, which duckgres uses, makes of a word of sql.
// It returns "" if the word is no name, or may have Unicode escapes, as in U&"\0063".
func cursorName(word sqltext.Word, sql string) string {
	followsEscapeMark := strings.HasSuffix(sql[:word.Start], "&")
	startsWithEscapeMark := strings.HasPrefix(strings.ToLower(sql[word.Start:]), "u&")
	if !word.IsName() || followsEscapeMark || startsWithEscapeMark {
		return ""
	}

	// The parser cuts a name after 63 bytes, and drops a character that the cut has split.
	const longest = 63
	name := nameOf(word, sql)
	name = name[:min(len(name), longest)]
	name = strings.ToValidUTF8(name, "")
	return strings.Clone(name) // Without a copy, the name would keep the whole statement in memory.
}

// directionOf reads the words between FETCH or MOVE and the cursor's name.
func directionOf(words sqltext.Words, sql string) (d direction, count int) {
	scrolls := words.TakeOneOf("backward", "prior", "first", "last", "absolute", "relative")
	if scrolls {
		return scrolling, 0
	}
	count = 1
	saysNext := words.Take("next")
	if !saysNext {
		words.Take("forward")
		count = takeCount(&words, sql)
	}
	words.TakeOneOf("from", "in")
	if len(words) > 0 {
		return doubtful, 0
	}
	return forward, count
}

// takeCount removes ALL or a number from the start of words, and returns how many rows that asks for.
// If words start with neither, it removes nothing and returns 1.
func takeCount(words *sqltext.Words, sql string) int {
	saysAll := words.Take("all")
	if saysAll {
		return math.MaxInt
	}
	if len(*words) == 0 {
		return 1
	}
	firstWord := (*words)[:1].Text(sql)
	count, err := strconv.ParseInt(firstWord, 10, 32)
	if err != nil {
		return 1
	}
	*words = (*words)[1:]
	return int(count)
}
