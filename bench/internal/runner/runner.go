// Package runner times our commands and their peers in turn on a job, and checks what they wrote.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/xsort/xsort/bench/internal/data"
	"github.com/xsort/xsort/bench/internal/jobs"
	"github.com/xsort/xsort/bench/internal/proc"
	"github.com/xsort/xsort/memlimit"
)

// Runner runs one job at a time.
type Runner struct {
	Tools   proc.Tools
	Store   data.Store
	Work    string // an empty directory for outputs and temp files
	Cap     int64
	Threads int
	Rounds  int
	Timeout time.Duration // of one run
	Log     io.Writer

	versions map[string]string // by peer; empty for one that is missing
}

// Prepare makes the job's inputs and brings them into the page cache, unless it starts cold.
func (r *Runner) Prepare(ctx context.Context, job jobs.Job) (size int64, err error) {
	for _, in := range job.Inputs() {
		if err := r.makeInput(ctx, in); err != nil {
			return 0, err
		}
	}
	for _, word := range slices.Concat(proc.Stages(job.Ours)...) {
		path := filepath.Join(r.Store.Dir(), word)
		if recipe, ok := jobs.Staged[word]; ok && isOlder(path, r.Tools.Path("rawcat")) {
			if _, err := r.start(ctx, jobs.Own(recipe, jobs.Settings{Cap: r.Cap, Threads: r.Threads, Temp: r.Work, Output: path})); err != nil {
				return 0, err
			}
		}
		if info, err := os.Stat(path); err == nil && job.Cold {
			size += info.Size()
		} else if f, err := os.Open(path); err == nil { // else the word is an option
			n, err := io.Copy(io.Discard, f)
			if err := errors.Join(err, f.Close()); err != nil {
				return 0, err
			}
			size += n
		}
	}
	return size, nil
}

func (r *Runner) makeInput(ctx context.Context, in *data.Input) error {
	path, err := r.Store.Path(in)
	if _, missing := os.Stat(path); err != nil || missing == nil {
		return err
	}
	partial := filepath.Join(r.Store.Dir(), ".exporting-"+in.Name)
	if _, err := r.start(ctx, jobs.Export(in, jobs.Settings{Threads: r.Threads, Temp: r.Work, Output: partial})); err != nil {
		return fmt.Errorf("DuckDB is needed to write %s: %w", in.Name, err)
	}
	return os.Rename(partial, path)
}

func isOlder(path, than string) bool {
	a, errA := os.Stat(path)
	b, errB := os.Stat(than)
	return errA != nil || errB != nil || a.ModTime().Before(b.ModTime())
}

// Run measures a job on those of the programs that are installed and can do it.
// A program's failure is part of the result, not an error.
func (r *Runner) Run(ctx context.Context, suite string, job jobs.Job, programs []jobs.Peer) (Result, error) {
	result := Result{Suite: suite, Job: job.Name, Command: job.Ours, Setup: Setup{Machine(), r.Cap, r.Threads, r.Store.Scale, r.Store.Seed}}
	size, err := r.Prepare(ctx, job)
	if err != nil {
		return result, err
	}
	t := &trial{Runner: r, job: job, size: size, result: &result, lines: map[*Program]int64{}, doublings: map[string]int{}}
	programs = slices.DeleteFunc(slices.Clone(programs), func(p jobs.Peer) bool {
		return len(p.Pipeline(job, t.settings(p)).Stages) == 0 || !r.installed(ctx, p) && !p.Own
	})
	for _, peer := range programs {
		result.Programs = append(result.Programs, &Program{Name: peer.Name, Version: r.versions[peer.Name]})
	}
	for range r.Rounds {
		for i, peer := range programs {
			if p := result.Programs[i]; p.Fault == "" {
				if err := t.turn(ctx, peer, p); err != nil {
					p.Fault = err.Error()
				}
			}
		}
	}
	t.compareLines()
	return result, errors.Join(context.Cause(ctx), t.clean())
}

var versionNumber = regexp.MustCompile(`\d+\.\d+[\w.+-]*|devel`)

func (r *Runner) installed(ctx context.Context, p jobs.Peer) bool {
	if p.Version == nil {
		return true
	}
	if r.versions == nil {
		r.versions = map[string]string{}
	}
	if _, asked := r.versions[p.Name]; !asked {
		printed, err := r.printed(ctx, proc.Pipeline{Stages: [][]string{p.Version}})
		if r.versions[p.Name] = ""; err != nil {
			fmt.Fprintf(r.Log, "%s is missing; to install it: %s\n", p.Title, p.Install)
		} else if r.versions[p.Name] = versionNumber.FindString(printed); r.versions[p.Name] == "" {
			r.versions[p.Name] = "unknown"
		}
	}
	return r.versions[p.Name] != ""
}

func (r *Runner) start(ctx context.Context, p proc.Pipeline) (proc.Usage, error) {
	p.Dir, p.Timeout = r.Store.Dir(), r.Timeout
	return r.Tools.Run(ctx, p)
}

func (r *Runner) printed(ctx context.Context, p proc.Pipeline) (string, error) {
	p.Stdout = filepath.Join(r.Work, "stdout")
	if _, err := r.start(ctx, p); err != nil {
		return "", err
	}
	text, err := os.ReadFile(p.Stdout)
	return string(text), err
}

