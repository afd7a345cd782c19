package join

import (
	"bytes"
	"math/bits"
	"slices"
	"sort"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/internal/turn"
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

	ids     [probeWidth]keyID
	groups  [probeWidth]slot
	words   [probeWidth]uint64
	at      [probeWidth]uint32 // in slots, and then in steps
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
		if p.match[i] = ref(group.start); group.count > 1 {
			p.match[i] = ref(p.x.members[group.start]) | refFlag
		}
	}
	p.fetch(p.match[:len(keys)])
}

// fetch starts to bring records into the cache.
func (p *prober) fetch(refs []ref) {
	mem, touched := p.x.mem, p.touched
	for _, r := range refs {
		touched += uint32(mem[int(r&^refFlag)*recordAlign])
	}
	p.touched = touched
}

func (p *prober) findGroups(keys [][]byte) {
	n := len(keys)
	x, slots, ids, at, groups, owners := p.x, p.x.slots, p.ids[:n], p.at[:n], p.groups[:n], p.match[:n]
	for i, key := range keys {
		var hash uint32
		hash, ids[i] = x.identify(key)
		at[i] = x.home(hash)
	}
	for i := range groups {
		groups[i] = slots[at[i]]
	}
	var long keyID // not 0 if a key is longer than its id
	for i, id := range ids {
		// The id of a long key is compared without its ref.
		ignored := (id&1 - 1) & (1<<32 - 2)
		for groups[i].id&^ignored != id && groups[i].id != 0 {
			at[i] = x.nextSlot(at[i])
			groups[i] = slots[at[i]]
		}
		owners[i], long = (groups[i].id & ignored).row(), long|ignored
	}
	if long == 0 {
		return
	}
	p.fetch(owners)
	for i, key := range keys {
		if owners[i] != 0 && !bytes.Equal(x.key(owners[i]), key) {
			groups[i] = x.findLong(at[i], ids[i], key)
		}
	}
}

// findLong goes on looking for a long key past a slot that has only its hash.
func (x *index) findLong(at uint32, id keyID, key []byte) slot {
	for ; ; at = x.nextSlot(at) {
		if s := x.slots[at]; s.id == 0 || s.id&^(1<<32-2) == id && bytes.Equal(x.key(s.id.row()), key) {
			return s
		}
	}
}

func (p *prober) findSteps(points [][]byte) {
	n := len(points)
	x, steps, words, at, left, match := p.x, p.x.steps, p.words[:n], p.at[:n], p.left[:n], p.match[:n]
	var counts uint32
	for i, point := range points {
		words[i], at[i], left[i] = swar.Load(point), p.groups[i].start, p.groups[i].count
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
	p.fetch(match)
}

// settleTie returns the step of a point, given the key's first step and the last one that words allow.
func (x *index) settleTie(first, last uint32, point []byte) uint32 {
	prefix, candidates := swar.Load(point), x.steps[first+1:last+1]
	return first + uint32(sort.Search(len(candidates), func(i int) bool {
		return candidates[i].word == prefix && bytes.Compare(x.bound(candidates[i].bound), point) > 0
	}))
}

// count returns how many matches row i of the last find has.
func (p *prober) count(i int) count { return count(min(p.match[i], 1) + p.match[i]/refFlag) }

// take returns the text of the one match to write for row i of the last find.
func (p *prober) take(i int) []byte { return p.x.take(p.match[i] &^ refFlag) }

// take returns the text of a row that is about to be written.
func (x *index) take(r ref) []byte {
	if x.rule.full {
		x.markWritten(r)
	}
	text, _ := cutField(x.record(r))
	return text
}

// each calls use with the text of every match of row i of the last find, in lookup order. For a great many it
// waits for the turn.
func (p *prober) each(i int, t turn.Waiter, use func(text []byte) error) error {
	x, group := p.x, p.groups[i]
	if x.rule.ranges == noRanges {
		for _, member := range x.members[group.start:][:group.count] {
			if err := use(x.take(ref(member))); err != nil {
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
		if err := use(x.take(match)); err != nil {
			return err
		}
	}
	return nil
}

// sharedMatches returns room for every row, for the holder of the turn. It is the memory of members,
// which an index of ranges no longer needs.
func (x *index) sharedMatches() []ref {
	return mem.View[ref](x.memberBytes)[:0]
}
