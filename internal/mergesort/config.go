package mergesort

import (
	"errors"
	"fmt"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
)

// MinMemory is the least that a sort can work in. A smaller Config.Memory is raised to it.
const MinMemory = 1 << 20

const (
	defaultMemory = 256 << 20
	// maxMemory is more than any machine has, and keeps the plan's products from overflowing.
	maxMemory = 1 << 56
)

// A Config holds the settings of a sort. The zero value of each but Scope is a good choice.
type Config struct {
	// Memory is the budget in bytes; 0 means 256 MiB. A row may take about a quarter of it: see Plan.MaxRow.
	Memory int64
	// Scope is the parent of the sort's memory. Only NewPlan and the needs do without it.
	Scope *mem.Scope
	// MergeMemory is the budget of the merge, if that is more.
	MergeMemory int64
	// MergeWorkers is the number of goroutines that merge the result; 0 means Workers.
	MergeWorkers int
	// Workers is the number of builders; 0 means as many as the processors and the memory allow.
	// Plan.Workers is less if Memory cannot hold them.
	Workers int
	// InputSize and InputRows are roughly the bytes and the rows to be sorted, if known. They only make the plan better.
	InputSize, InputRows int64
	// Codec compresses spilled runs. Snappy stands in for zstd where its encoders would take over a third of Memory.
	Codec rawfile.Codec
	// ExactCodec keeps to Snappy. Without it, Snappy stands for the codec that suits the rows and the disk, in runs that are not kept.
	ExactCodec bool
	// Temp is where runs spill; the sort does not close it. nil means a space of its own in tempspace.DefaultDir.
	Temp *tempspace.Space
	// FanIn is the most runs merged at once; 0 means what memory allows.
	FanIn int
	// RangeLimit, if not 0, is how many bytes of rows the receiver of a range can take without waiting for its turn.
	// Ranges then stay below that where they can.
	RangeLimit int
	// RunLimit, if not 0, is the size at which the first runs count as full and spill, for trying
	// a program's spilling path on small data.
	RunLimit int64

	// Unique keeps only the first row of each key.
	Unique bool
	// Limit, if not 0, keeps only that many rows from the front of the result.
	Limit int64

	// Keep, if set, receives every first-pass run as a raw file under Header, with all rows whatever
	// Unique and Limit say. Runs that it holds already count as the first input.
	Keep   *tempspace.Kept
	Header rawfile.Header

	// OnEvent is called from any goroutine, and must not call the sorter. Calls may overlap.
	OnEvent func(Event)
}

func (c Config) check() error {
	if c.Scope == nil {
		return errors.New("extsort: Config.Scope is nil")
	}
	if c.Limit < 0 || c.RunLimit < 0 {
		return errors.New("extsort: Config.Limit or Config.RunLimit is negative")
	}
	if c.Codec > rawfile.Zstd {
		return fmt.Errorf("extsort: there is no %v", c.Codec)
	}
	return nil
}

// An Event reports progress.
type Event struct {
	Kind EventKind
	// Pass is 0 for a run made from input, and otherwise how many merges of spilled runs its rows have been through.
	Pass int
	// Bytes is the size on disk, and RawBytes that before compression.
	Bytes, RawBytes int64
	// Sequence is a number given to Builder.Begin.
	Sequence int64
}

// An EventKind says what happened.
type EventKind int

// The kinds of event, and the fields that they set.
const (
	RunSpilled    EventKind = iota // Pass, Bytes, RawBytes
	MergeStarted                   // RawBytes in all
	MergeAdvanced                  // RawBytes more
	MergeFinished                  // Pass
	// SequenceDone sets Sequence: its rows and all earlier ones are in runs, and no later row is in Config.Keep yet.
	// Of the stretches that share a run, only the last is reported.
	SequenceDone
)
