package join

import (
	"cmp"
	"errors"
	"sort"

	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// mergeJoin reads both inputs at once, under --sorted.
func (op *operator) mergeJoin() error {
	var total int64
	if rows, lookup := op.rows.in.Size(), op.lookup.in.Size(); rows > 0 && lookup > 0 {
		total = rows + lookup
	}
	if err := op.job.Enter(joinPhase, total); err != nil {
		return err
	}
	grant := op.job.Grant(joinPhase, matchStage)
	writers, err := op.outputs.newWriters(grant)
	if err != nil {
		return err
	}

	// Up to half of the pool is for the small indexes, and the rest for the large one.
	pool, count := op.pool(joinPhase), int64(grant.Workers+1)
	size := min(pool/2/count, mostWindow)
	g := op.newGraceJoin(joinPhase, pool-count*size)
	large, largeErr := g.NewIndex(op.options.indexLimit)
	small, smallErr := grant.Scope.Alloc("windows", int(count)*index.Fit(size, op.options.indexLimit))
	if err := cmp.Or(largeErr, smallErr); err != nil {
		return err
	}
	queue := newWindowQueue(small, int(count), large, g, op.job.Env.RunLimit)
	queue.typed = op.rows.isTyped
	spooled, kept := op.newRowSpool(g), op.newLeftovers()
	if kept != nil {
		if err := kept.hold(op.job.Grant(joinPhase, leftoverStage)); err != nil {
			return err
		}
		queue.keep = kept.writer.Put
	}

	var rowsErr error
	err = new(turn.Queue).Run(2, func(side int) error {
		if side == 0 {
			return op.loadWindows(queue)
		}
		rowsErr = op.mergeRows(queue, writers, spooled)
		return nil
	})
	if err != nil {
		return err
	}
	grant.Scope.Free(small)
	if !g.Started() {
		g.Close()
	}
	return op.writeRest(spooled, kept, writers, op.finishRows(rowsErr))
}

// errPanicked stops the workers of one input, which would otherwise wait forever for those of the other.
var errPanicked = errors.New("a worker has panicked")

func (op *operator) loadWindows(queue *windowQueue) error {
	err := errPanicked
	defer func() { queue.end(err) }()
	if err = op.loadLookup(joinPhase, queue, queue.grace); err == nil && queue.grace.Started() {
		err = queue.grace.EndLookup()
	}
	return err
}

// mergeRows joins ROWS with the windows. It lets the lookup be read to its end, since an error there goes first.
func (op *operator) mergeRows(queue *windowQueue, writers []*writer, spooled *rowSpool) error {
	stop := errPanicked
	defer func() { queue.abandon(stop) }()
	var mergers []*merger
	for i, reader := range op.newProbeReaders(queue.grace.Workers()) {
		mergers = append(mergers, &merger{worker: i, reader: reader, out: writers[i], queue: queue, spooled: spooled})
	}
	err := queue.awaitFirst()
	if err == nil {
		err = op.rows.in.Each(func(worker int, c *source.Chunk) error { return mergers[worker].joinChunk(c) })
	}
	if err == nil && op.Full {
		err = queue.retireAll()
	}
	stop = nil
	if op.isFatal(err) {
		stop = err
	}
	return err
}

// A merger joins one worker's chunks of ROWS, each row with the window that covers its key.
type merger struct {
	worker  int
	reader  *probeReader
	out     *writer
	queue   *windowQueue
	spooled *rowSpool
	window  *window // the last that the chunk has needed, or nil
}

func (m *merger) joinChunk(c *source.Chunk) error {
	m.out.begin(c)
	err := m.out.end(m.reader.each(c, m.join))
	last := m.window
	m.releaseWindow()

	// The check of the order needs the turn now in any case.
	if earlier := c.Wait(); earlier != nil {
		return earlier
	}
	if last != nil && last.spilled() || m.spooled.hasChunks() {
		err = cmp.Or(m.spooled.endChunk(m.worker, c), err)
	}
	if err != nil || last == nil {
		return err
	}
	return m.queue.retireBefore(last)
}

func (m *merger) join(p probes) (err error) {
	for p.from < p.to {
		if m.window == nil || !m.window.covers(p.keys[p.from]) {
			m.releaseWindow()
			if m.window, err = m.queue.acquire(p.keys[p.from], p.chunk); err != nil {
				return err
			}
		}
		if m.window.spilled() {
			return m.spooled.add(m.worker, p)
		}
		covered := p
		covered.to = p.from + sort.Search(p.to-p.from, func(i int) bool { return !m.window.covers(p.keys[p.from+i]) })
		if err := m.out.join(m.window.built(), covered); err != nil {
			return err
		}
		p.from = covered.to
	}
	return nil
}

func (m *merger) releaseWindow() {
	if m.window != nil {
		m.queue.release(m.window)
		m.window = nil
	}
}
