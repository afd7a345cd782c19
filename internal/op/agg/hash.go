package agg

import (
	"cmp"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/swar"
)

// Unsorted rows are reduced to states in up to three steps, each of which is skipped while it does not pay:
//
//	rows -> a worker's private table -> the shared tables -> the sort (spill.go)
//
// A private table needs no lock, and catches few or frequent keys. The shared tables hold each key once
// however many workers there are. What does not fit them is sorted, and there a group's states meet.

// A hashStage is what the workers of that phase have in common.
type hashStage struct {
	tableMaker
	job     *results
	shared  *sharedTables // nil where the workers are few
	spill   *spillChoice
	workers []*hashAggregator
}

func (r *results) newHashStage(grant mem.Grant) *hashStage {
	privateShare := usualPrivateShare
	if r.layout.HasValueSets() {
		privateShare = valuePrivateShare
	}
	s := &hashStage{job: r, tableMaker: tableMaker{
		env: r.job.Env.ForStage(grant), memory: r.divideTables(grant, r.leastTable(), privateShare, slab.MaxPartitions),
		layout: r.layout, stateWidth: r.layout.Width(), reserve: r.tableReserve(),
	}}
	s.shared, s.spill = s.newShared(), s.newSpillChoice()
	r.job.OnClose(s.spill.close)
	return s
}

// rowsPerGroup returns how many rows a group must take to repay a large table. Partitions take a narrow state
// for little more than the table's cache misses, so it needs more.
func (s *hashStage) rowsPerGroup() int {
	const usualWidth = 16 // twice that of a count
	if !s.spill.possible || s.layout.HasValueSets() {
		return usualRowsPerGroup
	}
	return usualRowsPerGroup * max(usualWidth/max(s.stateWidth, slab.SizeOf[uint64]()), 1)
}

// longestRecord returns the most that a key and its record have taken in the sort.
func (s *hashStage) longestRecord() (longest int) {
	for _, a := range s.workers {
		longest = max(longest, a.writer.longest)
	}
	return longest
}

// A hashAggregator is one worker's part in the stage.
type hashAggregator struct {
	stage  *hashStage
	intake intake
	batch  stateBatch
	chunk  *source.Chunk
	writer *stateWriter
	groups [slab.MaxStep]uint32

	private       stateTable // made at the first batch
	privateBypass hashBypass
	fewKeys       fewKeysWatch
	codes         codeCache // of its groups
	privateRows   int       // since it was empty
	manyGroups    bool      // it has had more than fewGroups
	staging       bool      // it only collects rows for the shared tables, and has no index

	scatter      *scatter // nil without shared tables
	sharedBypass hashBypass

	// Rows that go past all tables become states here, a step at a time.
	loose       *slab.Slab
	looseStates *state.Store
	looseKeys   [slab.MaxStep][]byte
	longRows    state.LongRowEncoder
}

func (s *hashStage) newAggregator(builder *mergesort.Builder) (pipeline.Aggregator, error) {
	layout := s.job.layout
	loose, err := slab.New(s.env.Memory, "groups", s.job.looseSize(), layout.Width())
	if err != nil {
		return nil, err
	}
	a := &hashAggregator{stage: s, writer: s.newStateWriter(builder), loose: loose, looseStates: layout.NewStore(loose, 0, loose)}
	a.batch.Wait = func() error { return a.chunk.Wait() }
	a.longRows = state.LongRowEncoder{Store: a.looseStates, Buffer: &a.writer.buffer, Stored: s.job.keepsRuns()}
	if s.shared != nil {
		a.scatter = s.shared.newScatter(len(s.workers), a.writer)
	}
	s.workers = append(s.workers, a)
	return a, nil
}

// prepare fills the worker's batch, and takes the turn if it is long.
func (a *hashAggregator) prepare(c *source.Chunk, from *source.Batch) error {
	a.chunk = c
	a.batch.Long = pipeline.IsLong(from)
	if err := a.intake.prepare(a.stage.job, from, &a.batch); err != nil || !a.batch.Long {
		return err
	}
	return c.Wait()
}

