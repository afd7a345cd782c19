// Package distsort is a distribution sort: it spreads rows over partitions, which are ranges of keys, and then sorts
// each partition alone and in cache. That spares rows the runs and the merge of package mergesort, but works only
// if a [Sample] of the first keys resembles the rest, and leaves equal keys in any order.
//
// It is therefore a short cut beside a merge sort. Once a row is too long or a partition too large, the partitions
// are abandoned: they give up their memory, and each [Writer] passes further rows on. What they hold by then
// can be read back unsorted, for that sort.
package distsort

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/spool"
	"github.com/xsort/xsort/internal/swar"
)

// A Config describes partitions.
type Config struct {
	// Count is a power of two, from 2 to MostPartitions and to FitPartitions.
	Count int
	// Memory is for the partitions, and WriterMemory for each Writer.
	Memory, WriterMemory int64
	// Sortable is the most memory that sorting one partition may take.
	Sortable int64
	// Outgrow keeps partitions that are too large to sort, while they grow evenly.
	Outgrow bool
}

const (
	// goodBlock is where system calls start to cost as much as the bytes that they move.
	goodBlock = 6 << 10
	// leastBlock is for a job that is asked to spill early, and mostPool keeps offsets within an int.
	leastBlock, mostPool = 64, min(math.MaxInt, 1<<40)
	// partitionHeap covers a partition, its splitter, and the extents of its file.
	partitionHeap = 400 + 2*spool.Overhead
	// splittersHeap covers what splitters take however few they are.
	splittersHeap = 18 * mostPartitions
	// mostPartitions keeps the slots of a writer in its second-level cache.
	mostPartitions = 4096
)

func heapOf(partitions int) int64 { return splittersHeap + int64(partitions)*partitionHeap }

// FitPartitions returns the most partitions that the memory of a config has room for.
func (c Config) FitPartitions(env *job.Env) int {
	return powerOfTwoIn(min(int((c.Memory-splittersHeap)/(goodBlock+partitionHeap)), c.slotMemory(env)/leastSlot, mostPartitions))
}

// SortMemory returns what sorting so many rows takes, whose keys and payloads have that size.
func SortMemory(rows, size int64) int64 { return size + rows*(shortHead+mergesort.KeyMemory) }

// Partitions hold rows by ranges of their keys.
type Partitions struct {
	env       *job.Env
	config    Config
	splitters *splitters
	list      []partition
	blocks    blockPool
	pool      []byte // the memory that the blocks had at first, only to prefetch from
	release   func() // of the heap

	filled     atomic.Int64 // blocks, whether they were kept or spilled
	abandoned  atomic.Bool
	abandoning sync.Once
	failure    error // of that
	drained    atomic.Int64
}

// New returns empty partitions, whose memory comes from env. It closes the sample.
func New(env *job.Env, config Config, sample *Sample) (_ *Partitions, err error) {
	ps := &Partitions{env: env, config: config, splitters: sample.splitters(config.Count), list: make([]partition, config.Count)}
	sample.Close()
	if ps.release, err = env.Memory.Charge(purpose, heapOf(config.Count)); err != nil {
		return nil, err
	}
	memory := min(config.Memory-heapOf(config.Count)-mem.PageSize, mostPool)
	if env.RunLimit > 0 {
		memory = min(memory, int64(config.Count)*(min(env.RunLimit, mostPool)+leastBlock))
	}
	if err := ps.blocks.open(env.Memory, int(memory), config.Count); err != nil {
		ps.release()
		return nil, err
	}
	ps.pool = ps.blocks.memory
	for i := range ps.list {
		ps.list[i].begin(&ps.blocks)
	}
	return ps, nil
}

const purpose = "partitions"

// add appends so many whole rows, given in pieces, unless the partitions have been abandoned.
// It abandons them if these rows make the partition too large.
func (ps *Partitions) add(codec *spool.Codec, to uint16, rows int, pieces ...[]byte) (taken bool, err error) {
	p := &ps.list[to]
	p.mu.Lock()
	before, taken := p.before, p.last != nil
	if taken {
		p.rows += int64(rows)
		err = p.write(ps, codec, pieces)
	}
	overgrown := p.before > before && ps.overgrown(p)
	p.mu.Unlock()
	if err == nil && (overgrown || !taken) {
		err = ps.abandon(codec)
	}
	return taken, err
}

// warmEnd starts to load where a partition's next n bytes will probably go. It needs no lock.
func (ps *Partitions) warmEnd(of uint16, n int) {
	rest := ps.pool[ps.list[of].end.Load():]
	swar.PrefetchSpanToWrite(rest[:min(n+mem.CacheLine-1, len(rest))])
}

func (ps *Partitions) overgrown(p *partition) bool {
	// With so many times the mean, a partition shows that the keys have moved away from the sample.
	const uneven = 16
	mean := (ps.filled.Load()/int64(len(ps.list)) + 1) * int64(cap(p.last))
	return p.sortMemory() > ps.config.Sortable && (!ps.config.Outgrow || p.before > uneven*mean)
}

// Abandon spills what the partitions hold in memory, and has them take no more. That memory is free when it returns.
// Call it while no writer is open, since it takes the memory of one.
func (ps *Partitions) Abandon() error { return ps.abandon(spool.NewCodec(ps.env)) }

// Abandoned reports whether the partitions take no more rows.
func (ps *Partitions) Abandoned() bool { return ps.abandoned.Load() }

// Held returns the memory that the partitions have. No writer is open, or they are abandoned.
func (ps *Partitions) Held() int64 {
	return int64(len(ps.blocks.memory)) + mem.PageSize + heapOf(len(ps.list))
}

func (ps *Partitions) abandon(codec *spool.Codec) error {
	ps.abandoning.Do(func() {
		for i := range ps.list {
			p := &ps.list[i]
			p.mu.Lock()
			if ps.failure == nil {
				ps.failure = p.spillAll(ps, codec)
			}
			p.last, p.kept = nil, 0
			p.mu.Unlock()
		}
		ps.blocks.close()
		ps.abandoned.Store(true)
	})
	return ps.failure
}

// Sortable reports whether the partitions hold every row, and Sort has room for each. All writers have been flushed.
func (ps *Partitions) Sortable() bool {
	return !ps.abandoned.Load() && ps.largest() <= ps.config.Sortable
}

func (ps *Partitions) largest() (memory int64) {
	for i := range ps.list {
		memory = max(memory, ps.list[i].sortMemory())
	}
	return memory
}

// Size returns the bytes of all rows. All writers have been flushed.
func (ps *Partitions) Size() (total int64) {
	for i := range ps.list {
		total += ps.list[i].size()
	}
	return total
}

// Close gives back all memory and space. It does nothing to nil.
func (ps *Partitions) Close() {
	if ps == nil || ps.list == nil {
		return
	}
	for i := range ps.list {
		ps.list[i].front.Close()
		ps.list[i].spilled.Close()
	}
	ps.blocks.close()
	ps.release()
	ps.list = nil
}
