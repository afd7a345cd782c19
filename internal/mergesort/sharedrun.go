package mergesort

import (
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/turn"
)

const (
	// A smaller part costs more in searching every batch than in merging, and scatters the run over the disk.
	leastPart = 512 << 10
	// maxParts bounds the sample that divides a run, and the list of where its parts lie.
	maxParts = 128
)

// parts returns in how many parts a shared run of that size is written.
func (p Plan) parts(size int64) int {
	return int(clamp(size/p.partSize, 1, int64(min(p.Workers, maxParts))))
}

// A sharedRun is neighbouring batches on their way into one run. It is divided by key into parts.
//
// In temporary space each part is a raw file of its own, and the run is those end to end, so no writer waits for
// another. A kept run must be one raw file, so its parts are encoded side by side and written in turn.
type sharedRun struct {
	sorter   *Sorter
	batches  []*sortedBatch
	interval *interval

	// Set by divide.
	rows  partition
	files []*runFile // one for each part, or one for all

	// Under the lock of spiller. parts is 0 until the run is divided.
	parts, taken, written int
	turns                 turn.Queue
}

type part struct {
	index int
	turn  *turn.Turn // only in a kept run
}

func (r *sharedRun) hasFreePart() bool { return r.taken < r.parts }

func (r *sharedRun) takePart() part {
	p := part{index: r.taken}
	r.taken++
	if r.kept() {
		p.turn = r.turns.Take()
	}
	return p
}

func (r *sharedRun) kept() bool { return r.sorter.config.Keep != nil }

// divide picks the keys at which the parts end.
func (r *sharedRun) divide() error {
	s := r.sorter
	var size int64
	for _, b := range r.batches {
		size += b.decoded()
		for i := range b.blocks {
			r.rows.spans = append(r.rows.spans, wholeSpan(&b.blocks[i]))
		}
	}
	parts := s.plan.parts(size)
	if r.kept() {
		parts = int(min(size/int64(s.plan.writeBuffer/3*2)+1, maxParts)) // a part may be half again its planned size
	}
	r.rows.divide(new(splitter), parts)
	if !r.kept() {
		r.files = make([]*runFile, r.rows.parts())
		return nil
	}
	file, err := s.createKeptRun()
	r.files = []*runFile{file}
	return err
}

func (r *sharedRun) writePart(p part, w *workspace) (err error) {
	if r.kept() {
		err = errAbandoned // unless merging returns: later parts may be waiting for their turn
		defer func() { p.turn.Done(err) }()
		w.writer.start(r.files[0], p.turn)
		return r.mergePart(p.index, w)
	}
	file := r.sorter.createRun(nil)
	r.files[p.index] = file
	w.writer.start(file, nil)
	return file.seal(r.mergePart(p.index, w))
}

func (r *sharedRun) mergePart(index int, w *workspace) error {
	s := r.sorter
	return w.writer.flush(w.ranges.mergePart(&r.rows, index, func(rows *Range) error {
		if s.config.Unique && !r.kept() {
			rows.dropRepeats()
		}
		if err := s.ctx.Err(); err != nil {
			return err
		}
		return w.writer.addRange(rows)
	}))
}

// finish makes one run of the parts, and gives it to the list.
func (r *sharedRun) finish() error {
	s := r.sorter
	whole, size := r.files[0].run, int64(0)
	if r.kept() {
		if err := r.files[0].seal(nil); err != nil {
			return err
		}
		size = r.files[0].written
	} else {
		whole = r.join()
		size = whole.file.Size()
	}
	r.files = nil
	s.made.Add(1)
	err := s.list.finish(r.interval, whole)
	s.reportSpill(whole, size)
	return err
}

func (r *sharedRun) join() *run {
	whole := &run{blockSize: r.sorter.plan.BlockSize}
	var files []*tempspace.File
	for _, f := range r.files {
		files = append(files, f.run.file)
		whole.runSize = whole.plus(f.run.runSize)
		whole.plainSize += f.run.plainSize
		whole.largest = max(whole.largest, f.run.largest)
	}
	whole.file = r.sorter.config.Temp.Join(files)
	return whole
}

func (r *sharedRun) discard() {
	for _, f := range r.files {
		if f != nil {
			r.sorter.discard(f.run)
		}
	}
}
