// Command xagg groups and aggregates tables and lines of any size within a memory cap.
package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/cli"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/agg"
	"github.com/xsort/xsort/internal/op/window"
)

func main() {
	var f flags
	cli.Main(cli.Command{
		Name:    "xagg",
		Summary: "group and aggregate tables and lines of any size within a memory cap",
		Usage: "[--by KEYS] -a OPERATIONS [OPTION]... [FILE]...\n" +
			"[--by KEYS] [--order-by KEYS] --window OPERATIONS [OPTION]... [FILE]...\n" +
			"[--by KEYS] --count|--distinct|--repeated|--unique|--head N|--tail N [OPTION]... [FILE]...",
		About: "The output has one row for each group, in key order, whatever the order of the input and the number of groups. " +
			"Sums, medians and distinct counts are exact, also where a group is larger than memory.\n\n" +
			"An operation is [NAME=]OP[:COLUMN[:MODIFIER]]. They are count, count:C, nulls, sum, range; mean, geomean, harmmean, " +
			"var, stddev, skew, kurtosis, cov:A:B (and pvar, pstddev, pskew, pkurtosis, pcov for a population), corr:A:B; " +
			"min, max, first, last, argmin:BY:C, argmax:BY:C; median, p0 to p100, iqr, mad, mode, distinct; list, set and const:TEXT. " +
			"All but the counts skip nulls.\n\n" +
			"--window writes every row, with a column for each operation: row_number, rank, dense_rank; lag:C[:N], lead:C[:N], fill:C; " +
			"cumsum:C, cummin:C, cummax:C; moving_sum:C:N, moving_mean:C:N; session:C:GAP, with a gap such as 5, 30m or 7d; " +
			"or any of those above, for the result of the row's whole group.\n\n" +
			"A key is COLUMN[:MODIFIER]..., where COLUMN is a name or a number from 1. With no modifier, values are equal only if " +
			"their bytes are. The modifiers are text, num, date, date=FORMAT, ip, nocase, trim, natural, locale=TAG, desc and nulls-first.",
		Examples: []cli.Example{
			{Does: "Count and sum each region", Line: "xagg --by region -a count,sum:amount sales.csv"},
			{Does: "Revenue by month, of some rows",
				Line: `xagg --where 'qty > 1' --let "month=strftime(day, '%Y-%m')" --let 'revenue=qty*price' --by month -a sum:revenue orders.csv`},
			{Does: "Medians and distinct counts within 64 MiB", Line: "xagg -S 64M --by product -a median:amount,distinct:customer sales.csv.gz"},
			{Does: "Stream sorted input in constant memory", Line: "xsort --by region sales.csv | xagg --sorted --by region -a total=sum:amount"},
			{Does: "Count lines, as sort | uniq -c does", Line: "xagg --count words.txt"},
			{Does: "The latest row of each customer", Line: "xagg --by customer --order-by day:nulls-first --tail 1 sales.csv"},
			{Does: "Number each customer's rows, with a running total", Line: "xagg --by customer --order-by day -w n=row_number,cumsum:amount sales.csv"},
			{Does: "Add a day's rows to stored states", Line: "xagg --by region -a median:amount --partial old.raw today.csv -o new.raw"},
		},
		Takes: cli.Spilling | cli.Checkpoints | cli.Parts | cli.Having,
		Flags: f.define,
		Run:   f.run,
	})
}

type flags struct {
	agg.Options
	chosenBy string // the flag that set Choice
	window   []window.Op
}

