// Package groupsort sorts the rows or values of one group. The usual group is small, and is sorted in
// place at no cost but the comparisons. One that outgrows that memory goes through package mergesort.
// Long payloads stay out of either sort, in memory or in a temporary file.
package groupsort

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/spool"
	"github.com/xsort/xsort/internal/swar"
)

// longPayload is the longest payload that goes through an external sort: it fits a block of the smallest merge.
const longPayload = 16 << 10

// Config says what a sorter may use.
type Config struct {
	Env *job.Env
	// Size is its own memory, which it takes from Env.Memory at the first Add.
	Size int
	// Limit, unless it is 0, makes that memory count as full earlier.
	Limit int64
	// ExternalMemory is what it takes from there for a larger group, at least mergesort.MinMemory.
	ExternalMemory int64

	// LongRows has room for a long payload that is read back, for Held, and for merging long keys.
	LongRows *mem.Scope
	// Held is how many bytes of long payloads it may keep in memory, so that a long row or two need no file.
	Held int
	// Codec writes the other long payloads to a file. All sorters of a stage may share one.
	Codec *spool.Codec
	// Permit waits until the caller is the only worker who may use ExternalMemory, LongRows and Codec.
	Permit func() error
}

// A Sorter takes keys with payloads, and gives them back in order of key, then of adding. It serves one goroutine.
type Sorter struct {
	config Config
	count  int64
	blobs  blobStore
	joined mem.Buffer

	slab *slab.Slab
	next int // the entry after the current one

	external *externalSort // nil while the entries fit the slab

	key, payload []byte // the current entry, as it is stored
}

type entry struct {
	prefix             uint64
	ref                slab.Ref
	keyLen, payloadLen uint32
	place              uint32
}

// The first byte of a stored payload says what follows.
const (
	inline byte = iota
	blobRef
)

// New returns an empty sorter.
func New(config Config) *Sorter {
	config.ExternalMemory = max(config.ExternalMemory, mergesort.MinMemory)
	return &Sorter{config: config, blobs: newBlobStore(config), joined: mem.Buffer{Scope: config.LongRows, Permit: config.Permit}}
}

// Len returns the number of entries.
func (s *Sorter) Len() int64 { return s.count }

// IsExternal reports whether the entries have outgrown the sorter's own memory.
func (s *Sorter) IsExternal() bool { return s.external != nil }

// Fits reports whether an entry of n bytes would stay in memory.
func (s *Sorter) Fits(n int) bool {
	if s.isBlob(n) {
		return s.blobs.holds(n) && s.hasRoom(blobRefSize)
	}
	return s.hasRoom(n)
}

// isBlob reports whether a payload of n bytes is kept apart from its entry.
func (s *Sorter) isBlob(n int) bool {
	return n > longPayload && (n > s.config.Size/2 || s.external != nil)
}

func (s *Sorter) hasRoom(n int) bool {
	// A slab keeps room for one more step of records.
	limit := s.config.Size - (slab.MaxStep+4)*slab.SizeOf[entry]()
	used := 0
	if s.slab != nil {
		used = s.slab.Used()
	}
	if s.config.Limit > 0 && used > 0 {
		limit = min(limit, int(s.config.Limit))
	}
	return s.external == nil && used+n <= limit
}

// Add adds a copy of a key and its payload, which is head and then rest.
func (s *Sorter) Add(key, head, rest []byte) (err error) {
	s.count++
	size := len(head) + len(rest)
	if s.isBlob(size) {
		size = blobRefSize
	}
	if !s.hasRoom(len(key) + size) {
		if err := s.goExternal(); err != nil {
			return err
		}
		return s.addExternal(key, head, rest)
	}
	if s.slab == nil {
		if s.slab, err = slab.New(s.config.Env.Memory, "a group's values", s.config.Size, slab.SizeOf[entry]()); err != nil {
			return err
		}
	}
	ref, place := s.slab.Alloc(len(key)+1+size), s.slab.Len()
	if _, err := s.appendPayload(append(s.slab.At(ref)[:0], key...), head, rest); err != nil {
		return err
	}
	s.slab.Extend(place + 1)
	s.entries()[place] = entry{swar.Load(key), ref, uint32(len(key)), uint32(1 + size), uint32(place)}
	return s.slab.Err()
}

func (s *Sorter) appendPayload(dst, head, rest []byte) ([]byte, error) {
	if s.isBlob(len(head) + len(rest)) {
		return s.blobs.put(append(dst, blobRef), head, rest)
	}
	dst = append(dst, inline)
	dst = append(dst, head...)
	return append(dst, rest...), nil
}

func (s *Sorter) addExternal(key, head, rest []byte) error {
	payload, err := s.joined.Grow(s.joined.Reset(), 1+min(len(head)+len(rest), longPayload))
	if err != nil {
		return err
	}
	if payload, err = s.appendPayload(payload, head, rest); err != nil {
		return err
	}
	return s.external.add(key, payload)
}

func (s *Sorter) entries() []entry {
	if s.slab == nil {
		return nil
	}
	return mem.View[entry](s.slab.Scratch())[:s.slab.Len()]
}

func (s *Sorter) read(e *entry) (key, payload []byte) {
	held := s.slab.At(e.ref)
	return held[:e.keyLen], held[e.keyLen:][:e.payloadLen]
}

// goExternal moves the entries to an external sort, unless that has been done.
func (s *Sorter) goExternal() (err error) {
	if s.external != nil {
		return nil
	}
	if s.external, err = newExternalSort(s.config); err != nil {
		return err
	}
	entries := s.entries()
	for i := range entries {
		key, payload := s.read(&entries[i])
		if payload[0] == inline {
			err = s.addExternal(key, nil, payload[1:])
		} else {
			err = s.external.add(key, payload)
		}
		if err != nil {
			return err
		}
	}
	if s.slab != nil {
		s.slab.Reset()
	}
	return nil
}

// Sort ends the adding. Next then moves to the first entry.
func (s *Sorter) Sort() {
	s.next = 0
	if s.external != nil {
		s.external.sort()
		return
	}
	slices.SortFunc(s.entries(), func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Or(bytes.Compare(s.slab.At(a.ref)[:a.keyLen], s.slab.At(b.ref)[:b.keyLen]), cmp.Compare(a.place, b.place))
	})
}

// Next moves to the next entry, and reports whether there is one. Check Err when there is not.
func (s *Sorter) Next() bool {
	if s.external != nil {
		rows := s.external.rows
		if !rows.Next() {
			return false
		}
		s.key, s.payload = rows.Key(), rows.Payload()
		return true
	}
	entries := s.entries()
	if s.next == len(entries) {
		return false
	}
	s.key, s.payload = s.read(&entries[s.next])
	s.next++
	return true
}

// Key returns the key of the current entry, which is valid until Next.
func (s *Sorter) Key() []byte { return s.key }

// Payload returns the payload of the current entry, which is valid until Next.
func (s *Sorter) Payload() ([]byte, error) {
	if s.payload[0] == inline {
		return s.payload[1:], nil
	}
	return s.blobs.get(s.payload[1:])
}

// Err returns what stopped Next.
func (s *Sorter) Err() error {
	if s.external != nil && s.external.rows != nil {
		return s.external.rows.Err()
	}
	return nil
}

// Reset empties the sorter.
func (s *Sorter) Reset() {
	s.count = 0
	s.blobs.reset()
	if s.slab != nil {
		s.slab.Reset()
	}
	if s.external != nil {
		s.external.close()
		s.external = nil
	}
}

// Close gives the memory back.
func (s *Sorter) Close() {
	s.Reset()
	s.slab.Close()
	s.slab = nil
}
