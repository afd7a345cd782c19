package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/suggest"
)

// parse reads the command line. As in GNU's commands, long options can be abbreviated to any unique prefix.
func parse(command string, flags *pflag.FlagSet, args []string, s *settings) error {
	flags.SetOutput(io.Discard)
	flags.Usage = func() {}
	defined := map[string]bool{}
	flags.VisitAll(func(f *pflag.Flag) { defined[f.Name] = true })
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if !defined[name] {
			if fits := completions(flags, name); len(fits) == 1 {
				name = fits[0]
			}
		}
		return pflag.NormalizedName(name)
	})
	if !defined["head"] && asksForHead(args) {
		return errHead(flags)
	}
	err := flags.ParseAll(args, func(f *pflag.Flag, value string) error {
		s.given = append(s.given, givenOption{f, value})
		return flags.Set(f.Name, value)
	})
	flags.SetNormalizeFunc(nil)
	if errors.Is(err, pflag.ErrHelp) { // -h, in a command that has no other use for it
		s.help = true
		return nil
	}
	if !defined["by"] && tookByForByteRange(args, err) {
		return errBy(flags)
	}
	if err != nil {
		return usageError(command, flags, err)
	}
	return nil
}

// asksForHead reports whether --head is given a number, and so is no abbreviation of --header.
func asksForHead(args []string) bool {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		value, joined := strings.CutPrefix(arg, "--head=")
		if arg == "--head" && i+1 < len(args) {
			value, joined = args[i+1], true
		}
		if _, err := strconv.Atoi(value); joined && err == nil {
			return true
		}
	}
	return false
}

func errHead(flags *pflag.FlagSet) error {
	remedy := "pipe the output through head"
	if flags.Lookup("limit") != nil {
		remedy = "--limit N writes only the first N rows"
	}
	return fmt.Errorf("there is no --head N; %s, and --header in full says that the first row names the columns", remedy)
}

// tookByForByteRange reports whether err comes from reading --by KEYS as an abbreviation of --byte-range.
func tookByForByteRange(args []string, err error) bool {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	isBy := func(arg string) bool { return arg == "--by" || strings.HasPrefix(arg, "--by=") }
	return ok && invalid.GetFlag().Name == "byte-range" && slices.ContainsFunc(args, isBy)
}

func errBy(flags *pflag.FlagSet) error {
	if flags.Lookup("on") != nil {
		return errors.New("there is no --by; give the keys with --on")
	}
	return errors.New("there is no --by; xsort sorts by keys, and xagg groups by them")
}

// completions returns the flags that an abbreviation may stand for, with aliases resolved.
func completions(flags *pflag.FlagSet, front string) []string {
	var fits, preferred []string
	preferences := flags.Lookup("help").Annotations[preferredNote]
	flags.VisitAll(func(f *pflag.Flag) {
		if !strings.HasPrefix(f.Name, front) {
			return
		}
		name := f.Name
		if original := note(f, aliasNote); original != "" {
			name = original
		}
		if !slices.Contains(fits, name) {
			fits = append(fits, name)
		}
		if slices.Contains(preferences, f.Name) {
			preferred = append(preferred, name)
		}
	})
	if len(preferred) == 1 {
		return preferred
	}
	// An option such as --skip-footer does not take the abbreviations of --skip.
	for _, name := range fits {
		if !slices.ContainsFunc(fits, func(other string) bool { return other != name && !strings.HasPrefix(other, name+"-") }) {
			return []string{name}
		}
	}
	return fits
}

func usageError(command string, flags *pflag.FlagSet, err error) error {
	seeHelp := "see " + command + " --help"
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return unknownFlag(flags, unknown, seeHelp)
	}
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		f := missing.GetFlag()
		return fmt.Errorf("%s needs a value; %s", spelling(f), seeHelp)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		f, cause := invalid.GetFlag(), invalid.Unwrap()
		if !takesValue(f) {
			return fmt.Errorf("%s takes no value", spelling(f))
		}
		if value := fmt.Sprintf("%.60q", invalid.GetValue()); !strings.Contains(cause.Error(), value) {
			return fmt.Errorf("%s %s: %w", spelling(f), value, cause)
		}
		return fmt.Errorf("%s: %w", spelling(f), cause)
	}
	return fmt.Errorf("%w; %s", err, seeHelp)
}

func unknownFlag(flags *pflag.FlagSet, err *pflag.NotExistError, seeHelp string) error {
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	name := err.GetSpecifiedName()
	if letters := err.GetSpecifiedShortnames(); letters != "" {
		return fmt.Errorf("unknown option -%s; %s", name, seeHelp)
	}
	if fits := completions(flags, name); len(fits) > 1 {
		for i := range fits {
			fits[i] = "--" + fits[i]
		}
		return fmt.Errorf("the option --%s is ambiguous; write %s", name, either(fits))
	}
	if nearest := suggest.Nearest(name, names); nearest != "" {
		return fmt.Errorf("unknown option --%.60s; did you mean --%s?", name, nearest)
	}
	return fmt.Errorf("unknown option --%.60s; %s", name, seeHelp)
}

// spelling names a flag in a message.
func spelling(f *pflag.Flag) string {
	if f.Shorthand != "" {
		return "-" + f.Shorthand + " (--" + f.Name + ")"
	}
	return "--" + f.Name
}

// takesValue reports whether a flag must or may have a value.
func takesValue(f *pflag.Flag) bool { return f.NoOptDefVal != "true" }
