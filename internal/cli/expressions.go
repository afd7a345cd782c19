package cli

import (
	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/compute"
	"github.com/xsort/xsort/internal/source"
)

// defineSelection defines the options that choose the rows and columns of the output.
func (s *settings) defineSelection(flags *pflag.FlagSet, takes Shared) {
	if takes&Having != 0 {
		flags.Func("having", "write only the results for which `EXPR` is true, as in 'count > 1'", addStep(&s.having, "having"))
	}
	flags.Func("select", "write only `COLUMNS`, in this order: names or numbers, with commas; NAME=COLUMN renames one", s.output.Columns.AddKept)
	flags.Func("drop", "write all columns but `COLUMNS`", s.output.Columns.AddDropped)
}

// defineSteps defines those that act on an input. For the first input, it ends the group that defineSelection began.
func defineSteps(flags *pflag.FlagSet, o *source.Options, prefix string) {
	flags.Func(prefix+"where", "keep the rows for which the SQL expression `EXPR` is true, as in \"qty > 1 and region = 'east'\"; repeatable",
		addStep(&o.Steps, prefix+"where"))
	flags.Func(prefix+"let", "add or replace a column, given `NAME=EXPR` such as 'total=qty*price'; repeatable, and in order with --"+prefix+"where",
		addStep(&o.Steps, prefix+"let"))
	if prefix == "" {
		Group(flags, "Rows and columns")
	}
}

func addStep(steps *[]compute.Option, flag string) func(string) error {
	return func(text string) error {
		*steps = append(*steps, compute.Option{Flag: flag, Text: text})
		return nil
	}
}
