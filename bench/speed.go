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

func selectJobs(patterns []string, otherwise ...string) ([]jobs.Suite, error) {
	if len(patterns) == 0 {
		patterns = otherwise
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

// A stand is a runner and its workshop, with the flags that all timing commands share.
type stand struct {
	runner.Runner
	place workshop
}

func newStand(flags *pflag.FlagSet, rounds int) *stand {
	s := &stand{Runner: runner.Runner{Cap: 256 << 20, Threads: runtime.NumCPU(), Log: os.Stderr}}
	flags.VarP((*size)(&s.Cap), "memory", "S", "the cap, for us and for each peer that takes one")
	flags.IntVar(&s.Rounds, "rounds", rounds, "run each program `N` times, in turn")
	flags.DurationVar(&s.Timeout, "timeout", 10*time.Minute, "kill a run that takes longer")
	defineStore(flags, &s.Store)
	s.place.define(flags)
	return s
}

func (s *stand) defineThreads(flags *pflag.FlagSet) {
	flags.IntVar(&s.Threads, "threads", s.Threads, "give every program `N` threads")
}

// open builds the tools. If it succeeds, close is due.
func (s *stand) open(ctx context.Context) (err error) {
	s.Tools, s.Work, err = s.place.open(ctx)
	s.Store.Root = s.place.dir
	return err
}

func (s *stand) close() { _ = os.RemoveAll(s.Work) }

func runCommand(flags *pflag.FlagSet) action {
	peers := flags.StringSlice("peers", nil, "compare with `NAMES` (default: each suite's own): all, none, "+strings.Join(peerNames(), ", "))
	peersOnly := flags.Bool("peers-only", false, "leave our commands out")
	save := flags.String("save", "", "add the results to the JSON `FILE`, in place of older ones for the same jobs")
	s := newStand(flags, 3)
	s.defineThreads(flags)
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
		if err := s.open(ctx); err != nil {
			return err
		}
		defer s.close()
		return runSuites(ctx, &s.Runner, suites, *save, func(suite jobs.Suite) []jobs.Peer {
			if flags.Changed("peers") {
				suite.Peers = *peers
			}
			return lineUp(suite.Peers, !*peersOnly)
		})
	}
}

func runSuites(ctx context.Context, r *runner.Runner, suites []jobs.Suite, save string, programs func(jobs.Suite) []jobs.Peer) (verdict error) {
	for _, suite := range suites {
		for i, job := range suite.Jobs {
			result, err := r.Run(ctx, suite.Name, job, programs(suite))
			if err == nil {
				err = r.Release(job, suite.Jobs[i+1:])
			}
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
