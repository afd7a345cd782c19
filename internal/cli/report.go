package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xsort/xsort/internal/job"
)

// report runs the job under the reports that the options ask for.
func (s *settings) report(env *job.Env, console *console, run func() error) (err error) {
	start := time.Now()
	var trace *tracer
	if s.trace != "" {
		if trace, err = startTrace(env, s.trace, start); err != nil {
			return err
		}
	}
	defer console.closeBar()
	stopProgress := s.startProgress(env, console, start)
	err = run()
	stopProgress()
	end := time.Now()
	if trace != nil { // also of a job that failed, which is when it is most wanted
		if traceErr := trace.finish(end); err == nil {
			err = traceErr
		}
	}
	if err != nil || s.stats == "" {
		return err
	}
	counts, times := gatherCounts(env), gatherTimes(env.Meter, start, end)
	if s.stats == "json" {
		return console.print(statsAsJSON(counts, times))
	}
	return console.print(statsAsText(counts, times))
}

// every calls tick on a goroutine of its own, first after the delay and then after whatever tick returns.
// Once stop has returned, tick is not running.
func every(delay time.Duration, tick func() time.Duration) (stop func()) {
	done := make(chan struct{})
	go func() {
		for timer := time.NewTimer(delay); ; timer.Reset(tick()) {
			select {
			case <-done:
				return
			case <-timer.C:
			}
		}
	}()
	return func() { done <- struct{}{} }
}

type count struct {
	name  string
	value int64
}

func gatherCounts(env *job.Env) []count {
	m := env.Meter
	_, peak := resident()
	return []count{
		{"rows_in", m.RowsIn.Load()},
		{"rows_out", m.RowsOut.Load()},
		{"rows_skipped", m.RowsSkipped.Load()},
		{"rows_filtered", m.RowsFiltered.Load()},
		{"rows_rejected", m.RowsRejected.Load()},
		{"rows_unmatched", m.RowsUnmatched.Load()},
		{"files_out", m.FilesOut.Load()},
		{"lookup_rows_in", m.LookupRows.Load()},
		{"runs", m.Runs.Load()},
		{"resumed_runs", m.ResumedRuns.Load()},
		{"merge_passes", m.MergePasses.Load()},
		{"spilled_bytes", m.SpilledBytes.Load()},
		{"spilled_raw_bytes", m.SpilledRawBytes.Load()},
		{"peak_temp_bytes", env.Temp.Peak()},
		{"peak_rss_bytes", peak},
		{"memory_limit_bytes", env.Cap},
		{"threads", m.Threads.Load()},
	}
}

// A span is a phase with its length.
type span struct {
	name   string
	start  time.Time
	length time.Duration
}

func spans(meter *job.Meter, end time.Time) []span {
	phases := meter.Phases()
	all := make([]span, len(phases))
	for i, phase := range slices.Backward(phases) {
		all[i], end = span{phase.Name, phase.Start, end.Sub(phase.Start)}, phase.Start
	}
	return all
}

// gatherTimes sums up the phases by name, and ends with the total.
func gatherTimes(meter *job.Meter, start, end time.Time) []span {
	var sums []span
	for _, s := range spans(meter, end) {
		if i := slices.IndexFunc(sums, func(sum span) bool { return sum.name == s.name }); i >= 0 {
			sums[i].length += s.length
		} else {
			sums = append(sums, s)
		}
	}
	return append(sums, span{"total", start, end.Sub(start)})
}

func statsAsText(counts []count, times []span) string {
	var b strings.Builder
	for _, c := range counts {
		fmt.Fprintf(&b, "%-21s %d\n", c.name, c.value)
	}
	for _, t := range times {
		fmt.Fprintf(&b, "%-21s %.3f\n", "seconds_"+strings.ReplaceAll(t.name, " ", "_"), t.length.Seconds())
	}
	return b.String()
}

func statsAsJSON(counts []count, times []span) string {
	var fields, seconds []string
	for _, c := range counts {
		fields = append(fields, strconv.Quote(c.name)+":"+strconv.FormatInt(c.value, 10))
	}
	for _, t := range times {
		seconds = append(seconds, fmt.Sprintf("%q:%.6f", t.name, t.length.Seconds()))
	}
	return fmt.Sprintf("{%s,\"seconds\":{%s}}\n", strings.Join(fields, ","), strings.Join(seconds, ","))
}
