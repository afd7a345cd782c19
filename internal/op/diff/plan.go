package diff

import (
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/spool"
)

// The stages and the phases.
const (
	recordStage  = "tag rows"
	sortStage    = "sort"
	compareStage = "compare"

	mergePhase = "merge"
)

var (
	readStages = [2]string{"read old", "read new"}
	readPhases = [2]string{"sort old", "sort new"}
)

const (
	// These are the heap for each column, as measured and rounded up: in a cellReader, a text.Projector and a key.Encoder.
	cellHeap, projectorHeap, partHeap = 64, 256, 256
	// extraHeap is that for each field that is no column, in lists that grow by appending.
	extraHeap = 128
	// wideColumns is the width from which only the carry compares rows, since a comparer for each worker would outweigh its buffers.
	wideColumns = 512
	// bufferHeap is a mem.Buffer's, with the smaller ones that it has outgrown.
	bufferHeap = mem.SmallBuffer * 3 / 2
)

func (t *table) isWide() bool { return len(t.columns) > wideColumns }

func (op *Operator) readPhase(s *side) string {
	if op.table.Sorted {
		return mergePhase
	}
	return readPhases[s.index]
}

func (op *Operator) phases() []mem.Phase {
	t, engine := op.table, op.engine(op.job.Env.SortConfig(0))
	old, now := t.sides[oldSide], t.sides[newSide]
	merging := []mem.Need{engine.MergeNeed(sortStage), op.compareNeed(), op.out.Need()}
	if t.Sorted {
		records := old.recordNeed().Plus(now.recordNeed())
		records.PerWorker = 0
		return []mem.Phase{{Name: mergePhase, Needs: append([]mem.Need{old.in.Need(), now.in.Need(), records}, merging...)}}
	}
	// Both inputs feed the same builders, so both phases declare the same, and get the same workers.
	reading, records, waiting := larger(old.in.Need(), now.in.Need()), larger(old.recordNeed(), now.recordNeed()), now.in.IdleNeed()
	records.Least += op.tableMemory()
	readOld, readNew := reading, reading
	readOld.Stage, readNew.Stage = readStages[oldSide], readStages[newSide]
	readNew.Least += waiting.Least
	return []mem.Phase{
		{Name: readPhases[oldSide], Needs: []mem.Need{readOld, waiting, records, engine.RunNeed(sortStage)}},
		{Name: readPhases[newSide], Needs: []mem.Need{readNew, records, engine.RunNeed(sortStage)}},
		{Name: mergePhase, Needs: merging},
	}
}

// larger returns a need that covers either.
func larger(a, b mem.Need) mem.Need {
	a.Least, a.PerWorker, a.More = max(a.Least, b.Least), max(a.PerWorker, b.PerWorker), max(a.More, b.More)
	a.LongRows, a.SpareRows, a.Share = max(a.LongRows, b.LongRows), max(a.SpareRows, b.SpareRows), max(a.Share, b.Share)
	if a.MaxWorkers == 0 || b.MaxWorkers != 0 && b.MaxWorkers < a.MaxWorkers {
		a.MaxWorkers = b.MaxWorkers
	}
	return a
}

// tableMemory returns the heap of the matched columns, and of the result's writers.
func (op *Operator) tableMemory() int64 {
	const perColumn, perMember, nameCopies = 800, 48, 6
	var heap int
	for _, c := range op.table.columns {
		heap += perColumn + nameCopies*len(c.name)
	}
	for _, s := range op.table.sides {
		heap += perMember * len(s.members)
	}
	return int64(heap)
}

// cellsHeap returns what a cellReader takes.
func (s *side) cellsHeap() int64 {
	heap := bufferHeap + cellHeap*len(s.columns)
	if !s.is(text.Delimited) && !s.is(text.JSONLines) {
		heap += projectorHeap * len(s.columns)
	}
	if s.is(text.JSONLines) || s.schema.Ragged {
		heap += extraHeap * s.mostExtras
	}
	return int64(heap)
}

// collation returns what the locales of some keys add to one encoder, and to the first.
func collation(specs []key.Spec) (each, shared int64) {
	if !slices.ContainsFunc(specs, func(s key.Spec) bool { return s.Locale != "" }) {
		return 0, 0
	}
	shared = key.CollationMemory(0, text.BatchBytes)
	return key.CollationMemory(1, text.BatchBytes) - shared, shared
}