func (f *flags) define(fs *pflag.FlagSet) {
	keys := func(list *[]key.Spec) func(string) error {
		return func(text string) error {
			specs, err := key.ParseSpecs(text)
			*list = append(*list, specs...)
			return err
		}
	}
	fs.FuncP("by", "g", "group by `KEYS`, as in region,day:date; repeatable. Alone, it lists the distinct keys", keys(&f.By))
	fs.BoolVar(&f.Sorted, "sorted", false, "the input is in key order: check that, and write each group as it ends")
	cli.Group(fs, "Groups")

	fs.FuncP("agg", "a", "compute `OPERATIONS`, as in count,total=sum:amount; repeatable", func(text string) error {
		ops, err := state.ParseOps(text)
		f.Ops = append(f.Ops, ops...)
		return cmp.Or(refuseWindowOps(text), err)
	})
	cli.Prefer(fs, "agg") // --a means it, not --allow-repeat
	cli.Choices(fs, "agg", state.Functions()...)
	fs.BoolVar(&f.Count, "count", false, "count each key or, without --by, each different row")
	f.Round = -1
	fs.Func("round", "round computed numbers to at most `N` decimals, halves away from zero", cli.Count(0, func(n int) { f.Round = n }))
	fs.StringVar(&f.ListSep, "list-sep", ";", "put `TEXT` between the values of list and set")
	fs.BoolVar(&f.Partial, "partial", false, "write the groups' states as a raw file, which xagg reads like the rows it came from")
	cli.Group(fs, "Results")

	fs.FuncP("window", "w", "write every row, with the results of `OPERATIONS`, as in row_number,cumsum:amount; repeatable", func(text string) error {
		ops, err := window.ParseOps(text)
		f.window = append(f.window, ops...)
		return err
	})
	cli.Choices(fs, "window", append(window.Functions(), state.Functions()...)...)
	f.defineChoice(fs, "distinct", agg.Distinct, "the first row of each key or, without --by, of each different row")
	f.defineCountedChoice(fs, "head", agg.Head, "the first `N` rows of each group")
	f.defineCountedChoice(fs, "tail", agg.Tail, "the last `N` rows of each group")
	f.defineChoice(fs, "repeated", agg.Repeated, "the rows whose key occurs again; with --count, only those keys")
	f.defineChoice(fs, "unique", agg.Unique, "the rows whose key does not occur again; with --count, only those keys")
	fs.Func("order-by", "order each group's rows by `KEYS` first; repeatable", keys(&f.OrderBy))
	fs.BoolVar(&f.KeepOrder, "keep-order", false, "write the rows in input order")
	cli.Group(fs, "Whole rows")
}

// refuseWindowOps returns an error if a list for -a has an operation that only --window knows.
func refuseWindowOps(list string) error {
	for _, text := range key.Split(list, ',') {
		if op, err := state.ParseOpHead(text); err == nil && slices.Contains(window.Functions(), op.Func) {
			return fmt.Errorf("%s has a result for each row; give it to --window (-w)", op.Func)
		}
	}
	return nil
}

func (f *flags) defineChoice(fs *pflag.FlagSet, name string, choice agg.Choice, usage string) {
	fs.BoolFunc(name, usage, func(text string) error {
		on, err := strconv.ParseBool(text)
		if !on {
			return err
		}
		return f.choose(name, choice)
	})
}

func (f *flags) defineCountedChoice(fs *pflag.FlagSet, name string, choice agg.Choice, usage string) {
	set := cli.Count(0, func(n int64) { f.N = n })
	fs.Func(name, usage, func(text string) error {
		if err := set(text); err != nil {
			return err
		}
		return f.choose(name, choice)
	})
}

func (f *flags) choose(name string, choice agg.Choice) error {
	if f.Choice != agg.NoRows && f.Choice != choice {
		return fmt.Errorf("it does not go with --%s; to have both, pipe one xagg into another", f.chosenBy)
	}
	f.Choice, f.chosenBy = choice, name
	return nil
}

func (f *flags) run(inv *cli.Invocation) error {
	f.Files, f.Input, f.Output = inv.Args, inv.Input, inv.Output
	f.Input.Ledger.WritesStates = f.Partial
	if len(f.window) == 0 {
		return inv.Run(agg.New(f.Options))
	}
	if other := f.otherWork(); other != "" {
		return fmt.Errorf("--window writes every row, and does not go with --%s; to have both, pipe one xagg into another", other)
	}
	return inv.Run(window.New(window.Options{
		By: f.By, OrderBy: f.OrderBy, Ops: f.window, Sorted: f.Sorted, KeepOrder: f.KeepOrder, ListSep: f.ListSep, Round: f.Round,
		Files: f.Files, Input: f.Input, Output: f.Output,
	}))
}

// otherWork returns a flag that asks for results or for some of the rows, if there is one.
func (f *flags) otherWork() string {
	switch {
	case len(f.Ops) > 0:
		return "agg"
	case f.Count:
		return "count"
	case f.Partial:
		return "partial"
	}
	return f.chosenBy
}
