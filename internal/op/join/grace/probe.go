package grace

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/spool"
	"github.com/xsort/xsort/internal/turn"
)

// A probe is a row's point as a field, and then its key.
//
// In a spool of matches, a row with no match or one has one item. A row with several has an item for each that
// counts, and then one that says none. An item is that count in a byte, and then the text of the match.
var countBytes = [...][1]byte{{byte(index.None)}, {byte(index.One)}, {byte(index.Several)}}

func addMatch(w *spool.Writer, matches index.Count, text []byte) { w.Add(countBytes[matches][:], text) }

// probed is what the indexes of the partitions leave to the sorts.
type probed struct {
	unfitted  []int         // the partitions that did not fit
	leftovers []spool.Spool // the records that no row took, in any order
}

func (p probed) close() {
	for i := range p.leftovers {
		p.leftovers[i].Close()
	}
}

// A partitionProber finds the matches of one partition after another, on one goroutine.
type partitionProber struct {
	index.Prober
	grace     *Join
	index     *index.Index
	codec     *spool.Codec
	in, out   []byte // blocks
	leftovers *spool.Writer

	long     *sharedBuffer
	hasLong  bool
	unfitted []int

	items, keys, points [index.ProbeWidth][]byte
}

// A sharedBuffer holds one long item at a time, for workers that take no turns.
type sharedBuffer struct {
	sync.Mutex
	buf []byte
}

const (
	// proberBuffers are a block each for reading, for matches and for leftovers.
	proberBuffers = 3 * spool.MaxBlock
	// proberOverhead is all that a prober takes besides its index: also its arrays, and the rest of a page.
	proberOverhead = proberBuffers + index.ProberMemory + 2*mem.PageSize
)

// probePartitions indexes the partitions, on as many workers as leaves room for the largest that can fit at all.
func (j *Join) probePartitions(memory int64, keepLeftovers bool) (result probed, err error) {
	scope := j.scope.Child("partitions", memory)
	defer scope.Close()
	sizes := make([]partitionSize, len(j.empty))
	for p := range sizes {
		sizes[p] = j.measure(p)
	}
	long, longest := new(sharedBuffer), j.measureAll().longest
	if long.buf, err = scope.Alloc("long rows", longest); err != nil {
		return result, err
	}
	memory -= int64(longest) + mem.PageSize

	probers := make([]partitionProber, j.probersFor(sizes, memory))
	indexSize := index.Fit(memory/int64(len(probers))-proberOverhead, j.env.RunLimit)
	if keepLeftovers {
		result.leftovers = make([]spool.Spool, len(probers))
	}
	for i := range probers {
		buf, err := scope.Alloc("index", proberBuffers+indexSize)
		if err != nil {
			return result, err
		}
		blocks := slices.Collect(slices.Chunk(buf[:proberBuffers], spool.MaxBlock))
		p := &probers[i]
		p.grace, p.codec, p.long = j, j.workers[i].codec, long
		p.index, p.in, p.out = index.New(j.rule, buf[proberBuffers:]), blocks[0], blocks[1][:j.blockSize]
		if keepLeftovers {
			p.leftovers = new(result.leftovers[i].NewWriter(p.codec, blocks[2]))
		}
	}

	err = turn.ForEach(len(probers), len(sizes), func(worker, partition int) error {
		size := sizes[partition]
		j.env.Meter.Done.Add(size.recordBytes)
		if size.rows == 0 || size.probes == 0 && !keepLeftovers {
			return nil
		}
		return probers[worker].probe(partition, size)
	})
	for i := range probers {
		result.unfitted = append(result.unfitted, probers[i].unfitted...)
		if keepLeftovers {
			err = cmp.Or(err, probers[i].leftovers.Flush())
		}
	}
	return result, err
}

func (j *Join) probersFor(sizes []partitionSize, memory int64) int {
	largest := 2 * proberOverhead // a smaller index is not worth a prober
	for _, size := range sizes {
		if j.rule.IndexSize(size.recordBytes, size.rows, 0)+proberOverhead > memory {
			continue
		}
		// The keys are not counted yet, and records may take only three quarters.
		likely := max(j.rule.IndexSize(size.recordBytes, size.rows, size.rows), size.recordBytes/3*4)
		largest = max(largest, likely+proberOverhead)
	}
	return int(max(1, min(memory/largest, int64(len(j.workers)), int64(len(sizes)))))
}

var errNoRoom = errors.New("the index has no room")

func (p *partitionProber) probe(partition int, size partitionSize) error {
	err := p.load(partition, size)
	if errors.Is(err, errNoRoom) {
		p.unfitted = append(p.unfitted, partition)
		return nil
	} else if err != nil {
		return err
	}
	for _, w := range p.grace.workers {
		w.records[partition].Close()
		matches := w.matches[partition].NewWriter(p.codec, p.out)
		err := p.each(w.probes[partition].Drain(p.codec, p.in), func(probes [][]byte) error { return p.match(probes, &matches) })
		if err = cmp.Or(err, matches.Flush()); err != nil {
			return err
		}
		w.probes[partition].Close()
	}
	if p.leftovers == nil {
		return nil
	}
	return p.index.EachLeftover(p.leftovers.Put)
}

// load builds the index of a partition. It leaves the spools whole, since the fallback may need them.
func (p *partitionProber) load(partition int, size partitionSize) error {
	p.index.Reset()
	if size.recordBytes > int64(len(p.index.Memory())) {
		return errNoRoom
	}
	for _, w := range p.grace.workers {
		err := p.each(w.records[partition].NewReader(p.codec, p.in), func(records [][]byte) error {
			for _, rec := range records {
				if !p.index.Add(rec, 1) {
					return errNoRoom
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if !p.index.Build(1) {
		return errNoRoom
	}
	return nil
}

// each calls use with the items of a spool, and holds the shared buffer while one of them lies there.
func (p *partitionProber) each(r spool.Reader, use func(items [][]byte) error) error {
	release := func() {
		if p.hasLong {
			p.hasLong = false
			p.long.Unlock()
		}
	}
	room := func(int) ([]byte, error) {
		p.long.Lock()
		p.hasLong = true
		return p.long.buf, nil
	}
	defer release()
	return r.EachBatch(p.items[:], room, func(items [][]byte) error {
		defer release()
		return use(items)
	})
}

func (p *partitionProber) match(probes [][]byte, w *spool.Writer) error {
	for i, probe := range probes {
		p.points[i], p.keys[i] = record.CutField(probe)
	}
	p.Find(p.index, p.keys[:len(probes)], p.points[:len(probes)])
	pick := p.grace.rule.Pick
	for i := range probes {
		switch matches := p.Count(i); {
		case matches == index.None:
			addMatch(w, index.None, nil)
		case matches == index.Several && pick == index.PickAll:
			_ = p.TakeAll(i, nil, func(text []byte) error { // w keeps the error
				addMatch(w, index.Several, text)
				return w.Err()
			})
			addMatch(w, index.None, nil)
		case matches == index.Several && pick == index.PickOnly:
			addMatch(w, index.Several, nil)
			addMatch(w, index.None, nil)
		default:
			addMatch(w, index.One, p.Take(i))
		}
	}
	return w.Err()
}
