package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/catproxy/catproxy/internal/config"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/rewrite"
)

// explain prints what would become of each statement, without connecting.
func explain(args []string, stdin io.Reader, stdout io.Writer) error {
	flags := pflag.NewFlagSet("explain", pflag.ContinueOnError)
	flags.Usage = func() {}
	flags.SetOutput(io.Discard)
	file := flags.StringP("file", "f", "", "")
	kind := flags.String("dialect", "duckgres", "")
	if err := flags.Parse(protectComments(args)); errors.Is(err, pflag.ErrHelp) {
		return config.ErrHelp
	} else if err != nil {
		return usageError{fmt.Errorf("explain: %w", err)}
	}
	traits := map[string]*dialect.Traits{
		"duckgres": dialect.Duckgres, "postgres": dialect.Postgres, "postgresql": dialect.Postgres,
	}[strings.ToLower(*kind)]
	if traits == nil {
		return usageError{fmt.Errorf("--dialect %q: use duckgres or postgres", *kind)}
	}
	sql, err := readSQL(*file, flags.Args(), stdin)
	if err != nil {
		return usageError{err}
	}
	statements := rewrite.Statements(sql)
	if len(statements) == 0 {
		return usageError{errors.New("explain: no statement given: pass SQL, --file FILE, or SQL on standard input")}
	}

	var r report
	for i, statement := range statements {
		if i > 0 {
			r.WriteString("\n")
		}
		e := explainStatement(statement, traits)
		r.add("statement", statement)
		r.add("handling", e.handling)
		r.add("reason", string(e.Refusal))
		r.add("why", e.why)
		r.add("lookup", e.Lookup)
		r.add("limit0", e.Limit0)
		r.add("listing", e.Listing)
	}
	if len(statements) > 1 {
		r.WriteString("\nEach statement is explained as if sent alone. Several in one message always pass through.\n")
	}
	_, err = io.WriteString(stdout, r.String())
	return err
}

// protectComments keeps SQL that begins with a line comment from being read as a flag.
func protectComments(args []string) []string {
	var protected []string
	for _, arg := range args {
		if strings.HasPrefix(arg, "--") && strings.Contains(arg, "\n") {
			arg = " " + arg
		}
		protected = append(protected, arg)
	}
	return protected
}

func readSQL(file string, args []string, stdin io.Reader) (string, error) {
	sql := strings.Join(args, " ")
	if file != "" && sql != "" {
		return "", errors.New("explain: give either SQL or --file, not both")
	}
	if info, err := os.Stat(sql); err == nil && !info.IsDir() || strings.HasSuffix(sql, ".sql") && !strings.Contains(sql, " ") {
		file = sql
	}
	var text []byte
	var err error
	switch {
	case file != "" && file != "-":
		text, err = os.ReadFile(file)
	case sql == "" || sql == "-":
		text, err = io.ReadAll(stdin)
	default:
		return sql, nil
	}
	if err != nil {
		return "", fmt.Errorf("explain: %w", err)
	}
	if strings.ContainsRune(string(text), 0) {
		return "", errors.New("explain: the input has NUL bytes, so it may be UTF-16: save it as UTF-8")
	}
	return strings.NewReplacer("\ufeff", "", "\r\n", "\n").Replace(string(text)), nil
}
