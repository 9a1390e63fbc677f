package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"
)

var plainWord = regexp.MustCompile(`^[a-z-]+$`)

// parseFlags returns the text of each flag in args, by name.
func parseFlags(all []setting, args []string) (map[string]string, error) {
	set := pflag.NewFlagSet("catproxy", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	for _, s := range withFiles(all) {
		set.String(s.name, "", s.help)
		if s.arg == "" {
			set.Lookup(s.name).NoOptDefVal = "true"
		}
	}
	version := set.BoolP("version", "V", false, "")

	err := set.Parse(args)
	switch {
	case errors.Is(err, pflag.ErrHelp), set.Arg(0) == "help":
		return nil, ErrHelp
	case err != nil:
		return nil, flagError(set, err)
	case *version, set.Arg(0) == "version":
		return nil, ErrVersion
	}

	flags := make(map[string]string)
	set.Visit(func(f *pflag.Flag) {
		flags[f.Name] = f.Value.String()
		if strings.HasPrefix(f.Value.String(), "--") { // The flag has taken the next flag as its value.
			err = missingValue(f.Name)
		}
	})
	switch {
	case err != nil:
		return nil, err
	case set.NArg() == 0:
		return flags, nil
	case set.Arg(0) == args[0] && plainWord.MatchString(args[0]):
		return nil, fmt.Errorf("unknown command %q: the commands are explain and check (see --help)", args[0])
	default: // The error does not quote the argument, which could be part of a DSN.
		return nil, errors.New("an argument belongs to no flag: give the DSN as --upstream 'DSN', " +
			"quote values that have spaces, and write a switch's value as --flag=false")
	}
}

// flagError rewords pflag's errors, some of which quote a whole argument, password and all.
func flagError(set *pflag.FlagSet, err error) error {
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return missingValue(missing.GetFlag().Name)
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return errors.New("malformed flag: write --name value or --name=value (see --help)")
	}
	dashes := "--"
	name := unknown.GetSpecifiedName()
	short := unknown.GetSpecifiedShortnames()
	if short != "" {
		dashes = "-"
		name = short
	}
	end := strings.IndexAny(name, "=: \t\r\n")
	if end >= 0 {
		name = name[:end]
	}
	nearest := nearestFlag(set, name)
	if nearest != "" {
		return fmt.Errorf("unknown flag %s%s: did you mean --%s?", dashes, name, nearest)
	}
	return fmt.Errorf("unknown flag %s%s: see --help", dashes, name)
}

func missingValue(flag string) error {
	return fmt.Errorf("--%s needs a value: see --help", flag)
}

// nearestFlag returns the flag whose name is closest to name, or "" if none is close. At most two characters may
// differ, and fewer in a short name.
func nearestFlag(set *pflag.FlagSet, name string) string {
	nearest := ""
	least := min(3, len(name)/2)
	set.VisitAll(func(f *pflag.Flag) {
		d := levenshtein.ComputeDistance(name, f.Name)
		if d < least {
			nearest = f.Name
			least = d
		}
	})
	return nearest
}
