package distsort

import (
	"cmp"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/spool"
)

// A blockPool hands out blocks from the front of its memory, so that a small job touches few pages.
// A block's bytes follow the number of the next in its partition.
type blockPool struct {
	scope  *mem.Scope
	memory []byte
	stride int
	taken  atomic.Int64
}

const linkSize = 4

// open takes memory for so many blocks at least.
func (b *blockPool) open(scope *mem.Scope, memory, blocks int) (err error) {
	b.scope, b.stride = scope, min(memory/blocks, linkSize+spool.MaxBlock)
	b.memory, err = scope.Alloc(purpose, memory)
	return err
}

// take returns the number of a new block, unless there is none.
func (b *blockPool) take() (number uint32, ok bool) {
	end := b.taken.Add(1)
	return uint32(end - 1), end*int64(b.stride) <= int64(len(b.memory))
}

func (b *blockPool) link(number uint32) []byte { return b.memory[int(number)*b.stride:][:linkSize] }

func (b *blockPool) bytes(number uint32) []byte {
	return b.memory[int(number)*b.stride:][linkSize:b.stride:b.stride]
}

func (b *blockPool) close() {
	b.scope.Free(b.memory)
	b.memory = nil
}

// A partition is rows end to end, cut into blocks anywhere. It keeps its first blocks for as long as the pool has more.
// From then on it spills its last block each time that is full, and so fills memory that is still in cache.
type partition struct {
	mu   sync.Mutex   // striped: one of hundreds
	end  atomic.Int64 // of last in the pool, for those who have not got the lock yet
	last []byte       // nil once the partitions are abandoned
	rows int64
	// before is the bytes of all other blocks.
	before int64

	firstNumber, lastNumber uint32
	kept                    int
	front                   spool.Stream // the kept blocks, once the partitions are abandoned
	spilled                 spool.Stream
	isRun                   bool // it has been counted as one
}

func (p *partition) begin(pool *blockPool) {
	p.firstNumber, _ = pool.take()
	p.lastNumber, p.last = p.firstNumber, pool.bytes(p.firstNumber)[:0]
}

func (p *partition) size() int64 { return p.before + int64(len(p.last)) }

func (p *partition) sortMemory() int64 { return p.size() + p.rows*mergesort.KeyMemory }

func (p *partition) write(ps *Partitions, codec *spool.Codec, pieces [][]byte) error {
	for _, piece := range pieces {
		for len(p.last)+len(piece) > cap(p.last) {
			fits := cap(p.last) - len(p.last)
			p.last, piece = append(p.last, piece[:fits]...), piece[fits:]
			if err := p.endBlock(ps, codec); err != nil {
				return err
			}
		}
		p.last = append(p.last, piece...)
	}
	p.end.Store(int64(p.lastNumber)*int64(ps.blocks.stride) + int64(linkSize+len(p.last)))
	return nil
}

func (p *partition) endBlock(ps *Partitions, codec *spool.Codec) error {
	ps.filled.Add(1)
	next, ok := ps.blocks.take()
	if !ok {
		return p.spillLast(ps, codec)
	}
	binary.LittleEndian.PutUint32(ps.blocks.link(p.lastNumber), next)
	p.before += int64(len(p.last))
	p.kept++
	p.lastNumber, p.last = next, ps.blocks.bytes(next)[:0]
	return nil
}

func (p *partition) spillLast(ps *Partitions, codec *spool.Codec) error {
	if !p.isRun && p.size() > 0 {
		p.isRun = true
		ps.env.Meter.Runs.Add(1)
	}
	block := p.last
	p.before += int64(len(block))
	p.last = block[:0]
	return p.spilled.Append(codec, block)
}

func (p *partition) spillAll(ps *Partitions, codec *spool.Codec) error {
	err := p.eachKept(&ps.blocks, func(block []byte) error { return p.front.Append(codec, block) })
	return cmp.Or(err, p.spillLast(ps, codec))
}

func (p *partition) eachKept(pool *blockPool, use func([]byte) error) error {
	number := p.firstNumber
	for range p.kept {
		if err := use(pool.bytes(number)); err != nil {
			return err
		}
		number = binary.LittleEndian.Uint32(pool.link(number))
	}
	return nil
}

// drain calls use with all blocks in order, and gives their temporary space back.
func (p *partition) drain(pool *blockPool, codec *spool.Codec, use func([]byte) error) error {
	if err := p.eachKept(pool, use); err != nil {
		return err
	}
	if err := p.front.Drain(codec, use); err != nil {
		return err
	}
	if err := p.spilled.Drain(codec, use); err != nil {
		return err
	}
	return use(p.last)
}
