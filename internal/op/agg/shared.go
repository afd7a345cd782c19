package agg

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/format/text"
)

// sharedTables are hash tables that all workers add to. Each has the keys of one partition, and a lock.
// A worker brings a few thousand states at once, sorted by partition, so it takes a lock for dozens of them.
type sharedTables struct {
	stage       *hashStage
	partitioner *slab.Partitioner
	partitions  []partition
	memory      func() ([]byte, error) // of all tables, so that it is large enough for huge pages
	groups      atomic.Int64           // in all tables
	spilling    atomic.Int32           // tables that are being written to the sort
}

type partition struct {
	mu    sync.Mutex // striped: one of about as many as there are workers
	table stateTable // made at its first key
	_     [64]byte   // keeps the next lock off this cache line
}

func newSharedTables(s *hashStage) *sharedTables {
	n := s.memory.partitions
	t := &sharedTables{stage: s, partitioner: slab.NewPartitioner(n), partitions: make([]partition, n)}
	t.memory = sync.OnceValues(func() ([]byte, error) { return s.env.Memory.Alloc(tablePurpose, n*s.memory.shared) })
	return t
}

// capacity returns about the most groups that the tables hold.
func (t *sharedTables) capacity() int {
	return len(t.partitions) * t.stage.shape().Capacity(t.stage.memory.shared)
}

func (t *sharedTables) newTable(partition uint8) (stateTable, error) {
	all, err := t.memory()
	if err != nil {
		return stateTable{}, err
	}
	s, size := t.stage, t.stage.memory.shared
	return s.withStates(slab.TableIn(all[int(partition)*size:][:size], s.env.Memory, tablePurpose, s.shape())), nil
}

const (
	// A round sorts so many records by partition: over a hundred for each of 64.
	scatterRecords = 8 << 10
	// Rows that are staged for a round are read in no order, so they should stay in the second-level cache.
	stagedBytes = 384 << 10
	// direct is the partition of a group that is too large for a step, and gains nothing from being shared.
	direct = slab.MaxPartitions
)

// fillsRound reports whether a table that stages rows should not take another step.
func (t *sharedTables) fillsRound(staged stateTable) bool {
	// Half a step for each partition repays its lock, and less stays in a nearer cache.
	most := min(max(len(t.partitions), 16)*slab.MaxStep/2, scatterRecords)
	return staged.Len()+staged.Step() > most || staged.Used() > stagedBytes
}

// A scatter is one worker's means of moving states into the shared tables.
type scatter struct {
	*sharedTables
	worker int
	writer *stateWriter

	// These describe the records of one round, which start at first.
	from       stateTable
	first      int
	fixed      bool // none holds anything outside its record
	sizes      [scatterRecords]uint32
	assigned   [scatterRecords]uint8
	byPart     [scatterRecords]uint32
	starts     [slab.MaxPartitions + 2]int // in byPart
	waiting    []uint8                     // partitions that have not had their records
	added      int                         // keys that were new to their tables
	stepGroups [slab.MaxStep]uint32
}

func (t *sharedTables) newScatter(worker int, writer *stateWriter) *scatter {
	return &scatter{sharedTables: t, worker: worker, writer: writer}
}

// run adds all states of a private table to the shared ones, and tells bypass how that went.
func (s *scatter) run(from stateTable, bypass *hashBypass) error {
	s.from, s.fixed = from, from.OnlyRecords()
	for s.first = 0; s.first < from.Len(); s.first += scatterRecords {
		n := min(scatterRecords, from.Len()-s.first)
		s.added = 0
		s.sortByPartition(n)
		for _, record := range s.recordsOf(direct) {
			if err := s.writer.writeGroups(from, int(record), int(record)+1); err != nil {
				return err
			}
		}
		if err := s.visitPartitions(); err != nil {
			return err
		}
		bypass.observe(n, s.added, int(s.groups.Add(int64(s.added))))
	}
	return nil
}

func (s *scatter) recordsOf(partition uint8) []uint32 {
	return s.byPart[s.starts[partition]:s.starts[int(partition)+1]]
}

