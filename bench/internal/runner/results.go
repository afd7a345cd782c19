package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/xsort/xsort/bench/internal/jobs"
	"github.com/xsort/xsort/bench/internal/proc"
)

// Result is one job's measurements, all from one run.
type Result struct {
	Suite    string     `json:"suite"`
	Job      string     `json:"job"`
	Command  string     `json:"command"`
	Setup    Setup      `json:"setup"`
	Programs []*Program `json:"programs"`
	Notes    []string   `json:"notes,omitempty"`
}

// Setup is where and with what settings a result was measured.
type Setup struct {
	Machine string  `json:"machine"`
	Cap     int64   `json:"cap_bytes"`
	Threads int     `json:"threads"`
	Scale   float64 `json:"scale"`
	Seed    uint64  `json:"seed"`
}

// Program is one side of a comparison.
type Program struct {
	Name    string       `json:"name"`
	Version string       `json:"version,omitempty"`
	Runs    []proc.Usage `json:"runs"`
	Fault   string       `json:"fault,omitempty"` // why its time does not count
}

// Program finds a side by name, or returns nil.
func (r Result) Program(name string) *Program {
	if i := slices.IndexFunc(r.Programs, func(p *Program) bool { return p.Name == name }); i >= 0 {
		return r.Programs[i]
	}
	return nil
}

// Counts reports whether p ran without fault. It may be nil.
func (p *Program) Counts() bool { return p != nil && p.Fault == "" && len(p.Runs) > 0 }

// Seconds is the best time.
func (p *Program) Seconds() float64 {
	best := p.Runs[0].Seconds
	for _, run := range p.Runs {
		best = min(best, run.Seconds)
	}
	return best
}

// Median is the middle one of a figure of the runs.
func (p *Program) Median(figure func(proc.Usage) float64) float64 {
	var figures []float64
	for _, run := range p.Runs {
		figures = append(figures, figure(run))
	}
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}

// Peaks is the highest resident memory of each stage over all runs.
func (p *Program) Peaks() []int64 {
	peaks := slices.Clone(p.Runs[0].Peaks)
	for _, run := range p.Runs {
		for i, peak := range run.Peaks {
			peaks[i] = max(peaks[i], peak)
		}
	}
	return peaks
}

// Ratio is how many times faster we are than the fastest of the chosen peers, or 0 where that is unknown.
func (r Result) Ratio(chosen func(jobs.Peer) bool) (ratio float64) {
	ours := r.Program(jobs.Ours.Name)
	for _, peer := range jobs.Peers {
		if p := r.Program(peer.Name); chosen(peer) && p.Counts() && ours.Counts() {
			if x := p.Seconds() / ours.Seconds(); ratio == 0 || x < ratio {
				ratio = x
			}
		}
	}
	return ratio
}

// Load reads saved results.
func Load(path string) (results []Result, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &results); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return results, nil
}

// Save adds a result to a file of them, in place of an older one for the same job.
func Save(path string, r Result) error {
	results, err := Load(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	results = slices.DeleteFunc(results, func(old Result) bool { return old.Suite == r.Suite && old.Job == r.Job })
	var lines []string
	for _, r := range append(results, r) {
		line, err := json.Marshal(r)
		if err != nil {
			return err
		}
		lines = append(lines, string(line))
	}
	return os.WriteFile(path, []byte("[\n"+strings.Join(lines, ",\n")+"\n]\n"), 0o666)
}

// Machine describes the hardware and the toolchain.
func Machine() string {
	var kib float64
	_, _ = fmt.Sscan(proc.Field("/proc/meminfo", "MemTotal"), &kib)
	return fmt.Sprintf("%d cores of %s, %.0f GiB of RAM, %s/%s, %s",
		runtime.NumCPU(), proc.Field("/proc/cpuinfo", "model name"), kib/(1<<20), runtime.GOOS, runtime.GOARCH, runtime.Version())
}
