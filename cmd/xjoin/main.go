// Command xjoin joins a table with a lookup by keys, by ranges, or as of a point, within a memory cap.
package main

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/cli"
	"github.com/xsort/xsort/internal/op/join"
	"github.com/xsort/xsort/internal/sink"
)

func main() {
	var s settings
	cli.Main(cli.Command{
		Name:    "xjoin",
		Summary: "join a table with a lookup by keys, ranges or dates",
		Usage:   "[OPTION]... ROWS LOOKUP",
		About: "Writes each row of ROWS with the columns of the rows of LOOKUP that match it, in the order of ROWS. " +
			"Neither input needs to be sorted or to fit in memory, their formats may differ, and either may be - for stdin.\n\n" +
			"A key or a range's column takes the modifiers of xsort --by, as in id:num, name:nocase or day:date=%d/%m/%Y. " +
			"Without one, keys match if their text does, and ranges are of numbers or ISO 8601 dates. A null matches nothing, " +
			"except under --nulls-equal. With --lines and no key, whole lines are matched.",
		Examples: []cli.Example{
			{Does: "The price that was valid on the day of each sale",
				Line: "xjoin --on product --between day=valid_from..valid_until --take price sales.csv prices.csv"},
			{Does: "The latest rate on or before each day", Line: "xjoin --on currency --asof day=since payments.csv rates.csv"},
			{Does: "Add names, and keep the rows that have none", Line: "xjoin --left --on customer=id --take name sales.csv customers.jsonl"},
			{Does: "The rows whose product is unknown", Line: "xjoin --anti --on product sales.csv products.csv"},
		},
		Takes:   cli.Spilling | cli.Lookup,
		Flags:   s.define,
		Prepare: s.prepare,
		Run:     s.run,
	})
}

type settings struct {
	join.Options
	modes [join.Anti + 1]bool
}

func (s *settings) define(flags *pflag.FlagSet) {
	cli.List(flags, &s.On, "on", "match rows whose `KEYS` are equal: COLUMN or LEFT=RIGHT, several with commas")
	flags.StringVar(&s.Between, "between", "", "match where a column of ROWS lies in a range of LOOKUP, as `C=FROM..TO`; "+
		"both ends count, and an empty one is open")
	flags.BoolVar(&s.HalfOpen, "half-open", false, "leave TO out of each range")
	flags.StringVar(&s.AsOf, "asof", "", "match the row of LOOKUP with the greatest FROM that is not after C, as `C=FROM`")
	flags.BoolVar(&s.NullsEqual, "nulls-equal", false, "let a null in a key of --on match a null")
	flags.BoolVar(&s.First, "first", false, "of several matches take the earliest in LOOKUP")
	flags.BoolVar(&s.Strict, "strict", false, "make a second match an error")
	flags.BoolVar(&s.Sorted, "sorted", false, "both inputs are in the order of --on: check that, and merge them as they come")
	cli.Group(flags, "Matching")

	cli.List(flags, &s.Take, "take", "add only these `COLUMNS` of LOOKUP (default: all but its keys)")
	flags.BoolVar(&s.modes[join.Left], "left", false, "also write the rows that have no match")
	flags.BoolVar(&s.modes[join.Full], "full", false, "as --left, and then the rows of LOOKUP that no row took")
	flags.BoolVar(&s.modes[join.Semi], "semi", false, "write only the rows that have a match, unchanged")
	flags.BoolVar(&s.modes[join.Anti], "anti", false, "write only the rows that have none, unchanged")
	cli.Prefer(flags, "left") // --le means it, not --let
	flags.StringVar(&s.Unmatched.Path, "unmatched", "", "copy the rows that have no match to `FILE`")
	cli.Group(flags, "Result")
}

func (s *settings) prepare(inv *cli.Invocation) error {
	if s.Unmatched.Path != "" {
		inv.Files.AddOutput("--unmatched", &s.Unmatched, sink.NoResult)
	} else if inv.Flags.Changed("unmatched") {
		return errors.New("--unmatched needs the name of a file")
	}
	return nil
}

func (s *settings) run(inv *cli.Invocation) error {
	if len(inv.Args) != 2 {
		return fmt.Errorf("two inputs are needed, ROWS and LOOKUP, and there are %d; write - for stdin", len(inv.Args))
	}
	for mode, given := range s.modes {
		if given && s.Mode != join.Inner {
			return fmt.Errorf("--%s and --%s cannot go together; choose one", s.Mode, join.Mode(mode))
		}
		if given {
			s.Mode = join.Mode(mode)
		}
	}
	s.Rows, s.Lookup = join.Input{Name: inv.Args[0], Options: inv.Input}, join.Input{Name: inv.Args[1], Options: inv.Lookup}
	s.Output = inv.Output
	return inv.Run(join.New(s.Options))
}
