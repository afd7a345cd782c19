package agg

import (
	"cmp"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/format/text"
)

const (
	// perPartition records repay the lock of a table. A round has so many for each, for 32 to 64 partitions.
	perPartition                = slab.MaxStep / 2
	shortestRound, longestRound = 32 * perPartition, 64 * perPartition
	// Staged rows are read in no order. So they had best stay near the first-level cache, and must stay in the second.
	nearBytes, stagedBytes = 64 << 10, 384 << 10
)

// A scatter is one worker's means of moving states into the shared tables.
type scatter struct {
	round
	writer *stateWriter
	most   int // records in a round

	// These describe the records of one round, which start at first.
	from  stateTable
	first int
	fixed bool     // all together hold no more outside their records than one step may bring
	sizes []uint32 // unless they are fixed
	added int      // keys that were new to their tables

	stepGroups [slab.MaxStep]uint32
}

func (t *sharedTables) newScatter(worker int, writer *stateWriter) *scatter {
	most := min(max(len(t.partitions)*perPartition, shortestRound), longestRound)
	return &scatter{round: t.newRound(worker, most), writer: writer, most: most}
}

// fillsRound reports whether a table that stages rows should not take another step.
func (s *scatter) fillsRound(staged stateTable) bool {
	enough := staged.Used() >= nearBytes && staged.Len() >= len(s.partitions)*perPartition
	return enough || staged.Len()+staged.Step() > s.most || staged.Used() > stagedBytes
}

// run adds all states of a private table to the shared ones, and tells bypass how that went.
func (s *scatter) run(from stateTable, bypass *hashBypass) error {
	s.from, s.fixed = from, from.HoldsAtMost(text.BatchBytes)
	for first := 0; first < from.Len(); first += s.most {
		n := min(s.most, from.Len()-first)
		s.first, s.added = first, 0
		s.items.Sort(first, from.Hashes()[first:][:n])
		if !s.fixed {
			if err := s.writeLarge(n); err != nil {
				return err
			}
		}
		if err := s.visit(s.absorb, s.helpSpill); err != nil {
			return err
		}
		s.observe(bypass, n, s.added)
	}
	return nil
}

// writeLarge measures the round's n records, and takes out those that are too large for a step.
// They go to the sort, since they would gain nothing from being shared.
func (s *scatter) writeLarge(n int) error {
	s.sizes = slices.Grow(s.sizes[:0], s.most)[:n]
	for i := range s.sizes {
		s.sizes[i] = uint32(len(s.from.Key(uint32(s.first + i))))
	}
	s.from.states.AddSizes(uint32(s.first), s.sizes)
	if slices.Max(s.sizes) <= text.BatchBytes {
		return nil
	}
	s.items.Keep(func(record uint32) bool { return s.sizes[int(record)-s.first] <= text.BatchBytes })
	for i, size := range s.sizes {
		if size <= text.BatchBytes {
			continue
		}
		if err := s.writer.writeGroups(s.from, s.first+i, s.first+i+1); err != nil {
			return err
		}
	}
	return nil
}

func (s *scatter) absorb(table stateTable, records []uint32) error {
	for len(records) > 0 {
		step := records[:s.stepLength(records, table.Step())]
		records = records[len(step):]
		groups, before := s.stepGroups[:len(step)], table.Len()
		table.states.WarmLogs(len(step))
		table.LookupFrom(s.from.Table, step, groups)
		table.states.Absorb(groups, s.from.states, step)
		s.added += table.Len() - before
		if table.Full() || table.Room() < table.states.Unsettled() {
			if err := s.spill(table); err != nil {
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
func (s *scatter) spill(table stateTable) error {
	s.spilling.Add(1)
	defer s.spilling.Add(-1)
	defer s.empty(table)
	table.states.Settle()
	return cmp.Or(table.Err(), s.writer.writeTable(table))
}

// helpSpill is for a worker that would wait. Every round needs every table, so one spill holds up all workers.
// But tables fill at about the same rate, so those who wait can spill the others that are nearly due.
func (s *scatter) helpSpill() error {
	for i := 0; i < len(s.partitions) && s.spilling.Load() > 0; i++ {
		if err := s.spillIfDue(&s.partitions[(s.worker+i)%len(s.partitions)]); err != nil {
			return err
		}
	}
	return nil
}

func (s *scatter) spillIfDue(p *partition) error {
	if !p.mu.TryLock() {
		return nil
	}
	defer p.mu.Unlock()
	if p.table.Table == nil || !p.table.NearlyFull(p.table.states.Unsettled()) {
		return nil
	}
	return s.spill(p.table)
}

// drain empties the worker's own partition into the sort, while no worker adds to the tables.
func (s *scatter) drain() error {
	if s.worker >= len(s.partitions) || s.partitions[s.worker].table.Table == nil {
		return nil
	}
	return s.spill(s.partitions[s.worker].table)
}
