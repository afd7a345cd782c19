package parquet

import (
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/spool"
)

const (
	writerPurpose = "Parquet output"
	// The store holds a small file at any cap, and at best a usual row group and the start of the next.
	leastStore, mostStore = 4 * blockSize, 2 * groupBytes
	// writerShare weighs encoding in parallel against the data of a sort or a table.
	writerShare = mem.DataShare
	// partMemory covers a part with its extremes, and leafHeap what describes a leaf, with its ends in every stripe of a group.
	partMemory = 320
	leafHeap   = 1536 + 8*mostGroupStripes
)

// writerSizes follow from the columns.
type writerSizes struct {
	leaves  int
	stripe  int
	longRow int // a longer one is a stripe of its own
	page    pageSizes
	inner   int // see stripeEncoder
	entries int // of a dictionary
	// growth is the most that a page takes for each byte of a nested value, or 0 if there are none.
	growth int
}

func sizesFor(types []*typed.Type) (s writerSizes) {
	for _, t := range types {
		for _, l := range t.Leaves() {
			s.leaves++
			if t.IsNested() {
				const shortestEntry = leastEntry + 1 // that has a value
				s.growth, s.inner = max(s.growth, 8/shortestEntry), 8*stripeRows
				if l.Type.Kind == typed.Decimal {
					s.growth = max(s.growth, (typed.DecimalSize(l.Type.Size)+shortestEntry-1)/shortestEntry)
				}
			}
		}
	}
	s.stripe, s.entries = min(max(s.leaves*leafShare, leastStripe), mostStripe), dictionaryEntries(s.leaves)
	s.longRow = rowPageBytes / max(s.growth, 1)
	last := s.pageFor(s.longRow)
	s.page = pageSizes{pageBytes + last.bytes, pageEntries + last.entries}
	return s
}

// pageFor returns what a row of that size may add to a page.
func (s *writerSizes) pageFor(size int) pageSizes {
	if s.growth == 0 {
		return pageSizes{size + widestNumber, 1}
	}
	return pageSizes{s.growth*size + widestNumber, size/leastEntry + 1}
}

func (s *writerSizes) stripeBuffers() int { return s.stripe + pageSlack + 4*stripeRows }

func (s *writerSizes) jobBuffers() int { return s.stripeBuffers() + s.page.memory() + s.inner }

func (s *writerSizes) sharedBuffers() int {
	return s.stripeBuffers() + s.leaves*dictionaryMemory(s.entries) + blockSize
}

func (w *Writer) jobHeap() int64 {
	return compressorMemory(codecOf(w.env.Codec)) + int64(w.sizes.leaves)*partMemory
}

// jobMemory returns what encoding one more stripe at a time takes.
func (w *Writer) jobMemory() int64 { return int64(w.sizes.jobBuffers()) + w.jobHeap() }

func (w *Writer) sharedHeap() int64 {
	heap := int64(2*blockSize + w.sizes.leaves*leafHeap)
	for _, column := range w.schema.Columns {
		heap += 4 * int64(len(column.Name)+len(column.Storage))
	}
	if w.schema.Origin != nil {
		for _, pair := range w.schema.Origin.Metadata {
			heap += 2 * int64(len(pair.Key)+len(pair.Value))
		}
	}
	return heap
}

// longNeed declares the pages of a long row, and its copy if it has to wait for its types.
func (w *Writer) longNeed() mem.Need {
	const step = 1 << 20
	growth := w.sizes.pageFor(2*step).memory() - w.sizes.pageFor(step).memory()
	need := mem.Need{Least: int64(w.sizes.pageFor(0).memory() + 3*mem.PageSize), LongRows: float64(growth+mem.PageSize) / step}
	if w.unsettled != nil {
		need.LongRows++
	}
	return need
}

// Reserve implements format.Background.
func (w *Writer) Reserve(maxRow int) int64 { return w.longNeed().On(1, maxRow) }

// Need implements format.Writer.
func (w *Writer) Need() mem.Need {
	need := w.longNeed().Plus(mem.Need{
		Least: int64(w.sizes.sharedBuffers()+leastStore+mem.PageSize) + w.sharedHeap() + w.jobMemory(),
		More:  int64(w.env.Workers-1)*w.jobMemory() + mostStore,
		Share: writerShare,
	})
	if w.unsettled != nil {
		need = need.Plus(mem.Need{
			Least: backlogMemory + 2*mem.PageSize + spool.CodecMemory(w.env), PerWorker: int64(len(w.types)) * CensusMemory,
		})
	}
	return need
}