// recordNeed declares a side's recordEncoders.
func (s *side) recordNeed() mem.Need {
	const lists = 32 << 10
	need := mem.Need{Stage: recordStage, PerWorker: bufferHeap + lists, LongRows: 1, Least: 2 * mem.PageSize}
	if s.makesKeys {
		each, shared := collation(s.keys)
		need.PerWorker += 3*bufferHeap + s.cellsHeap() + int64(partHeap*len(s.keys)) + each
		// The row's values, and one of them as a key. A nested one may be copied on its way there.
		need.LongRows += float64(1 + key.LongCopies(s.keys))
		need.Least += shared + 4*mem.PageSize
		if s.hasEmptyStrings() && len(s.On) == 0 {
			need.LongRows += 0.5
		}
	}
	need.Least += need.PerWorker
	return need
}

// compareNeed declares the stream of groups and its reducers. Each worker has two, and there is the carry.
func (op *Operator) compareNeed() mem.Need {
	t := op.table
	tools := bufferHeap + int64(op.result.overhead+2*len(op.result.schema.Header)) + t.base.cellsHeap() + t.other.cellsHeap()
	var shared int64
	if t.hasValueTypes() {
		specs := make([]key.Spec, len(t.columns))
		for i, c := range t.columns {
			specs[i] = c.spec
		}
		var each int64
		each, shared = collation(specs)
		tools += 2 * (3*longestTyped + int64(partHeap*len(specs)) + each)
	}
	group := int64(2 * mem.SmallBuffer)
	if len(t.On) == 0 {
		group = heldBytes
		shared += spool.CodecMemory(op.job.Env) + spool.MaxBlock + bufferHeap
	}
	// A row that waits for its partner, and either the values of both or one row's values and what is built of them.
	const longRows = 3
	need := mem.Need{Stage: compareStage, PerWorker: pipeline.GroupWorkerHeap, LongRows: longRows}
	if !t.isWide() {
		need.PerWorker += 2*group + tools
	}
	need.Least = need.PerWorker + group + tools + shared + op.tableMemory() + (longRows+1)*mem.PageSize
	return need
}

// engine adds what is known of the inputs to the settings of the sort.
func (op *Operator) engine(config mergesort.Config) mergesort.Config {
	for _, s := range op.table.sides {
		if s.in.TextSize() == 0 {
			return config
		}
	}
	for _, s := range op.table.sides {
		config.InputSize += s.in.TextSize()
		config.InputRows += s.in.Rows()
	}
	if len(op.table.On) == 0 {
		config.InputSize *= 2 // each row is in its key too
	}
	return config
}

func (op *Operator) sortConfig() mergesort.Config {
	j := op.job
	merging := j.Grant(mergePhase, sortStage)
	adding := merging
	if !op.table.Sorted {
		adding = j.Grant(readPhases[oldSide], sortStage)
		adding.Memory = min(adding.Memory, merging.Memory)
	}
	config := op.engine(j.SortConfig(adding, merging))
	if op.table.Apply {
		config.RangeLimit = op.out.BufferSize(j.Grant(mergePhase, pipeline.Write))
	}
	return config
}

// Describe implements pipeline.Operator.
func (op *Operator) Describe(*pipeline.Job) []job.Stage {
	t, by := op.table, "by whole rows"
	if len(t.On) > 0 {
		var keys []string
		for _, spec := range t.base.keys {
			keys = append(keys, spec.String())
		}
		by = "by " + strings.Join(keys, ",")
	}
	sorting := job.Stage{Name: sortStage, Kind: job.Streaming, Detail: "merge the inputs " + by + ", and check their order"}
	if !t.Sorted {
		sorting = job.Stage{Name: sortStage, Kind: job.FullBlocking, Detail: "both inputs " + by, Sort: new(mergesort.NewPlan(op.sortConfig()))}
	}
	comparing, written := "rows by their values, column by column", "the changes in key order"
	switch {
	case t.Apply:
		comparing, written = "put each change in its place", "the snapshot in key order"
	case len(t.On) == 0:
		comparing = "the numbers of equal rows"
	case t.sameLayout:
		comparing = "rows by their bytes, and by their values if those differ"
	}
	return []job.Stage{
		{Name: readStages[oldSide], Kind: job.Streaming, Detail: "cut into rows, make keys"},
		{Name: readStages[newSide], Kind: job.Streaming, Detail: "cut into rows, make keys"},
		{Name: recordStage, Kind: job.Streaming, Detail: "with their input and line"},
		sorting,
		{Name: compareStage, Kind: job.SemiBlocking, Detail: comparing},
		{Name: pipeline.Write, Kind: job.Streaming, Detail: written},
	}
}