// trial is one job being measured.
type trial struct {
	*Runner
	job    jobs.Job
	size   int64 // of the input
	result *Result
	lines  map[*Program]int64 // of each program's output
	// doublings counts how often each peer's cap was doubled.
	doublings map[string]int
}

func (t *trial) settings(p jobs.Peer) jobs.Settings {
	s := jobs.Settings{Cap: t.Cap, Threads: t.Threads, Temp: filepath.Join(t.Work, "temp")}
	s.Output = filepath.Join(t.Work, "out", p.Name+"."+t.job.Extension())
	if !p.Own {
		s.Cap = capOf(strings.Fields(t.job.Ours), t.Cap) << t.doublings[p.Name]
	}
	return s
}

// capOf is the last -S of a command, if it has one.
func capOf(argv []string, otherwise int64) int64 {
	for i, word := range argv[1:] {
		if size, err := memlimit.ParseSize(word); argv[i] == "-S" && err == nil {
			otherwise = size
		}
	}
	return otherwise
}

// clean deletes what the last program wrote and flushes the disk, so that the next pays for none of it.
func (t *trial) clean() (err error) {
	for _, name := range []string{"temp", "out"} {
		dir := filepath.Join(t.Work, name)
		err = errors.Join(err, os.RemoveAll(dir), os.Mkdir(dir, 0o777))
	}
	syscall.Sync()
	return err
}

// turn gives one program its run or runs of a round.
func (t *trial) turn(ctx context.Context, peer jobs.Peer, p *Program) error {
	repeat := max(1, t.job.Repeat)
	if peer.OwnClock {
		repeat = min(repeat, 3) // an interpreter is slow to start
	}
	for range repeat {
		usage, err := t.measureWithRoom(ctx, peer)
		if err != nil {
			return err
		}
		p.Runs = append(p.Runs, usage)
	}
	if err := t.judge(ctx, peer, p); err != nil || peer.Name != jobs.Ours.Name || len(p.Runs) > repeat {
		return err
	}
	return t.note(ctx, p.Runs[0])
}

func (t *trial) measure(ctx context.Context, peer jobs.Peer) (usage proc.Usage, err error) {
	settings := t.settings(peer)
	p := peer.Pipeline(t.job, settings)
	if t.job.KillAt > 0 && peer.Name == jobs.Ours.Name {
		if err := t.interrupt(ctx, p); err != nil {
			return usage, err
		}
	}
	if t.job.Cold {
		if err := t.uncache(strings.Fields(t.job.Ours + " " + t.job.Baseline)); err != nil {
			return usage, err
		}
	}
	if t.job.Confined {
		remove, confineErr := confine(&p, settings.Cap)
		if confineErr != nil {
			return usage, confineErr
		}
		defer func() { err = errors.Join(err, remove()) }()
	}
	if t.job.DiskRate > 0 {
		remove, slowErr := t.slowDown(&p)
		defer func() { err = errors.Join(err, remove()) }()
		if slowErr != nil {
			return usage, fmt.Errorf("%w: no cgroup to slow the disk: %w", ErrNotJudged, slowErr)
		}
	}
	if peer.OwnClock {
		p.Stdout = filepath.Join(t.Work, "stdout")
	}
	if usage, err = t.start(ctx, p); err != nil {
		return usage, err
	}
	if peer.OwnClock {
		clock, _ := os.ReadFile(p.Stdout)
		usage.Seconds, err = strconv.ParseFloat(strings.TrimSpace(string(clock)), 64)
	}
	for i, argv := range p.Stages {
		if limit := max(capOf(argv, t.Cap), 16<<20); peer.Own && !peer.Free && usage.Peaks[i] > limit {
			return usage, fmt.Errorf("%s took %d KiB, over its cap", argv[0], usage.Peaks[i]>>10)
		}
	}
	return usage, err
}

// interrupt runs p and kills it part of the way through its input.
func (t *trial) interrupt(ctx context.Context, p proc.Pipeline) error {
	p.Watch = func(pids []int) bool { return float64(proc.BytesRead(pids[0])) < t.job.KillAt*float64(t.size) }
	_, err := t.start(ctx, p)
	if errors.Is(err, proc.ErrStopped) {
		syscall.Sync()
		return nil
	}
	if err == nil {
		return fmt.Errorf("%w: it ended before it could be killed", ErrNotJudged)
	}
	return err
}

// uncache drops the files that a command names from the page cache.
func (t *trial) uncache(argv []string) (err error) {
	for _, word := range argv {
		if f, notFile := os.Open(filepath.Join(t.Store.Dir(), word)); notFile == nil {
			err = errors.Join(err, unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED), f.Close())
		}
	}
	return err
}

// slowDown throttles the disk for p, and leaves it too little page cache to hide its runs in.
func (t *trial) slowDown(p *proc.Pipeline) (remove func() error, err error) {
	disk, errDisk := proc.LimitDisk(t.Work, t.job.DiskRate)
	memory, errMemory := proc.LimitMemory(capOf(p.Stages[0], t.Cap) + 32<<20)
	p.Cgroups = slices.DeleteFunc([]*proc.Cgroup{disk, memory}, func(g *proc.Cgroup) bool { return g == nil })
	return func() (err error) {
		for _, g := range p.Cgroups {
			err = errors.Join(err, g.Remove())
		}
		return err
	}, errors.Join(errDisk, errMemory)
}
