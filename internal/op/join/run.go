package join

import (
	"cmp"
	"errors"
	"slices"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/spool"
	"github.com/xsort/xsort/internal/turn"
)

// hashJoin reads the lookup, and then ROWS.
func (op *operator) hashJoin() error {
	lookup := op.lookup.in
	if err := op.job.Enter(lookupPhase, lookup.Size()); err != nil {
		return err
	}
	grant := op.job.Grant(lookupPhase, matchStage)
	buf, err := grant.Scope.Alloc("index", indexMemory(op.tableMemory(), op.job.Env.RunLimit))
	if err != nil {
		return err
	}
	grace := op.newGraceJoin(grant, op.tableMemory())
	table := &lookupTable{index: newIndex(op.rule, buf), grace: grace, size: lookup.TextSize(), exact: lookup.TextSize() == lookup.Size()}
	if err := op.loadLookup(lookupPhase, table, grace); err != nil {
		return err
	}
	if err := table.finish(grant.Workers); err != nil {
		return err
	}
	if grace.started.Load() {
		return op.spoolRows(grace)
	}
	return op.probeRows(table.index)
}

func (op *operator) newGraceJoin(grant mem.Grant, inherited int64) *graceJoin {
	grace := &graceJoin{env: op.job.Env.ForStage(grant), rule: op.rule, plan: op.gracePlan(inherited)}
	op.job.OnClose(grace.close)
	return grace
}

// loadLookup reads all of the lookup into a store, or into the grace join that takes over from it.
func (op *operator) loadLookup(phase string, store lookupStore, grace *graceJoin) error {
	grant, workers := op.job.Grant(phase, encodeStage), grace.plan.workers
	long, err := grant.Scope.Alloc("long rows", int(op.recordRows()*float64(grant.MaxRow))+mem.PageSize)
	if err != nil {
		return err
	}
	encoders, err := op.newRecordEncoders(workers, grant.MaxRow)
	if err != nil {
		return err
	}
	loaders := make([]loader, workers)
	for i := range loaders {
		pending, err := grant.Scope.Alloc("records", int(min(leastPending+grant.Surplus/int64(workers), mostPending)))
		if err != nil {
			return err
		}
		loaders[i] = loader{recordEncoder: encoders[i], store: store, grace: grace, worker: i, long: long, pending: pending[:0]}
	}
	op.lookup.in.LimitWorkers(workers)
	if err := op.lookup.in.Each(func(worker int, c *source.Chunk) error { return loaders[worker].loadChunk(c) }); err != nil {
		return err
	}
	return op.lookup.in.Finish()
}

func (op *operator) newRecordEncoders(workers, maxRow int) ([]recordEncoder, error) {
	encoders := make([]recordEncoder, workers)
	var keyParts *key.Encoder // only read, so it can be shared
	if op.keyed && !op.lookup.bareKey {
		keyParts = key.NewEncoder(op.lookup.keys, op.lookup.schema.Numbers, maxRow)
	}
	for i := range encoders {
		encoders[i] = recordEncoder{rule: op.rule, maxRow: maxRow, bounds: newBoundEncoder(op.lookup, maxRow), keyParts: keyParts}
	}
	s := op.outputs.shape
	if s == nil {
		return encoders, nil
	}
	projectors, err := newProjectors(workers, maxRow, op.lookup.schema, s.taking, !s.verbatim)
	for i, p := range projectors {
		encoders[i].render = &textRenderer{shape: s, projector: p}
	}
	return encoders, err
}

func (op *operator) newProbeReaders(workers int) []*probeReader {
	op.rows.in.LimitWorkers(workers)
	readers := make([]*probeReader, workers)
	for i := range readers {
		readers[i] = &probeReader{bounds: newBoundEncoder(op.rows, op.job.Plan().MaxRow)}
	}
	return readers
}

func (op *operator) newSpoolers(grace *graceJoin) []*rowSpooler {
	spoolers := make([]*rowSpooler, grace.plan.workers)
	for i := range spoolers {
		spoolers[i] = &rowSpooler{grace: grace, worker: i, keepLines: op.outputs.faultsRows()}
	}
	return spoolers
}

