package source

import (
	"slices"
	"unique"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/source/stream"
)

// A footprint is what reading takes for one selection, beyond what the head has.
type footprint struct {
	chunk     int   // the buffer of a worker of Each
	reader    int64 // the heap of each reader
	shared    int64 // and of all together
	longRows  int   // copies of a long row that the holder of the turn may make
	batchRows int   // the most rows of a batch
	input     int64 // each further input that is open at the same time

	cursor cursorFootprint
}

// A cursorFootprint is what one input of a merge takes.
type cursorFootprint struct {
	chunk, small int // its buffers
	total        int64
}

// measure works out the footprint of the selection.
func (in *Input) measure() (f footprint) {
	// A chunk is two blocks of a raw file at least, and no more than stays in a core's cache beside the job's own data.
	const capShare, cacheFriendly = 512, 256 << 10
	f.chunk = int(min(max(in.memory.cap/capShare, 2*rawfile.MaxBlockSize), cacheFriendly))
	s := in.selection
	var reader int
	reader, f.batchRows = in.opener.decoderMemory(in.inputs, s.slots)
	reader += s.batchMemory(f.batchRows)
	f.longRows = s.longCopies()
	if in.table.mayConvert(in.inputs) {
		reader += text.BatchBytes + in.table.mostPadding(f.batchRows)
		f.longRows++
	}
	if in.rejects.diverts() {
		reader += rejectBufferSize
	}
	f.reader = int64(reader)
	if s.collates() {
		f.shared = key.CollationMemory(0, text.BatchBytes)
		f.reader += key.CollationMemory(1, text.BatchBytes) - f.shared
	}
	var head int64 // a later input's own header and columns
	if len(in.inputs) > 1 {
		head = in.table.memory()
	}
	f.shared += head
	f.input = smallSize + mem.PageSize + in.inputs.newUnpacker(in.memory.cap, windowShare).Memory() + in.opener.text.FooterMemory() + head
	shared, each := s.computerMemory(f.batchRows)
	f.shared, f.reader = f.shared+shared, f.reader+each
	f.cursor = in.inputs.cursorBuffers(in.memory.cap)
	f.cursor.total += in.inputs.newUnpacker(in.memory.cap, in.inputs.cursorWindowShare()).Memory() + in.opener.text.FooterMemory() + f.reader + head
	if p := in.opener.parquet; p != nil {
		f.cursor.total += p.footer
	}
	return f
}

// cursorBuffers sizes the buffers of one input of a merge, so that those of all take an eighth of the cap if they can.
func (l inputList) cursorBuffers(limit int64) (f cursorFootprint) {
	const least, most = 16 << 10, format.ReadStep
	f.chunk = int(min(max(limit/int64(16*len(l)), least), most))
	f.small = least / 4 // a raw file keeps nothing there
	if slices.ContainsFunc(l, func(i *input) bool { return i.packing != stream.Raw }) {
		f.small = f.chunk
	}
	if _, mayBeRaw := l.rawCodec(); mayBeRaw {
		f.chunk = max(f.chunk, rawfile.MaxBlockSize)
	}
	f.total = int64(f.chunk + f.small + mem.PageSize)
	return f
}

func (l inputList) cursorWindowShare() int64 { return int64(windowShare * len(l)) }

// mayConvert reports whether rows may have to be rewritten, for all that is known of the later inputs.
func (t *table) mayConvert(inputs inputList) bool {
	if t.schema.Dialect.Format == text.Typed {
		return len(t.settings.declared) > 0 || len(inputs) > 1 && slices.ContainsFunc(inputs, func(i *input) bool { return i.parquet == nil })
	}
	if t.schema.Dialect.Format != text.Delimited || len(inputs) == 1 {
		return false
	}
	if t.settings.Union {
		return true
	}
	header, leadFormat := unique.Make(string(t.schema.Header)), t.settings.formatOf(t.lead.name)
	return slices.ContainsFunc(inputs, func(i *input) bool {
		sameText := len(t.schema.Header) > 0 && i.firstLine == header && t.settings.Skip == 0 && t.settings.formatOf(i.name) == leadFormat
		return i != t.lead && !i.opaque() && !sameText && (i.header == nil || i.header != t.lead.header)
	})
}

// mostPadding returns how much a batch may grow by the separators of the columns that its input lacks.
func (t *table) mostPadding(batchRows int) int {
	if !t.settings.Union {
		return 0
	}
	const regrowth = 3 // the text so far stays alive when its buffer grows
	return regrowth * batchRows * len(t.schema.Columns) * (len(", ") + len(t.schema.Dialect.SepTail))
}

// IdleNeed declares what the input holds in a phase before the one that reads it.
func (in *Input) IdleNeed() mem.Need {
	return mem.Need{Stage: in.env.Memory.Name(), Least: in.env.Memory.Used(), Idle: true}
}

// Need declares what reading takes. Call it after Select.
func (in *Input) Need() mem.Need {
	f := in.selection.footprint
	need := mem.Need{Stage: in.env.Memory.Name(), LongRows: float64(f.longRows)}
	need.Least = in.env.Memory.Used() + int64(f.chunk) + f.reader + f.shared + mem.PageSize
	if p := in.opener.parquet; p != nil && p.largest != nil {
		need.Cause = "for the pages of " + p.largest.where().String()
	}
	if in.memory.long.buf == nil {
		need.Least += format.LongSlack + mem.PageSize
		need.LongRows++
	}
	if in.settings.Workers != 1 {
		need.PerWorker = f.reader
	}
	if in.settings.Workers != 1 && !in.selection.ownBuffers {
		need.PerWorker += int64(f.chunk)
	}
	if further := in.mostOpen() - 1; further > 0 {
		need.More, need.Share = int64(further)*f.input, mem.DataShare
	}
	return need.Plus(in.selection.computerLongNeed())
}

// Start takes the memory that Need has declared. The grant's scope is the one that the input was opened with.
func (in *Input) Start(grant mem.Grant) error {
	m, f := in.memory, in.selection.footprint
	m.workers, m.maxRow = min(m.workers, grant.Workers), grant.MaxRow
	m.surplus = grant.Surplus
	buffers := m.workers
	if in.selection.ownBuffers {
		buffers = 1
	}
	all, err := m.scope.Alloc(purpose, f.chunk*buffers)
	if err != nil {
		return err
	}
	m.chunks = slices.Collect(slices.Chunk(all, f.chunk))
	if err := m.charge(int64(m.workers)*f.reader + f.shared + int64(f.longRows)*int64(m.maxRow)); err != nil {
		return in.table.lead.where().Wrap(err)
	}
	return nil
}

// LimitWorkers lowers the number of readers. None may be at work. An input is started once, with the workers of
// its first phase, so this is for a job whose later phases have fewer, or whose workers must be the same in several.
func (in *Input) LimitWorkers(n int) { in.memory.workers = max(1, min(in.memory.workers, n)) }

// CursorMemory returns the most that one OpenInput holds.
func (in *Input) CursorMemory() int64 { return in.selection.footprint.cursor.total }
