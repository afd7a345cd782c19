package sink

import "github.com/xsort/xsort/internal/mem"

// The purposes that memory is charged to.
const (
	purpose     = "output"
	heapPurpose = "the output's heap"
)

const (
	smallBuffer = 96 << 10 // holds a raw block in the worst case
	// usualBuffer holds a chunk of input or a range of a merge, so that its worker need not wait for the turn.
	usualBuffer   = 320 << 10
	largestBuffer = 1536 << 10 // less than a huge page, which a tiny job would have to clear
	// usualShare is the fraction of the cap that a further worker's buffer takes, between the small and the usual size.
	usualShare = 1024
	// surplusShare is the fraction of the cap beyond which larger buffers save too few system calls to pay.
	surplusShare = 24
	// compressorShare weighs compressors against data: they get about a sixth of the surplus.
	compressorShare = 4
	// builtSlack is what a row that is built from one at the row limit may be longer.
	builtSlack = mem.PageSize
	// writerHeap covers a Writer with its lists of held rows, and what it has queued.
	writerHeap = 8 << 10
)

// Need declares what writing takes.
func (o *Output) Need() mem.Need {
	usual := int(min(max(o.env.Cap/usualShare, smallBuffer), usualBuffer)) &^ (mem.PageSize - 1)
	need := o.sharedNeed()
	need.Stage = o.scope.Name()
	return need.Plus(mem.Need{
		Least:     o.writersMemory(1, smallBuffer),
		PerWorker: o.writersMemory(2, usual) - o.writersMemory(1, usual),
		More:      o.bufferSurplus(),
		Share:     mem.BufferShare,
	})
}

// sharedNeed declares what does not depend on the workers.
func (o *Output) sharedNeed() (need mem.Need) {
	if o.format != nil {
		need = o.format.Need()
		need.PerWorker = 0
	}
	if o.having != nil {
		need = need.Plus(o.having.Need(max(o.options.BuildsRows, 1))).Plus(o.having.LongNeed())
		need.PerWorker = 0
	}
	need.Least += int64(len(o.stream.header))
	if _, escapes := o.stream.to.(*escaper); escapes {
		need.Least += escaperMemory
	}
	if o.options.BuildsRows > 0 {
		need = need.Plus(mem.Need{Least: builtSlack + mem.PageSize, LongRows: float64(o.options.BuildsRows)})
	}
	if c := o.stream.compressor; c != nil {
		need = need.Plus(c.need(o.env.Workers))
	}
	return need
}

// bufferSurplus returns the most that is worth adding to the buffers.
func (o *Output) bufferSurplus() int64 {
	return min(o.env.Cap/surplusShare, o.writersMemory(o.env.Workers, largestBuffer))
}

// writersMemory returns what the writers for so many workers take, with buffers of that size. There is one writer
// more than workers, and one spare buffer fewer, since the worker whose turn it is needs none.
func (o *Output) writersMemory(workers, size int) int64 {
	buffer := int64(o.allocation(size))
	each := buffer + writerHeap
	if o.stream.compressor != nil {
		each += buffer
	}
	if o.format != nil {
		each += int64(heldSize(size)+size/4) + o.format.Need().PerWorker
	}
	if o.having != nil {
		each += o.having.Need(0).PerWorker
	}
	return int64(workers+1)*each + int64(workers-1)*buffer
}

// allocation returns what a buffer of that size takes. Under compression any buffer may have to hold a member.
func (o *Output) allocation(size int) int {
	if o.stream.compressor != nil {
		return wholePages(memberSize(size))
	}
	return size
}

// heldSize returns a writer's room for the rows that it gathers for its encoder.
func heldSize(size int) int { return wholePages(size / 4) }

func wholePages(n int) int { return (n + mem.PageSize - 1) &^ (mem.PageSize - 1) }

// A layout is how an output spends its grant.
type layout struct {
	buffer              int
	codecs, codecMemory int64
	background          int64 // of the surplus, for a format that works there
	total               int64
}

func (o *Output) layOut(grant mem.Grant) layout {
	l := layout{buffer: largestBuffer, total: o.sharedNeed().On(1, grant.MaxRow)}
	if c := o.stream.compressor; c != nil {
		least, _ := c.codecMemory()
		l.codecs, l.codecMemory = c.plan(grant.Workers, grant.Surplus-min(grant.Surplus/compressorShare, o.bufferSurplus()))
		l.total += l.codecs*l.codecMemory - least
	}
	if o.background != nil { // the buffers only pass rows on to it
		l.background = min(o.format.Need().More, grant.Surplus-min(grant.Surplus/compressorShare, o.bufferSurplus()))
		l.total += l.background
	}
	for l.buffer > smallBuffer && l.total+o.writersMemory(grant.Workers, l.buffer) > grant.Memory {
		l.buffer -= mem.PageSize
	}
	l.total += o.writersMemory(grant.Workers, l.buffer)
	return l
}

// BufferSize returns how many bytes a writer will take under that grant before it has to hand them on.
func (o *Output) BufferSize(grant mem.Grant) int { return o.layOut(grant).buffer }

// Start takes the memory that Need has declared. The grant's scope is the one that the output was opened with.
func (o *Output) Start(grant mem.Grant) (err error) {
	l := o.layOut(grant)
	grant.Scope, o.maxRow = o.scope, grant.MaxRow
	if c := o.stream.compressor; c != nil {
		if err := c.start(o.scope, l.codecs, l.codecMemory); err != nil {
			return err
		}
	}
	grant.Surplus = l.background
	if o.format != nil {
		if err := o.format.Start(grant); err != nil {
			return err
		}
	}
	if o.options.BuildsRows > 0 {
		if o.built, err = o.scope.Alloc(purpose, o.options.BuildsRows*grant.MaxRow+builtSlack); err != nil {
			return err
		}
	}
	if err := o.addWriters(grant.Workers, l.buffer); err != nil {
		return err
	}
	heap := l.total - o.scope.Used()
	if o.background != nil {
		heap -= o.background.Reserve(grant.MaxRow)
	}
	if o.having != nil {
		heap -= o.having.LongNeed().On(1, grant.MaxRow) // it allocates that when it needs it
	}
	_, err = o.scope.Charge(heapPurpose, heap)
	return err
}

func (o *Output) addWriters(workers, size int) error {
	if err := o.addWriter(size); err != nil {
		return err
	}
	for range mem.Apart(workers) {
		if err := o.addWriter(size); err != nil {
			return err
		}
	}
	for range workers - 1 {
		spare, err := o.scope.Alloc(purpose, o.allocation(size))
		if err != nil {
			return err
		}
		o.spares.put(spare)
	}
	return nil
}