// probeRows joins ROWS with an index of the whole lookup.
func (op *operator) probeRows(x *index) error {
	if err := op.job.Enter(joinPhase, op.rows.in.Size()); err != nil {
		return err
	}
	writers, err := op.outputs.newWriters(op.job.Grant(joinPhase, matchStage))
	if err != nil {
		return err
	}
	readers, matchers := op.newProbeReaders(len(writers)), make([]matcher, len(writers))
	for i, w := range writers {
		matchers[i].writer = w
	}
	err = op.rows.in.Each(func(worker int, c *source.Chunk) error {
		m := &matchers[worker]
		m.begin(c)
		return m.end(readers[worker].each(c, func(p probes) error { return m.join(x, p) }))
	})
	if err = op.finishRows(err); err != nil || !op.full {
		return err
	}
	return writers[0].end(x.eachLeftover(writers[0].writeLeftover))
}

func (op *operator) finishRows(err error) error {
	if err != nil {
		return err
	}
	return op.rows.in.Finish()
}

// spoolRows joins ROWS with a lookup that has been partitioned.
func (op *operator) spoolRows(grace *graceJoin) error {
	if err := op.job.Enter(partitionPhase, op.rows.in.Size()); err != nil {
		return err
	}
	spoolers := op.newSpoolers(grace)
	readers := op.newProbeReaders(len(spoolers))
	err := op.rows.in.Each(func(worker int, c *source.Chunk) error {
		err := readers[worker].each(c, spoolers[worker].add)
		return cmp.Or(spoolers[worker].endChunk(c), err)
	})
	return op.finish(grace, spoolers, nil, op.newLeftovers(), op.finishRows(err))
}

// mergeJoin reads both inputs at once.
func (op *operator) mergeJoin() error {
	rows, lookup := op.rows.in, op.lookup.in
	var total int64
	if rows.Size() > 0 && lookup.Size() > 0 {
		total = rows.Size() + lookup.Size()
	}
	if err := op.job.Enter(joinPhase, total); err != nil {
		return err
	}
	grant := op.job.Grant(joinPhase, matchStage)
	queue, free, err := op.newWindowQueue(grant)
	if err != nil {
		return err
	}
	grace, kept := queue.grace, op.newLeftovers()
	if kept != nil {
		if err := kept.hold(op.job.Grant(joinPhase, leftoverStage)); err != nil {
			return err
		}
		queue.retire = kept.add
	}
	writers, err := op.outputs.newWriters(grant)
	if err != nil {
		return err
	}
	spoolers := op.newSpoolers(grace)

	var lookupErr, rowsErr error
	var both turn.Queue
	_ = both.Run(2, func(side int) error { // it is only there to pass a panic on
		if side == 0 {
			rowsErr = op.mergeRows(queue, writers, spoolers)
		} else {
			lookupErr = op.loadWindows(queue)
		}
		return nil
	})
	if lookupErr != nil {
		return lookupErr
	}
	free()
	return op.finish(grace, spoolers, writers, kept, op.finishRows(rowsErr))
}

// newWindowQueue divides the pool: up to half for small indexes, and the rest for the large one. free gives them back.
func (op *operator) newWindowQueue(grant mem.Grant) (_ *windowQueue, free func(), err error) {
	pool, count := op.pool(joinPhase), int64(grant.Workers+1)
	size := min(pool/2/count, mostWindow)
	pool -= count * size
	size = int64(indexMemory(size, op.options.indexLimit))
	smallMemory, smallErr := grant.Scope.Alloc("windows", int(count*size))
	largeMemory, largeErr := grant.Scope.Alloc("index", indexMemory(pool, op.options.indexLimit))
	if err := cmp.Or(smallErr, largeErr); err != nil {
		return nil, nil, err
	}
	var small []*index
	for buf := range slices.Chunk(smallMemory, int(size)) {
		small = append(small, newIndex(op.rule, buf))
	}
	queue := newWindowQueue(small, newIndex(op.rule, largeMemory), op.newGraceJoin(grant, pool))
	if limit := op.job.Env.RunLimit; limit > 0 { // it makes the windows small, but must not make the join spill
		queue.target = int(min(int64(queue.target), limit))
	}
	return queue, func() {
		grant.Scope.Free(smallMemory)
		if !queue.grace.started.Load() {
			grant.Scope.Free(largeMemory)
		}
	}, nil
}

var errPanicked = errors.New("the other input's workers have panicked")

func (op *operator) loadWindows(queue *windowQueue) error {
	err := errPanicked
	defer func() { queue.end(err) }()
	if err = op.loadLookup(joinPhase, queue, queue.grace); err == nil && queue.grace.started.Load() {
		err = queue.grace.endLookup()
	}
	return err
}

