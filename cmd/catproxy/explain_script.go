package main

import (
	"regexp"
	"slices"
	"strings"
)

// A script is an input as psql would read it.
type script struct {
	statements []statement
	// hidesSQL is set if a command has been skipped that runs SQL of its own.
	hidesSQL bool
}

// A statement is what a client sends in one message.
type statement struct {
	input *input
	// tokens go from the comments before it to its last code.
	tokens    []token
	firstCode int // the offset after those comments
	// leftOpen is set if it ends inside a quote or a comment.
	leftOpen bool
	translation
}

// written returns the statement as the user has it.
func (st statement) written() string {
	var b strings.Builder
	for _, t := range st.tokens {
		if t.kind != commandToken {
			b.WriteString(t.text)
		}
	}
	return b.String()
}

var (
	commandName    = regexp.MustCompile(`^\\(\w*)`)
	sendsStatement = strings.Fields("g gx gset gexec gdesc watch crosstabview parse sendpipeline")
	runsOwnSQL     = regexp.MustCompile(`^(d\w*|l|list|z|sf|sv|i|ir|include|include_relative|gexec)$`)
	// setsVariable matches a \set whose value needs no more than its quotes removed.
	setsVariable = regexp.MustCompile(`^\\set\s+(\w+)\s+` +
		`(?:'((?:[^'\\]|'')*)'|([^\s'\\:` + "`" + `]+))\s*(?:\\\\)?$`)
	namesVariable    = regexp.MustCompile(`^\\(?:un)?set\s+(\w+)`)
	copiesFromScript = regexp.MustCompile(`(?is)^\\?copy\b.*\bfrom\s+stdin\b`)
	endOfCopyData    = regexp.MustCompile(`(?m)^\\\.[ \t]*$`)
)

// A scriptReader gathers tokens into statements.
type scriptReader struct {
	script
	input     *input
	offset    int
	pending   []token
	variables map[string]string
}

// readScript splits an input into statements. With oneMessage a semicolon does not end one.
func readScript(in *input, oneMessage bool) script {
	r := scriptReader{input: in, variables: map[string]string{}}
	for r.offset < len(in.text) {
		t := in.tokenAt(r.offset)
		r.offset = t.end()
		switch {
		case t.kind == commandToken:
			r.command(t)
		case t.text == ";" && !oneMessage:
			r.send()
		default:
			r.pending = append(r.pending, t)
		}
	}
	r.send()
	return r.script
}

func (r *scriptReader) command(t token) {
	name := commandName.FindStringSubmatch(t.text)[1]
	r.hidesSQL = r.hidesSQL || runsOwnSQL.MatchString(name)
	switch {
	case slices.Contains(sendsStatement, name):
		r.send()
	case name == "r", name == "reset", !slices.ContainsFunc(r.pending, token.isCode):
		r.pending = nil
	default:
		r.pending = append(r.pending, t)
	}
	set := setsVariable.FindStringSubmatch(t.text)
	named := namesVariable.FindStringSubmatch(t.text)
	if set != nil {
		r.variables[set[1]] = strings.ReplaceAll(set[2], "''", "'") + set[3]
	} else if named != nil {
		delete(r.variables, named[1])
	}
	r.skipCopyData(t.text)
}

// send ends the pending statement, if there is one.
func (r *scriptReader) send() {
	tokens := r.pending
	r.pending = nil
	counts := func(t token) bool { return t.isCode() && t.text != ";" || t.open }
	first := slices.IndexFunc(tokens, counts)
	if first < 0 {
		return
	}
	st := statement{input: r.input, firstCode: tokens[first].start}
	start := slices.IndexFunc(tokens, func(t token) bool { return t.kind == commentToken || counts(t) })
	end := len(tokens)
	for !counts(tokens[end-1]) {
		end--
	}
	st.tokens = tokens[start:end]
	st.leftOpen = tokens[end-1].open
	// The comments after it are sent too, and one of them may ask for a bypass.
	st.translation = translate(r.input.text, tokens[start:], r.variables)
	r.statements = append(r.statements, st)
	r.skipCopyData(r.input.text[st.firstCode:tokens[end-1].end()])
}

// skipCopyData passes over the rows that follow a COPY FROM STDIN, as in a dump.
func (r *scriptReader) skipCopyData(after string) {
	if !copiesFromScript.MatchString(after) {
		return
	}
	end := endOfCopyData.FindStringIndex(r.input.text[r.offset:])
	if end != nil {
		r.offset += end[1]
	}
}
