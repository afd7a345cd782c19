package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/bench/internal/data"
	"github.com/xsort/xsort/bench/internal/jobs"
	"github.com/xsort/xsort/bench/internal/report"
	"github.com/xsort/xsort/bench/internal/runner"
)

func selectJobs(patterns []string, otherwise string) ([]jobs.Suite, error) {
	if len(patterns) == 0 {
		patterns = []string{otherwise}
	}
	return jobs.Select(patterns)
}

func defineStore(flags *pflag.FlagSet, store *data.Store) {
	flags.Float64Var(&store.Scale, "scale", 1, "multiply the rows of the inputs by `FACTOR`")
	flags.Uint64Var(&store.Seed, "seed", 1, "generate the inputs from `N`")
}

func listCommand(*pflag.FlagSet) action {
	return func(_ context.Context, args []string) error {
		suites, err := selectJobs(args, "all")
		for _, suite := range suites {
			fmt.Printf("%s: %s %v\n", suite.Name, suite.Title, suite.Peers)
			for _, job := range suite.Jobs {
				fmt.Printf("  %-24s %s\n", job.Name, job.Ours)
			}
		}
		return err
	}
}

func genCommand(flags *pflag.FlagSet) action {
	var store data.Store
	flags.StringVar(&store.Root, "dir", defaultDir, "write the inputs to `DIR`")
	defineStore(flags, &store)
	return func(ctx context.Context, args []string) error {
		suites, err := selectJobs(args, "core")
		var inputs []*data.Input
		for _, suite := range suites {
			for _, job := range suite.Jobs {
				inputs = append(inputs, job.Inputs()...)
			}
		}
		for i, in := range inputs {
			if slices.Index(inputs, in) == i {
				path, err := store.Path(in)
				if err := errors.Join(err, context.Cause(ctx)); err != nil {
					return err
				}
				fmt.Println(path)
			}
		}
		return err
	}
}

func runCommand(flags *pflag.FlagSet) action {
	var place workshop
	r := &runner.Runner{Cap: 256 << 20, Log: os.Stderr}
	peers := flags.StringSlice("peers", nil, "compare with `NAMES` (default: each suite's own): all, none, "+strings.Join(peerNames(), ", "))
	peersOnly := flags.Bool("peers-only", false, "leave our commands out")
	flags.VarP((*size)(&r.Cap), "memory", "S", "the cap, for us and for each peer that takes one")
	flags.IntVar(&r.Threads, "threads", runtime.NumCPU(), "give every program `N` threads")
	flags.IntVar(&r.Rounds, "rounds", 3, "run each program `N` times, in turn")
	flags.DurationVar(&r.Timeout, "timeout", 10*time.Minute, "kill a run that takes longer")
	save := flags.String("save", "", "add the results to the JSON `FILE`, in place of older ones for the same jobs")
	defineStore(flags, &r.Store)
	place.define(flags)
	return func(ctx context.Context, args []string) error {
		suites, err := selectJobs(args, "core")
		if err != nil {
			return err
		}
		for _, name := range *peers {
			if name != "all" && name != "none" && !slices.Contains(peerNames(), name) {
				return fmt.Errorf("no peer is called %q; there are %s", name, strings.Join(peerNames(), ", "))
			}
		}
		if r.Tools, r.Work, err = place.open(ctx); err != nil {
			return err
		}
		defer os.RemoveAll(r.Work)
		r.Store.Root = place.dir
		return runSuites(ctx, r, suites, *save, func(suite jobs.Suite) []jobs.Peer {
			if flags.Changed("peers") {
				suite.Peers = *peers
			}
			return lineUp(suite.Peers, !*peersOnly)
		})
	}
}

func runSuites(ctx context.Context, r *runner.Runner, suites []jobs.Suite, save string, programs func(jobs.Suite) []jobs.Peer) (verdict error) {
	for _, suite := range suites {
		for _, job := range suite.Jobs {
			result, err := r.Run(ctx, suite.Name, job, programs(suite))
			if err != nil {
				return fmt.Errorf("%s/%s: %w", suite.Name, job.Name, err)
			}
			report.Line(os.Stdout, result)
			if result.Failed() {
				verdict = errBreach
			}
			if save != "" {
				if err := runner.Save(save, result); err != nil {
					return err
				}
			}
		}
	}
	return verdict
}

func peerNames() (names []string) {
	for _, peer := range jobs.Peers {
		names = append(names, peer.Name)
	}
	return names
}

// lineUp puts us last, since GNU sort's timed run can then stand as the reference.
func lineUp(names []string, withOurs bool) []jobs.Peer {
	programs := slices.DeleteFunc(slices.Clone(jobs.Peers), func(p jobs.Peer) bool {
		return !slices.Contains(names, p.Name) && !slices.Contains(names, "all")
	})
	if withOurs {
		programs = append(programs, jobs.Ours)
	}
	return programs
}

func reportCommand(flags *pflag.FlagSet) action {
	chart := flags.String("chart", "", "also draw the first of the suites to the PNG `FILE`")
	return func(_ context.Context, args []string) error {
		if len(args) == 0 {
			return errors.New("name a file that run --save wrote")
		}
		results, errResults := runner.Load(args[0])
		suites, errJobs := selectJobs(args[1:], "all")
		if err := errors.Join(errResults, errJobs); err != nil {
			return err
		}
		report.Markdown(os.Stdout, suites, results)
		if *chart == "" {
			return nil
		}
		return report.Chart(*chart, report.Of(suites[0], results))
	}
}
