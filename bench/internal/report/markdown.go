// Package report turns measurements into text, Markdown and pictures.
package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/xsort/xsort/bench/internal/jobs"
	"github.com/xsort/xsort/bench/internal/runner"
)

var programs = append([]jobs.Peer{jobs.Ours}, jobs.Peers...)

func isBaseline(p jobs.Peer) bool { return p.Name == jobs.Baseline.Name }
func isPeer(p jobs.Peer) bool     { return p.Name != jobs.Ours.Name && !isBaseline(p) }
func isCapped(p jobs.Peer) bool   { return isPeer(p) && !p.Free }
func isFree(p jobs.Peer) bool     { return p.Free }

type column struct {
	title string
	cell  func(runner.Result) string
}

func columns() []column {
	list := []column{{"Job", func(r runner.Result) string { return r.Job }}}
	for _, peer := range programs {
		list = append(list, column{peer.Title, func(r runner.Result) string { return timeAndPeak(r.Program(peer.Name)) }})
	}
	return append(list,
		column{"Equal memory", func(r runner.Result) string { return times(r.Ratio(isCapped)) }},
		column{"Any memory", anyMemory},
		column{"Time over baseline", overBaseline},
		column{"Notes", func(r runner.Result) string { return strings.Join(r.Notes, "; ") }},
	)
}

func timeAndPeak(p *runner.Program) string {
	if p == nil {
		return ""
	} else if !p.Counts() {
		return "failed"
	}
	var peaks []string
	for _, peak := range p.Peaks() {
		peaks = append(peaks, fmt.Sprint((peak+1<<19)>>20))
	}
	return fmt.Sprintf("%s (%s)", duration(p.Seconds()), strings.Join(peaks, " + "))
}

func duration(seconds float64) string {
	if seconds < 0.1 {
		return fmt.Sprintf("%.1f ms", seconds*1000)
	}
	return fmt.Sprintf("%.2f s", seconds)
}

func times(ratio float64) string {
	if ratio == 0 {
		return ""
	}
	return fmt.Sprintf("%.2fx", ratio)
}

func anyMemory(r runner.Result) string {
	if r.Ratio(isFree) == 0 {
		return ""
	}
	return times(r.Ratio(isPeer))
}

func overBaseline(r runner.Result) string {
	if ratio := r.Ratio(isBaseline); ratio > 0 {
		return times(1 / ratio)
	}
	return ""
}

func faults(r runner.Result) (list []string) {
	for _, p := range r.Programs {
		if p.Fault != "" {
			list = append(list, fmt.Sprintf("%s, %s: %s", r.Job, p.Name, strings.ReplaceAll(p.Fault, "\n", "; ")))
		}
	}
	return list
}

// Line prints one result as it arrives.
func Line(w io.Writer, r runner.Result) {
	var cells []string
	for _, c := range columns()[1:] {
		if cell := c.cell(r); cell != "" {
			cells = append(cells, c.title+" "+cell)
		}
	}
	fmt.Fprintf(w, "%-28s %s\n", r.Suite+"/"+r.Job, strings.Join(cells, " | "))
	Faults(w, r)
}

// Faults prints why some of a result's times do not count.
func Faults(w io.Writer, r runner.Result) {
	for _, fault := range faults(r) {
		fmt.Fprintln(w, "   ", fault)
	}
}

// Markdown prints a table for each suite that has results, then the hardware, settings and versions.
func Markdown(w io.Writer, suites []jobs.Suite, results []runner.Result) {
	var shown []runner.Result
	for _, suite := range suites {
		if rows := Of(suite, results); len(rows) > 0 {
			fmt.Fprintf(w, "## %s\n\n", suite.Title)
			table(w, rows)
			shown = append(shown, rows...)
		}
	}
	fmt.Fprint(w, "Each time is the best of its runs, with peak resident MiB in brackets (for a pipe, of each process). "+
		"The two ratios are the time of the fastest peer, among those given our cap and among all, over ours.\n\n")
	for _, fact := range facts(shown) {
		fmt.Fprintln(w, "-", fact)
	}
}

// Of picks a suite's results, in the order of its jobs.
func Of(suite jobs.Suite, results []runner.Result) (picked []runner.Result) {
	for _, job := range suite.Jobs {
		if i := slices.IndexFunc(results, func(r runner.Result) bool { return r.Suite == suite.Name && r.Job == job.Name }); i >= 0 {
			picked = append(picked, results[i])
		}
	}
	return picked
}

func tableRow(w io.Writer, cells ...string) { fmt.Fprintln(w, "|", strings.Join(cells, " | "), "|") }

func tableHead(w io.Writer, titles ...string) {
	tableRow(w, titles...)
	fmt.Fprintln(w, strings.Repeat("| --- ", len(titles))+"|")
}

func table(w io.Writer, rows []runner.Result) {
	used := slices.DeleteFunc(columns(), func(c column) bool {
		return !slices.ContainsFunc(rows, func(r runner.Result) bool { return c.cell(r) != "" })
	})
	cells := func(cell func(column) string) (list []string) {
		for _, c := range used {
			list = append(list, cell(c))
		}
		return list
	}
	tableHead(w, cells(func(c column) string { return c.title })...)
	var failures []string
	for _, r := range rows {
		tableRow(w, cells(func(c column) string { return c.cell(r) })...)
		failures = append(failures, faults(r)...)
	}
	fmt.Fprintln(w)
	for _, failure := range failures {
		fmt.Fprintf(w, "Failed: `` %.160s ``\n\n", failure)
	}
}

func facts(results []runner.Result) (list []string) {
	var versions []string
	for _, r := range results {
		s := r.Setup
		list = append(list, fmt.Sprintf("%s; a cap of %d MiB, %d threads, scale %g, seed %d", s.Machine, s.Cap>>20, s.Threads, s.Scale, s.Seed))
		for _, peer := range programs {
			if p := r.Program(peer.Name); p != nil && p.Version != "" {
				versions = append(versions, peerName(peer)+" "+p.Version)
			}
		}
	}
	return append(distinct(list), strings.Join(distinct(versions), ", "))
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

func peerName(p jobs.Peer) string { return strings.TrimSuffix(p.Title, ", capped") }
