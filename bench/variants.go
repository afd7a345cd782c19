package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/bench/internal/jobs"
	"github.com/xsort/xsort/bench/internal/report"
	"github.com/xsort/xsort/bench/internal/runner"
	"github.com/xsort/xsort/bench/internal/serial"
)

// runVariants runs each job on all variants in turn, and shows the results that have no fault.
func (s *stand) runVariants(ctx context.Context, suites []jobs.Suite, variants []jobs.Peer, show func(runner.Result) error) (verdict error) {
	for _, suite := range suites {
		for _, job := range suite.Jobs {
			result, err := s.Run(ctx, suite.Name, job, variants)
			if err != nil {
				return fmt.Errorf("%s/%s: %w", suite.Name, job.Name, err)
			}
			report.Faults(os.Stderr, result)
			switch {
			case slices.ContainsFunc(result.Programs, (*runner.Program).Failed):
				verdict = errBreach
			case slices.ContainsFunc(result.Programs, func(p *runner.Program) bool { return !p.Counts() }):
				verdict = cmp.Or(verdict, runner.ErrNotJudged)
			default:
				if err := show(result); err != nil {
					return err
				}
			}
		}
	}
	return verdict
}

func compareCommand(flags *pflag.FlagSet) action {
	s := newStand(flags, 5)
	s.defineThreads(flags)
	return func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			return errors.New("name the directory that holds the other build")
		}
		other, errDir := filepath.Abs(args[0])
		_, errBuild := os.Stat(filepath.Join(other, "xsort"))
		suites, errJobs := selectJobs(args[1:], "core")
		if err := errors.Join(errDir, errBuild, errJobs); err != nil {
			return err
		}
		if err := s.open(ctx); err != nil {
			return err
		}
		defer s.close()
		report.CompareHead(os.Stdout)
		variants := []jobs.Peer{jobs.Variant{Name: "other", Dir: other}.Peer(), jobs.Variant{Name: "this"}.Peer()}
		return s.runVariants(ctx, suites, variants, func(r runner.Result) error {
			report.CompareRow(os.Stdout, r.Job, r.Programs[0], r.Programs[1])
			return nil
		})
	}
}

func scalingCommand(flags *pflag.FlagSet) action {
	threads := flags.IntSlice("threads", []int{2, 16, 64}, "plan for each of these `COUNTS`, and compare with the first")
	sites := flags.Int("sites", 0, "also list the `N` costliest sections of each run")
	s := newStand(flags, 3)
	return func(ctx context.Context, args []string) error {
		suites, err := selectJobs(args, "table", "records", "many-groups", "count", "median", "range")
		if err != nil {
			return err
		}
		if len(*threads) == 0 || slices.Min(*threads) < 1 {
			return errors.New("--threads takes counts from 1")
		}
		if err := s.open(ctx); err != nil {
			return err
		}
		defer s.close()
		probed, err := s.buildProbed(ctx)
		if err != nil {
			return err
		}
		report.ScalingHead(os.Stdout)
		var rows []report.Scaling
		err = s.runVariants(ctx, suites, scalingVariants(*threads, probed), func(r runner.Result) error {
			timed, profiled := r.Programs[:len(*threads)], r.Programs[len(*threads):]
			for i, n := range *threads {
				profile, err := serial.ProfileOf(profiled[i].Runs)
				if err != nil {
					return fmt.Errorf("%s: %w", r.Job, err)
				}
				row := report.Scaling{Job: r.Job, Threads: n, Timed: timed[i], First: timed[0], Profile: profile}
				row.Print(os.Stdout)
				rows = append(rows, row)
			}
			return nil
		})
		for _, row := range rows {
			row.PrintSites(os.Stdout, *sites)
		}
		return err
	}
}

// buildProbed returns the directory of the commands that measure their serial sections.
func (s *stand) buildProbed(ctx context.Context) (dir string, err error) {
	dir = s.Tools.Path("probed")
	if s.place.noBuild {
		return dir, nil
	}
	checkout, err := findCheckout(ctx)
	if err != nil {
		return "", err
	}
	return dir, serial.Build(ctx, checkout, dir)
}

// scalingVariants lists the real commands at each count of threads, and then the probed ones.
func scalingVariants(threads []int, probedDir string) []jobs.Peer {
	var timed, probed []jobs.Peer
	for _, n := range threads {
		timed = append(timed, jobs.Variant{Name: fmt.Sprint("threads-", n), Threads: n}.Peer())
		variant := jobs.Variant{Name: fmt.Sprint("probed-", n), Threads: n, Dir: probedDir}.Peer()
		variant.Free = true // the probe's memory is not in the plan
		probed = append(probed, variant)
	}
	return append(timed, probed...)
}
