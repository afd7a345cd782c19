package agg

import (
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/swar"
)

const tablePurpose = "a hash table"

// A stateTable is a hash table of groups. Only that of a filter has no states.
type stateTable struct {
	*slab.Table
	states *state.Store
}

// A tableMaker makes the hash tables of one stage.
type tableMaker struct {
	env    *job.Env
	memory tableMemory
	layout *state.Layout // nil for filters
	// The shape's key width is chosen by the first batch, and is that of all tables, so that they agree on partitions.
	stateWidth, reserve int
	keyWidth            atomic.Int32
	hasher              *slab.Hasher // set with the shared tables
}

func (m *tableMaker) chooseKeyWidth(keys [][]byte) {
	m.keyWidth.CompareAndSwap(0, int32(slab.WidthFor(keys)))
}

func (m *tableMaker) shape() slab.Shape {
	return slab.Shape{
		KeyWidth: int(m.keyWidth.Load()), StateWidth: m.stateWidth, Reserve: m.reserve,
		Updated: m.layout != nil && m.layout.AbsorbsInPlace(), Hasher: m.hasher,
	}
}

func (m *tableMaker) newPrivate() (stateTable, error) { return m.newTable(m.shape()) }

// newPrivateFor returns a private table for keys like the given ones, which shares nothing with other tables.
func (m *tableMaker) newPrivateFor(keys [][]byte) (stateTable, error) {
	shape := m.shape()
	shape.KeyWidth = slab.WidthFor(keys)
	return m.newTable(shape)
}

func (m *tableMaker) newTable(shape slab.Shape) (stateTable, error) {
	table, err := slab.NewTable(m.env.Memory, tablePurpose, m.memory.private, shape)
	if err != nil {
		return stateTable{}, err
	}
	return m.equip(table), nil
}

func (m *tableMaker) equip(table *slab.Table) stateTable {
	if m.env.RunLimit > 0 {
		table.SetLimit(int(m.env.RunLimit))
	}
	if m.layout == nil {
		return stateTable{Table: table}
	}
	return stateTable{table, m.layout.NewStore(table.Slab, table.KeyWidth(), table.Slab)}
}

// capacity returns about the most groups that the shared tables hold, or a private one if there are none.
func (m *tableMaker) capacity() int {
	if m.memory.partitions == 0 {
		return m.shape().Capacity(m.memory.private)
	}
	return m.memory.partitions * m.shape().Capacity(m.memory.shared)
}

// sharedTables are hash tables that all workers use. Each has the keys of one partition, and a lock.
// A worker brings many keys at once, sorted by partition, so it takes a lock for several of them.
type sharedTables struct {
	maker      *tableMaker
	partitions []partition
	memory     func() ([]byte, error) // of all tables, so that it is large enough for huge pages
	groups     atomic.Int64           // in all tables
	spilling   atomic.Int32           // tables that are being written to the sort
}

type partition struct {
	mu    sync.Mutex          // striped: one of about as many as there are workers
	table stateTable          // made at its first key
	_     [mem.CacheLine]byte // keeps the next lock off this cache line
}

// newShared returns the shared tables, or nil where the workers are too few to have any.
func (m *tableMaker) newShared() *sharedTables {
	n := m.memory.partitions
	if n == 0 {
		return nil
	}
	memory := sync.OnceValues(func() ([]byte, error) { return m.env.Memory.Alloc(tablePurpose, n*m.memory.shared) })
	m.hasher = slab.NewHasher()
	return &sharedTables{maker: m, partitions: make([]partition, n), memory: memory}
}

// empty resets a locked table.
func (t *sharedTables) empty(table stateTable) {
	t.groups.Add(int64(-table.Len()))
	table.Reset(table.Len())
}

// observe tells a bypass that of some lookups so many added a key.
func (t *sharedTables) observe(bypass *hashBypass, lookups, added int) {
	if added > 0 { // a write takes the cache line from all other cores
		t.groups.Add(int64(added))
	}
	bypass.observe(lookups, added, int(t.groups.Load()))
}

// A round is one worker's visit to the shared tables with some items: records of a table, or rows.
type round struct {
	*sharedTables
	worker  int
	items   *slab.Partitions
	waiting []int // partitions that have not had their items
}

func (t *sharedTables) newRound(worker, mostItems int) round {
	n := len(t.partitions)
	return round{sharedTables: t, worker: worker, items: slab.NewPartitions(n, mostItems), waiting: make([]int, 0, n)}
}

// visit calls work with each table and its items, under its lock. It passes over the tables that are locked, and
// waits only when no other is left. Before that it calls idle, unless that is nil.
func (r *round) visit(work func(stateTable, []uint32) error, idle func() error) error {
	r.waiting = r.waiting[:0]
	for i := range r.partitions {
		if p := (r.worker + i) % len(r.partitions); len(r.items.Items(p)) > 0 {
			r.waiting = append(r.waiting, p)
		}
	}
	for len(r.waiting) > 0 {
		before, locked := len(r.waiting), r.waiting[:0]
		for i, p := range r.waiting {
			if i+1 < before {
				swar.PrefetchToWrite(&r.partitions[r.waiting[i+1]].mu)
			}
			if !r.partitions[p].mu.TryLock() {
				locked = append(locked, p)
			} else if err := r.workAndUnlock(p, work); err != nil {
				return err
			}
		}
		r.waiting = locked
		if len(locked) < before {
			continue
		}
		if idle != nil {
			if err := idle(); err != nil {
				return err
			}
		}
		last := locked[len(locked)-1]
		r.waiting = locked[:len(locked)-1]
		r.partitions[last].mu.Lock()
		if err := r.workAndUnlock(last, work); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) workAndUnlock(number int, work func(stateTable, []uint32) error) error {
	p := &r.partitions[number]
	defer p.mu.Unlock()
	if p.table.Table == nil {
		all, err := r.memory()
		if err != nil {
			return err
		}
		m, size := r.maker, r.maker.memory.shared
		p.table = m.equip(slab.SharedTableIn(all[number*size:][:size], m.env.Memory, tablePurpose, m.shape()))
	}
	return work(p.table, r.items.Items(number))
}
