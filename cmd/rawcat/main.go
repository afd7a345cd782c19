// Rawcat prints, converts, stages, checks and salvages rows and raw files.
package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/cli"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/copy"
	"github.com/xsort/xsort/internal/op/inspect"
	"github.com/xsort/xsort/internal/rawfile"
)

func main() {
	s := settings{Options: copy.Options{Head: copy.All, DescribeStates: describeStates}}
	cli.Main(cli.Command{
		Name:    "rawcat",
		Summary: "print, convert, stage and check raw files and tables",
		Usage:   "[OPTION]... [FILE]...",
		About: `Prints the rows of its inputs as the bytes they were read from, under one header. It reads raw files and all that xsort does, so it also stages a table as a raw file and converts between formats.

Aggregate states are shown as CSV, a Go program's msgpack values as JSON Lines, and byte pairs as escaped TSV. On a terminal, control characters are shown escaped.`,
		Examples: []cli.Example{
			{Does: "Stage a table once, with checked types, for many later jobs", Line: "rawcat sales.csv --types qty:num,day:date -o sales.raw"},
			{Does: "Look at its first rows", Line: "rawcat sales.raw --head 5 --to table"},
			{Does: "Convert some columns to JSON Lines", Line: "rawcat sales.raw --select region,qty --to jsonl"},
			{Does: "Keep some rows, and add a column", Line: `rawcat --where "note like '%order%'" --let 'each=amount/qty' sales.csv`},
			{Does: "Describe the runs that xsort --keep-runs left", Line: "rawcat --info runs/*.raw"},
			{Does: "Rescue what is intact in a damaged file", Line: "rawcat --salvage broken.raw -o rescued.csv"},
		},
		Flags: s.define,
		Run:   s.run,
	})
}

type settings struct {
	copy.Options
	mode inspect.Mode // 0 for a copy
}

func describeStates(header rawfile.Header, scope *mem.Scope, maxRow int) (copy.StateDescriber, error) {
	return state.NewDescriber(header, scope, maxRow)
}

func (s *settings) define(flags *pflag.FlagSet) {
	flags.Func("head", "stop after `N` rows; 0 leaves only the header or schema", cli.Count(0, func(n int64) { s.Head = n }))
	cli.Group(flags, "Rows")

	cli.Choice(flags, "info", "describe each file from its ends; `FORMAT` is text or json", "text", []string{"text", "json"}, func(format string) {
		s.mode = inspect.Info
		if format == "json" {
			s.mode = inspect.InfoJSON
		}
	})
	cli.Switch(flags, "blocks", "list the blocks, with their sizes and their first and last keys", func() { s.mode = inspect.Blocks })
	cli.Switch(flags, "keys", "print each row's stored key, in hexadecimal, before the row", func() { s.mode = inspect.Keys })
	cli.Switch(flags, "verify", "check the checksums, counts, index, order and keys", func() { s.mode = inspect.Verify })
	cli.Switch(flags, "salvage", "print the intact blocks of a damaged file; the exit status is still 2", func() { s.Salvage = true })
	cli.Group(flags, "Raw files")
}

// refused lists for each mode the options that it would otherwise ignore.
var refused = [...]struct{ mode, options string }{
	{"info", "blocks keys verify salvage head to " + rowOptions},
	{"verify", "blocks keys salvage head to " + rowOptions},
	{"blocks", "keys salvage " + rowOptions},
	{"keys", "salvage " + rowOptions},
	{"salvage", "shard byte-range cuts lines"},
}

const rowOptions = "where let select drop split-by types null reject shard byte-range cuts lines"

func (s *settings) run(inv *cli.Invocation) error {
	for _, r := range refused {
		for _, option := range strings.Fields(r.options) {
			if inv.Flags.Changed(r.mode) && inv.Flags.Changed(option) {
				return fmt.Errorf("--%s does not go with --%s; give one of them", r.mode, option)
			}
		}
	}
	if s.mode != 0 {
		return inv.Run(inspect.New(inspect.Options{Mode: s.mode, Files: inv.Args, Head: s.Head, Output: inv.Output}))
	}
	s.Files, s.Input, s.Output = inv.Args, inv.Input, inv.Output
	operator := copy.New(s.Options)
	if err := inv.Run(operator); err != nil || inv.Env.Explain {
		return err
	}
	return operator.Damage()
}