// Add implements pipeline.Aggregator.
func (a *hashAggregator) Add(c *source.Chunk, from *source.Batch) error {
	if err := a.prepare(c, from); err != nil {
		return err
	}
	b := &a.batch
	switch {
	case b.Rows.stored != nil: // each file has combined its states already
		return a.addLoose(b)
	case b.Long:
		return a.addLong(from)
	case a.private.Table == nil:
		if err := a.makePrivateTable(from); err != nil {
			return err
		}
	}
	if err := a.sampleKeys(from); err != nil {
		return err
	}
	a.privateBypass.hasty = a.scatter != nil && int(a.scatter.groups.Load()) > a.privateBypass.worthwhile
	a.sharedBypass.hasty = a.stage.spill.partitioned.Load()
	skipsPrivate := a.privateBypass.skips(len(b.Keys))
	if skipsPrivate && a.fewKeys.sees(a.private.Table, b.Keys) {
		a.privateBypass.stop()
	}
	skipsShared := a.scatter == nil || a.sharedBypass.skips(len(b.Keys))
	if skipsPrivate && skipsShared {
		return a.addLoose(b)
	}
	if a.staging != skipsPrivate {
		if err := a.flush(); err != nil {
			return err
		}
		a.private.Reset(0)
		a.staging = skipsPrivate
	}
	return a.addToPrivate(b, from)
}

// fewGroups cost the merge sort less than the shared tables or a sample would cost in fresh pages.
const fewGroups = 1 << 10

// sampleKeys shows a batch to the choice of how to spill, once the groups are many.
func (a *hashAggregator) sampleKeys(from *source.Batch) error {
	a.manyGroups = a.manyGroups || a.private.Len() > fewGroups
	if !a.manyGroups || a.stage.spill.sampled.Load() {
		return nil
	}
	keys, err := a.writer.sortKeys(append(a.looseKeys[:0], a.batch.Keys...))
	if err != nil {
		return err
	}
	return a.stage.spill.observe(keys, expectedRows(a.stage.job.in, from))
}

func (a *hashAggregator) makePrivateTable(first *source.Batch) (err error) {
	s, in := a.stage, a.stage.job.in
	s.chooseKeyWidth(a.batch.Keys)
	if a.private, err = s.newPrivate(); err != nil {
		return err
	}
	a.privateBypass.worthwhile = min(worthwhileGroups(in, first, s.env.Workers, s.rowsPerGroup()), a.private.Capacity())
	a.sharedBypass.worthwhile = min(worthwhileGroups(in, first, 1, s.rowsPerGroup()), s.capacity())
	return nil
}

func (a *hashAggregator) addToPrivate(b *stateBatch, from *source.Batch) error {
	dictionary, codes := from.Codes()
	if !a.stage.job.keyed { // the first key is an operation's
		codes = nil
	}
	table := a.private
	step := min(table.Step(), b.Rows.values.Step())
	for at := 0; at < len(b.Keys); at += step {
		keys := b.Keys[at:min(at+step, len(b.Keys))]
		groups, before := a.groups[:len(keys)], table.Len()
		if a.staging {
			table.Append(keys, groups)
		} else {
			if codes == nil {
				table.Lookup(keys, groups)
			} else if !a.codes.find(dictionary, codes[at:], groups) {
				table.Lookup(keys, groups)
				a.codes.learn(dictionary, codes[at:], groups)
			}
			a.privateBypass.observeStep(groups, before, table.Len())
		}
		table.states.Add(b.Rows.values, at, groups)
		a.privateRows += len(keys)
		if !table.Full() && !(a.staging && a.scatter.fillsRound(table)) {
			continue
		}
		// Staging is cheaper than a table that does not halve its rows, and then no key is frequent enough to crowd one lock.
		if a.scatter != nil && !a.staging && a.privateRows < 2*table.Len() {
			a.privateBypass.start()
		}
		if err := a.flush(); err != nil {
			return err
		}
	}
	return nil
}

