package mergesort

// A window is the rows between two horizons, divided into ranges. Its blocks do not change while workers
// merge those, so they search them without the merger's lock.
type window struct {
	partition
	slots           []*slot // that it holds: those of its spans, and that of the row before it
	taken, finished int     // ranges
}

// A windowCutter cuts windows off what a merge has read, and hands out their ranges. It needs the merger's lock.
type windowCutter struct {
	fresh      int     // bytes that the next cut may find
	open       *window // has ranges that nobody has taken
	unfinished int     // windows
	spare      []*window

	// The last row of the last window, and the slot that it lies in.
	last     *bound
	lastSlot *slot

	// The rows that are read and in no window, during a cut.
	queued      []span
	queuedSlots []*slot
	stride      int // about how many rows of each the last window took
	splitter    splitter
}

// cut opens a window of the rows up to the horizon, if there are any.
func (c *windowCutter) cut(inputs *inputSet, layout mergeLayout) {
	lagging := inputs.horizon()
	if lagging != nil && len(lagging.queue) == 0 {
		return
	}
	last := c.listQueued(inputs, lagging)
	if len(c.queued) == 0 {
		return
	}
	w := c.newWindow()
	queuedSize, mostRanges := total(c.queued, span.size), 2*layout.windowRanges
	if windows := queuedSize / (mostRanges * layout.rangeSize); windows > 0 {
		w.bounds = c.splitter.split(w.bounds[:0], c.queued, min(2*windows+1, mostRanges), span.size)
		if len(w.bounds) > 0 && (last == nil || w.bounds[0].compare(last) < 0) {
			first := w.bounds[0]
			last = &first
		}
	}
	w.spans = cutFront(w.spans[:0], c.queued, last, max(c.stride, 1))
	c.hold(w, last, inputs)

	size := total(w.spans, span.size)
	c.fresh = 0
	if last != nil && (lagging == nil || len(lagging.queue) > 0) { // the window ends short of the horizon
		c.fresh = queuedSize - size
	}
	c.stride = 1 + total(w.spans, span.rows)/len(c.queued)
	w.divide(&c.splitter, min((size+layout.rangeSize/2)/layout.rangeSize, mostRanges))
	c.open = w
	c.unfinished++
}

// listQueued fills c.queued, and returns the last row of the lagging input.
func (c *windowCutter) listQueued(inputs *inputSet, lagging *input) (horizon *bound) {
	c.queued, c.queuedSlots = c.queued[:0], c.queuedSlots[:0]
	for _, in := range inputs.all {
		for _, s := range in.queue {
			c.queued = append(c.queued, span{&s.Block, s.cut, int32(s.Len())})
			c.queuedSlots = append(c.queuedSlots, s)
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
		return &window{}
	}
	w := c.spare[len(c.spare)-1]
	c.spare = c.spare[:len(c.spare)-1]
	w.slots, w.taken, w.finished = w.slots[:0], 0, 0
	return w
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

func (c *windowCutter) takeRange() (w *window, index int) {
	w = c.open
	w.taken++
	if w.taken == w.parts() {
		c.open = nil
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
