package index

import (
	"bytes"
	"math/bits"
	"slices"
	"sort"
	"unsafe"

	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/internal/turn"
)

const (
	// ProbeWidth is how many rows are looked up side by side: more than a core can have cache misses under way.
	ProbeWidth = 128
	// privateMatches is the most matches of one row that a worker puts in order before its turn has come. They take 8 KiB.
	privateMatches = 2048
)

// A Prober looks rows up in an index, on one goroutine. It takes each stage for many rows before the
// next, so that their cache misses overlap.
type Prober struct {
	x       *Index
	touched uint32 // the sum of loads made only to fill the cache

	ids    [ProbeWidth]keyID
	groups [ProbeWidth]slot
	words  [ProbeWidth]uint64
	at     [ProbeWidth]uint32 // in slots, and then in steps
	left   [ProbeWidth]uint32 // the steps still to be searched
	match  [ProbeWidth]ref    // the one to take, or 0; flagged if there are several
	ranks  [privateMatches]uint32
}

// ProberMemory is the size of a Prober.
const ProberMemory = int64(unsafe.Sizeof(Prober{}))

// Find looks up at most ProbeWidth rows. A nil point matches nothing.
func (p *Prober) Find(x *Index, keys, points [][]byte) {
	p.x = x
	p.findGroups(keys)
	if x.rule.Ranges != NoRanges {
		p.findSteps(points)
		return
	}
	for i, group := range p.groups[:len(keys)] {
		p.match[i] = ref(group.start)
		if group.count > 1 {
			p.match[i] = x.members[group.start].ref() | refFlag
		}
	}
	p.fetch(p.match[:len(keys)])
}

// fetch starts to bring the texts of records into the cache.
func (p *Prober) fetch(refs []ref) {
	mem, touched := p.x.mem, p.touched
	for _, r := range refs {
		touched += uint32(mem[int(r&^refFlag)*record.Align+record.HeadSize])
	}
	p.touched = touched
}

func (p *Prober) findGroups(keys [][]byte) {
	n := len(keys)
	x, slots := p.x, p.x.slots
	ids, at, groups, owners := p.ids[:n], p.at[:n], p.groups[:n], p.match[:n]
	for i, key := range keys {
		var hash uint32
		hash, ids[i] = x.identify(key)
		at[i] = x.home(hash)
	}
	for i := range groups {
		groups[i] = slots[at[i]]
	}
	var anyLong keyID
	for i, id := range ids {
		ignored := (id&1 - 1) & refBits // refBits for a long key, and 0 for a short one
		for groups[i].id&^ignored != id && groups[i].id != 0 {
			at[i] = x.nextSlot(at[i])
			groups[i] = slots[at[i]]
		}
		owners[i] = (groups[i].id & ignored).ref()
		anyLong |= ignored
	}
	if anyLong == 0 {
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
func (x *Index) findLong(at uint32, id keyID, key []byte) slot {
	for ; ; at = x.nextSlot(at) {
		if s := x.slots[at]; s.id == 0 || s.id&^refBits == id && bytes.Equal(x.key(s.id.ref()), key) {
			return s
		}
	}
}

// findSteps runs the binary searches of all points in lockstep, on their first words.
func (p *Prober) findSteps(points [][]byte) {
	n := len(points)
	x, steps := p.x, p.x.steps
	words, at, left, match := p.words[:n], p.at[:n], p.left[:n], p.match[:n]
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
		for i, word := range words {
			half := left[i] / 2
			at[i] += half & notAbove(steps[at[i]+half].word, word)
			left[i] -= half
		}
	}
	for i, point := range points {
		// No value's key is a prefix of another's, so a short one equals a bound that has its word.
		if len(point) >= wordSize && left[i] > 0 && steps[at[i]].word == words[i] {
			at[i] = x.settleTie(p.groups[i].start, at[i], point)
		}
		match[i] = steps[at[i]].match & ref(-left[i]) // left is 1, or 0 if there was nothing to search
	}
	p.fetch(match)
}

// wordSize is how many bytes swar.Load takes.
const wordSize = 8

// notAbove returns all ones if a <= b, and else 0, without a branch to mispredict.
func notAbove(a, b uint64) uint32 {
	_, borrow := bits.Sub64(b, a, 0)
	return uint32(borrow) - 1
}

// settleTie returns the step of a point, given the key's first step and the last one that words allow.
func (x *Index) settleTie(first, last uint32, point []byte) uint32 {
	word, candidates := swar.Load(point), x.steps[first+1:last+1]
	return first + uint32(sort.Search(len(candidates), func(i int) bool {
		return candidates[i].word == word && bytes.Compare(x.bound(candidates[i].bound), point) > 0
	}))
}

// Count returns how many matches row i of the last Find has.
func (p *Prober) Count(i int) Count { return Count(min(p.match[i], 1) + p.match[i]/refFlag) }

// Take returns the text of the one match to write for row i of the last Find.
func (p *Prober) Take(i int) []byte { return p.x.take(p.match[i] &^ refFlag) }

// TakeAll calls use with the text of every match of row i of the last Find, in lookup order.
// To order a great many it waits for the turn, and uses the index's scratch. A nil waiter has the index to itself.
func (p *Prober) TakeAll(i int, t turn.Waiter, use func(text []byte) error) error {
	x, group := p.x, p.groups[i]
	if x.rule.Ranges == NoRanges {
		for _, m := range x.members[group.start:][:group.count] {
			if err := use(x.take(m.ref())); err != nil {
				return err
			}
		}
		return nil
	}
	spans, members := x.spansOf(group)
	at := p.at[i] - group.start
	ranks, fits := appendCovering(p.ranks[:0], spans, at)
	if !fits {
		if t != nil {
			if err := t.Wait(); err != nil {
				return err
			}
		}
		ranks, _ = appendCovering(x.ranks[:0], spans, at)
	}
	slices.Sort(ranks)
	for _, rank := range ranks {
		if err := use(x.take(members[rank].ref())); err != nil {
			return err
		}
	}
	return nil
}
