package mergesort

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/swar"
)

// A partition is a list of spans that is divided by key into parts, which several workers merge side by side.
// Dividing only picks the bounds. The search for a part's rows in each span is left to the worker that merges it.
type partition struct {
	spans  []span
	bounds []bound // between the parts
	// The last row before the spans and the last in them. They are nil at the ends of the result.
	previous, last *bound
	stride         int // about how many rows a span has in a part

	// The furthest search so far, from which the next ones start: what the spans have left after so many parts.
	mu     sync.Mutex
	passed int
	starts []int32
}

// divide picks the bounds for about so many parts of equal size.
func (p *partition) divide(with *splitter, parts int) {
	p.bounds = with.split(p.bounds[:0], p.spans, parts, span.size)
	p.stride = 1 + total(p.spans, span.rows)/p.parts()/len(p.spans)
	p.passed = 0
}

func (p *partition) parts() int { return len(p.bounds) + 1 }

// find returns the spans of one part. It works in the two lists, and returns the second for reuse.
func (p *partition) find(index int, own, rest []span) (_, _ []span) {
	if p.parts() == 1 {
		return append(own[:0], p.spans...), rest
	}
	rest = append(rest[:0], p.spans...)
	if passed := p.skipKnown(index, rest); passed < index {
		own = cutFront(own[:0], rest, &p.bounds[index-1], (index-passed)*p.stride) // and drop it
	}
	own = cutFront(own[:0], rest, boundAt(p.bounds, index, nil), p.stride)
	if index+1 < p.parts() {
		p.note(index+1, rest)
	}
	return own, rest
}

// skipKnown moves spans past some of the parts before index, and returns how many.
func (p *partition) skipKnown(index int, spans []span) (passed int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.passed == 0 || p.passed > index {
		return 0
	}
	for i, from := range p.starts {
		spans[i].from = from
	}
	return p.passed
}

func (p *partition) note(passed int, rest []span) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if passed < p.passed {
		return
	}
	p.passed = passed
	p.starts = slices.Grow(p.starts[:0], len(rest))[:len(rest)]
	for i, s := range rest {
		p.starts[i] = s.from
	}
}

// samplesPerPart gives the size of a part a standard deviation of at most 18%, so that fewer than one in a hundred is half again too large.
const samplesPerPart = 32

// sampleMemory is the heap that a splitter takes for each part.
const sampleMemory = samplesPerPart * 40

// A splitter divides a list of spans by key. The zero value is ready.
type splitter struct {
	random  rand.PCG
	samples []bound
}

// split appends to bounds those that divide spans into about so many parts of equal weight. No part is empty.
// Weighed by rows, spans that have two or more are always divided.
func (p *splitter) split(bounds []bound, spans []span, parts int, weight func(span) int) []bound {
	if parts < 2 {
		return bounds
	}
	samples := p.sample(spans, parts*samplesPerPart, weight)
	prefetchKeys(samples)
	slices.SortFunc(samples, func(a, b bound) int { return a.compare(&b) })
	var previous *bound
	for part := 1; part < parts; part++ {
		i, wholeKey := nearKeyChange(samples, min((part*len(samples)-1)/parts, max(len(samples)-2, 0)))
		b := samples[i]
		if previous != nil && previous.compare(&b) >= 0 || b.compare(&samples[len(samples)-1]) >= 0 {
			continue // a long row can be sampled many times
		}
		b.wholeKey = wholeKey
		bounds = append(bounds, b)
		previous = &bounds[len(bounds)-1]
	}
	return bounds
}

// sample picks one row at random from each of count stretches of equal weight. Chance keeps any layout of the runs from making the parts uneven.
func (p *splitter) sample(spans []span, count int, weight func(span) int) []bound {
	all := total(spans, weight)
	count = min(count, all)
	p.samples = slices.Grow(p.samples[:0], count)
	i, passed := 0, 0
	for n := range count {
		from, to := n*all/count, (n+1)*all/count
		at := from + int(p.random.Uint64()%uint64(to-from))
		for at >= passed+weight(spans[i]) {
			passed += weight(spans[i])
			i++
		}
		s := spans[i]
		row := int(s.from) + (at-passed)*s.rows()/weight(s)
		p.samples = append(p.samples, bound{key: s.block.Key(row), span: int32(i), row: int32(row)})
	}
	return p.samples
}

func prefetchKeys(samples []bound) {
	var keys [batchRows][]byte
	for some := range slices.Chunk(samples, batchRows) {
		for i := range some {
			keys[i] = some[i].key
		}
		swar.Prefetch(keys[:len(some)])
	}
}

// nearKeyChange returns i, or rather a sample near it after which the key changes. Whoever groups the
// result can then finish a range's groups without the ranges beside it.
func nearKeyChange(samples []bound, i int) (sample int, changes bool) {
	const reach = samplesPerPart / 4 // so that parts stay about even
	for distance := range reach + 1 {
		for _, j := range [...]int{i - distance, i + distance} {
			if j >= 0 && j+1 < len(samples) && !bytes.Equal(samples[j].key, samples[j+1].key) {
				return j, true
			}
		}
	}
	return i, false
}
