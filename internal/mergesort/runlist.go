package mergesort

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync"
)

// A runList puts runs in the order of the input, whichever worker finishes first. It is safe for concurrent use.
//
// A run waits as an interval until everything before it is in finished runs. It then settles: it joins
// the runs that a merge may take, and gets its name in Config.Keep.
type runList struct {
	report func(Event)

	mu      sync.Mutex
	runs    []*run        // settled
	ordered intervalQueue // rows that came with Builder.Begin
	loose   intervalQueue // the others, in the order of their arrival
	arrived int           // loose intervals so far
	cutoff  []byte        // the lowest of the settled runs
	keepErr error
}

// A position is a point in the input. A builder that fills up stores a stretch in several steps.
type position struct {
	stretch int64
	stored  int // steps so far
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.stretch, q.stretch), cmp.Compare(p.stored, q.stored))
}

// An interval is the rows between two positions. At most one of its other fields is set; none is if it has no rows.
type interval struct {
	from, to position
	run      *run
	batch    *sortedBatch
	writing  bool // its batches are on their way into a shared run
}

type intervalQueue struct {
	settled position    // where the runs that have settled end
	waiting []*interval // in order
}

// add takes an interval. Those of rows that came without Builder.Begin are kept in order of arrival.
func (l *runList) add(s *interval) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	q := &l.ordered
	if s.from.stretch == noStretch {
		q = &l.loose
		s.from, s.to = position{stored: l.arrived}, position{stored: l.arrived + 1}
		l.arrived++
	}
	i, repeated := slices.BinarySearchFunc(q.waiting, s.from, func(other *interval, at position) int { return other.from.compare(at) })
	q.waiting = slices.Insert(q.waiting, i, s) // even if it is refused, so that Close finds its run
	if repeated || s.from.compare(q.settled) < 0 || i > 0 && s.from.compare(q.waiting[i-1].to) < 0 {
		return badSequence(s.from.stretch)
	}
	return l.settle(q)
}

func badSequence(at int64) error {
	return fmt.Errorf("extsort: the numbers given to Builder.Begin skip or repeat one, at %d or before", at)
}

// settle moves the finished intervals at the front of q to the runs.
func (l *runList) settle(q *intervalQueue) error {
	for l.keepErr == nil && len(q.waiting) > 0 { // after a run that could not be kept, the numbers of the next would lie
		s := q.waiting[0]
		if s.from != q.settled || s.batch != nil || s.writing {
			break
		}
		q.waiting[0] = nil
		q.waiting, q.settled = q.waiting[1:], s.to
		if s.run != nil {
			l.runs = append(l.runs, s.run)
			l.lowerCutoff(s.run)
			l.keepErr = s.run.publish()
		}
		if s.to.stored == 0 && l.keepErr == nil {
			l.report(Event{Kind: SequenceDone, Sequence: s.to.stretch - 1})
		}
	}
	return l.keepErr
}

func (l *runList) settleAll() error { return cmp.Or(l.settle(&l.ordered), l.settle(&l.loose)) }

func (l *runList) lowerCutoff(r *run) {
	if r.cutoff != nil && (l.cutoff == nil || bytes.Compare(r.cutoff, l.cutoff) < 0) {
		l.cutoff = r.cutoff
	}
	r.cutoff = nil
}

func (l *runList) currentCutoff() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cutoff
}

// append adds a run behind those that have settled.
func (l *runList) append(r *run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs = append(l.runs, r)
}

// settled returns the runs so far. Only replace changes any but the end of the list.
func (l *runList) settled() []*run {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.runs)
}

// all returns the runs, settled or not, in no order.
func (l *runList) all() []*run {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.withWaiting(slices.Clip(l.runs))
}

func (l *runList) withWaiting(runs []*run) []*run {
	for _, q := range []*intervalQueue{&l.ordered, &l.loose} {
		for _, s := range q.waiting {
			if s.run != nil {
				runs = append(runs, s.run)
			}
		}
	}
	return runs
}

// size returns the number of settled runs, and of the others.
func (l *runList) size() (settled, waiting int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.runs), len(l.withWaiting(nil))
}

// replace puts a run in the place of those that it was merged from.
func (l *runList) replace(from, to int, r *run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs = slices.Concat(l.runs[:from], []*run{r}, l.runs[to:]) // others may hold the old list
	l.lowerCutoff(r)
}

// nextStretch returns the number that follows the stretches so far, or an error if they have a gap.
func (l *runList) nextStretch() (int64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := l.ordered.settled
	for _, s := range l.ordered.waiting {
		if s.from != at {
			return 0, badSequence(at.stretch)
		}
		at = s.to
	}
	return at.stretch, nil
}

// clear empties the list, and returns all its runs, settled or not.
func (l *runList) clear() []*run {
	l.mu.Lock()
	defer l.mu.Unlock()
	runs := l.withWaiting(l.runs)
	l.runs, l.ordered.waiting, l.loose.waiting = nil, nil, nil
	return runs
}

// A chain is neighbouring intervals that hold only batches, and so can become one run.
type chain struct {
	queue    *intervalQueue
	from, to int
	size     int64
	blocks   int
}

// full reports whether the chain makes a whole run of the given size.
func (c chain) full(size int64) bool { return c.size >= size || c.blocks >= maxRunBatches }

// bestChain returns the first chain that is full, or else the largest. A worker that is slow with an early
// stretch therefore holds up nobody: at worst it divides one run in two.
func (q *intervalQueue) bestChain(size int64) (best chain) {
	var c chain
	for i, s := range q.waiting {
		if s.run != nil || s.writing {
			continue
		}
		if c.to != i || i == 0 || q.waiting[i-1].to != s.from {
			c = chain{queue: q, from: i}
		}
		c.to = i + 1
		if s.batch != nil {
			c.size += int64(len(s.batch.memory))
			c.blocks += len(s.batch.blocks)
		}
		if c.full(size) {
			return c
		}
		if c.size >= best.size {
			best = c
		}
	}
	return best
}

// takeBatches returns the batches for a shared run of about the given size, and the one interval that now stands for
// them. It returns none if they would make neither a full run nor one of the least size.
func (l *runList) takeBatches(size, least int64) (batches []*sortedBatch, whole *interval) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.ordered.bestChain(size)
	if other := l.loose.bestChain(size); !c.full(size) && other.size > c.size {
		c = other
	}
	if c.size < least && !c.full(size) {
		return nil, nil
	}
	intervals := c.queue.waiting[c.from:c.to]
	for _, s := range intervals {
		if s.batch != nil {
			batches = append(batches, s.batch)
		}
	}
	whole = &interval{from: intervals[0].from, to: intervals[len(intervals)-1].to, writing: true}
	c.queue.waiting = slices.Replace(c.queue.waiting, c.from, c.to, whole)
	return batches, whole
}

// finish gives an interval from takeBatches its run.
func (l *runList) finish(s *interval, r *run) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.run, s.writing = r, false
	return l.settleAll()
}

// unsettled returns the runs that wait, with each batch as a run of its own.
func (l *runList) unsettled() (runs []*run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range slices.Concat(l.ordered.waiting, l.loose.waiting) {
		if s.batch != nil {
			runs = append(runs, s.batch.asRun())
		} else if s.run != nil {
			runs = append(runs, s.run)
		}
	}
	return runs
}

// settleBatches makes each batch a run of its own, for the last merge to read where it lies.
func (l *runList) settleBatches() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range slices.Concat(l.ordered.waiting, l.loose.waiting) {
		if s.batch != nil {
			s.run, s.batch = s.batch.asRun(), nil
		}
	}
	return l.settleAll()
}
