package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/catproxy/catproxy/internal/config"
	"github.com/catproxy/catproxy/internal/dialect"
)

// explainOptions are the command line of explain.
type explainOptions struct {
	files, args         []string
	traits              *dialect.Traits
	oneMessage, showSQL bool
}

const aboutPsqlCommands = `psql's own commands are skipped: "psql -E" prints the SQL behind \d and its kin, ` +
	`and --file takes what \i would read`

// explain prints what would become of each statement, without connecting.
func explain(args []string, stdin io.Reader, stdout io.Writer) error {
	opts, err := parseExplainOptions(args)
	if err != nil {
		return err
	}
	inputs, err := readInputs(opts.files, opts.args, stdin)
	if err != nil {
		return usageError{fmt.Errorf("explain: %w", err)}
	}
	var statements []statement
	var hidesSQL, several bool
	for _, in := range inputs {
		s := readScript(in, opts.oneMessage)
		statements = append(statements, s.statements...)
		hidesSQL = hidesSQL || s.hidesSQL
		several = several || len(s.statements) > 1
	}
	switch {
	case len(statements) == 0 && hidesSQL:
		return usageError{errors.New("explain: no statement given: " + aboutPsqlCommands)}
	case len(statements) == 0:
		return usageError{errors.New("explain: no statement given: pass SQL, --file FILE, or SQL on standard input")}
	}

	var paragraphs []string
	for _, st := range statements {
		paragraphs = append(paragraphs, opts.report(st, len(statements) > 1))
	}
	if several && !opts.oneMessage {
		paragraphs = append(paragraphs, aboutSeveral(opts.traits))
	}
	if hidesSQL {
		paragraphs = append(paragraphs, aboutPsqlCommands+".\n")
	}
	_, err = io.WriteString(stdout, strings.Join(paragraphs, "\n"))
	return err
}

func parseExplainOptions(args []string) (opts explainOptions, err error) {
	flags := pflag.NewFlagSet("explain", pflag.ContinueOnError)
	flags.Usage = func() {}
	flags.SetOutput(io.Discard)
	flags.StringArrayVarP(&opts.files, "file", "f", nil, "")
	flags.BoolVar(&opts.oneMessage, "one-message", false, "")
	flags.BoolVar(&opts.showSQL, "show-sql", false, "")
	kind := flags.String("dialect", "duckgres", "")
	if err := flags.Parse(protectComments(args)); errors.Is(err, pflag.ErrHelp) {
		return opts, config.ErrHelp
	} else if err != nil {
		return opts, usageError{fmt.Errorf("explain: %w", err)}
	}
	opts.args = flags.Args()
	opts.traits = map[string]*dialect.Traits{
		"duckgres": dialect.Duckgres, "postgres": dialect.Postgres, "postgresql": dialect.Postgres,
	}[strings.ToLower(*kind)]
	if opts.traits == nil {
		return opts, usageError{fmt.Errorf("--dialect %q: use duckgres or postgres", *kind)}
	}
	return opts, nil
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

// report returns the paragraph about one statement. Scripts read its statement, handling
// and reason.
func (opts explainOptions) report(st statement, amongOthers bool) string {
	var r report
	r.add("statement", st.written())
	line, _ := st.input.position(st.firstCode)
	if st.input.name != "" {
		r.add("source", fmt.Sprintf("%s:%d", st.input.name, line))
	} else if amongOthers {
		r.add("source", fmt.Sprint("line ", line))
	}
	r.add("read as", strings.Join(st.readings, ", "))

	e := explainStatement(st.sql, opts.traits)
	cause := st.strayCharacters()
	// In a statement that is not meant for the catalog, the parser most likely complains of DuckDB's own syntax,
	// which does no harm.
	if e.meantForCatalog || !opts.traits.Lake || cause != "" || st.leftOpen {
		r.add("syntax", st.syntaxError())
	}
	r.add("cause", cause)
	r.add("handling", e.handling)
	r.add("reason", string(e.WhyUncached))
	r.add("why", e.why)
	r.add("cold read", e.cost())
	r.add("not probed", e.whyNotProbed())
	r.add("not light", e.whyNotLight())
	r.add("not cached", e.explain(e.WhyUncached))
	r.add("not shared", e.whyNotShared())
	r.add("survives", e.survives())
	r.add("doubts", e.changes)
	if opts.showSQL {
		r.add("lookup", e.Lookup)
		r.add("limit0", e.Limit0)
		r.add("listing", e.Listing)
		r.add("batch", e.Batch)
	}
	return r.String()
}

func aboutSeveral(traits *dialect.Traits) string {
	const alone = "Each statement is explained as if sent alone. "
	if !traits.Lake {
		return alone + "Several in one message pass through.\n"
	}
	return alone + "--one-message explains them together.\n"
}
