package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/xsort/xsort/bench/internal/proc"
	"github.com/xsort/xsort/bench/internal/runner"
	"github.com/xsort/xsort/bench/internal/serial"
	"github.com/xsort/xsort/bench/internal/serial/probe"
)

func wallOf(u proc.Usage) float64 { return u.Seconds }
func cpuOf(u proc.Usage) float64  { return u.CPU }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// CompareHead starts a Markdown table of CompareRow.
func CompareHead(w io.Writer) {
	tableHead(w, "Job", "Other: best (MiB)", "This: best (MiB)", "Best over other", "Median over other", "CPU over other", "Noise")
}

// CompareRow prints one job's times on two builds. The noise is how far a build's median lies above its best, for the noisier build.
func CompareRow(w io.Writer, job string, other, this *runner.Program) {
	noise := max(other.Median(wallOf)/other.Seconds(), this.Median(wallOf)/this.Seconds()) - 1
	tableRow(w, job, timeAndPeak(other), timeAndPeak(this), times(this.Seconds()/other.Seconds()),
		times(this.Median(wallOf)/other.Median(wallOf)), times(this.Median(cpuOf)/other.Median(cpuOf)), percent(noise))
}

// Scaling is one job at one count of threads.
type Scaling struct {
	Job          string
	Threads      int
	Timed, First *runner.Program // at this count, and at the one to compare with
	Profile      serial.Profile
}

// ScalingHead starts a Markdown table of Scaling rows.
func ScalingHead(w io.Writer) {
	tableHead(w, "Job", "Threads", "CPU", "Over first", "Peak MiB", "Serial share", "Phases", "Locks", "Turns", "Striped locks", "Output write")
}

// Print prints the row.
func (s Scaling) Print(w io.Writer) {
	cpu := s.Timed.Median(cpuOf)
	cells := []string{
		s.Job, fmt.Sprint(s.Threads), duration(cpu), times(cpu / s.First.Median(cpuOf)),
		fmt.Sprintf("%.1f", float64(slices.Max(s.Timed.Peaks()))/(1<<20)), percent(s.Profile.Serial()),
	}
	for _, kind := range []probe.Kind{probe.Phase, probe.Lock, probe.Turn, probe.Striped, probe.Output} {
		cells = append(cells, percent(s.Profile.Share(kind)))
	}
	tableRow(w, cells...)
}

// PrintSites lists the n costliest sections.
func (s Scaling) PrintSites(w io.Writer, n int) {
	for i, site := range s.Profile.Sites {
		if i >= n {
			return
		}
		if i == 0 {
			fmt.Fprintf(w, "\n%s on %d threads:\n", s.Job, s.Threads)
		}
		fmt.Fprintf(w, "%8s  %-8s %s\n", percent(site.CPU.Seconds()/s.Profile.Total.Seconds()), site.Kind, site.Place)
	}
}
