package join

import (
	"bytes"
	"math/bits"
	"slices"
	"sort"

	"github.com/xsort/xsort/internal/turn"
	"github.com/xsort/xsort/internal/word"
	"github.com/xsort/xsort/memlimit"
)

const (
	// probeWidth is how many rows are looked up side by side.
	probeWidth = 128
	// privateMatches is the most matches of one row that a worker orders before its turn has come.
	privateMatches = 2048
)

// A prober looks rows up in an index, on one goroutine. It takes each stage for many rows before the
// next, so that their cache misses overlap.
type prober struct {
	x       *index
	touched uint32 // the sum of loads made only to fill the cache

	hashes  [probeWidth]uint32
	groups  [probeWidth]slot
	words   [probeWidth]uint64
	at      [probeWidth]uint32 // in steps
	left    [probeWidth]uint32
	match   [probeWidth]ref // the one to take, or 0; flagged if there are several
	matches [privateMatches]ref
}

// find sets p.match for at most probeWidth rows. A nil point matches nothing.
func (p *prober) find(keys, points [][]byte) {
	p.findGroups(keys)
	if p.x.rule.ranges != noRanges {
		p.findSteps(points)
		return
	}
	for i, group := range p.groups[:len(keys)] {
		p.match[i] = group.first
		if group.count > 1 {
			p.match[i] |= refFlag
		}
	}
}

func (p *prober) findGroups(keys [][]byte) {
	x, hashes, groups, touched := p.x, p.hashes[:len(keys)], p.groups[:len(keys)], p.touched
	for i, key := range keys {
		hashes[i] = x.hash(key)
	}
	for _, hash := range hashes {
		touched += x.slots[x.home(hash)].hash
	}
	for i, hash := range hashes {
		at := x.home(hash)
		for x.slots[at].hash != hash && x.slots[at].first != 0 {
			at = x.nextSlot(at)
		}
		groups[i] = x.slots[at]
	}
	for i := range groups {
		touched += uint32(x.mem[int(groups[i].first)*recordAlign])
	}
	for i, key := range keys {
		if first := groups[i].first; first != 0 && !bytes.Equal(x.key(first), key) {
			groups[i] = x.findSlot(hashes[i], key)
		}
	}
	p.touched = touched
}

func (x *index) findSlot(hash uint32, key []byte) slot {
	for at := x.home(hash); ; at = x.nextSlot(at) {
		if s := x.slots[at]; s.first == 0 || s.hash == hash && bytes.Equal(x.key(s.first), key) {
			return s
		}
	}
}

func (p *prober) findSteps(points [][]byte) {
	n := len(points)
	x, steps, words, at, left, match := p.x, p.x.steps, p.words[:n], p.at[:n], p.left[:n], p.match[:n]
	var counts uint32
	for i, point := range points {
		words[i], at[i], left[i] = word.Load(point), p.groups[i].start, p.groups[i].count
		if point == nil {
			left[i] = 0
		}
		counts |= left[i]
	}
	if counts == 0 {
		clear(match)
		return
	}
	for range bits.Len32(counts) {
		for i, prefix := range words {
			half := left[i] / 2
			at[i] += half & notAbove(steps[at[i]+half].word, prefix)
			left[i] -= half
		}
	}
	for i, point := range points {
		// No value's key is a prefix of another's, so a short one equals a bound that has its word.
		if len(point) >= 8 && steps[at[i]].word == words[i] {
			at[i] = x.settleTie(p.groups[i].start, at[i], point)
		}
		match[i] = steps[at[i]].match & ref(-left[i]) // left is 1, or 0 if there was nothing to search
	}
	touched := p.touched
	for _, m := range match {
		touched += uint32(x.mem[int(m&^refFlag)*recordAlign])
	}
	p.touched = touched
}

// settleTie returns the step of a point, given the key's first step and the last one that words allow.
func (x *index) settleTie(first, last uint32, point []byte) uint32 {
	prefix, candidates := word.Load(point), x.steps[first+1:last+1]
	return first + uint32(sort.Search(len(candidates), func(i int) bool {
		return candidates[i].word == prefix && bytes.Compare(x.bound(candidates[i].bound), point) > 0
	}))
}

// each calls use with every match of row i of the last find, in lookup order. For a great many it
// waits for the turn.
func (p *prober) each(i int, t turn.Waiter, use func(ref) error) error {
	x, group := p.x, p.groups[i]
	if x.rule.ranges == noRanges {
		for _, member := range x.members[group.start:][:group.count] {
			if err := use(ref(member)); err != nil {
				return err
			}
		}
		return nil
	}
	where := x.steps[group.start].word
	spans, at := x.spans[where>>32:][:uint32(where)], p.at[i]-group.start
	matches, fits := appendCovering(p.matches[:0], spans, at)
	if !fits {
		if err := t.Wait(); err != nil {
			return err
		}
		matches, _ = appendCovering(x.sharedMatches(), spans, at)
	}
	slices.Sort(matches)
	for _, match := range matches {
		if err := use(match); err != nil {
			return err
		}
	}
	return nil
}

// sharedMatches returns room for every row, for the holder of the turn. It is the memory of members,
// which an index of ranges no longer needs.
func (x *index) sharedMatches() []ref {
	return memlimit.View[ref](x.memberBytes)[:0]
}