// sortByPartition is a counting sort of the round's n records.
func (s *scatter) sortByPartition(n int) {
	assigned := s.assigned[:n]
	s.partitioner.Assign(s.from.Table, s.first, assigned)
	if !s.fixed {
		sizes := s.sizes[:n]
		for i := range sizes {
			sizes[i] = uint32(len(s.from.Key(uint32(s.first + i))))
		}
		s.from.states.AddSizes(uint32(s.first), sizes)
		for i, size := range sizes {
			if size > text.BatchBytes {
				assigned[i] = direct
			}
		}
	}
	var next [slab.MaxPartitions + 1]int
	for _, p := range assigned {
		next[p]++
	}
	for p, count := range next {
		next[p] = s.starts[p]
		s.starts[p+1] = s.starts[p] + count
	}
	for i, p := range assigned {
		s.byPart[next[p]] = uint32(s.first + i)
		next[p]++
	}
}

// visitPartitions gives each table its records. It passes over those that are locked, and waits only when no other is left.
func (s *scatter) visitPartitions() error {
	s.waiting = s.waiting[:0]
	for i := range s.partitions {
		if p := uint8((s.worker + i) % len(s.partitions)); len(s.recordsOf(p)) > 0 {
			s.waiting = append(s.waiting, p)
		}
	}
	for len(s.waiting) > 0 {
		before, locked := len(s.waiting), s.waiting[:0]
		for _, p := range s.waiting {
			if !s.partitions[p].mu.TryLock() {
				locked = append(locked, p)
			} else if err := s.absorbAndUnlock(p); err != nil {
				return err
			}
		}
		s.waiting = locked
		if len(locked) < before {
			continue
		}
		if err := s.helpSpill(); err != nil {
			return err
		}
		last := locked[len(locked)-1]
		s.waiting = locked[:len(locked)-1]
		s.partitions[last].mu.Lock()
		if err := s.absorbAndUnlock(last); err != nil {
			return err
		}
	}
	return nil
}

func (s *scatter) absorbAndUnlock(number uint8) (err error) {
	p := &s.partitions[number]
	defer p.mu.Unlock()
	if p.table.Table == nil {
		if p.table, err = s.newTable(number); err != nil {
			return err
		}
	}
	for records := s.recordsOf(number); len(records) > 0; {
		step := records[:s.stepLength(records, p.table.Step())]
		records = records[len(step):]
		groups, before := s.stepGroups[:len(step)], p.table.Len()
		p.table.LookupFrom(s.from.Table, step, groups)
		p.table.states.Absorb(groups, s.from.states, step)
		s.added += p.table.Len() - before
		if p.table.Full() {
			if err := s.spill(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// stepLength returns how many of some records bring no more bytes than a batch of rows.
func (s *scatter) stepLength(records []uint32, most int) int {
	records = records[:min(len(records), most)]
	if s.fixed {
		return len(records)
	}
	var size uint32
	for i, record := range records {
		size += s.sizes[int(record)-s.first]
		if size > text.BatchBytes {
			return i
		}
	}
	return len(records)
}

// spill empties a locked table into the sort.
func (s *scatter) spill(p *partition) error {
	s.spilling.Add(1)
	defer s.spilling.Add(-1)
	n := p.table.Len()
	err := cmp.Or(p.table.Err(), s.writer.writeTable(p.table))
	p.table.Reset(n)
	s.groups.Add(int64(-n))
	return err
}

// helpSpill is for a worker that would wait. Every round needs every table, so one spill holds up all workers.
// But tables fill at about the same rate, so those who wait can spill the others that are nearly due.
func (s *scatter) helpSpill() error {
	for i := 0; i < len(s.partitions) && s.spilling.Load() > 0; i++ {
		p := &s.partitions[(s.worker+i)%len(s.partitions)]
		if !p.mu.TryLock() {
			continue
		}
		var err error
		if p.table.Table != nil && p.table.NearlyFull() {
			err = s.spill(p)
		}
		p.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// drain empties the worker's own partition into the sort, while no worker adds to the tables.
func (s *scatter) drain() error {
	if s.worker >= len(s.partitions) || s.partitions[s.worker].table.Table == nil {
		return nil
	}
	return s.spill(&s.partitions[s.worker])
}
