package extsort

import (
	"errors"
	"fmt"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/rawcheck"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/rawfmt"
	"github.com/xsort/xsort/spill"
)

// MinMemory, 1 MiB, is the least that a sort can work in. A smaller Config.Memory is raised to it.
const MinMemory = mergesort.MinMemory

// A Config holds the settings of a sort. The zero value is a good choice.
type Config struct {
	// Memory is the budget in bytes; 0 means 256 MiB. A row may take about a quarter of it: see Plan.MaxRow.
	Memory int64
	// Workers is the number of builders, and of goroutines that merge; 0 means as many as the
	// processors and the memory allow. Plan.Workers is less if Memory cannot hold them.
	Workers int
	// InputSize and InputRows are roughly the bytes and the rows to be sorted, if known. They only make the plan better.
	InputSize, InputRows int64
	// Codec compresses spilled runs. Snappy stands in for zstd where its encoders would take over a third of Memory.
	Codec rawfmt.Codec
	// Temp is where runs spill; the sort does not close it. nil means a space of its own in spill.DefaultDir.
	Temp *spill.Space
	// FanIn is the most runs merged at once; 0 means what memory allows.
	FanIn int
	// RunLimit, if not 0, is the size at which the first runs count as full and spill, for trying
	// a program's spilling path on small data.
	RunLimit int64

	// Unique keeps only the first row of each key.
	Unique bool
	// Limit, if not 0, keeps only that many rows from the front of the result.
	Limit int64

	// Keep, if set, receives every first-pass run as a raw file under Header, with all rows whatever
	// Unique and Limit say. Runs that it holds already count as the first input. Header may describe byte
	// pairs or msgpack values, since the sort does not check rows as a rawfmt.Writer does.
	Keep   *spill.Kept
	Header rawfmt.Header

	// OnEvent is called from any goroutine, and must not call the sorter. Calls may overlap.
	OnEvent func(Event)
}

func (c Config) checkHeader() error {
	if c.Keep == nil {
		return nil
	}
	if c.Header.Payload == rawfmt.PayloadText || c.Header.RowIsKey {
		return errors.New("extsort: Config.Header cannot describe text or set RowIsKey; write the result with a rawfmt.Writer")
	}
	if err := rawcheck.CheckHeader(&c.Header); err != nil {
		return fmt.Errorf("extsort: Config.Header: %w", err)
	}
	return nil
}

func (c Config) inner() mergesort.Config {
	inner := mergesort.Config{
		Scope:  mem.NewRoot(mem.Unbounded), // the sort itself keeps to Memory
		Memory: c.Memory, Workers: c.Workers, InputSize: c.InputSize, InputRows: c.InputRows,
		Codec: rawfile.Codec(c.Codec), Temp: (*tempspace.Space)(c.Temp), FanIn: c.FanIn, RunLimit: c.RunLimit,
		Unique: c.Unique, Limit: c.Limit, Keep: (*tempspace.Kept)(c.Keep), Header: c.Header,
	}
	if c.OnEvent != nil {
		inner.OnEvent = c.report
	}
	return inner
}

func (c Config) report(e mergesort.Event) {
	switch kind := EventKind(e.Kind); kind {
	case RunSpilled, MergeStarted, MergeAdvanced, MergeFinished:
		c.OnEvent(Event{Kind: kind, Pass: e.Pass, Bytes: e.Bytes, RawBytes: e.RawBytes})
	}
}

// An Event reports progress.
type Event struct {
	Kind EventKind
	// Pass is 0 for a run made from input, and otherwise how many merges of spilled runs its rows have been through.
	Pass int
	// Bytes is the size on disk, and RawBytes that before compression.
	Bytes, RawBytes int64
}

// An EventKind says what happened.
type EventKind int

// The kinds of event, and the fields that they set.
const (
	RunSpilled    = EventKind(mergesort.RunSpilled)    // Pass, Bytes, RawBytes
	MergeStarted  = EventKind(mergesort.MergeStarted)  // RawBytes in all
	MergeAdvanced = EventKind(mergesort.MergeAdvanced) // RawBytes more
	MergeFinished = EventKind(mergesort.MergeFinished) // Pass
)