// mergeRows joins ROWS with the windows. It lets the lookup be read to its end, since an error there goes first.
func (op *operator) mergeRows(queue *windowQueue, writers []*writer, spoolers []*rowSpooler) error {
	stop := errPanicked
	defer func() { queue.abandon(stop) }()
	var mergers []*merger
	for i, reader := range op.newProbeReaders(len(spoolers)) {
		mergers = append(mergers, &merger{reader: reader, matcher: &matcher{writer: writers[i]}, spooler: spoolers[i], queue: queue})
	}
	err := queue.awaitFirst()
	if err == nil {
		err = op.rows.in.Each(func(worker int, c *source.Chunk) error { return mergers[worker].joinChunk(c) })
	}
	if err == nil && op.full {
		err = queue.retireAll()
	}
	stop = nil
	if op.isFatal(err) {
		stop = err
	}
	return err
}

// isFatal reports whether an error ends the job at once, without a look for one that would go before it.
func (op *operator) isFatal(err error) bool {
	return err != nil && (lacksResources(err) || op.job.Env.Context.Err() != nil)
}

// finish follows the last row of ROWS, or its error. It writes the rows that were spooled, and then the leftovers.
// If writers is nil, the outputs have not been started.
func (op *operator) finish(grace *graceJoin, spoolers []*rowSpooler, writers []*writer, kept *leftovers, rowsErr error) (err error) {
	spilled := grace.started.Load()
	if rowsErr != nil {
		// An earlier row may still fail when it is written, and that error goes first.
		if !spilled || op.isFatal(rowsErr) || !op.outputs.faultsRows() && !op.outputs.converts {
			return rowsErr
		}
		kept = nil
	}
	if !spilled && kept == nil {
		return nil
	}
	if spilled {
		if err := op.matchSpooled(grace, spoolers, kept); err != nil {
			return err
		}
	}
	if err := op.job.Enter(writePhase, 0); err != nil {
		return err
	}
	grant := op.job.Grant(writePhase, matchStage)
	if writers == nil {
		if writers, err = op.outputs.newWriters(grant); err != nil {
			return err
		}
	} else if rowsErr != nil {
		for _, w := range writers {
			w.discard()
		}
	}
	if spilled {
		err = grace.replay(spoolers, writers, grant.MaxRow)
	}
	if err != nil || kept == nil {
		return cmp.Or(err, rowsErr)
	}
	return writers[0].end(kept.each(grant.Scope, writers[0].writeLeftover))
}

func (op *operator) matchSpooled(grace *graceJoin, spoolers []*rowSpooler, kept *leftovers) error {
	for _, s := range spoolers {
		if err := s.flush(); err != nil {
			return err
		}
	}
	if err := grace.closeWriters(); err != nil {
		return err
	}
	if err := op.job.Enter(matchPhase, 0); err != nil {
		return err
	}
	if kept == nil {
		return grace.match(nil)
	}
	return grace.match(&kept.writer)
}

// leftovers are, under --full, the lookup rows that no row took and that no index holds any more, in lookup order.
type leftovers struct {
	spool  spool.Spool
	writer spool.Writer
	codec  *spool.Codec
	block  []byte
}

// newLeftovers returns nil unless the join is full.
func (op *operator) newLeftovers() *leftovers {
	if !op.full {
		return nil
	}
	l := &leftovers{codec: spool.NewCodec(op.job.Env), block: make([]byte, spool.MaxBlock)}
	l.writer = l.spool.NewWriter(l.codec, l.block)
	op.job.OnClose(l.spool.Close)
	return l
}

// hold keeps as many in memory as the grant allows.
func (l *leftovers) hold(grant mem.Grant) error {
	buf, err := grant.Scope.Alloc("unmatched lookup rows", int(grant.Surplus)+spool.MaxBlock)
	l.spool.Hold(buf)
	return err
}

func (l *leftovers) add(record []byte) error {
	l.writer.Add(nil, record)
	return l.writer.Err()
}

func (l *leftovers) each(scope *mem.Scope, use func(record []byte) error) error {
	if err := l.writer.Flush(); err != nil {
		return err
	}
	long, err := scope.Alloc("long rows", l.spool.Longest())
	if err != nil {
		return err
	}
	r := l.spool.Drain(l.codec, l.block)
	return r.Each(long, use)
}
