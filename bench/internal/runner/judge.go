package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/bench/internal/check"
	"github.com/xsort/xsort/bench/internal/data"
	"github.com/xsort/xsort/bench/internal/jobs"
	"github.com/xsort/xsort/bench/internal/proc"
)

// ErrNotJudged starts a fault that lies with this machine, not with the program.
var ErrNotJudged = errors.New("not measured")

// Failed reports whether our commands failed, broke the cap or wrote something wrong.
func (r Result) Failed() bool {
	return r.Program(jobs.Ours.Name).Failed() || r.Program(jobs.Baseline.Name).Failed()
}

// Failed reports whether p has a fault of its own. It may be nil.
func (p *Program) Failed() bool {
	return p != nil && p.Fault != "" && !strings.HasPrefix(p.Fault, ErrNotJudged.Error())
}

// judge checks our output against the reference's. Since it is the same bytes at every setting,
// a digest that passed once is remembered beside the inputs, and the reference need not run again.
func (t *trial) judge(ctx context.Context, peer jobs.Peer, p *Program) error {
	output, format := t.settings(peer).Output, data.Format("."+t.job.Extension())
	if format == "raw" && peer.Own {
		text := proc.Pipeline{Stages: [][]string{{"rawcat", output}}, Stdout: output + ".csv"}
		if _, err := t.start(ctx, text); err != nil {
			return err
		}
		output, format = text.Stdout, "csv"
	}
	if t.job.SplitBy != "" {
		if err := check.JoinFolder(output, output+".csv"); err != nil {
			return err
		}
		output += ".csv"
	}
	if format == "parquet" {
		if _, err := t.start(ctx, jobs.Print(output, output+".csv")); err != nil {
			return err
		}
		if info, err := os.Stat(output); err == nil {
			t.result.Notes = append(t.result.Notes, fmt.Sprintf("%s wrote %.1f MB", peer.Title, float64(info.Size())/1e6))
		}
		output, format = output+".csv", "csv"
	}
	digest, err := check.Sum(output)
	if err != nil {
		return err
	}
	if format != "msgpack" {
		t.lines[p] = digest.Lines
	}
	reference := t.job.Reference()
	question := xxh3.HashString(fmt.Sprint(reference.Pipeline(t.job, jobs.Settings{}).Stages, format))
	passed := filepath.Join(t.Store.Dir(), "passed", fmt.Sprintf("%016x-%016x", question, digest.Hash))
	if _, err := os.Stat(passed); err == nil {
		return nil
	}
	switch {
	case peer.Own:
		if err := t.compare(ctx, reference, output, format); err != nil {
			return err
		}
	case peer.Name != reference.Name || t.job.Want != "":
		return nil // else it wrote just what the reference would
	}
	return errors.Join(os.MkdirAll(filepath.Dir(passed), 0o777), os.WriteFile(passed, nil, 0o666))
}

func (t *trial) compare(ctx context.Context, reference jobs.Peer, output, format string) error {
	if t.job.Model != nil {
		if err := t.job.Model(t.sources(), output); err != nil {
			return fmt.Errorf("wrong output: %w", err)
		}
		return nil
	}
	if !t.installed(ctx, reference) {
		return fmt.Errorf("%w: the output cannot be checked without %s", ErrNotJudged, reference.Name)
	}
	settings := t.settings(reference)
	settings.Output = filepath.Join(t.Work, "out", "reference")
	if _, err := t.start(ctx, reference.Pipeline(t.job, settings)); err != nil {
		return fmt.Errorf("the reference failed: %w", err)
	}
	if err := check.SameRows(output, settings.Output, format); err != nil {
		return fmt.Errorf("wrong output: %w", err)
	}
	return nil
}

// compareLines makes sure that each peer did the whole job. A header may be counted or grouped as a row.
func (t *trial) compareLines() {
	ours := t.result.Program(jobs.Ours.Name)
	for p, lines := range t.lines {
		if want := t.lines[ours]; ours.Counts() && p.Counts() && (lines < want-1 || lines > want+1) {
			p.Fault = fmt.Sprintf("wrote %d lines, not %d", lines, want)
		}
	}
}

// stats is the part of --stats=json that a report quotes.
type stats struct {
	Runs        int   `json:"runs"`
	MergePasses int   `json:"merge_passes"`
	Spilled     int64 `json:"spilled_bytes"`
	PeakTemp    int64 `json:"peak_temp_bytes"`
}

func parseStats(stderr string) (s stats, ok bool) {
	_, object, found := strings.Cut(stderr, "{")
	return s, found && json.NewDecoder(strings.NewReader("{"+object)).Decode(&s) == nil
}

var (
	plannedRuns   = regexp.MustCompile(`about (\d+) runs?\b`)
	plannedPasses = regexp.MustCompile(`(\d+) (?:merge )?pass`)
)

// note records what our commands say of their own work, where the job asks them.
func (t *trial) note(ctx context.Context, usage proc.Usage) error {
	if s, ok := parseStats(usage.Stderr); ok {
		t.result.Notes = append(t.result.Notes, fmt.Sprintf("spilled %d MB", s.Spilled/1e6))
		if t.job.Confined {
			t.result.Notes = append(t.result.Notes, fmt.Sprintf("temporary space %.2fx the input", float64(s.PeakTemp)/float64(t.size)))
		}
	}
	if !t.job.Explain {
		return nil
	}
	settings := t.settings(jobs.Ours)
	plan, err := t.printed(ctx, jobs.Own(t.job.Ours+" --explain", settings))
	if err != nil {
		return err
	}
	if usage, err = t.start(ctx, jobs.Own(t.job.Ours+" --stats=json", settings)); err != nil {
		return err
	}
	actual, ok := parseStats(usage.Stderr)
	if !ok {
		return fmt.Errorf("no stats in %.200q", usage.Stderr)
	}
	t.result.Notes = append(t.result.Notes, fmt.Sprintf("runs: %d explained, %d made; passes: %d explained, %d made",
		firstNumber(plannedRuns, plan), actual.Runs, firstNumber(plannedPasses, plan), actual.MergePasses))
	return nil
}

func firstNumber(pattern *regexp.Regexp, text string) (n int) {
	if match := pattern.FindStringSubmatch(text); match != nil {
		n, _ = strconv.Atoi(match[1])
	}
	return n
}
