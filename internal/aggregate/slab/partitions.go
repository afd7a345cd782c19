package slab

import (
	"math/bits"
	"slices"
)

// MaxPartitions is the most that Partitions have.
const MaxPartitions = 256

// Partitions sort numbered items by the partition that their hashes give.
type Partitions struct {
	count        int
	items        []uint32 // a power of two, so that a list which overflows stays inside
	starts, ends [MaxPartitions]uint32
}

// NewPartitions returns count partitions for up to so many items at a time.
func NewPartitions(count, mostItems int) *Partitions {
	return &Partitions{count: count, items: make([]uint32, 2<<bits.Len(uint(mostItems-1)))}
}

// Items returns those of a partition, in rising order.
func (p *Partitions) Items(partition int) []uint32 {
	return p.items[p.starts[partition]:p.ends[partition]]
}

// Keep drops the items that are not wanted.
func (p *Partitions) Keep(wanted func(item uint32) bool) {
	for i := range p.count {
		kept := slices.DeleteFunc(p.Items(i), func(item uint32) bool { return !wanted(item) })
		p.ends[i] = p.starts[i] + uint32(len(kept))
	}
}

// Sort divides the items from first on, which have the hashes.
//
// It is a counting sort that mostly spares the counting: each partition first gets nearly twice its share of the room.
// Only if one overflows are the items placed again, by the counts that the attempt has given.
func (p *Partitions) Sort(first int, hashes []uint64) {
	room := uint32(len(hashes) * 15 / 8 / p.count) // lists a power of two apart would compete for the same sets of the cache
	for i := range p.count {
		p.starts[i] = uint32(i) * room
	}
	p.place(uint32(first), hashes)

	var counts [MaxPartitions]uint32
	overflows := false
	for i := range p.count {
		counts[i] = p.ends[i] - p.starts[i]
		overflows = overflows || counts[i] > room
	}
	if !overflows {
		return
	}
	for i := 1; i < p.count; i++ {
		p.starts[i] = p.starts[i-1] + counts[i-1]
	}
	p.place(uint32(first), hashes)
}

func (p *Partitions) place(first uint32, hashes []uint64) {
	copy(p.ends[:p.count], p.starts[:])
	ends, count, items, mask := &p.ends, uint64(p.count), p.items, uint32(len(p.items)-1)
	for i, hash := range hashes {
		end := &ends[uint8(hash>>32*count>>32)]
		at := *end
		*end = at + 1
		items[at&mask] = first + uint32(i)
	}
}
