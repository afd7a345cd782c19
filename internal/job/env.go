// Package job holds what every job is given, and what it reports back: the limits, the files, and
// the counters behind --stats, --progress and --trace.
package job

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/vfs"
)

// ErrDisorder is wrapped by the error for input that is out of order, which is exit status 1.
var ErrDisorder = errors.New("disorder")

// An Env is the surroundings of one job.
type Env struct {
	Context context.Context
	Name    string // the command, for notices
	FS      vfs.FS
	Stdin   io.Reader
	Stdout  io.Writer
	Stderr  io.Writer

	Cap int64
	// RunLimit is a -S below the smallest cap, or 0. Runs, tables and indexes count as full at this size.
	RunLimit int64
	Memory   *mem.Scope
	Workers  int

	Temp       *tempspace.Space
	Codec      rawfile.Codec
	FanIn      int // 0: what memory allows
	KeepRuns   string
	Checkpoint string
	Explain    bool

	Meter *Meter
}

// SetLimits sets Cap, RunLimit, Workers and Arena from what -S and --parallel ask for.
func (e *Env) SetLimits(memory int64, threads int) {
	// Below this a further thread costs more in short runs and small buffers than it brings.
	const memoryPerWorker = 4 << 20
	e.Cap, e.RunLimit = max(memory, mem.MinCap), 0
	if memory < mem.MinCap {
		e.RunLimit = max(memory, 1)
	}
	e.Workers = max(1, min(threads, int(mem.Budget(e.Cap, 0)/memoryPerWorker)))
	e.Memory = mem.NewRoot(mem.Budget(e.Cap, e.Workers))
}

// MaxRow returns the most that a row may take together with its key.
func (e *Env) MaxRow() int { return int(min(e.Cap/16, rawfile.MaxRowSize)) }

// Notice tells the user something in one line on stderr.
func (e *Env) Notice(format string, args ...any) {
	_, _ = fmt.Fprintf(e.Stderr, "%s: %s\n", e.Name, fmt.Sprintf(format, args...)) // nowhere left to report to
}

// SortConfig returns the settings for a sort that may use the given memory, which the caller charges to Arena.
func (e *Env) SortConfig(memory int64) mergesort.Config {
	return mergesort.Config{
		Memory:   memory,
		Workers:  e.Workers,
		RunLimit: e.RunLimit,
		FanIn:    e.FanIn,
		Codec:    e.Codec,
		Temp:     e.Temp,
		OnEvent:  e.Meter.observe,
	}
}

// A Blocking says how much of its input a stage needs before it gives output.
type Blocking string

// The kinds of stage.
const (
	Streaming    Blocking = "streaming"     // row by row
	SemiBlocking Blocking = "semi-blocking" // holds one group
	FullBlocking Blocking = "blocking"      // needs all its input first
)

// A Stage is one step of a job, as --explain shows it.
type Stage struct {
	Name   string
	Kind   Blocking
	Detail string
	Memory int64
	Sort   *mergesort.Plan // set if the stage may spill
	Temp   int64           // what it is expected to spill without a sort; negative if that depends on an unknown size
}
