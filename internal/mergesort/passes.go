package mergesort

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/vfs"
)

// Merge ends the input, and calls consume with each range of the result, from several goroutines
// at once. It stops at the first error in the result's order. All builders must be closed.
// To write the ranges in order, consume calls [Range.Wait] first.
func (s *Sorter) Merge(consume func(*Range) error) error {
	if err := s.endInput(true); err != nil {
		return err
	}
	defer s.endMerge()
	return s.mergeAll(consume)
}

func (s *Sorter) mergeAll(consume func(*Range) error) error {
	s.releaseWorkers()
	if s.config.Scope != nil {
		s.arena.SetBudget(s.plan.mergeMemory - int64(s.plan.maxRuns)*runOverhead)
	}
	s.room.Lock()
	defer s.room.Unlock()
	if err := s.reduceRuns(); err != nil {
		return err
	}
	passes := passesAfter(s.runs)
	if err := s.merge(s.runs, s.limits(s.plan.MergeWorkers, false), consume, true); err != nil {
		return err
	}
	s.report(Event{Kind: MergeFinished, Pass: passes})
	return nil
}

// mergeLimits are what one merge may use.
type mergeLimits struct {
	workers  int
	memory   int64
	overhead int64 // of memory, for the workers themselves
	spare    int64 // of memory, wanted for blocks read ahead
	runs     int
	files    int
}

func (l mergeLimits) allow(d demand) bool {
	room := l.memory - l.overhead - l.spare
	if d.sources > 0 { // nobody knows how long their rows are
		room -= room / 3
	}
	return d.runs <= l.runs && d.files <= l.files && d.memory() <= room
}

func (p Plan) workerOverhead(codec rawfile.Codec) int64 {
	return int64(rawfile.DecoderMemory(codec) + rangeRows(p.RangeSize)*rangeRowMemory)
}

// readAhead lets every worker merge one range while the blocks of the next are read.
func (p Plan) readAhead(workers int) int64 { return int64(workers+1) * int64(p.RangeSize) }

func (p Plan) mergeOverhead(codec rawfile.Codec, workers int) int64 {
	return int64(p.maxRuns)*runOverhead + int64(workers)*p.workerOverhead(codec) + p.readAhead(workers)
}

func (s *Sorter) limits(workers int, writesRun bool) mergeLimits {
	const otherFiles = 12 // the standard streams, the runtime's own, and the caller's outputs
	l := mergeLimits{
		workers:  workers,
		memory:   s.arena.Left() - s.listMemory(),
		overhead: int64(workers)*s.plan.workerOverhead(s.config.Codec) + 2*builderPage,
		spare:    s.plan.readAhead(workers),
		runs:     maxFanIn,
		files:    max(2, vfs.MaxOpenFiles()-otherFiles-s.config.Temp.MaxDescriptors()),
	}
	if s.inPasses { // the heap does not shrink back from one wide merge before the next
		l.memory -= min(s.listMemory()*3/4, l.memory/6)
	}
	if s.config.FanIn > 0 {
		l.runs = clamp(s.config.FanIn, 2, maxFanIn)
	}
	if writesRun {
		l.overhead += int64(workers) * s.passEncoderMemory()
	}
	return l
}

// passBuffer holds a whole range, so that a worker waits for its turn only to write.
func (s *Sorter) passBuffer() int { return largestRange(s.plan.RangeSize) + 2*s.plan.BlockSize }

func (s *Sorter) passEncoderMemory() int64 {
	return int64(rawfile.EncoderMemory(s.config.Codec, s.plan.BlockSize) + s.passBuffer())
}

// reduceRuns evicts and merges runs until one merge can take them all.
func (s *Sorter) reduceRuns() error {
	for len(s.runs) > 1 {
		all := demandOf(s.runs)
		if err := s.evictUntil(func() bool {
			l := s.limits(s.plan.MergeWorkers, false)
			l.runs, l.files = all.runs, all.files // eviction cannot help with these
			return l.allow(all)
		}); err != nil {
			return err
		}
		if all.runs <= 2 || s.limits(s.plan.MergeWorkers, false).allow(all) {
			break
		}
		if err := s.pass(); err != nil {
			return err
		}
	}
	return nil
}

// pass merges groups of neighbouring runs, from the front, and stops as soon as the rest can stay as they are.
func (s *Sorter) pass() error {
	s.inPasses = true
	rest := make([]demand, len(s.runs)+1)
	for i, r := range slices.Backward(s.runs) {
		rest[i] = rest[i+1]
		rest[i].add(r)
	}
	var merged demand
	for at := 0; len(s.runs)-at >= 2; at++ {
		final, limits := s.limits(s.plan.MergeWorkers, false), s.limits(s.plan.MergeWorkers, true)
		if final.allow(merged.plus(rest[0])) {
			break
		}
		group := demandOf(s.runs[at : at+2])
		for at+group.runs < len(s.runs) {
			result := group.merged(s.plan.BlockSize)
			larger := group
			larger.add(s.runs[at+group.runs])
			if final.allow(merged.plus(result).plus(rest[group.runs])) || !limits.allow(larger) {
				break
			}
			group = larger
		}
		if err := s.replace(at, at+group.runs, limits, true); err != nil {
			return err
		}
		merged.add(s.runs[at])
		rest = rest[group.runs:]
	}
	return nil
}

