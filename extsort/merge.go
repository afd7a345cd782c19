package extsort

import (
	"bytes"
	"container/heap"
	"errors"
	"io"
	"math/rand/v2"
	"sync"

	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/internal/turn"
	"github.com/xsort/xsort/memlimit"
	"github.com/xsort/xsort/rawfmt"
)

// A merger reads each block of each run once, into slots that all workers share, so that the
// number of workers does not lower the fan-in.
//
// The horizon is the smallest of the last keys read from the runs: no row still unread comes before
// it. A free worker either reads on in the run that holds the horizon back, or cuts a range off the
// rows before the horizon and merges it. Equal keys are cut by run and place, so every range is small.
type merger struct {
	sorter  *Sorter
	consume func(*Range) error
	visible bool // its progress is reported
	queue   turn.Queue

	mu      turn.Mutex
	changed sync.Cond
	inputs  []*input
	idle    inputHeap // inputs that have more blocks and are not being read
	loading []*input

	rangeSize int
	slotSize  int
	freeSlots []*slot
	queued    int // slots in the inputs' queues or on their way there
	readAhead int // how many more of those than inputs there may be
	fresh     int // bytes that the next cut may find
	merging   int // ranges under way
	last      position
	random    rand.PCG
	remaining int64 // under Config.Limit; touched in turn
}

// An input is a run being merged.
type input struct {
	run    *run
	index  int
	reader blockReader
	queue  []*slot
	row    int // the first in queue[0] that is in no range yet
	long   int // blocks in queue that have memory of their own
	// lastKey is that of the last row read, and front its first bytes. It lasts until the next block
	// is read: if it leaves the queue it was the horizon, and stays as merger.last, since no cut can follow.
	lastKey []byte
	front   uint64
}

// A slot holds a decoded block while an input or a range needs it.
type slot struct {
	rawfmt.Block
	memory []byte
	own    []byte // for a long row, in place of memory
	users  int
}

// A position is a row in a slot.
type position struct {
	slot *slot
	row  int
}

func (p position) key() []byte { return p.slot.Key(p.row) }

// end returns the last row read. The queue must not be empty.
func (in *input) end() position {
	last := in.queue[len(in.queue)-1]
	return position{last, last.Len() - 1}
}

// before reports whether in holds the horizon further back than other does.
func (in *input) before(other *input) bool {
	if len(in.queue) == 0 || len(other.queue) == 0 {
		return len(other.queue) > 0 || len(in.queue) == 0 && in.index < other.index
	}
	if in.front != other.front {
		return in.front < other.front
	}
	order := bytes.Compare(in.lastKey, other.lastKey)
	return order < 0 || order == 0 && in.index < other.index
}

type inputHeap []*input

