package join

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/spool"
)

// A probe is a row's point as a field, and then its key.
//
// In a spool of matches, a row with no match or one has one item. A row with several has an item for each that
// counts, and then one that says none. An item is that count in a byte, and then the text of the match.
var countBytes = [...][1]byte{{byte(none)}, {byte(one)}, {byte(several)}}

func addMatch(w *spool.Writer, matches count, text []byte) { w.Add(countBytes[matches][:], text) }

// probed is what the indexes of the partitions leave to the sorts.
type probed struct {
	oversize  []int         // the partitions that did not fit
	leftovers []spool.Spool // the records that no row took, in any order
}

func (p probed) close() {
	for i := range p.leftovers {
		p.leftovers[i].Close()
	}
}

// A partitionProber finds the matches of one partition after another, on one goroutine.
type partitionProber struct {
	prober
	grace     *graceJoin
	index     *index
	codec     *spool.Codec
	in, out   []byte // blocks
	leftovers *spool.Writer

	long     *sharedBuffer
	hasLong  bool
	oversize []int

	items, keys, points [probeWidth][]byte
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
	proberOverhead = proberBuffers + proberMemory + mem.PageSize
)

// probePartitions indexes the partitions, on as many workers as leaves room for the largest that can fit at all.
func (g *graceJoin) probePartitions(memory int64, keepLeftovers bool) (result probed, err error) {
	scope := g.env.Memory.Child("partitions", memory)
	defer scope.Close()
	longest, total := 0, int64(0)
	sizes := make([]partitionSize, len(g.empty))
	for p := range sizes {
		sizes[p] = g.measure(p)
		longest = max(longest, sizes[p].longest)
		total += sizes[p].recordBytes
	}
	g.env.Meter.Begin(matchPhase, total)
	long := new(sharedBuffer)
	if long.buf, err = scope.Alloc("long rows", longest); err != nil {
		return result, err
	}
	memory -= int64(longest) + mem.PageSize

	probers := make([]partitionProber, g.probersFor(sizes, memory))
	indexSize := indexMemory(memory/int64(len(probers))-proberOverhead, g.env.RunLimit)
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
		p.grace, p.codec, p.long = g, g.workers[i].codec, long
		p.index, p.in, p.out = newIndex(g.rule, buf[proberBuffers:]), blocks[0], blocks[1][:g.blockSize]
		if keepLeftovers {
			p.leftovers = new(result.leftovers[i].NewWriter(p.codec, blocks[2]))
		}
	}

	err = forEach(len(probers), len(sizes), func(worker, partition int) error {
		size := sizes[partition]
		g.env.Meter.Done.Add(size.recordBytes)
		if size.rows == 0 || size.probes == 0 && !keepLeftovers {
			return nil
		}
		return probers[worker].probe(partition, size)
	})
	for i := range probers {
		result.oversize = append(result.oversize, probers[i].oversize...)
		if keepLeftovers {
			err = cmp.Or(err, probers[i].leftovers.Flush())
		}
	}
	return result, err
}

func (g *graceJoin) probersFor(sizes []partitionSize, memory int64) int {
	largest := int64(2 * proberOverhead)
	for _, size := range sizes {
		if g.rule.indexSize(size.recordBytes, size.rows, 0)+proberOverhead > memory {
			continue
		}
		// The keys are not counted yet, and records may take only three quarters.
		likely := max(g.rule.indexSize(size.recordBytes, size.rows, size.rows), size.recordBytes/3*4)
		largest = max(largest, likely+proberOverhead)
	}
	return int(max(1, min(memory/largest, int64(len(g.workers)), int64(len(sizes)))))
}

var errNoRoom = errors.New("the index has no room")

func (p *partitionProber) probe(partition int, size partitionSize) error {
	err := p.load(partition, size)
	if errors.Is(err, errNoRoom) {
		p.oversize = append(p.oversize, partition)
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
	return p.index.eachLeftover(func(record []byte) error {
		p.leftovers.Add(nil, record)
		return p.leftovers.Err()
	})
}

// load builds the index of a partition. It leaves the spools whole, since the fallback may need them.
func (p *partitionProber) load(partition int, size partitionSize) error {
	p.index.reset()
	if size.recordBytes > int64(len(p.index.mem)) {
		return errNoRoom
	}
	for _, w := range p.grace.workers {
		err := p.each(w.records[partition].NewReader(p.codec, p.in), func(records [][]byte) error {
			for _, record := range records {
				if !p.index.add(record, 1) {
					return errNoRoom
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if !p.index.build(1) {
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
		p.points[i], p.keys[i] = cutField(probe)
	}
	p.find(p.index, p.keys[:len(probes)], p.points[:len(probes)])
	pick := p.index.rule.pick
	for i := range probes {
		switch matches := p.count(i); {
		case matches == none:
			addMatch(w, none, nil)
		case matches == several && pick == pickAll:
			_ = p.takeAll(i, nil, func(text []byte) error { // w keeps the error
				addMatch(w, several, text)
				return w.Err()
			})
			addMatch(w, none, nil)
		case matches == several && pick == pickOnly:
			addMatch(w, several, nil)
			addMatch(w, none, nil)
		default:
			addMatch(w, one, p.take(i))
		}
	}
	return w.Err()
}
