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

// An Env is the surroundings of one job, or of one of its stages. It does not change once the job has begun.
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
	Workers  int // the most that any phase may have
	maxRow   int
	// TinyAlone gives a job with tiny inputs one worker. Tests leave it unset, to try many workers on few rows.
	TinyAlone bool

	Temp       *tempspace.Space
	Codec      rawfile.Codec
	ExactCodec bool // the user chose it; see mergesort.Config
	FanIn      int  // 0: what memory allows
	KeepRuns   string
	Checkpoint string
	Explain    bool

	Meter *Meter
	// ExpectNoHeader, if set, is told early that the result will have no header line: see sink.Files.
	ExpectNoHeader func()
}

// SetLimits sets Cap, RunLimit, Workers and Memory from what -S and --parallel ask for.
func (e *Env) SetLimits(memory int64, threads int) {
	e.Cap, e.RunLimit = max(memory, mem.MinCap), 0
	if memory < mem.MinCap {
		e.RunLimit = max(memory, 1)
	}
	e.Workers = mem.MostWorkers(e.Cap, threads)
	e.Memory = mem.NewRoot(mem.Budget(e.Cap, 1))
	e.maxRow = mem.MaxRow(e.Cap)
}

// ForStage returns the surroundings as one stage sees them: with the memory, workers and row limit of its grant.
func (e *Env) ForStage(grant mem.Grant) *Env {
	own := *e
	own.Memory, own.Workers, own.maxRow = grant.Scope, grant.Workers, grant.MaxRow
	return &own
}

// MaxRow returns the most that a row may take together with its key. A plan may lower it for its stages.
func (e *Env) MaxRow() int { return e.maxRow }

// Notice tells the user something in one line on stderr.
func (e *Env) Notice(format string, args ...any) {
	_, _ = fmt.Fprintf(e.Stderr, "%s: %s\n", e.Name, fmt.Sprintf(format, args...)) // nowhere left to report to
}

// SortConfig returns the settings for a sort that may use the given memory.
func (e *Env) SortConfig(memory int64) mergesort.Config {
	return mergesort.Config{
		Memory:     memory,
		Workers:    e.Workers,
		RunLimit:   e.RunLimit,
		FanIn:      e.FanIn,
		Codec:      e.Codec,
		ExactCodec: e.ExactCodec,
		Temp:       e.Temp,
		OnEvent:    e.Meter.observe,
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
	Name string // as in its mem.Need
	// Phase, if set, is the only one that this describes. Then the phases that no stage names are not expected, and not shown.
	Phase  string
	Kind   Blocking
	Detail string
	Sort   *mergesort.Plan // set if the stage may spill
	// Ranges is the number of partitions by key that the stage spills, each a run that needs no merge.
	Ranges int
	Temp   int64 // what it is expected to spill without a sort; negative if that depends on an unknown size
}
