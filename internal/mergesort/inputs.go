package mergesort

import (
	"bytes"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/swar"
)

// An inputSet reads the runs of a merge into slots. All but load needs the merger's lock.
//
// The horizon is the smallest of the last keys read from the runs: no row still unread comes before it. The next
// block is read from the run that holds the horizon back (forecasting, in Knuth's 5.4.6).
type inputSet struct {
	sorter  *Sorter
	all     []*input
	idle    inputHeap // inputs that have more blocks and are not being read
	loading []*input

	longRows  *mem.Scope
	freeSlots []*slot
	slotSize  int
	queued    int // slots in the inputs' queues or on their way there
	readAhead int // how many more of those than inputs there may be
}

// An input is a run being merged.
type input struct {
	run    *run
	index  int
	reader blockReader
	queue  []*slot
	long   int // blocks in queue that have memory of their own
	// waitsFor is the size of a long row that was found but had no room, or 0.
	waitsFor int
	// lastKey is that of the last row read, and front its first bytes. It lasts until the next block is read: if it
	// leaves the queue it was the horizon, and stays as the end of the last window, since no other can follow.
	lastKey []byte
	front   [2]uint64
}

// A slot holds a decoded block while an input or a window needs it.
type slot struct {
	rawfile.Block
	memory []byte
	own    []byte // for a long row, in place of memory
	size   int    // of its rows
	cut    int32  // rows that are in windows
	users  int32
}

// before reports whether in holds the horizon further back than other does.
func (in *input) before(other *input) bool {
	if len(in.queue) == 0 || len(other.queue) == 0 {
		return len(other.queue) > 0 || len(in.queue) == 0 && in.index < other.index
	}
	for i, word := range in.front {
		if word != other.front[i] {
			return word < other.front[i]
		}
	}
	order := bytes.Compare(in.lastKey, other.lastKey)
	return order < 0 || order == 0 && in.index < other.index
}

type inputHeap []*input

func (h inputHeap) Len() int           { return len(h) }
func (h inputHeap) Less(i, j int) bool { return h[i].before(h[j]) }
func (h inputHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *inputHeap) Push(in any)       { *h = append(*h, in.(*input)) }
func (h *inputHeap) Pop() any          { return pop((*[]*input)(h)) }

func (set *inputSet) open(s *Sorter, runs []*run) {
	set.sorter = s
	for i, r := range runs {
		set.all = append(set.all, &input{run: r, index: i})
	}
	set.idle = slices.Clone(set.all)
}

func (set *inputSet) makeSlots(count, size int, memory []byte) {
	slots := make([]slot, count)
	set.slotSize = size
	set.readAhead = (count - len(set.all)) / 2 // never the last slot, which the run at the horizon may need
	for i := range slots {
		slots[i].memory = take(&memory, size)
		set.freeSlots = append(set.freeSlots, &slots[i])
	}
	slices.Reverse(set.freeSlots) // the last is handed out first: fill from the front, so that few pages are touched
}

func (set *inputSet) close() {
	for _, in := range set.all {
		set.closeInput(in)
	}
}

func (set *inputSet) closeInput(in *input) {
	if in.reader != nil {
		in.reader.close()
		in.reader = nil
	}
	set.sorter.discard(in.run)
}

// exhausted reports whether all blocks have been read.
func (set *inputSet) exhausted() bool { return len(set.idle) == 0 && len(set.loading) == 0 }

// horizon returns the input that lags, or nil if all are read to their end.
func (set *inputSet) horizon() (lagging *input) {
	if len(set.idle) > 0 {
		lagging = set.idle[0]
	}
	for _, in := range set.loading {
		if lagging == nil || in.before(lagging) {
			lagging = in
		}
	}
	return lagging
}

func (set *inputSet) canLoad() bool {
	if len(set.idle) == 0 || len(set.freeSlots) == 0 {
		return false
	}
	next := set.idle[0]
	if next.long > 0 || next.waitsFor > 0 && set.longRows.Left() < int64(next.waitsFor)+mem.PageSize {
		return false
	}
	// The other slots are for the run at the horizon, or blocks that are not due for long could take them all.
	return set.mayReadAhead() || len(next.queue) == 0 || set.horizon() == next
}

func (set *inputSet) mayReadAhead() bool {
	return len(set.freeSlots) > 0 && set.queued < len(set.idle)+len(set.loading)+set.readAhead
}

