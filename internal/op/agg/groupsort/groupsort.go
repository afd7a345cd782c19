// Package groupsort sorts the rows or values of one group. The usual group is small, and is sorted in
// place at no cost but the comparisons; one that outgrows that memory goes through mergesort.
package groupsort

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/swar"
)

// Config says what a group sort may use.
type Config struct {
	Env *job.Env
	// Size is its own memory, which it takes at the first Add.
	Size int
	// Limit, unless it is 0, makes that memory count as full earlier.
	Limit int64
	// Long is how much it may hold beside that in long entries, so that a long row or two need no sort.
	Long int
	// Longest is the length of entry that a sort should be ready for, before one has come.
	Longest int
	// SortMemory is what it takes for a larger group, once Permit allows.
	SortMemory int64
	Permit     func() error
}

// A Sorter takes keys with payloads, and gives them back in order of key, then of adding. It serves one goroutine.
type Sorter struct {
	config Config
	slab   *slab.Slab
	count  int64
	long   int // bytes in long entries
	at     int // the entry after the current one

	sorter  *mergesort.Sorter
	charges []func()
	longest int
	due     int64 // what the merge has been promised
	joined  slab.Buffer
	rows    *mergesort.Iterator

	key, payload []byte
}

type entry struct {
	prefix             uint64
	ref                slab.Ref
	keyLen, payloadLen uint32
	place              uint32
}

// New returns an empty group sort.
func New(config Config) *Sorter {
	return &Sorter{config: config, joined: slab.Buffer{Arena: config.Env.Memory, Permit: config.Permit}}
}

// Fits reports whether an entry of n bytes would need no sorter.
func (p *Sorter) Fits(n int) bool {
	if p.isLong(n) {
		return p.long+n <= p.config.Long && p.Fits(0)
	}
	used, limit := 0, p.config.Size/2
	if p.slab != nil {
		used, limit = p.slab.Used(), p.slab.Size()-(slab.MaxStep+4)*slab.SizeOf[entry]()
	}
	if p.config.Limit > 0 && used > 0 {
		limit = min(limit, int(p.config.Limit))
	}
	return p.sorter == nil && used+n <= limit
}

func (p *Sorter) isLong(n int) bool { return n > p.config.Size/4 }

// Len returns the number of entries.
func (p *Sorter) Len() int64 { return p.count }

// Overflowed reports whether the entries are in a sorter.
func (p *Sorter) Overflowed() bool { return p.sorter != nil }

// Add adds a copy of a key and its payload, which is head and then rest.
func (p *Sorter) Add(key, head, rest []byte) (err error) {
	if p.slab == nil {
		if p.slab, err = slab.New(p.config.Env.Memory, "a group's values", p.config.Size, slab.SizeOf[entry]()); err != nil {
			p.slab = nil
			return err
		}
	}
	size := len(key) + len(head) + len(rest)
	if p.count, p.longest = p.count+1, max(p.longest, size); !p.Fits(size) {
		if err := p.overflow(); err != nil {
			return err
		}
		return p.addToSorter(key, head, rest)
	}
	if p.isLong(size) {
		if err := p.config.Permit(); err != nil {
			return err
		}
		p.long += size
	}
	ref, place := p.slab.Alloc(size+1), p.slab.Len()
	held := p.slab.At(ref)
	_ = append(append(append(held[:0], key...), head...), rest...)
	p.slab.Extend(place + 1)
	p.entries()[place] = entry{swar.Load(key), ref, uint32(len(key)), uint32(size - len(key)), uint32(place)}
	return p.slab.Err()
}

func (p *Sorter) addToSorter(key, head, rest []byte) error {
	if len(head) == 0 {
		return p.sorter.Add(key, rest)
	}
	payload, err := p.joined.Room(p.joined.Start(), len(head)+len(rest))
	if err == nil {
		err = p.sorter.Add(key, append(append(payload, head...), rest...))
	}
	p.joined.Start()
	return err
}

