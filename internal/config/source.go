package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/catproxy/catproxy/internal/textfile"
)

// A value is a setting's text, with the flag or variable that it came from.
type value struct{ text, source string }

// resolve finds the text that counts for s: from the command line, else the environment, else the default.
func (s setting) resolve(flags map[string]string, getenv func(string) string) (value, error) {
	fromFlag := func(name string) (value, bool) {
		text, ok := flags[name]
		return value{text, "--" + name}, ok
	}
	fromVariable := func(name string) (value, bool) {
		text := getenv(variable(name))
		return value{text, variable(name)}, strings.TrimSpace(text) != ""
	}
	for _, lookup := range []func(string) (value, bool){fromFlag, fromVariable} {
		direct, ok := lookup(s.name)
		if file, inFile := lookup(s.fileFlag()); s.secret && inFile {
			if ok {
				return value{}, fmt.Errorf("%s and %s are both set: keep one", direct.source, file.source)
			}
			return readSecret(file)
		}
		if ok {
			return direct, nil
		}
	}
	return value{s.fallback, "--" + s.name}, nil
}

func (s setting) apply(v value) error {
	err := s.set(unquote(v.text))
	switch {
	case err == nil:
		return nil
	case s.secret || looksSecret(v.text):
		return fmt.Errorf("%s: %w", v.source, err)
	default:
		return fmt.Errorf("%s %q: %w", v.source, v.text, err)
	}
}

func readSecret(file value) (value, error) {
	name := unquote(file.text)
	source := file.source
	if !looksSecret(name) {
		source = fmt.Sprintf("%s %q", source, name)
	}
	text, err := readDSNFile(name)
	if err != nil {
		return value{}, fmt.Errorf("%s: %w: name a readable file that holds only the DSN", source, err)
	}
	return value{text, source}, nil
}

// readDSNFile returns the text of a file without its comment lines.
func readDSNFile(name string) (string, error) {
	text, err := textfile.Read(name)
	if err != nil {
		return "", err
	}
	text = commentLine.ReplaceAllString(text, "")
	switch {
	case strings.Contains(text, "\x00"):
		return "", errors.New("the file has NUL bytes, so it may be UTF-16 without a byte order mark")
	case strings.TrimSpace(text) == "":
		return "", errors.New("the file is empty")
	default:
		return text, nil
	}
}

var commentLine = regexp.MustCompile(`(?m)^[ \t]*(#|--|;|// )[^\r\n]*`)

// looksSecret reports whether text could be a DSN or a key, given to a setting that expects neither.
func looksSecret(text string) bool {
	return strings.ContainsAny(text, "@=") || strings.Contains(text, "-----BEGIN")
}

// unquote drops the spaces and quotes that env files leave around a value.
func unquote(s string) string {
	s = strings.TrimSpace(s)
	if len(s) >= 2 && s[0] == s[len(s)-1] && (s[0] == '"' || s[0] == '\'') {
		return strings.TrimSpace(s[1 : len(s)-1])
	}
	return s
}