func (h inputHeap) Len() int           { return len(h) }
func (h inputHeap) Less(i, j int) bool { return h[i].before(h[j]) }
func (h inputHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *inputHeap) Push(in any)       { *h = append(*h, in.(*input)) }
func (h *inputHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

var (
	errEnough    = errors.New("the limit is reached")
	errAbandoned = errors.New("extsort: a callback of the merge did not return")
)

// merge passes the rows of runs to consume, and discards the runs.
func (s *Sorter) merge(runs []*run, limits mergeLimits, consume func(*Range) error, visible bool) error {
	m := &merger{sorter: s, consume: consume, visible: visible, remaining: s.config.Limit}
	m.changed.L = &m.mu
	var total int64
	onDisk := 0
	for i, r := range runs {
		m.inputs = append(m.inputs, &input{run: r, index: i})
		if total += r.decoded(); r.file != nil {
			onDisk++
		}
	}
	defer m.close()
	if len(runs) == 0 {
		return s.ctx.Err()
	}
	m.idle = append(m.idle, m.inputs...)
	need := demandOf(runs)
	if need.sources == 0 && need.files == 0 && total > 0 {
		limits.workers = int(clamp(total/int64(s.plan.RangeSize/2), 1, int64(limits.workers)))
	}
	workers, release, err := m.takeMemory(need, limits)
	if err != nil {
		return err
	}
	defer release()
	if onDisk > 2 {
		defer s.config.Temp.ShareCache(onDisk, s.pageCache())()
	}
	if visible {
		s.report(Event{Kind: MergeStarted, RawBytes: total})
	}
	var running sync.WaitGroup
	running.Add(len(workers))
	defer running.Wait() // Run does not wait if a callback ends this goroutine, as testing's Fatal does
	err = m.queue.Run(len(workers), func(i int) error {
		defer running.Done()
		err := errAbandoned // unless work returns
		defer func() {
			if err != nil {
				m.stop(err)
			}
		}()
		err = m.work(workers[i])
		return err
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// pageCache returns the most that the machine or the container has left for caching files.
func (s *Sorter) pageCache() int64 {
	const restOfProcess = 10 << 20
	return available() - (s.arena.Budget() - s.arena.Left()) - restOfProcess
}

var available = sync.OnceValue(memlimit.Available)

// takeMemory makes the slots and the workers. It takes fewer workers if that is what makes room for long rows.
func (m *merger) takeMemory(need demand, limits mergeLimits) (workers []*Range, release func(), err error) {
	s := m.sorter
	perWorker := limits.overhead / int64(max(limits.workers, 1))
	for limits.workers > 1 && need.memory() > limits.memory-limits.overhead {
		limits.workers, limits.overhead = limits.workers-1, limits.overhead-perWorker
	}
	spare := max(0, limits.memory-limits.overhead-need.memory())
	if need.sources > 0 { // nobody knows how long their rows are
		spare = min(spare, max(limits.spare, spare/4))
	}
	// A cut costs a search in every run, so with many runs spare memory goes to larger ranges.
	const (
		blocksPerRange = 8 // of so many runs, one block
		largest        = 1 << 20
	)
	copies := int64(3*limits.workers + 1) // of a range's size, in codes and in blocks read ahead
	growth := min(int64(min(need.runs*need.slots().size/blocksPerRange, largest)-s.plan.RangeSize), (spare-limits.spare)/copies)
	m.rangeSize, m.slotSize = s.plan.RangeSize+int(max(0, growth)), need.slots().size
	rows := rangeRows(m.rangeSize)
	scratch, planned := limits.workers*rows*rangeRowMemory, limits.workers*rangeRows(s.plan.RangeSize)*rangeRowMemory

	extra := int(min(spare-int64(scratch-planned), 4*int64(limits.workers+1)*int64(m.rangeSize)) / int64(m.slotSize+inputOverhead))
	slots := min(need.runs+1+extra, maxLeaves)
	m.readAhead = (slots - need.runs) / 2 // never the last slot, which the run at the horizon may need
	uncharge, err := s.arena.Charge("merging", max(0, limits.overhead-2*builderPage-int64(planned))+int64(slots)*inputOverhead+need.sources)
	if err != nil {
		return nil, nil, err
	}
	memory, err := s.arena.Alloc("merging", scratch+slots*m.slotSize)
	if err != nil {
		uncharge()
		return nil, nil, err
	}
	for i := range limits.workers {
		workers = append(workers, newRange(i, memory[i*rows*rangeRowMemory:][:rows*rangeRowMemory]))
	}
	all := make([]slot, slots)
	for i := range all {
		// The last slot is handed out first: fill from the front, so that few pages are touched.
		start := scratch + (slots-1-i)*m.slotSize
		all[i].memory = memory[start : start+m.slotSize : start+m.slotSize]
		m.freeSlots = append(m.freeSlots, &all[i])
	}
	return workers, func() {
		for _, r := range workers {
			*r = Range{} // a caller may have kept it
		}
		for i := range all {
			s.arena.Free(all[i].own)
		}
		s.arena.Free(memory)
		uncharge()
	}, nil
}

func (m *merger) close() {
	for _, in := range m.inputs {
		m.closeInput(in)
	}
}

func (m *merger) closeInput(in *input) {
	if in.reader != nil {
		in.reader.close()
		in.reader = nil
	}
	m.sorter.discard(in.run)
}

func (m *merger) stop(err error) {
	m.queue.Fail(err)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changed.Broadcast()
}

func (m *merger) work(r *Range) error {
	for {
		err := m.sorter.ctx.Err()
		if err != nil {
			return err
		}
		in, into, cut := m.nextTask(r)
		switch {
		case in != nil:
			err = m.load(in, into, &r.decoder)
		case cut:
			err = m.deliver(r)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// nextTask returns an input to read on in, or cuts a range into r, or does neither when all is done.
func (m *merger) nextTask(r *Range) (in *input, into *slot, cut bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.queue.Err() == nil {
		canLoad := m.canLoad()
		// Slots come free when a range ends: waiting for that is better than cutting a sliver.
		enough := m.fresh >= m.rangeSize || !canLoad && m.fresh >= m.rangeSize/4
		if (enough || !canLoad && len(m.loading) == 0 && (m.merging == 0 || len(m.idle) == 0)) && m.cut(r) {
			return nil, nil, true
		}
		if canLoad {
			in = heap.Pop(&m.idle).(*input)
			m.loading = append(m.loading, in)
			into, m.freeSlots = m.freeSlots[len(m.freeSlots)-1], m.freeSlots[:len(m.freeSlots)-1]
			m.queued++
			return in, into, false
		}
		if len(m.idle) == 0 && len(m.loading) == 0 {
			break
		}
		if len(m.loading) == 0 && m.merging == 0 {
			panic("extsort: the merge can neither read nor cut")
		}
		m.changed.Wait()
	}
	return nil, nil, false
}

func (m *merger) canLoad() bool {
	if len(m.idle) == 0 || len(m.freeSlots) == 0 || m.idle[0].long > 0 {
		return false
	}
	if m.queued < len(m.idle)+len(m.loading)+m.readAhead {
		return true
	}
	// The other slots are for the run at the horizon, or blocks that are not due for long could take them all.
	for _, in := range m.loading {
		if in.before(m.idle[0]) {
			return len(m.idle[0].queue) == 0
		}
	}
	return true
}

// load reads the next block of in.
func (m *merger) load(in *input, into *slot, decoder *rawfmt.Decoder) (err error) {
	if in.reader == nil {
		if in.reader, err = m.sorter.openRun(in.run, m.slotSize); err != nil {
			return err
		}
	}
	size, err := in.reader.peek(in.lastKey)
	ended := err == io.EOF // an error that wraps it is a failure
	if ended {
		m.closeInput(in)
	} else {
		if err == nil {
			err = m.provide(into, size)
		}
		if err == nil {
			err = in.reader.load(decoder, &into.Block)
		}
		if err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loaded(in, into, ended)
	m.changed.Broadcast()
	return nil
}

// provide gives a slot the memory for a block. A long row may have to wait for others to leave.
func (m *merger) provide(into *slot, size int) (err error) {
	if size <= m.slotSize {
		into.SetBuffer(into.memory)
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for {
		if into.own, err = m.sorter.arena.Alloc("long rows", size); err == nil {
			into.SetBuffer(into.own)
			return nil
		}
		if err := m.queue.Err(); err != nil {
			return err
		}
		if m.merging == 0 {
			return noRoomFor(size)
		}
		m.changed.Wait()
	}
}

func (m *merger) loaded(in *input, block *slot, ended bool) {
	for i, other := range m.loading {
		if other == in {
			m.loading = append(m.loading[:i], m.loading[i+1:]...)
			break
		}
	}
	if block.users = 1; ended {
		m.queued--
		m.unuse(block)
		return
	}
	if block.own != nil {
		in.long++
	}
	in.queue = append(in.queue, block)
	in.lastKey = in.end().key()
	in.front = swar.Load(in.lastKey)
	m.fresh += block.Size(0, block.Len())
	heap.Push(&m.idle, in)
}

func (m *merger) unuse(s *slot) {
	if s.users--; s.users == 0 {
		if s.own != nil {
			m.sorter.arena.Free(s.own)
			s.own = nil
		}
		m.freeSlots = append(m.freeSlots, s)
	}
}

// deliver merges a range that was cut, and passes it on.
func (m *merger) deliver(r *Range) error {
	r.merge()
	config := &m.sorter.config
	if config.Unique {
		r.dropRepeats()
	}
	var err error
	if config.Limit > 0 {
		if err = r.Wait(); err == nil {
			r.order = r.order[:min(int64(r.Len()), m.remaining)]
			m.remaining -= int64(r.Len())
		}
	}
	if err == nil && r.Len() > 0 {
		err = m.consume(r)
	}
	if err == nil && config.Limit > 0 && m.remaining == 0 {
		err = errEnough
	}
	r.turn.Done(err)
	if m.visible {
		m.sorter.report(Event{Kind: MergeAdvanced, RawBytes: int64(r.size)})
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range r.pieces {
		m.unuse(p.slot)
	}
	if r.previous.slot != nil {
		m.unuse(r.previous.slot)
	}
	m.merging--
	m.changed.Broadcast()
	return m.queue.Err()
}
