package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/mem"
)

// Annotations of flags.
const (
	groupNote     = "group"
	choicesNote   = "choices"
	aliasNote     = "alias of"
	preferredNote = "preferred"
)

// Group files the flags defined since the last Group under a heading of the help.
func Group(flags *pflag.FlagSet, title string) {
	shared := map[string][]string{groupNote: {title}} // a map for each flag would be half the cost of defining them
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Annotations == nil {
			f.Annotations = shared
		} else if note(f, groupNote) == "" {
			f.Annotations[groupNote] = shared[groupNote]
		}
	})
}

// Choices lists the values that the shells offer for a flag.
func Choices(flags *pflag.FlagSet, name string, values ...string) {
	annotate(flags, name, choicesNote, values...)
}

// Prefer lets the named flags win an abbreviation that other flags would fit too. It keeps the abbreviations that
// work with another program working.
func Prefer(flags *pflag.FlagSet, names ...string) {
	annotate(flags, "help", preferredNote, names...)
}

func annotate(flags *pflag.FlagSet, name, kind string, values ...string) {
	f := flags.Lookup(name)
	notes := map[string][]string{kind: values}
	for other, kept := range f.Annotations { // which its group may share
		if other != kind {
			notes[other] = kept
		}
	}
	f.Annotations = notes
}

func note(f *pflag.Flag, kind string) string {
	if values := f.Annotations[kind]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// alias gives a flag a second long name.
func alias(flags *pflag.FlagSet, name, other string) {
	f := flags.Lookup(name)
	flags.AddFlag(&pflag.Flag{Name: other, Value: f.Value, NoOptDefVal: f.NoOptDefVal, Hidden: true})
	annotate(flags, other, aliasNote, name)
}

// Switch defines a flag that takes no value, for switches of which the last one given wins.
func Switch(flags *pflag.FlagSet, name, usage string, set func()) {
	flags.BoolFunc(name, usage, func(value string) error {
		if value != "true" {
			return errors.New("it takes no value")
		}
		set()
		return nil
	})
}

// List defines a flag that can be repeated. pflag's own StringArray takes 4 KiB to print its empty default.
func List(flags *pflag.FlagSet, values *[]string, name, usage string) {
	flags.Func(name, usage, func(value string) error {
		*values = append(*values, value)
		return nil
	})
}

// Choice defines a flag whose value is one of a few words. Alone, unless empty, is its value when it has none.
func Choice(flags *pflag.FlagSet, name, usage, alone string, choices []string, set func(string)) {
	flags.Func(name, usage, func(value string) error {
		if !slices.Contains(choices, value) {
			return errors.New("want " + either(choices))
		}
		set(value)
		return nil
	})
	flags.Lookup(name).NoOptDefVal = alone
	Choices(flags, name, choices...)
}

// Count returns what sets a flag whose value is a whole number, no smaller than least. Unlike pflag's own
// integers it reads 010 as ten.
func Count[T int | int64](least T, set func(T)) func(string) error {
	return func(value string) error {
		n, err := strconv.ParseInt(value, 10, 64)
		if errors.Is(err, strconv.ErrRange) && n == math.MaxInt64 {
			err = nil
		}
		if err != nil || T(n) < least {
			return fmt.Errorf("want a whole number, %d or more", least)
		}
		set(T(n))
		return nil
	}
}

func size(set func(int64)) func(string) error {
	return func(value string) error {
		n, err := mem.ParseSize(value)
		set(n)
		return err
	}
}

// path refuses an empty name, which is most often a shell variable that was never set.
func path(set func(string)) func(string) error {
	return func(value string) error {
		if value == "" {
			return errors.New("the name is empty")
		}
		set(value)
		return nil
	}
}

// either lists words as "a, b or c".
func either(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
