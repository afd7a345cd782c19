package slab

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// MaxPartitions is the most that a Partitioner has. It leaves the caller one more number in a byte.
const MaxPartitions = 255

// A Partitioner divides keys among partitions by their hash. It is safe for concurrent use.
type Partitioner struct {
	partitions uint64
	seed       maphash.Seed
	multiplier uint64
}

// NewPartitioner returns a partitioner for n partitions.
func NewPartitioner(n int) *Partitioner {
	return &Partitioner{uint64(n), maphash.MakeSeed(), rand.Uint64() | 1}
}

// Assign sets partitions[i] to that of the key of record first+i. Tables with one key width agree on it.
func (p *Partitioner) Assign(t *Table, first int, partitions []uint8) {
	for i := p.assignShort(t, first, partitions, 0); i < len(partitions); i = p.assignShort(t, first, partitions, i+1) {
		partitions[i] = p.reduce(maphash.Bytes(p.seed, t.Key(uint32(first+i))))
	}
}

// assignShort is Assign from i up to a long key, and returns where it stopped. It makes no call, so all stays in registers.
func (p *Partitioner) assignShort(t *Table, first int, partitions []uint8, i int) int {
	words := t.keyWords()
	for ; uint(i) < uint(len(partitions)); i++ {
		lo, hi := words.at(uint32(first + i))
		if isLong(lo, hi) {
			break
		}
		partitions[i] = p.ofWords(lo, hi)
	}
	return i
}

// AssignKeys sets partitions[i] to that of keys[i]. It need not agree with Assign.
func (p *Partitioner) AssignKeys(keys [][]byte, partitions []uint8) {
	var padded [Wide]byte
	for i, k := range keys {
		if len(k) >= Wide {
			partitions[i] = p.reduce(maphash.Bytes(p.seed, k))
			continue
		}
		if cap(k) < Wide {
			k = append(padded[:0], k...)
		}
		partitions[i] = p.ofWords(formOf(Wide).words(k))
	}
}

// ofWords uses a product, whose high bits are even enough and cost less than mix.
func (p *Partitioner) ofWords(lo, hi uint64) uint8 {
	return p.reduce((lo ^ bits.RotateLeft64(hi*golden, 32)) * p.multiplier)
}

func (p *Partitioner) reduce(hash uint64) uint8 { return uint8(hash >> 32 * p.partitions >> 32) }
