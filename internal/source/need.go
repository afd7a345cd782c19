package source

import (
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// OpenPlanned is Open for a job that plans its memory, and so calls Need and Start after Select.
func OpenPlanned(env *job.Env, names []string, options Options) (*Input, error) {
	in, err := Open(env, names, options)
	if err == nil {
		in.planned = true
	}
	return in, err
}

// IdleNeed declares what the input holds in a phase before the one that reads it.
func (in *Input) IdleNeed() mem.Need {
	return mem.Need{Stage: in.env.Memory.Name(), Least: in.env.Memory.Used(), Idle: true}
}

// Need declares what reading takes. Call it after Select.
func (in *Input) Need() mem.Need {
	need := mem.Need{Stage: in.env.Memory.Name(), LongRows: float64(in.longScratchRows())}
	each := int64(in.chunkSize()) + in.readerMemory()
	need.Least = in.env.Memory.Used() + each + in.sharedMemory() + mem.PageSize
	if in.long.buf == nil {
		need.Least += readStep + 2*mem.PageSize
		need.LongRows++
	}
	if in.options.Workers != 1 {
		need.PerWorker = each
	}
	return need
}

// chunkSize is two blocks of a raw file at least, and no more than stays in a core's cache beside the job's own data.
func (in *Input) chunkSize() int {
	const capShare, cacheFriendly = 512, 256 << 10
	return int(min(max(in.env.Cap/capShare, 2*rawfile.MaxBlockSize), cacheFriendly))
}

// readerMemory returns the heap of one reader.
func (in *Input) readerMemory() int64 {
	scanner := in.newScanner(&layout{schema: in.schema}, nil)
	in.batchRows = scanner.MaxRows()
	memory := in.pickerMemory(scanner)
	if in.collates() {
		memory += key.CollationMemory(1, text.BatchBytes) - in.sharedMemory()
	}
	return memory
}

// sharedMemory returns the heap that all readers share.
func (in *Input) sharedMemory() int64 {
	if in.collates() {
		return key.CollationMemory(0, text.BatchBytes)
	}
	return 0
}

// longScratchRows returns how many copies of a long row the holder of the turn may make.
func (in *Input) longScratchRows() (rows int) {
	if in.makesKeys() || len(in.slots) > 0 || in.check != Unchecked {
		rows++ // its key and its values
	}
	if in.line != nil {
		rows += in.line.LongCopies()
	}
	for _, list := range in.keys {
		rows += key.LongCopies(list.specs)
	}
	if in.mayConvert() {
		rows++
	}
	return rows
}

// Start takes the memory that Need has declared. The grant's scope is the one that the input was opened with.
func (in *Input) Start(grant mem.Grant) error {
	in.env, in.workers = in.env.ForStage(grant), grant.Workers
	if in.options.Workers > 0 {
		in.workers = min(in.workers, in.options.Workers)
	}
	in.long.size = in.longSize()
	for _, i := range in.inputs {
		if i.feed != nil && i.feed.raw != nil {
			i.feed.raw.reader.MaxRow = grant.MaxRow
		}
	}
	return in.reserveReaders()
}

// reserveReaders charges what the workers will need.
func (in *Input) reserveReaders() error {
	// The scratch of the rows that do not wait for their turn stays under a sixteenth of one long row.
	in.longRow = max(text.BatchBytes, in.env.MaxRow()/(16*in.workers))
	all, err := in.allocate(in.chunkSize() * in.workers)
	if err != nil {
		return err
	}
	in.buffers = slices.Collect(slices.Chunk(all, in.chunkSize()))
	scratch := int64(in.longScratchRows()) * int64(in.env.MaxRow())
	if err := in.charge(int64(in.workers)*in.readerMemory() + in.sharedMemory() + scratch); err != nil {
		return in.lead.where().Wrap(err)
	}
	return nil
}

// CursorMemory returns the most that one OpenInput holds.
func (in *Input) CursorMemory() int64 {
	in.measureCursor.Do(func() {
		_, unpacking := in.cursorUnpacker(in.inputs)
		in.cursorBuffer, in.cursorSmall = in.cursorSizes()
		in.cursorMemory = int64(in.cursorBuffer+in.cursorSmall+mem.PageSize) + unpacking + in.footerMemory() + in.readerMemory()
	})
	return in.cursorMemory
}
