package mergesort

import "slices"

// A window is the rows between two horizons, divided into ranges. Its blocks do not change while workers
// merge those, so they search them without the merger's lock.
type window struct {
	partition
	slots           []*slot // that it holds: those of its spans, and that of the row before it
	taken, finished int     // ranges
	// splitter is lent to the window from its cut until it is divided.
	splitter *splitter
}

// A windowCutter cuts windows off what a merge has read, and hands out their ranges. It needs the merger's lock.
type windowCutter struct {
	fresh      int       // bytes that the next cut may find
	pending    []*window // those with ranges that nobody has taken, in order
	unfinished int       // windows
	spare      []*window
	splitters  []*splitter // that are not lent

	// The last row of the last window, and the slot that it lies in.
	last     *bound
	lastSlot *slot

	// The rows that are read and in no window, during a cut.
	queued      []span
	queuedSlots []*slot
	queuedSize  int // of their whole blocks
	stride      int // about how many rows of each the last window took
}

// splittersPerMerge is how many windows may be divided at once. Dividing is about a fiftieth of a merge's work.
func splittersPerMerge(workers int) int { return 1 + workers/16 }

// canCut reports whether there is a splitter for another window.
func (c *windowCutter) canCut() bool { return len(c.splitters) > 0 }

// cut returns a window of the rows up to the horizon, or nil if there are none. The caller divides it, and then calls divided.
func (c *windowCutter) cut(inputs *inputSet, plan mergePlan) *window {
	lagging := inputs.horizon()
	if lagging != nil && len(lagging.queue) == 0 {
		return nil
	}
	last := c.listQueued(inputs, lagging)
	if len(c.queued) == 0 {
		return nil
	}
	w := c.newWindow()
	last, short := c.limit(w, last, plan)
	w.spans = cutFront(w.spans[:0], c.queued, last, max(c.stride, 1))
	c.hold(w, last, inputs)
	c.fresh = 0
	if short {
		c.fresh = total(c.queued, span.size)
	}
	c.stride = 1 + total(w.spans, span.rows)/len(c.queued)
	c.pending = append(c.pending, w)
	c.unfinished++
	return w
}

// limit returns where a window ends: at the horizon, or short of it if that would give it too many ranges.
func (c *windowCutter) limit(w *window, horizon *bound, plan mergePlan) (last *bound, short bool) {
	most := plan.mostRanges() * plan.rangeSize
	if c.queuedSize < most { // which spares nearly every cut the exact sum
		return horizon, false
	}
	size := total(c.queued, span.size)
	if size < most {
		return horizon, false
	}
	windows := min(1+size/(plan.windowRanges*plan.rangeSize), plan.mostRanges())
	w.bounds = w.splitter.split(w.bounds[:0], c.queued, windows, span.size)
	if len(w.bounds) == 0 || horizon != nil && horizon.compare(&w.bounds[0]) <= 0 {
		return horizon, false
	}
	first := w.bounds[0]
	return &first, true
}

// divideIntoRanges needs no lock.
func (w *window) divideIntoRanges(plan mergePlan) {
	ranges := (total(w.spans, span.size) + plan.rangeSize/2) / plan.rangeSize
	w.divide(w.splitter, min(ranges, plan.mostRanges()))
}

func (c *windowCutter) divided(w *window) {
	c.splitters = append(c.splitters, w.splitter)
	w.splitter = nil
}

// listQueued fills c.queued, and returns the last row of the lagging input.
func (c *windowCutter) listQueued(inputs *inputSet, lagging *input) (horizon *bound) {
	c.queued, c.queuedSlots, c.queuedSize = c.queued[:0], c.queuedSlots[:0], 0
	for _, in := range inputs.all {
		for _, s := range in.queue {
			c.queued = append(c.queued, span{&s.Block, s.cut, int32(s.Len())})
			c.queuedSlots = append(c.queuedSlots, s)
			c.queuedSize += s.size
		}
		if in == lagging {
			i := len(c.queued) - 1
			horizon = &bound{key: in.lastKey, span: int32(i), row: c.queued[i].to - 1}
		}
	}
	return horizon
}

func (c *windowCutter) newWindow() *window {
	if len(c.spare) == 0 {
		c.spare = append(c.spare, &window{})
	}
	w := pop(&c.spare)
	w.slots, w.taken, w.finished = w.slots[:0], 0, 0
	w.splitter = pop(&c.splitters)
	return w
}

func pop[T any](stack *[]T) T {
	top := (*stack)[len(*stack)-1]
	*stack = (*stack)[:len(*stack)-1]
	return top
}

// hold gives w the slots that cutFront took rows of, and takes those that it emptied out of the inputs.
func (c *windowCutter) hold(w *window, last *bound, inputs *inputSet) {
	w.previous, w.last = c.last, last
	if c.lastSlot != nil {
		w.slots = append(w.slots, c.lastSlot) // it inherits the cutter's use
	}
	c.last, c.lastSlot = last, nil
	if last != nil {
		c.lastSlot = c.queuedSlots[last.span]
		c.lastSlot.users++
	}
	rest := c.queued
	for _, in := range inputs.all {
		emptied := 0
		for i, s := range in.queue {
			if rest[i].from > s.cut {
				s.cut = rest[i].from
				s.users++
				w.slots = append(w.slots, s)
			}
			if rest[i].rows() == 0 {
				emptied++
			}
		}
		rest = rest[len(in.queue):]
		if emptied > 0 {
			inputs.dequeue(in, emptied)
		}
	}
}

// hasRange reports whether the next range is ready to be taken.
func (c *windowCutter) hasRange() bool { return len(c.pending) > 0 && c.pending[0].splitter == nil }

func (c *windowCutter) takeRange() (w *window, index int) {
	w = c.pending[0]
	w.taken++
	if w.taken == w.parts() {
		c.pending = slices.Delete(c.pending, 0, 1)
	}
	return w, w.taken - 1
}

// finishRange frees the window's slots after its last range.
func (c *windowCutter) finishRange(w *window, inputs *inputSet) {
	w.finished++
	if w.finished < w.parts() {
		return
	}
	for _, s := range w.slots {
		inputs.unuse(s)
	}
	c.unfinished--
	c.spare = append(c.spare, w)
}
