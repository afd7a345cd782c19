// Package load tries the commands' promises over a ladder of input sizes and caps: right output,
// resident memory within the cap, bounded temp space with nothing left, and time that grows with the input.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/xsort/xsort/bench/internal/check"
	"github.com/xsort/xsort/bench/internal/data"
	"github.com/xsort/xsort/bench/internal/jobs"
	"github.com/xsort/xsort/bench/internal/proc"
	"github.com/xsort/xsort/memlimit"
)

// Test is one load test. It holds one size of one input on disk at a time.
type Test struct {
	Tools             proc.Tools
	Work              string // an empty directory
	Sizes, ShapeSizes []int64
	Caps              []int64
	Patterns          []string // SUBJECT or SUBJECT/COMMAND, as globs; none for all
	Seed              uint64
	Cgroup            bool // let the kernel enforce the cap too
	Timeout           time.Duration
	Log               io.Writer

	Runs []Run
	key  string // stands for KEY in a command line
}

// Run is one command on one input at one cap.
type Run struct {
	Case     string     `json:"case"`
	Command  string     `json:"command"`
	Size     int64      `json:"input_bytes"`
	Cap      int64      `json:"cap_bytes"`
	Usage    proc.Usage `json:"usage"`
	Temp     int64      `json:"peak_temp_bytes"`
	Refused  bool       `json:"refused,omitempty"`
	Breaches []string   `json:"breaches,omitempty"`
	Samples  []Sample   `json:"samples"`

	ordinary bool
}

// Sample is the most that a run held during a short time.
type Sample struct {
	Seconds  float64 `json:"s"`
	Resident int64   `json:"rss"`
	Temp     int64   `json:"temp"`
}

func (t *Test) wants(subject, try string) bool {
	return len(t.Patterns) == 0 || slices.ContainsFunc(t.Patterns, func(pattern string) bool {
		whole, _ := path.Match(pattern, subject)
		one, _ := path.Match(pattern, subject+"/"+try)
		return whole || one
	})
}