// tidy merges runs while input still arrives: when there are too many to keep track of, and when
// that would shed half of them under Config.Limit. It uses the memory of b, which is empty.
func (s *Sorter) tidy(b *Builder) (err error) {
	if s.weighing || s.checkOpen() != nil || !s.untidy(s.settled()) {
		return nil
	}
	s.room.Lock()
	defer s.room.Unlock()
	defer s.remember(&err)
	runs := s.settled()
	if err := s.checkOpen(); err != nil || !s.untidy(runs) { // a merge that failed has left its runs empty
		return err
	}
	if len(runs) < s.plan.maxRuns {
		if limits := s.limits(1, true); limits.allow(demandOf(runs)) {
			return s.replace(0, len(runs), limits, false)
		}
		return nil
	}
	b.release()
	share := s.plan.forRuns() / int64(s.plan.Workers)
	if err := s.evictUntil(func() bool { return s.arena.Left() >= share/2 }); err != nil {
		return err
	}
	limits := s.limits(1, true)
	if from, to := cheapestGroup(runs, limits); to-from >= 2 {
		return s.replace(from, to, limits, false)
	}
	return nil
}

func (s *Sorter) untidy(runs []*run) bool {
	if len(runs) >= s.plan.maxRuns {
		return true
	}
	if s.config.Limit == 0 || s.config.Keep != nil {
		return false
	}
	var rows int64
	for _, r := range runs {
		rows += r.rows
	}
	return len(runs) > 1 && rows/2 >= s.config.Limit
}

// cheapestGroup returns the neighbouring runs whose merge moves the fewest bytes for each run that it saves.
func cheapestGroup(runs []*run, limits mergeLimits) (from, to int) {
	limits.runs = min(limits.runs, len(runs)/2)
	best := 0.0
	for start := 0; start < len(runs); {
		var group demand
		var size int64
		end := start
		for ; end < len(runs); end++ {
			if group.add(runs[end]); !limits.allow(group) {
				break
			}
			size += runs[end].decoded()
		}
		if saved := float64(end - start - 1); saved > 0 && (to == 0 || float64(size)/saved < best) {
			from, to, best = start, end, float64(size)/saved
		}
		start += max(1, (end-start)/4)
	}
	return from, to
}

// passesAfter returns how many merges of spilled runs the rows have been through once runs are merged.
func passesAfter(runs []*run) (passes int) {
	for _, r := range runs {
		if r.spilled() {
			passes = max(passes, r.passes+1)
		}
	}
	return passes
}

// replace merges s.runs[from:to] into one. s.room must be held.
func (s *Sorter) replace(from, to int, limits mergeLimits, visible bool) error {
	group := s.settled()[from:to]
	memory := s.memoryForMerged(group, &limits)
	file, err := s.createRun(memory, false)
	if err != nil {
		return err
	}
	if file.run.passes = passesAfter(group); memory == nil {
		file.run.passes = max(1, file.run.passes)
	}
	var last []byte
	writers := make([]*passWriter, limits.workers)
	r, err := file.finish(s.merge(group, limits, func(r *Range) error {
		if writers[r.Worker()] == nil {
			writers[r.Worker()] = s.newPassWriter(file)
		}
		if s.config.Limit > 0 { // the range has its turn already
			last = cutoffAt(r.Key(r.Len() - 1))
		}
		return writers[r.Worker()].write(r)
	}, visible))
	if err != nil {
		return err
	}
	if r.rows == s.config.Limit {
		r.cutoff = last
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs = slices.Concat(s.runs[:from], []*run{r}, s.runs[to:]) // others may hold the old list
	s.lowerCutoff(r)
	return nil
}

// memoryForMerged returns memory for the result of a merge, if all its runs are in memory and there is room.
func (s *Sorter) memoryForMerged(group []*run, limits *mergeLimits) []byte {
	var size runSize
	for _, r := range group {
		if r.memory == nil {
			return nil
		}
		size = runSize{size.rows + r.rows, size.rowBytes + r.rowBytes}
	}
	// Each range ends a block early. There are at most as many as the blocks that they use up, and those of full size.
	size.rowBytes += size.decoded()/8 + int64(len(group))<<10
	after := *limits
	after.memory -= size.plainBound(s.plan.BlockSize) + builderPage
	if !after.allow(demandOf(group)) {
		return nil
	}
	memory := s.memoryForRun(size)
	if memory != nil {
		*limits = after
	}
	return memory
}

// A passWriter writes the ranges that one worker merges to a run.
type passWriter struct {
	encoder *rawfile.Encoder
	current *Range
	batch   rowBatch
}

func (s *Sorter) newPassWriter(file *runFile) *passWriter {
	w := &passWriter{}
	options := rawfile.EncoderOptions{Codec: file.codec, BlockSize: s.plan.BlockSize, Buffer: make([]byte, s.passBuffer())}
	w.encoder = rawfile.NewEncoder(options, func(blocks *rawfile.Blocks) error {
		if err := w.current.Wait(); err != nil {
			return err
		}
		return file.WriteBlocks(blocks)
	})
	return w
}

func (w *passWriter) write(r *Range) error {
	w.current = r
	for at := 0; at < r.Len(); at += batchRows {
		n := r.Rows(at, w.batch.keys[:], w.batch.payloads[:])
		if err := w.encoder.AddBatch(w.batch.keys[:n], w.batch.payloads[:n]); err != nil {
			return err
		}
	}
	return w.encoder.Flush()
}

var errNoRoom = errors.New("too many long rows meet in the merge")

func noRoomFor(size int) error {
	return fmt.Errorf("%w: %w, one of them of %s", mem.ErrBudget, errNoRoom, mem.FormatSize(int64(size)))
}
