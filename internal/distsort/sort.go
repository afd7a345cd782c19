package distsort

import (
	"sync/atomic"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/spool"
	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/internal/turn"
)

// sorterHeap returns what a Sorted takes on the heap.
func sorterHeap(env *job.Env) int64 { return spool.CodecMemory(env) + int64(mergesort.KeySorterHeap) }

// sorterSlack covers the rounding of a Sorted's memory, and lets a reader of the last row load past it.
const sorterSlack = 2 * mem.PageSize

// SortableIn returns the Config.Sortable with which Sort can work in so much memory.
func SortableIn(env *job.Env, memory int64, workers int) int64 {
	// A larger partition is sorted outside the caches, and then a merge is as fast.
	const most = 16 << 20
	forPartitions := heapOf(int(min(mostPartitions, memory/goodBlock)))
	return min((memory-forPartitions)/int64(workers)-sorterHeap(env)-sorterSlack, most)
}

// A Sorted is the rows of one partition in the order of their keys, with its turn among the partitions.
type Sorted struct {
	*turn.Turn
	Worker int

	codec  *spool.Codec
	memory []byte
	rows   []byte
	sorter mergesort.KeySorter
}

// Len returns the number of rows.
func (s *Sorted) Len() int { return s.sorter.Len() }

// Rows fills keys and payloads, which are equally long, with the rows that start at from, and returns how many.
func (s *Sorted) Rows(from int, keys, payloads [][]byte) int {
	rows, n := s.rows, min(len(keys), s.Len()-from)
	keys, payloads = keys[:n], payloads[:n]
	for i := range keys {
		start, end := s.sorter.At(from + i)
		keys[i], payloads[i] = rows[start:end], rows[end:end+payloadLength(rows, start)]
	}
	return n
}

// Sort calls use with each partition, on so many workers. The partitions are Sortable, and memory is what
// SortableIn was told: they may take that much, with what they hold already.
func (ps *Partitions) Sort(memory int64, workers int, use func(*Sorted) error) error {
	env, size := ps.env, ps.largest()+mem.PageSize
	if ps.Held()+int64(workers)*(size+mem.PageSize+sorterHeap(env)) > memory {
		if err := ps.Abandon(); err != nil {
			return err
		}
	}
	var queue turn.Queue
	var taken atomic.Int64
	return queue.Run(workers, func(worker int) error {
		release, err := env.Memory.Charge(purpose, sorterHeap(env))
		if err != nil {
			return err
		}
		defer release()
		s := &Sorted{Worker: worker, codec: spool.NewCodec(env)}
		if s.memory, err = env.Memory.Alloc("sorting", int(size)); err != nil {
			return err
		}
		defer env.Memory.Free(s.memory)
		for i := taken.Add(1) - 1; i < int64(len(ps.list)) && queue.Err() == nil; i = taken.Add(1) - 1 {
			s.Turn = queue.At(i)
			err := s.load(ps, int(i))
			if err == nil {
				err = use(s)
			}
			s.Done(err)
		}
		return nil
	})
}

// load reads a partition, and sorts it.
func (s *Sorted) load(ps *Partitions, i int) error {
	p := &ps.list[i]
	entries := int(p.rows) * mergesort.KeyMemory
	rows := s.memory[entries:entries]
	err := p.drain(&ps.blocks, s.codec, func(block []byte) error {
		rows = append(rows, block...)
		return nil
	})
	if err != nil {
		return err
	}
	if int64(len(rows)) != p.size() {
		return spool.ErrDamaged
	}
	s.rows = rows[:len(rows)+swar.Slack]
	s.sorter.Reset(s.rows, s.memory[:entries], ps.splitters.shared(i))
	for at := 0; at < len(rows); {
		key, payload, next := rowAt(rows, at)
		s.sorter.Add(key, payload)
		at = next
	}
	s.sorter.Sort()
	ps.env.Meter.Done.Add(p.size())
	return ps.env.Context.Err()
}
