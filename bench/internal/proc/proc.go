// Package proc runs pipelines of whole processes on Linux and measures them from outside.
package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Pipeline is one or more commands, each reading the output of the one before.
type Pipeline struct {
	Stages  [][]string
	Dir     string
	Env     []string // added to our own
	Stdout  string   // the file that takes the last stage's output
	Timeout time.Duration
	Cgroups []*Cgroup

	// Watch, if set, is called every few milliseconds. By returning false it kills the pipeline.
	Watch func(pids []int) bool
}

// Usage is what a pipeline took.
type Usage struct {
	Seconds float64 `json:"seconds"`
	CPU     float64 `json:"cpu_seconds"`
	Peaks   []int64 `json:"peak_bytes"` // resident, of each stage
	Stderr  string  `json:"-"`
}

// Peak is the resident memory of the largest stage.
func (u Usage) Peak() int64 { return slices.Max(append([]int64{0}, u.Peaks...)) }

// ErrStopped says that Watch killed the pipeline.
var ErrStopped = errors.New("stopped")

// Tools is a directory with our commands and the launcher, built from the checkout.
type Tools string

// Build compiles the commands of the checkout and the helpers of its bench module.
func (t Tools) Build(ctx context.Context, checkout string) error {
	for _, module := range []string{checkout, filepath.Join(checkout, "bench")} {
		if err := GoBuild(ctx, module, string(t), "./cmd/..."); err != nil {
			return err
		}
	}
	return nil
}

// GoBuild runs go build in a module, with the programs going to dir.
func GoBuild(ctx context.Context, module, dir string, args ...string) error {
	build := exec.CommandContext(ctx, "go", append([]string{"build", "-o", dir + "/"}, args...)...)
	build.Dir, build.Env = module, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building in %s: %w\n%s", module, err, out)
	}
	return nil
}

// Path is where the named tool lies.
func (t Tools) Path(name string) string { return filepath.Join(string(t), name) }

type stage struct {
	name       string
	launcher   *exec.Cmd
	report     *os.File
	stderr     bytes.Buffer
	pid        int
	start, end int64
	cpu, peak  int64
	status     syscall.WaitStatus
}

// Run runs p to its end. The usage is also filled in where a stage failed.
func (t Tools) Run(ctx context.Context, p Pipeline) (Usage, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if p.Timeout > 0 {
		defer time.AfterFunc(p.Timeout, func() { stop(fmt.Errorf("took over %v", p.Timeout)) }).Stop()
	}
	stages, err := t.start(ctx, p)
	if err != nil {
		stop(err)
	}
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if p.Watch != nil && !watch(ctx, stages, p.Watch) {
			stop(ErrStopped)
		}
	}()
	for _, s := range stages {
		err = errors.Join(err, s.wait())
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	stop(nil)
	<-watched
	return usageOf(stages), err
}

func (t Tools) start(ctx context.Context, p Pipeline) (stages []*stage, err error) {
	var in io.Reader
	for i, argv := range p.Stages {
		var next, out *os.File
		switch {
		case i < len(p.Stages)-1:
			next, out, err = os.Pipe()
			defer next.Close()
		case p.Stdout != "":
			out, err = os.Create(p.Stdout)
		default:
			out, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		}
		if err != nil {
			return stages, err
		}
		s, err := t.launch(ctx, p, argv, in, out)
		out.Close()
		if err != nil {
			return stages, err
		}
		stages, in = append(stages, s), next
	}
	return stages, nil
}

func (t Tools) launch(ctx context.Context, p Pipeline, argv []string, in io.Reader, out *os.File) (*stage, error) {
	program, err := exec.LookPath(t.Path(argv[0]))
	if err != nil {
		if program, err = exec.LookPath(argv[0]); err != nil {
			return nil, err
		}
	}
	report, reportEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	var args []string
	for _, group := range p.Cgroups {
		args = append(args, group.file("cgroup.procs"))
	}
	s := &stage{name: argv[0], report: report}
	s.launcher = exec.CommandContext(ctx, t.Path("launch"), slices.Concat(args, []string{"--", program}, argv[1:])...)
	s.launcher.Dir, s.launcher.Env = p.Dir, append(os.Environ(), p.Env...)
	s.launcher.Stdin, s.launcher.Stdout, s.launcher.Stderr = in, out, &s.stderr
	s.launcher.ExtraFiles = []*os.File{reportEnd}
	s.launcher.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err = s.launcher.Start()
	reportEnd.Close()
	if err != nil {
		report.Close()
		return nil, err
	}
	_, _ = fmt.Fscanln(report, &s.pid) // without a pid the launcher has failed, which wait reports
	return s, nil
}

func (s *stage) wait() error {
	defer s.report.Close()
	err := s.launcher.Wait()
	if err == nil {
		_, err = fmt.Fscanln(s.report, &s.start, &s.end, &s.cpu, &s.peak, &s.status)
	}
	switch {
	case err != nil:
	case s.status.Signaled():
		err = errors.New(s.status.Signal().String())
	case s.status.ExitStatus() != 0:
		err = fmt.Errorf("exit %d", s.status.ExitStatus())
	default:
		return nil
	}
	return fmt.Errorf("%s: %w: %.400s", s.name, err, strings.Join(strings.Fields(s.stderr.String()), " "))
}

func watch(ctx context.Context, stages []*stage, look func([]int) bool) bool {
	pids := make([]int, len(stages))
	for i, s := range stages {
		pids[i] = s.pid
	}
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for look(pids) {
		select {
		case <-ctx.Done():
			return true
		case <-tick.C:
		}
	}
	return false
}

func usageOf(stages []*stage) (u Usage) {
	for _, s := range stages {
		u.Seconds = max(u.Seconds, time.Duration(s.end-stages[0].start).Seconds())
		u.CPU += time.Duration(s.cpu).Seconds()
		u.Peaks = append(u.Peaks, s.peak<<10)
		u.Stderr += s.stderr.String()
	}
	return u
}

var wordPattern = regexp.MustCompile(`"[^"]*"|\S+`)

// Stages splits a command line at its pipes and spaces. A word may be in double quotes.
func Stages(line string) (stages [][]string) {
	stages = [][]string{nil}
	for _, word := range wordPattern.FindAllString(line, -1) {
		if word == "|" {
			stages = append(stages, nil)
		} else {
			stages[len(stages)-1] = append(stages[len(stages)-1], strings.Trim(word, `"`))
		}
	}
	return stages
}
