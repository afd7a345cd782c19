package mergesort

import (
	"cmp"
	"slices"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// A sortedBatch is the sorted rows of one builder, laid out as decoded blocks so that they can be searched and merged where they lie.
type sortedBatch struct {
	memory []byte
	offset int             // of memory in the pool
	blocks []rawfile.Block // slices of one, each within what a rowRef can count
	runSize
}

// fill copies the rows that feed gives into the batch. They take at most size, of which payloadBytes are payloads.
func (b *sortedBatch) fill(size runSize, payloadBytes int64, feed rowFeed) {
	var all rawfile.Block
	all.Start(b.memory, int(size.rows), int(size.rowBytes-payloadBytes), int(payloadBytes))
	_ = feed(func(keys, payloads [][]byte) error { // it fails only if this does
		all.Append(keys, payloads)
		return nil
	})
	b.rows = int64(all.Len())
	b.rowBytes = int64(all.Size(0, all.Len())) - b.rows*placeSize
	for from := 0; from < all.Len(); from += maxBlockRows {
		b.blocks = append(b.blocks, all.Slice(from, min(from+maxBlockRows, all.Len())))
	}
}

func (b *sortedBatch) asRun() *run { return &run{blocks: b.blocks, runSize: b.runSize} }

// A pool hands out batches from one mapping. A mapping for each would cost a page fault for each 4 KiB of the
// input, and stop every core whenever one is removed. Batches leave in about the order that they came, so first fit is enough.
type pool struct {
	memory  []byte
	gaps    []gap // in order, never adjacent
	batches int
	used    int
	touched int // no batch has ever reached past this
}

type gap struct{ offset, size int }

func newPool(memory []byte) *pool { return &pool{memory: memory, gaps: []gap{{0, len(memory)}}} }

// take returns an empty batch of at least size bytes, or nil if the pool is full.
func (p *pool) take(size int) *sortedBatch {
	size = (size + mem.CacheLine - 1) &^ (mem.CacheLine - 1) // two workers never write to one
	i := slices.IndexFunc(p.gaps, func(g gap) bool { return g.size >= size })
	if i < 0 || p.batches == maxPoolBatches {
		return nil
	}
	g := &p.gaps[i]
	b := &sortedBatch{memory: p.memory[g.offset:][:size:size], offset: g.offset}
	g.offset += size
	g.size -= size
	p.touched = max(p.touched, g.offset)
	if g.size == 0 {
		p.gaps = slices.Delete(p.gaps, i, i+1)
	}
	p.batches++
	p.used += size
	return b
}

func (p *pool) trim(scope *mem.Scope) {
	p.memory = scope.Shrink(p.memory, p.touched)
	if last := len(p.gaps) - 1; last >= 0 && p.gaps[last].offset <= p.touched {
		p.gaps[last].size = min(p.gaps[last].size, p.touched-p.gaps[last].offset)
	}
}

func (p *pool) give(b *sortedBatch) {
	p.batches--
	p.used -= len(b.memory)
	g := gap{b.offset, len(b.memory)}
	i, _ := slices.BinarySearchFunc(p.gaps, g, func(a, b gap) int { return cmp.Compare(a.offset, b.offset) })
	if i < len(p.gaps) && g.offset+g.size == p.gaps[i].offset {
		g.size += p.gaps[i].size
		p.gaps = slices.Delete(p.gaps, i, i+1)
	}
	if i > 0 && p.gaps[i-1].offset+p.gaps[i-1].size == g.offset {
		p.gaps[i-1].size += g.size
		return
	}
	p.gaps = slices.Insert(p.gaps, i, g)
}