// Share implements pipeline.Aggregator.
func (a *hashAggregator) Share() error {
	if _, err := a.stage.spill.choose(true); err != nil { // what is left at the end is too little for partitions
		return err
	}
	table := a.private
	switch {
	case table.Table == nil:
		return nil
	case table.Len() > fewGroups:
		return a.flush()
	}
	a.codes.forget()
	defer table.Reset(0)
	return cmp.Or(table.Err(), a.writer.writeTable(table))
}

// flush empties the private table into the next step that pays.
func (a *hashAggregator) flush() (err error) {
	table := a.private
	if err := table.Err(); err != nil {
		return err
	}
	if a.scatter == nil || a.sharedBypass.skips(0) {
		err = a.writer.writeTable(table)
	} else {
		if !a.staging {
			table.DropIndex()
		}
		err = a.scatter.run(table, &a.sharedBypass)
	}
	table.states.LearnSizes()
	a.privateRows = 0
	a.codes.forget()
	if a.staging {
		table.Slab.Reset()
	} else {
		table.Reset(table.Len())
	}
	return err
}

// Drain implements pipeline.Aggregator.
func (a *hashAggregator) Drain() error {
	if a.scatter != nil {
		if err := a.scatter.drain(); err != nil {
			return err
		}
	}
	return a.writer.out.flush()
}

// addLoose gives the sort a state for each row, or for each stretch of rows with one key.
func (a *hashAggregator) addLoose(b *stateBatch) error {
	step := b.Rows.step(a.loose)
	for at := 0; at < len(b.Keys); at += step {
		keys := b.Keys[at:min(at+step, len(b.Keys))]
		if b.Rows.stored == nil && !startsWithRepeats(keys) {
			if written, err := a.writer.writeRows(a.looseStates, b.Rows.values, at, keys); err != nil {
				return err
			} else if written {
				continue
			}
		}
		groups, last := a.groups[:len(keys)], 0
		a.looseKeys[0], groups[0] = keys[0], 0
		for i := 1; i < len(keys); i++ {
			last += swar.Differ(keys[i-1], keys[i])
			a.looseKeys[last], groups[i] = keys[i], uint32(last)
		}
		if err := a.writeLoose(b, at, groups, a.looseKeys[:last+1]); err != nil {
			return err
		}
	}
	return nil
}

// startsWithRepeats reports whether one of the first few keys is the same as the one before it.
func startsWithRepeats(keys [][]byte) bool {
	const few = 16
	for i := 1; i < min(len(keys), few); i++ {
		if swar.Differ(keys[i-1], keys[i]) == 0 {
			return true
		}
	}
	return false
}

func (a *hashAggregator) writeLoose(b *stateBatch, from int, groups []uint32, keys [][]byte) (err error) {
	a.loose.Extend(len(keys))
	defer a.loose.Reset()
	if b.Rows.stored != nil {
		err = mergeStored(a.looseStates, b, from, groups)
	} else {
		a.looseStates.Add(b.Rows.values, from, groups)
		keys, err = a.writer.sortKeys(keys)
	}
	if err := cmp.Or(err, a.loose.Err()); err != nil {
		return err
	}
	return a.writer.write(a.looseStates, 0, keys)
}

// addLong gives the sort a state for each row of a batch that has a long one. The caller holds the turn.
func (a *hashAggregator) addLong(from *source.Batch) error {
	b := &a.batch
	defer a.writer.release()
	for row := range b.Keys {
		a.looseKeys[0] = b.Keys[row]
		keys, err := a.writer.sortKeys(a.looseKeys[:1])
		if err != nil {
			return from.Errorf(row, "%w", err)
		}
		err = a.longRows.Encode(b.Rows.values, row, func(record []byte) error { return a.writer.add(keys[0], record) })
		if err != nil {
			return err
		}
	}
	return nil
}