// Generated tries the chosen Subjects.
func (t *Test) Generated(ctx context.Context) error {
	for _, subject := range Subjects {
		sizes, capGroups := t.Sizes, [][]int64{t.Caps}
		if subject.Shape {
			sizes = t.ShapeSizes
		}
		if subject.PerCap {
			capGroups = slices.Collect(slices.Chunk(t.Caps, 1))
		}
		for _, caps := range capGroups {
			for _, size := range sizes {
				if err := t.generated(ctx, subject, size, caps); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (t *Test) generated(ctx context.Context, subject Subject, size int64, caps []int64) error {
	inputs, tries := subject.Make(size, caps[0])
	if !slices.ContainsFunc(tries, func(try Try) bool { return t.wants(subject.Name, try.Name) }) {
		return nil
	}
	store := data.Store{Root: filepath.Join(t.Work, "in"), Seed: t.Seed, Scale: 1}
	defer os.RemoveAll(store.Root)
	var paths []string
	for _, in := range inputs {
		path, err := store.Path(in)
		if err != nil {
			return err
		}
		paths = append(paths, path)
	}
	return t.tryAll(ctx, subject, paths, tries, caps)
}

func (t *Test) tryAll(ctx context.Context, subject Subject, paths []string, tries []Try, caps []int64) error {
	var size int64
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		size += info.Size()
	}
	for _, try := range tries {
		var passed *check.Digest
		for _, limit := range caps {
			if !t.wants(subject.Name, try.Name) {
				break
			}
			run := Run{Case: subject.Name + "/" + try.Name, Command: try.Command, Size: size, Cap: limit, ordinary: !subject.Shape}
			if err := t.try(ctx, &run, try, paths, &passed); err != nil {
				return err
			}
			t.Runs = append(t.Runs, run)
			run.print(t.Log)
		}
	}
	return nil
}

// pipeline spells out a command line, and names the file that will hold its result.
func (t *Test) pipeline(command string, paths []string, limit int64) (p proc.Pipeline, output string) {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = filepath.Base(path)
	}
	output = filepath.Join(t.Work, "out", "result."+data.Format(names[0]))
	p = jobs.Own(strings.ReplaceAll(command, " IN", " "+strings.Join(names, " ")),
		jobs.Settings{Cap: limit, Threads: runtime.NumCPU(), Temp: filepath.Join(t.Work, "temp"), Output: output})
	for _, argv := range p.Stages {
		if i := slices.Index(argv, "KEY"); i >= 0 {
			argv[i] = t.key
		}
	}
	p.Dir, p.Timeout = filepath.Dir(paths[0]), t.Timeout
	return p, output
}

// try makes one run. The first right output of an input is held against the model, the rest against that one.
func (t *Test) try(ctx context.Context, run *Run, try Try, paths []string, passed **check.Digest) error {
	p, output := t.pipeline(try.Command, paths, run.Cap)
	temp := filepath.Join(t.Work, "temp")
	for _, dir := range []string{temp, filepath.Dir(output)} {
		if err := os.Mkdir(dir, 0o777); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	failure, err := t.watch(ctx, run, p, temp)
	if err != nil {
		return err
	}
	if run.Usage.Peak() > max(run.Cap, 16<<20) {
		run.breach("%d KiB resident is over the cap", run.Usage.Peak()>>10)
	}
	if most := cmp.Or(try.MaxTemp, generousTemp); float64(run.Temp) > most*float64(run.Size)+1<<20 {
		run.breach("temp space is over %g times the input", most)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		run.breach("%s was left in the temp directory", left[0].Name())
	}
	if failure != nil {
		if run.Refused = try.MayRefuse && strings.Contains(failure.Error(), "exit 2") && strings.Contains(run.Usage.Stderr, "-S"); !run.Refused {
			run.breach("%v", failure)
		}
		return nil
	}
	digest, err := check.Sum(output)
	switch {
	case err == nil && *passed != nil && digest != **passed:
		err = errors.New("it differs from that at another cap")
	case err == nil && *passed == nil && try.Model != nil:
		err = try.Model(paths, output)
	}
	if err != nil {
		run.breach("wrong output: %v", err)
	} else {
		*passed = &digest
	}
	return context.Cause(ctx)
}

// watch runs p while sampling it. A failure is the command's, an error our own.
func (t *Test) watch(ctx context.Context, run *Run, p proc.Pipeline, temp string) (failure, err error) {
	if t.Cgroup {
		group, err := proc.LimitMemory(max(run.Cap, 16<<20) * int64(len(p.Stages)))
		if err != nil {
			fmt.Fprintln(t.Log, "No memory cgroup, so peak resident memory alone is the judge:", err)
			t.Cgroup = false
		} else {
			p.Cgroups = []*proc.Cgroup{group}
		}
	}
	start := time.Now()
	p.Watch = func(pids []int) bool {
		sample := Sample{Seconds: time.Since(start).Seconds()}
		for _, pid := range pids {
			sample.Resident, sample.Temp = max(sample.Resident, proc.Resident(pid)), sample.Temp+proc.TempSpace(pid, temp)
		}
		run.Samples, run.Temp = append(run.Samples, sample), max(run.Temp, sample.Temp)
		return true
	}
	run.Usage, failure = t.Tools.Run(ctx, p)
	run.Samples = thin(run.Samples)
	for _, group := range p.Cgroups {
		if group.Killed() {
			run.breach("the kernel killed it at the cgroup's limit")
		}
		err = group.Remove()
	}
	return failure, errors.Join(err, context.Cause(ctx))
}

// thin leaves about as many samples as a picture can show, and keeps their peaks.
func thin(samples []Sample) (fewer []Sample) {
	for group := range slices.Chunk(samples, len(samples)/200+1) {
		peak := group[0]
		for _, s := range group {
			peak.Resident, peak.Temp = max(peak.Resident, s.Resident), max(peak.Temp, s.Temp)
		}
		fewer = append(fewer, peak)
	}
	return fewer
}

func (r *Run) breach(format string, args ...any) {
	r.Breaches = append(r.Breaches, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; "))
}

func (r Run) print(w io.Writer) {
	verdict := "ok"
	if len(r.Breaches) > 0 {
		verdict = "BREACH: " + strings.Join(r.Breaches, "; ")
	} else if r.Refused {
		verdict = "ok (refused, naming -S)"
	}
	fmt.Fprintf(w, "%-24s %6.0f MB at %-8s %6.2f s, CPU %6.2f s, peak %5.1f MiB, temp %4.2fx  %s\n",
		r.Case, float64(r.Size)/1e6, memlimit.FormatSize(r.Cap), r.Usage.Seconds, r.Usage.CPU,
		float64(r.Usage.Peak())/(1<<20), float64(r.Temp)/float64(max(1, r.Size)), verdict)
}
