package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// A translation is a statement as it reaches catproxy, once a driver or psql has dealt
// with its placeholders.
type translation struct {
	sql string
	// origins has the offset in the input of each byte of sql.
	origins []int
	// readings say what each placeholder has become, and placeholders where they are in the input.
	readings     []string
	placeholders []int
}

var (
	formatPlaceholder   = regexp.MustCompile(`^%(\([^()\n]+\))?[sbt]\b`)
	questionPlaceholder = regexp.MustCompile(`^\?\d*`)
	colonPlaceholder    = regexp.MustCompile(`^:(?:([A-Za-z_][\w\pL]*)|'([\w\pL]+)'|"([\w\pL]+)")`)

	// After these keywords comes a value, so a % or a ? there is not an operator.
	beforeValue = strings.Fields(`select distinct all where having on and or not in is like ilike glob escape between
		symmetric case when then else by limit offset from for to as using returning values array default interval
		both leading trailing placing variadic`)
	// After these comes a name, so a :name there is a variable of psql's and not a parameter.
	beforeName = strings.Fields(`table view schema exists join into update truncate describe`)
)

// A translator tells placeholders from the operators that look like them by what comes
// before: an operator follows a value, and a placeholder stands where one is due.
type translator struct {
	translation
	text      string
	variables map[string]string
	out       []byte

	last       token // the last token that was code
	afterValue bool
	inOperator bool   // within OPERATOR(...)
	brackets   []bool // for each open [ or {, whether it is a subscript
	numbers    map[string]int
	highest    int // the highest parameter number so far
}

// translate returns the translation of some tokens of text. variables are those that \set has given.
func translate(text string, tokens []token, variables map[string]string) translation {
	tr := translator{text: text, variables: variables, numbers: map[string]int{}}
	for _, t := range tokens {
		if digits, ok := strings.CutPrefix(t.text, "$"); ok {
			n, _ := strconv.Atoi(digits) // 0 for a dollar quote
			tr.highest = max(tr.highest, n)
		}
	}
	done := 0 // a placeholder spans several tokens
	for _, t := range tokens {
		if t.end() <= done {
			continue
		}
		if t.start < done { // The previous placeholder has ended within this token.
			t.text = text[done:t.end()]
			t.start = done
		}
		done = t.start + tr.take(t)
	}
	tr.sql = string(tr.out)
	return tr.translation
}

// take translates what begins with t, and returns its length.
func (tr *translator) take(t token) int {
	rest := tr.text[t.start:]
	written, sent := tr.placeholder(t)
	if written != "" {
		reading := written + " is " + sent
		if !slices.Contains(tr.readings, reading) {
			tr.readings = append(tr.readings, reading)
		}
		if strings.HasPrefix(sent, "$") { // A parameter must not join the word before or after it.
			sent = " " + sent + " "
		}
		tr.placeholders = append(tr.placeholders, t.start)
		tr.replace(t, sent)
		tr.last = token{kind: quotedToken, text: written, start: t.start}
		tr.afterValue = true
		return len(written)
	}
	switch {
	case t.kind == commandToken:
		tr.replace(t, " ")
	case t.text == `\;`:
		tr.replace(t, ";")
	case strings.HasPrefix(rest, "%%"), strings.HasPrefix(rest, "??"): // how drivers escape those operators
		tr.replace(t, t.text)
		tr.follow(t)
		return 2
	default:
		tr.out = append(tr.out, t.text...)
		for i := range len(t.text) {
			tr.origins = append(tr.origins, t.start+i)
		}
	}
	if t.isCode() {
		tr.follow(t)
	}
	return len(t.text)
}

func (tr *translator) replace(t token, sent string) {
	tr.out = append(tr.out, sent...)
	tr.origins = append(tr.origins, slices.Repeat([]int{t.start}, len(sent))...)
}

// follow notes a token that is code and no placeholder.
func (tr *translator) follow(t token) {
	switch t.text {
	case "[", "{":
		tr.brackets = append(tr.brackets, t.text == "[" && tr.afterValue)
	case "]", "}":
		tr.brackets = tr.brackets[:max(len(tr.brackets)-1, 0)]
	}
	switch {
	case t.kind == wordToken:
		keyword := slices.ContainsFunc(beforeValue, t.is) || tr.last.is("fetch") || tr.last.is("time") && t.is("zone")
		tr.afterValue = !keyword || tr.last.text == "."
	case t.text == ")":
		tr.afterValue = !tr.inOperator
		tr.inOperator = false
	default:
		tr.afterValue = t.kind == quotedToken || t.text == "]" || t.text == "}"
		tr.inOperator = tr.inOperator || t.text == "(" && tr.last.is("operator")
	}
	tr.last = t
}

// placeholder returns the placeholder that begins with t, if there is one, and what is sent in its place.
func (tr *translator) placeholder(t token) (written, sent string) {
	rest := tr.text[t.start:]
	touches := tr.last.end() == t.start
	switch t.text {
	case "%":
		match := formatPlaceholder.FindStringSubmatch(rest)
		if match != nil && (match[1] != "" || !tr.afterValue) {
			return match[0], tr.parameter(match[1])
		}
	case "?":
		written = questionPlaceholder.FindString(rest)
		if !tr.afterValue && (!touches || tr.last.text != "@") {
			return written, tr.parameter(written[1:])
		}
	case ":":
		inBrackets := len(tr.brackets) > 0
		isSlice := tr.afterValue && (inBrackets || touches) || tr.last.text == "[" && tr.brackets[len(tr.brackets)-1]
		match := colonPlaceholder.FindStringSubmatch(rest)
		if match != nil && !isSlice {
			return match[0], tr.variable(match, rest[len(match[0]):])
		}
	}
	return "", ""
}

// variable returns what is sent for a match of colonPlaceholder. A variable whose value is
// not known stands for its own name.
func (tr *translator) variable(match []string, after string) string {
	name := cmp.Or(match[1], match[2], match[3])
	value, known := tr.variables[name]
	if !known {
		value = name
	}
	switch {
	case match[2] != "":
		return sqltext.Quote(value)
	case match[3] != "":
		return sqltext.QuoteName(value)
	case known, tr.last.text == ".", strings.HasPrefix(after, "."), slices.ContainsFunc(beforeName, tr.last.is):
		return value
	}
	return tr.parameter(name)
}

// parameter returns what is sent for a placeholder of that name, which may be empty.
func (tr *translator) parameter(name string) string {
	if tr.last.is("in") { // drivers expand a sequence there
		return fmt.Sprintf("($%d, $%d)", tr.number(name), tr.number(""))
	}
	return fmt.Sprint("$", tr.number(name))
}

// number returns a new parameter's number, unless the name has one.
func (tr *translator) number(name string) int {
	if name == "" || tr.numbers[name] == 0 {
		tr.highest++
		tr.numbers[name] = tr.highest
	}
	return tr.numbers[name]
}
