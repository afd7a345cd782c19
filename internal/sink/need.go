package sink

import (
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

const (
	smallBuffer   = 96 << 10   // holds a raw block in the worst case
	largestBuffer = 1536 << 10 // less than a huge page, which a tiny job would have to clear
	// capShare is the fraction of the cap beyond which the writers' buffers save too few system calls to pay.
	capShare = 24
	// compressorShare weighs compressors against data: they get about a sixth of the surplus.
	compressorShare = 4
	// builtSlack is what a row that is built from one at the row limit may be longer.
	builtSlack = mem.PageSize
)

// Need declares what writing takes.
func (o *Output) Need() mem.Need {
	each := o.writerMemory(smallBuffer)
	need := mem.Need{Stage: o.env.Memory.Name(), Least: 2 * each, PerWorker: each, More: o.bufferMemory(), Share: mem.BufferShare}
	if o.buildsRows > 0 {
		need.Least += builtSlack + mem.PageSize
		need.LongRows += float64(o.buildsRows)
	}
	if o.aligner != nil {
		need.Least += sampleSize + alignerBuffer
	}
	if o.conversion != nil {
		need = need.Plus(o.conversion.need(o.env.MaxRow()))
	}
	if o.packer != nil {
		need = need.Plus(o.packer.need(o.env.Workers))
	}
	return need
}

// bufferMemory returns the most that is worth adding to the writers' small buffers.
func (o *Output) bufferMemory() int64 {
	return min(o.env.Cap/capShare, int64(o.env.Workers+1)*o.writerMemory(largestBuffer))
}

// writerMemory returns what a writer takes whose buffer has the given size.
func (o *Output) writerMemory(size int) int64 {
	memory := size
	if o.conversion != nil || o.raw != nil {
		memory += size/4 + mem.PageSize
	}
	if c := o.conversion; c != nil && c.converterSize() <= size {
		memory += c.converterSize() + size/mostGrowth
	}
	switch {
	case o.raw != nil:
		memory += rawfile.EncoderMemory(o.env.Codec, 0)
	case o.packer != nil && o.aligner == nil:
		memory += packedSize(size) + mem.PageSize
	}
	return int64(memory)
}

// Start takes the memory for a writer on each worker, and for one more. The grant's scope is the one that the output was opened with.
func (o *Output) Start(grant mem.Grant) (err error) {
	surplus := grant.Surplus
	o.env = o.env.ForStage(grant)
	if o.packer != nil {
		spent, err := o.packer.start(o, surplus-min(surplus/compressorShare, o.bufferMemory()))
		if err != nil {
			return err
		}
		surplus -= spent
	}
	writers, size := int64(grant.Workers+1), largestBuffer
	for size > smallBuffer && writers*(o.writerMemory(size)-o.writerMemory(smallBuffer)) > min(surplus, o.bufferMemory()) {
		size -= mem.PageSize
	}
	for range writers {
		w, err := o.makeWriter(size)
		if err != nil {
			return err
		}
		o.spare = append(o.spare, w)
	}
	if o.aligner != nil {
		if o.aligner.sample, err = o.alloc(sampleSize); err != nil {
			return err
		}
		o.aligner.sample = o.aligner.sample[:0]
	}
	if o.conversion != nil {
		if err := o.conversion.start(); err != nil {
			return err
		}
	}
	if o.buildsRows > 0 {
		return o.Reserve(o.buildsRows*grant.MaxRow + builtSlack)
	}
	return nil
}
