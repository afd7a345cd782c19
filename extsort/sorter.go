// Package extsort sorts more rows than fit in memory, within a fixed budget and on all cores.
//
// A row is a key and a payload, both bytes. Keys compare as bytes (package sortkey builds them from
// strings, numbers and times, and package textkey from decimals and collated text), and rows with equal keys keep their order. Call [Sorter.Add] for each
// row, then range over [Sorter.All]; [Values] does the same for Go values. For more
// speed, feed one [Builder] from each goroutine and take the result from [Sorter.Merge].
//
// In place of All, [Sorter.Groups] takes the result group by group, and [Sorter.Distinct] takes the first row of each group.
//
// Rows are radix-sorted into runs, which stay in memory while there is room, and then spill, compressed.
// The merge reads every run once, cuts what it has read into ranges of keys, and gives each range to a worker;
// only if memory cannot hold a block of every run does it take further passes.
//
// [Sorter.All] and an [Iterator] hand out copies, which are the caller's to keep. Calls with Borrow in their name, and a
// [Range], save the copy and lend the sort's own memory. That lies outside the Go heap, and to touch it after
// its time can crash the program.
//
// A sort gives its result once. Calls out of order are errors, and once adding has failed, so does taking
// the result. The package sets nothing process-wide.
package extsort

import (
	"context"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
)

// A Sorter is one sort: add all rows, take the result once, and close it.
type Sorter struct {
	sorter *mergesort.Sorter
	err    error // of the result
}

// New starts a sort. Cancelling ctx makes its calls fail soon; Close is still due.
func New(ctx context.Context, config Config) (*Sorter, error) {
	if err := config.checkHeader(); err != nil {
		return nil, err
	}
	sorter, err := mergesort.New(ctx, config.inner())
	if err != nil {
		return nil, err
	}
	return &Sorter{sorter: sorter}, nil
}

// Plan returns the plan that the sort started with.
func (s *Sorter) Plan() Plan { return publicPlan(s.sorter.Plan()) }

// Add adds a row, and keeps neither slice. Call it from one goroutine, and do not mix it with
// builders: it uses them itself, to sort and spill in the background.
func (s *Sorter) Add(key, payload []byte) error { return s.sorter.Add(key, payload) }

// Close stops the sort and frees its goroutines, memory and temporary space. An [Iterator] may be
// unfinished, and a running Merge frees them as it returns. No builder may be running: to
// stop other goroutines, cancel the context and wait for them. Closing again does nothing.
func (s *Sorter) Close() { s.sorter.Close() }

// A Builder turns rows into runs. It serves one goroutine.
type Builder struct{ builder *mergesort.Builder }

// NewBuilder returns a builder, of which Plan.Workers may be open at once. Close all of them before merging.
func (s *Sorter) NewBuilder() *Builder { return &Builder{s.sorter.NewBuilder()} }

// Begin says that the rows until the next Flush are stretch number sequence of the input. Stretches
// count from 0 over all builders, with no gaps. Equal keys then come out in order of stretch, and
// of adding. Without Begin, equal keys that went to different builders come out in any order.
func (b *Builder) Begin(sequence int64) { b.builder.Begin(sequence) }

// Add adds a row, and keeps neither slice.
func (b *Builder) Add(key, payload []byte) error { return b.builder.Add(key, payload) }

// AddBatch adds rows, faster than Add would. payloads may be nil.
func (b *Builder) AddBatch(keys, payloads [][]byte) error { return b.builder.AddBatch(keys, payloads) }

// Flush hands the rows added so far to the sort, and ends the stretch.
func (b *Builder) Flush() error { return b.builder.Flush() }

// Close flushes the builder and gives back its memory.
func (b *Builder) Close() error { return b.builder.Close() }

// Sorted describes input that is in order already, and so is only merged.
type Sorted struct {
	// Open is called when the input's merge begins.
	Open func() (Source, error)
	// Memory and Files are the bytes and the descriptors that the source holds while it is open. They limit how many are open at once.
	Memory int64
	Files  int
}

// A Source yields rows in order of key. One goroutine at a time calls it.
type Source interface {
	// Next returns some rows, or io.EOF, or both. payloads is nil or as long as keys. The rows must last until Release.
	// previous is the last key that it returned, lent for this call so that it need not keep a long one.
	Next(previous []byte) (keys, payloads [][]byte, err error)
	// Release says that the rows of the last Next have been copied.
	Release()
	// Close is called once, whether or not all rows were read.
	Close()
}

// AddSorted adds sorted input. Its rows come after equal ones that were added before it. No builder
// may be open. A source whose keys are out of order fails the merge.
func (s *Sorter) AddSorted(input Sorted) error {
	inner := mergesort.Sorted{Memory: input.Memory, Files: input.Files}
	if input.Open != nil {
		inner.Open = func(*mem.Scope) (mergesort.Source, error) { return input.Open() }
	}
	return s.sorter.AddSorted(inner)
}
