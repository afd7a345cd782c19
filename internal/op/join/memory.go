package join

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// holdings are memory from an arena that is given back all at once.
type holdings struct {
	arena    *mem.Scope
	releases []func()
}

func (h *holdings) alloc(purpose string, n int) ([]byte, error) {
	b, err := h.arena.Alloc(purpose, n)
	if err == nil {
		h.onRelease(func() { h.arena.Free(b) })
	}
	return b, err
}

func (h *holdings) charge(purpose string, n int64) error {
	release, err := h.arena.Charge(purpose, n)
	if err == nil {
		h.onRelease(release)
	}
	return err
}

func (h *holdings) onRelease(release func()) { h.releases = append(h.releases, release) }

func (h *holdings) release() {
	for _, release := range slices.Backward(h.releases) {
		release()
	}
	h.releases = nil
}

// longSize returns the size of the one buffer for long rows: it holds a joined row, or a lookup row's record.
func (j *joiner) longSize() int { return 2*j.env.MaxRow() + pageSize }

// workerMemory returns the heap that all workers take for batches, keys and the fields of a row.
func (j *joiner) workerMemory() int64 {
	memory := int64(j.env.Workers) * (int64(48<<10+j.chunkBuffer()/2) + j.columnMemory())
	if slices.ContainsFunc(slices.Concat(j.rows.keys, j.rows.bounds), func(s key.Spec) bool { return s.Locale != "" }) {
		memory += key.CollationMemory(j.env.Workers+1, text.BatchBytes)
	}
	return memory
}

// columnMemory returns what one worker's renderer takes for the columns of an input.
func (j *joiner) columnMemory() int64 {
	perColumn := 48 // a slice for each field, as append leaves them
	rows, lookup := j.rows.schema.Dialect, j.lookup.schema.Dialect
	if to := j.options.Output.Dialect(rows); to != rows || to.Sep != lookup.Sep || to.Quoted != lookup.Quoted || j.lookup.isJSON() {
		perColumn = 320 // a converter
	}
	return int64(perColumn * max(len(j.rows.schema.Columns), len(j.lookup.schema.Columns)))
}

// limitWorkers has tables of very many columns take fewer workers.
func (j *joiner) limitWorkers() {
	j.env.Workers = int(max(1, min(int64(j.env.Workers), j.budget/8/max(j.columnMemory(), 1))))
	j.rows.in.LimitWorkers(j.env.Workers)
	j.lookup.in.LimitWorkers(j.env.Workers)
}

// schemaMemory returns the heap that the names and the writers of the output's columns take.
func (j *joiner) schemaMemory() int64 {
	const perColumn = 256
	return perColumn * int64(len(j.rows.schema.Columns)+len(j.lookup.schema.Columns))
}

// chunkBuffer returns the size of a worker's buffer for what it makes of a chunk before its turn comes.
func (j *joiner) chunkBuffer() int {
	return int(min(max(j.budget/int64(40*j.env.Workers), 96<<10), 1<<20)) &^ (16<<10 - 1) // whole pages
}

// lend lets the arena hand out again memory that is charged but will not be touched, until repay is called.
func (j *joiner) lend(n int64) (repay func()) {
	j.env.Memory.Grant(n)
	repay = sync.OnceFunc(func() { j.env.Memory.Grant(-n) })
	j.held.onRelease(repay)
	return repay
}

func (j *joiner) outputMemory() int64 {
	if j.rest != nil {
		return j.out.Memory() + j.rest.Memory()
	}
	return j.out.Memory()
}

// idleOutputs returns the memory of the outputs if a join that spills leaves it untouched until its last step.
func (j *joiner) idleOutputs() int64 {
	if j.options.Sorted {
		return 0
	}
	return j.outputMemory()
}

// workersFor returns how many workers a join can afford: each has two compressors when it spills.
func workersFor(env *job.Env) int {
	const fixed = 3 << 20
	return int(max(1, min(int64(env.Workers), env.Memory.Budget()/(fixed+4*spoolerMemory(env)))))
}

// balance makes room for an index or a sort. Both inputs, each output and the join itself have set memory aside for
// rows at the size limit, which under the smallest caps is most of it.
//
// The lookup is read while idle bytes of ROWS and the outputs are not in use, so these serve twice, but not under
// --sorted. If that still leaves too little, rows must be shorter, and what was set aside for the rest is free.
func (j *joiner) balance(idle int64, conversions int) error {
	env, inputs := j.env, int64(1)
	const leastIndex = 256 << 10
	needed := j.feederMemory() + leastIndex - j.idleOutputs()
	if j.repayLookup = func() {}; j.options.Sorted {
		inputs, needed = 2, max(needed-j.lookup.in.Memory(), leastIndex)
	} else {
		j.repayLookup = j.lend(min(idle, j.lookup.in.Memory()))
		needed = max(needed, leastIndex+int64(env.Workers*j.chunkBuffer()))
	}
	for halvings := 0; env.Memory.Left() < needed+int64(j.longSize()); halvings++ {
		if halvings == 3 {
			return fmt.Errorf("%w: the columns, inputs and outputs of the join leave no room for its work", mem.ErrBudget)
		}
		env.Cap /= 2 // the arena keeps its budget
		j.lend(int64(env.MaxRow()) * (2*inputs + 2*int64(conversions*min(halvings, 1))))
	}
	return nil
}

// indexMemory returns the size of an index that may take so much.
func (j *joiner) indexMemory(free int64) int {
	size := min(free-2*goodStreamBuffer, maxIndexSize, math.MaxInt) // spill takes a buffer
	// Under --sorted the run limit makes windows small instead.
	if j.env.RunLimit > 0 && !j.options.Sorted {
		size = min(size, j.env.RunLimit)
	}
	if j.options.indexLimit > 0 {
		size = min(size, j.options.indexLimit)
	}
	return int(max(size, recordAlign)) &^ (recordAlign - 1)
}

// indexSize returns about the most that an index takes for some rows, whose records have the given size.
func (j *joiner) indexSize(records, rows int64) int64 {
	perRow := [...]int64{noRanges: 32, asOf: 48, between: 64}
	return records + records/16 + rows*perRow[j.ranges] + 16*min(3*rows, sparseSlots)
}

// spoolerMemory returns what the encoder or the decoder of a spool takes, besides its buffer.
func spoolerMemory(env *job.Env) int64 { return int64(rawfile.EncoderMemory(env.Codec, spoolBlock)) }
