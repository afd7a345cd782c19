package mergesort

import (
	"errors"
	"runtime"
	"sync"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pagecache"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/turn"
)

// A merger hands out the work of one merge. A free worker takes the next range if there is one,
// or else cuts and divides a new window if enough has been read, or else reads on in the run that lags.
type merger struct {
	sorter  *Sorter
	plan    mergePlan
	consume func(*mergeWorker, *Range) error
	visible bool // its progress is reported
	turns   turn.Queue
	// remaining is how many more rows Config.Limit wants. It belongs to the holder of the turn.
	remaining int64

	mu      turn.Mutex
	wake    sync.Cond // there may be work for one more
	inputs  inputSet
	windows windowCutter
}

// A mergeWorker is what one goroutine of a merge has to itself.
type mergeWorker struct {
	rows    *Range
	decoder rawfile.Decoder
	writer  *runWriter // if the merge writes a run
}

// A task is what a worker does without the lock.
type task struct {
	kind taskKind

	load blockLoad

	window *window
	index  int // of the range
	turn   *turn.Turn
}

type taskKind int

const (
	noTask taskKind = iota
	loadBlocks
	divideWindow
	mergeRange
)

var (
	errEnough    = errors.New("the limit is reached")
	errAbandoned = errors.New("extsort: a callback did not return")
)

// merge passes the rows of runs to consume, and discards the runs.
func (s *Sorter) merge(runs []*run, plan mergePlan, consume func(*mergeWorker, *Range) error, visible bool) error {
	m := &merger{sorter: s, plan: plan, consume: consume, visible: visible, remaining: s.config.Limit}
	m.wake.L = &m.mu
	m.inputs.open(s, runs)
	defer m.inputs.close()
	if len(runs) == 0 {
		return s.ctx.Err()
	}
	scope := s.scope.Child("merge", s.scope.Left())
	defer scope.Close()
	workers, err := m.takeMemory(scope, demandOf(runs))
	if err != nil {
		return err
	}
	defer func() {
		for _, w := range workers {
			*w.rows = Range{} // a caller may have kept it
		}
	}()
	if files := countSpilled(runs); files > 2 {
		defer s.config.Temp.ShareCache(files, s.pageCache())()
	}
	if visible {
		s.report(Event{Kind: MergeStarted, RawBytes: sizeOf(runs).decoded()})
	}
	if err := m.run(workers); !errors.Is(err, errEnough) {
		return err
	}
	return nil
}

func sizeOf(runs []*run) (size runSize) {
	for _, r := range runs {
		size = size.plus(r.runSize)
	}
	return size
}

func countSpilled(runs []*run) (files int) {
	for _, r := range runs {
		if r.file != nil {
			files++
		}
	}
	return files
}

// planMerge fits a merge to its runs, with no more workers than there is work for.
func planMerge(runs []*run, limits mergeLimits) mergePlan {
	d := demandOf(runs)
	if size := sizeOf(runs).decoded(); d.sources == 0 && d.files == 0 && size > 0 {
		limits.workers = int(clamp(size/int64(limits.rangeSize/2), 1, int64(limits.workers)))
	}
	return limits.planMerge(d)
}

// pageCache returns the most that the machine or the container has left for caching files.
func (s *Sorter) pageCache() int64 {
	const restOfProcess = 10 << 20 // code, runtime and heap
	return pagecache.Memory() - s.scope.Used() - restOfProcess
}

// takeMemory makes the workers and the slots in scope, and leaves the rest to sorted inputs and long rows.
func (m *merger) takeMemory(scope *mem.Scope, d demand) (workers []*mergeWorker, err error) {
	l := m.plan
	heap := int64(l.workers)*l.heap(d.runs) + int64(d.runs*inputOverhead+(l.slots-d.runs)*slotOverhead) + l.sampleHeap(l.workers)
	if _, err := scope.Charge(heapPurpose, heap); err != nil {
		return nil, err
	}
	release, err := scope.Charge("sorted inputs", d.sources) // each takes its own when it is opened
	if err != nil {
		return nil, err
	}
	defer release()
	memory, err := scope.Alloc("merging", l.workers*l.scratch()+l.slots*l.slotSize)
	if err != nil {
		return nil, err
	}
	for i := range mem.Apart(l.workers) {
		w := &mergeWorker{rows: newRange(i, l.rangeSize, take(&memory, rangeMemory(rangeRows(l.rangeSize))))}
		w.decoder.SetScratch(take(&memory, rawfile.DecoderScratch))
		if l.blockSize > 0 {
			w.writer = newRunWriter(l.blockSize, take(&memory, writerMemory(l.blockSize, l.passBuffer())))
		}
		workers = append(workers, w)
	}
	for range splittersPerMerge(l.workers) {
		m.windows.splitters = append(m.windows.splitters, new(splitter))
	}
	m.inputs.makeSlots(l.slots, l.slotSize, memory)
	m.inputs.longRows = scope.Child("long rows", scope.Left())
	return workers, nil
}

