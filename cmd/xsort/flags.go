package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/cli"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/sort"
)

type flags struct {
	sort.Options
	merge, check, quiet bool
	fileList            string
	randomSource        string
}

// An ordering is one of GNU sort's ordering options.
type ordering struct {
	option       key.LineOptions
	letter, name string
	word         string // for --sort
	forTables    string // the modifier that does the like
	usage        string
}

func orderings() []ordering {
	return []ordering{
		{key.Numeric, "n", "numeric-sort", "numeric", "num", "by decimal number, exactly"},
		{key.General, "g", "general-numeric-sort", "general-numeric", "num", "by floating-point number"},
		{key.Human, "h", "human-numeric-sort", "human-numeric", "", "by size, as in 2K and 1G"},
		{key.Month, "M", "month-sort", "month", "date=%b", "by month name, JAN to DEC"},
		{key.Version, "V", "version-sort", "version", "natural", "by version number"},
		{key.Random, "R", "random-sort", "random", "random", "at random, with equal keys together"},
		{key.Fold, "f", "ignore-case", "", "nocase", "take lower case for upper case"},
		{key.Blanks, "b", "ignore-leading-blanks", "", "trim", "ignore the blanks that a key starts with"},
		{key.Dictionary, "d", "dictionary-order", "", "", "look only at blanks, letters and digits"},
		{key.Printable, "i", "ignore-nonprinting", "", "", "look only at printable characters"},
	}
}

func (f *flags) define(fs *pflag.FlagSet) {
	f.Limit = sort.NoLimit
	fs.Func("by", "sort a table by `KEYS`, as in region,amount:desc; repeatable", func(list string) error {
		specs, err := key.ParseSpecs(list)
		f.By = append(f.By, specs...)
		return err
	})
	fs.BoolVarP(&f.Order.Reverse, "reverse", "r", false, "turn the direction of each key")
	fs.BoolVarP(&f.Order.Unique, "unique", "u", false, "keep only the first row of each key; with -c, take a repeated key for disorder")
	fs.Func("limit", "write only the first `N` rows", cli.Count(0, func(n int64) { f.Limit = n }))
	fs.Func("seed", "repeat the order of -R or :random that the number `N` stands for", cli.Count(0, func(n int64) {
		f.Order.Salt, f.Salted = uint64(n), true
	}))
	fs.Func("locale", "order text as the language `TAG` does, such as de or sv", func(tag string) (err error) {
		f.Order.Locale, err = key.ParseLocale(tag)
		return err
	})
	fs.BoolVarP(&f.merge, "merge", "m", false, "merge inputs that are in order already")
	f.defineCheck(fs)
	fs.StringVar(&f.fileList, "files0-from", "", "read the names of the inputs from `FILE`, each ended by NUL")
	cli.Group(fs, "Sorting")

	f.defineLineOrder(fs)
	cli.Group(fs, "Order of lines, as in GNU sort")
	cli.Prefer(fs, "batch-size", "buffer-size", "check", "compress-program", "dictionary-order", "field-separator", "files0-from",
		"general-numeric-sort", "help", "human-numeric-sort", "ignore-case", "ignore-leading-blanks", "ignore-nonprinting", "key",
		"merge", "month-sort", "numeric-sort", "output", "parallel", "random-sort", "random-source", "reverse", "sort", "stable",
		"temporary-directory", "unique", "version", "version-sort", "zero-terminated")
}

func (f *flags) defineCheck(fs *pflag.FlagSet) {
	const loud = "diagnose-first"
	modes := []string{loud, "quiet", "silent"}
	set := func(mode string) error {
		i, err := abbreviated(mode, modes)
		if err == nil && f.check && f.quiet != (i > 0) {
			return errors.New("-c and -C do not go together")
		}
		f.check, f.quiet = true, i > 0
		return err
	}
	fs.FuncP("check", "c", "sort nothing, but exit with 1 at the first row out of order; `MODE` quiet does not name it", set)
	fs.Lookup("check").NoOptDefVal = loud
	cli.Choices(fs, "check", modes...)
	fs.BoolFuncP("check-quiet", "C", "the same as --check=quiet", func(string) error { return set("quiet") })
}

func (f *flags) defineLineOrder(fs *pflag.FlagSet) {
	fs.FuncP("key", "k", "sort by the fields `FROM[,TO]`, each written FIELD[.CHAR][OPTIONS]; repeatable", func(text string) error {
		k, err := key.ParseLineKey(text)
		f.Order.Keys = append(f.Order.Keys, k)
		return err
	})
	var words []string
	for _, o := range orderings() {
		fs.BoolFuncP(o.name, o.letter, o.usage, func(string) error {
			f.Order.Options |= o.option
			return nil
		})
		if o.word != "" {
			words = append(words, o.word)
		}
	}
	fs.Func("sort", "order by `WORD`: "+strings.Join(words, ", "), func(word string) error {
		i, err := abbreviated(word, words)
		f.Order.Options |= orderings()[i].option
		return err
	})
	cli.Choices(fs, "sort", words...)
	fs.BoolVarP(&f.Order.Stable, "stable", "s", false, "leave lines with equal keys in input order, as tables always do")
	fs.StringVar(&f.randomSource, "random-source", "", "take the order of -R or :random from the bytes of `FILE`")
	fs.String("compress-program", "", "accepted, but `PROGRAM` is not started: see --compress")
}

// abbreviated returns which of words is meant by word, which may be cut short.
func abbreviated(word string, words []string) (int, error) {
	fits := func(whole string) bool { return strings.HasPrefix(whole, word) }
	i := slices.IndexFunc(words, fits)
	if i < 0 || slices.ContainsFunc(words[i+1:], fits) {
		return 0, fmt.Errorf("want one of %s", strings.Join(words, ", "))
	}
	return i, nil
}
