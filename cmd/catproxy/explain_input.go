package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"
)

// An input is one text that the user has given to explain.
type input struct {
	name  string // of its file, if it has one
	text  string
	bytes []byte // the text again, for the lexer
	// lineStarts has the offset of each line.
	lineStarts []int
}

func newInput(name, text string) *input {
	// A byte order mark begins a file, also one that has been appended to another.
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
	text = strings.ReplaceAll(text, "\n\ufeff", "\n")
	in := &input{name: name, text: text, bytes: []byte(text), lineStarts: []int{0}}
	for i := range len(text) {
		if text[i] == '\n' {
			in.lineStarts = append(in.lineStarts, i+1)
		}
	}
	return in
}

// position returns the line and column of an offset. Both count from 1, the column in characters.
func (in *input) position(offset int) (line, column int) {
	line, _ = slices.BinarySearch(in.lineStarts, offset+1)
	return line, utf8.RuneCountInString(in.text[in.lineStarts[line-1]:offset]) + 1
}

// readInputs returns the files that the flags and arguments name, or else the arguments as
// SQL, or else the standard input.
func readInputs(files, args []string, stdin io.Reader) ([]*input, error) {
	files = slices.DeleteFunc(slices.Clone(files), func(file string) bool { return file == "" })
	sql := strings.Join(args, " ")
	switch {
	case sql == "":
	case namesFile(sql): // The name may have spaces that were not quoted.
		files = append(files, sql)
	case !slices.ContainsFunc(args, func(arg string) bool { return !namesFile(arg) }):
		files = append(files, args...)
	case len(files) > 0:
		return nil, errors.New("give either SQL or --file, not both")
	default:
		return []*input{newInput("", sql)}, nil
	}
	if len(files) == 0 {
		files = []string{"-"}
	}

	inputs := make([]*input, len(files))
	for i, file := range files {
		var err error
		if inputs[i], err = readInput(file, stdin); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func namesFile(arg string) bool {
	info, err := os.Stat(arg)
	return arg == "-" || err == nil && !info.IsDir() || strings.HasSuffix(arg, ".sql") && !strings.Contains(arg, " ")
}

func readInput(file string, stdin io.Reader) (*input, error) {
	var text []byte
	var err error
	name, described := file, file
	if file == "-" {
		name, described = "", "the input"
		text, err = io.ReadAll(stdin)
	} else {
		text, err = os.ReadFile(file)
	}
	if err != nil {
		return nil, err
	}
	if slices.Contains(text, 0) {
		return nil, fmt.Errorf("%s has NUL bytes, so it may be UTF-16: save it as UTF-8", described)
	}
	return newInput(name, string(text)), nil
}