func (p *Sorter) entries() []entry {
	if p.slab == nil {
		return nil
	}
	return mem.View[entry](p.slab.Scratch())[:p.slab.Len()]
}

func (p *Sorter) read(e *entry) (key, payload []byte) {
	held := p.slab.At(e.ref)
	return held[:e.keyLen], held[e.keyLen:][:e.payloadLen]
}

// overflow moves the entries to a sorter, unless that has been done.
func (p *Sorter) overflow() (err error) {
	if p.sorter != nil {
		return nil
	}
	if err := p.config.Permit(); err != nil {
		return err
	}
	env := p.config.Env
	memory := max(min(p.config.SortMemory, env.Memory.Left()), mergesort.MinMemory)
	if err := p.charge(memory); err != nil {
		return err
	}
	config := env.SortConfig(memory)
	// Long entries take more to merge, and by then those that are held here will be gone.
	longest := int64(max(p.longest, p.config.Longest))
	p.due = max(min(3*longest+mergesort.MinMemory-memory, env.Memory.Left()+int64(p.long)-longest), 0)
	config.MergeMemory = memory + p.due
	config.Workers = max(1, min(config.Workers, int(config.Memory>>22)))
	// The job's phase and progress are those of its main stage.
	report := config.OnEvent
	config.OnEvent = func(event mergesort.Event) {
		if event.Kind == mergesort.RunSpilled {
			report(event)
		}
	}
	if p.sorter, err = mergesort.New(env.Context, config); err != nil {
		return err
	}
	entries := p.entries()
	for i := range entries {
		if err := p.sorter.Add(p.read(&entries[i])); err != nil {
			return err
		}
	}
	p.slab.Reset()
	return nil
}

func (p *Sorter) charge(n int64) error {
	release, err := p.config.Env.Memory.Charge("sorting a large group", n)
	if err == nil {
		p.charges = append(p.charges, release)
	}
	return err
}

// Sort ends the adding, and stands before the first entry.
func (p *Sorter) Sort() {
	if p.at = 0; p.sorter != nil {
		if more := min(p.due, p.config.Env.Memory.Left()); more > 0 && p.charge(more) == nil { // else the merge says what it lacks
			p.sorter.Grant(more)
		}
		p.rows = p.sorter.Iter()
		return
	}
	slices.SortFunc(p.entries(), func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Or(bytes.Compare(p.slab.At(a.ref)[:a.keyLen], p.slab.At(b.ref)[:b.keyLen]), cmp.Compare(a.place, b.place))
	})
}

// Next moves to the next entry, and reports whether there is one. Check Err when there is not.
func (p *Sorter) Next() bool {
	if p.rows != nil {
		more := p.rows.Next()
		if more {
			p.key, p.payload = p.rows.Key(), p.rows.Payload()
		}
		return more
	}
	entries := p.entries()
	if p.at == len(entries) {
		return false
	}
	p.key, p.payload = p.read(&entries[p.at])
	p.at++
	return true
}

// Entry returns the current key and payload, which are valid until Next.
func (p *Sorter) Entry() (key, payload []byte) { return p.key, p.payload }

// Err returns what stopped Next.
func (p *Sorter) Err() error {
	if p.rows != nil {
		return p.rows.Err()
	}
	return nil
}

// Reset empties the group sort.
func (p *Sorter) Reset() {
	if p.count, p.long, p.longest = 0, 0, 0; p.slab != nil {
		p.slab.Reset()
	}
	if p.sorter != nil {
		p.sorter.Close()
		p.sorter, p.rows = nil, nil
	}
	for ; len(p.charges) > 0; p.charges = p.charges[1:] {
		p.charges[0]()
	}
}

// Close gives the memory back.
func (p *Sorter) Close() {
	p.Reset()
	p.slab.Close()
	p.slab = nil
}