func (m *merger) run(workers []*mergeWorker) error {
	var running sync.WaitGroup
	running.Add(len(workers))
	defer running.Wait() // Run does not wait if a callback ends this goroutine, as testing's Fatal does
	return m.turns.Run(len(workers), func(i int) error {
		defer running.Done()
		err := errAbandoned // unless work returns
		defer func() { m.stop(err) }()
		err = m.work(workers[i])
		return err
	})
}

// stop wakes all workers, for the merge has ended or failed.
func (m *merger) stop(err error) {
	if err != nil {
		m.turns.Fail(err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wake.Broadcast()
}

func (m *merger) work(w *mergeWorker) error {
	deliver := func(r *Range) error { return m.deliver(w, r) }
	var t task
	for {
		if err := m.sorter.ctx.Err(); err != nil {
			return err
		}
		more, err := m.nextTask(&t)
		if more { // each worker that finds work wakes one more, so none but the last is woken for nothing
			m.wake.Signal()
		}
		switch t.kind {
		case noTask:
			return err
		case loadBlocks:
			err = m.inputs.load(&t.load, &w.decoder)
		case divideWindow:
			t.window.divideIntoRanges(m.plan)
		case mergeRange:
			w.rows.turn = t.turn
			t.turn.Done(w.rows.mergePart(&t.window.partition, t.index, deliver))
			err = m.turns.Err()
			if m.visible && m.sorter.result != nil {
				// The relay's receiver waits for the worker that Done has woken. Yielding runs both on this thread
				// at once, where they would otherwise wait for an idle one to wake up.
				runtime.Gosched()
			}
		}
		if err != nil {
			return err
		}
	}
}

// nextTask takes note that t is done, replaces it with the next task, and reports whether there may be yet another.
func (m *merger) nextTask(t *task) (more bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch t.kind {
	case loadBlocks:
		m.windows.fresh += m.inputs.loaded(&t.load)
	case divideWindow:
		m.windows.divided(t.window)
	case mergeRange:
		m.windows.finishRange(t.window, &m.inputs)
	case noTask:
	}
	*t = task{}
	for m.turns.Err() == nil {
		*t = m.findTask()
		if t.kind != noTask {
			return m.windows.hasRange() || m.inputs.canLoad() || m.shouldCut(), nil
		}
		if m.inputs.exhausted() && len(m.windows.pending) == 0 {
			break
		}
		if len(m.inputs.loading) == 0 && m.windows.unfinished == 0 {
			return false, m.inputs.stuck()
		}
		m.wake.Wait()
	}
	return false, nil
}

func (m *merger) findTask() task {
	if m.windows.hasRange() {
		w, index := m.windows.takeRange()
		return task{kind: mergeRange, window: w, index: index, turn: m.turns.Take()}
	}
	if m.shouldCut() {
		if w := m.windows.cut(&m.inputs, m.plan); w != nil {
			return task{kind: divideWindow, window: w}
		}
	}
	if m.inputs.canLoad() {
		return task{kind: loadBlocks, load: m.inputs.startLoad()}
	}
	return task{}
}

// shouldCut reports whether the next window is due. Slots come free when a window ends, and waiting for that is better than cutting a sliver.
func (m *merger) shouldCut() bool {
	fresh, size := m.windows.fresh, m.plan.windowSize
	if !m.windows.canCut() {
		return false
	}
	if fresh >= size {
		return true
	}
	if m.inputs.canLoad() {
		return false
	}
	noMoreComing := len(m.inputs.loading) == 0 && (m.windows.unfinished == 0 || m.inputs.exhausted())
	return fresh >= size/4 || noMoreComing
}

// deliver applies Config.Unique and Config.Limit to a merged range, and passes it on.
func (m *merger) deliver(w *mergeWorker, r *Range) error {
	config := &m.sorter.config
	if config.Unique {
		r.dropRepeats()
	}
	if config.Limit > 0 {
		if err := r.Wait(); err != nil {
			return err
		}
		r.order = r.order[:min(int64(r.Len()), m.remaining)]
		m.remaining -= int64(r.Len())
	}
	if r.Len() > 0 {
		if err := m.consume(w, r); err != nil {
			return err
		}
	}
	if m.visible {
		m.sorter.report(Event{Kind: MergeAdvanced, RawBytes: int64(r.size)})
	}
	if config.Limit > 0 && m.remaining == 0 {
		return errEnough
	}
	return nil
}
