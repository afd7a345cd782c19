package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/bench/internal/load"
	"github.com/xsort/xsort/bench/internal/report"
	"github.com/xsort/xsort/bench/internal/runner"
	"github.com/xsort/xsort/memlimit"
)

func loadCommand(flags *pflag.FlagSet) action {
	var place workshop
	t := &load.Test{Log: os.Stdout}
	ladders := []struct {
		flag, usage, full, short string
		sizes                    *[]int64
	}{
		{"sizes", "of the ordinary inputs", "100M,1G,3G", "16M,64M", &t.Sizes},
		{"shape-sizes", "of the inputs that are shaped to break a cap", "64M,256M", "8M,32M", &t.ShapeSizes},
		{"caps", "to give as -S", "16M,256M", "16M", &t.Caps},
	}
	for _, l := range ladders {
		flags.String(l.flag, l.full, "`SIZES` "+l.usage)
	}
	short := flags.Bool("short", false, "use small sizes and a cap of 16M, which takes about a minute")
	file := flags.String("file", "", "use your own `FILE` in place of generated inputs")
	key := flags.String("by", "", "read --file as a table, and sort, group and join it by `COLUMNS`")
	plots := flags.String("plots", "", "write a picture of each case, and runs.json, to `DIR`")
	flags.BoolVar(&t.Cgroup, "cgroup", true, "run each command in a memory cgroup the size of its cap, where that is allowed")
	flags.Uint64Var(&t.Seed, "seed", 1, "generate the inputs from `N`")
	flags.DurationVar(&t.Timeout, "timeout", time.Hour, "kill a run that takes longer")
	place.define(flags)
	return func(ctx context.Context, args []string) (err error) {
		for _, l := range ladders {
			list := flags.Lookup(l.flag).Value.String()
			if *short && !flags.Changed(l.flag) {
				list = l.short
			}
			if *l.sizes, err = parseSizes(list); err != nil {
				return fmt.Errorf("--%s: %w", l.flag, err)
			}
		}
		if t.Tools, t.Work, err = place.open(ctx); err != nil {
			return err
		}
		defer os.RemoveAll(t.Work)
		fmt.Println(runner.Machine())
		if t.Patterns = args; *file != "" {
			err = t.Own(ctx, *file, *key)
		} else {
			err = t.Generated(ctx)
		}
		if err != nil {
			return err
		}
		return conclude(t, *plots)
	}
}

func parseSizes(list string) (sizes []int64, err error) {
	for text := range strings.SplitSeq(list, ",") {
		size, err := memlimit.ParseSize(text)
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, size)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes), nil
}

func conclude(t *load.Test, plots string) error {
	if len(t.Runs) == 0 {
		return fmt.Errorf("no case matches %q; README.md lists them", t.Patterns)
	}
	breaches := t.Verdict()
	fmt.Printf("%d runs, %d breaches (in a memory cgroup: %t)\n", len(t.Runs), breaches, t.Cgroup)
	if plots != "" {
		if err := drawCases(plots, t.Runs); err != nil {
			return err
		}
	}
	if breaches > 0 {
		return errBreach
	}
	return nil
}

func drawCases(dir string, runs []load.Run) error {
	saved, err := json.Marshal(runs)
	if err := errors.Join(err, os.MkdirAll(dir, 0o777), os.WriteFile(filepath.Join(dir, "runs.json"), saved, 0o666)); err != nil {
		return err
	}
	cases := map[string][][]load.Run{}
	for _, ladder := range load.Ladders(runs) {
		cases[ladder[0].Case] = append(cases[ladder[0].Case], ladder)
	}
	for name, ladders := range cases {
		if err := report.Load(filepath.Join(dir, strings.ReplaceAll(name, "/", "-")+".png"), ladders); err != nil {
			return err
		}
	}
	return nil
}
