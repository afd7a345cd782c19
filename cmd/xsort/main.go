// Command xsort sorts lines and tables of any size within a memory cap.
package main

import (
	"errors"

	"github.com/xsort/xsort/internal/cli"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/op/sort"
)

func main() {
	var f flags
	cli.Main(cli.Command{
		Name:    "xsort",
		Summary: "sort lines and tables of any size within a memory cap",
		Usage:   "[OPTION]... [FILE]...\n--by KEYS [OPTION]... [FILE]...",
		About: "Lines sort exactly as with GNU sort under LC_ALL=C. CSV, TSV, JSON Lines and Parquet sort by columns, stably, " +
			"with the header on top and every row as it was written. What does not fit within -S spills to compressed " +
			"temporary files that cannot outlive the process.\n\n" +
			"A key is COLUMN[:MODIFIER]..., where COLUMN is a name or a number from 1. With no modifier, numbers go by value, " +
			"then all else by bytes. The modifiers are text, num, date, date=FORMAT, ip, random, nocase, trim, natural, locale=TAG, " +
			"desc and nulls-first.",
		Examples: []cli.Example{
			{Does: "Sort a table by two columns", Line: "xsort --by region,amount:desc sales.csv -o sorted.csv"},
			{Does: "Stay within 64 MiB, and spill to a large disk", Line: "xsort -S 64M -T /big/disk --by day sales.csv.gz"},
			{Does: "The ten largest sales", Line: "xsort --by amount:desc --limit 10 sales.csv"},
			{Does: "Sort some rows by a computed key", Line: "xsort --where 'qty > 1' --let 'each=amount/qty' --by each --drop each sales.csv"},
			{Does: "Sort lines as GNU sort does", Line: "xsort -t: -k3,3nr /etc/passwd"},
			{Does: "Sum each region in a stream", Line: "xsort --by region sales.csv | xagg --sorted --by region -a sum:amount"},
		},
		Takes:   cli.Spilling | cli.Checkpoints | cli.Parts,
		Flags:   f.define,
		Prepare: f.prepare,
		Run:     f.run,
	})
}

func (f *flags) run(inv *cli.Invocation) error {
	f.Files, f.Input, f.Output = inv.Args, inv.Input, inv.Output
	err := inv.Run(sort.New(f.Options))
	if f.quiet && errors.Is(err, job.ErrDisorder) {
		return cli.Silent(err)
	}
	return err
}