// A blockLoad is the reading of an input's next blocks.
type blockLoad struct {
	input         *input
	slots         [4]*slot // more would save few visits to the lock
	taken, filled int      // slots
	ended         bool     // the input had no more
}

// startLoad takes several slots where every input has that many to read ahead in, since many workers meet at the lock for each load.
func (set *inputSet) startLoad() blockLoad {
	l := blockLoad{input: heap.Pop(&set.idle).(*input)}
	set.loading = append(set.loading, l.input)
	most := min(set.readAhead/len(set.all)/2, len(l.slots))
	if r := l.input.run; r.sorted != nil || r.largest > int64(set.slotSize) { // it may have long rows, which come one at a time
		most = 1
	}
	for l.taken == 0 || l.taken < most && set.mayReadAhead() {
		l.slots[l.taken] = pop(&set.freeSlots)
		l.taken++
		set.queued++
	}
	return l
}

// load fills the slots, until the input ends or has to wait.
func (set *inputSet) load(l *blockLoad, decoder *rawfile.Decoder) (err error) {
	for ; l.filled < l.taken; l.filled++ {
		l.ended, err = set.loadBlock(l.input, l.slots[l.filled], decoder)
		if err != nil || l.ended || l.input.waitsFor > 0 {
			break
		}
	}
	return err
}

// loadBlock reads the next block of in, or finds that it has ended, or sets in.waitsFor.
func (set *inputSet) loadBlock(in *input, into *slot, decoder *rawfile.Decoder) (ended bool, err error) {
	if in.reader == nil {
		if in.reader, err = set.sorter.openRun(in.run, set.slotSize); err != nil {
			return false, err
		}
	}
	size := in.waitsFor
	if size == 0 {
		size, err = in.reader.peek(in.lastKey)
	}
	if err == io.EOF { // an error that wraps it is a failure
		set.closeInput(in)
		return true, nil
	} else if err != nil {
		return false, err
	}
	in.waitsFor = 0
	into.SetBuffer(into.memory)
	if size > set.slotSize {
		into.own, err = set.longRows.Alloc("long rows", size)
		if errors.Is(err, mem.ErrBudget) {
			in.waitsFor = size
			return false, nil
		} else if err != nil {
			return false, err
		}
		into.SetBuffer(into.own)
	}
	return false, in.reader.load(decoder, &into.Block)
}

// loaded takes note of what load did, and returns the bytes that it added.
func (set *inputSet) loaded(l *blockLoad) (size int) {
	in := l.input
	i := slices.Index(set.loading, in)
	set.loading = slices.Delete(set.loading, i, i+1)
	for i, s := range l.slots[:l.taken] {
		s.users, s.cut = 1, 0
		if i >= l.filled {
			set.queued--
			set.unuse(s)
			continue
		}
		if s.own != nil {
			in.long++
		}
		in.queue = append(in.queue, s)
		in.lastKey = s.Key(s.Len() - 1)
		in.front = [2]uint64{swar.Load(in.lastKey), swar.Load(in.lastKey[min(8, len(in.lastKey)):])}
		s.size = s.Size(0, s.Len())
		size += s.size
	}
	if !l.ended {
		heap.Push(&set.idle, in)
	}
	return size
}

// dequeue removes the first count slots of in, whose rows are all in windows.
func (set *inputSet) dequeue(in *input, count int) {
	for _, s := range in.queue[:count] {
		if s.own != nil {
			in.long--
		}
		set.unuse(s)
	}
	in.queue = slices.Delete(in.queue, 0, count)
	set.queued -= count
}

func (set *inputSet) unuse(s *slot) {
	s.users--
	if s.users > 0 {
		return
	}
	if s.own != nil {
		set.longRows.Free(s.own)
		s.own = nil
	}
	set.freeSlots = append(set.freeSlots, s)
}

var errNoRoom = errors.New("too many long rows meet in the merge")

// stuck returns why a merge with nothing under way can neither read nor cut.
func (set *inputSet) stuck() error {
	size := set.idle[0].waitsFor
	if size == 0 {
		panic("extsort: the merge can neither read nor cut")
	}
	return fmt.Errorf("%w: %w, one of them of %s", mem.ErrBudget, errNoRoom, mem.FormatSize(int64(size)))
}
