package state

import (
	"bytes"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
)

// tallies is the scratch in which one value set at a time is combined, counted or unpacked: a hash table of items.
type tallies struct {
	env   *job.Env
	size  int
	table *slab.Table // nil until it is needed
	cells slab.Field[tally]

	// The entries of one step.
	items       [slab.MaxStep][]byte
	counts, pos [slab.MaxStep]uint64
	records     [slab.MaxStep]uint32
	n, itemSize int
}

// A tally has its earliest position inverted, so that a zeroed one has the latest.
type tally struct{ count, invertedPos uint64 }

const (
	// smallSet is a size in bytes at which hashing saves less than it costs.
	smallSet = 200
	// longTallied is the longest item that goes through the table.
	longTallied = 1 << 10
	// stepItems is the most bytes of items in one step.
	stepItems = recordSize
)

// MinScratch is the least Room.Scratch.
const MinScratch = 96 << 10

func (t *tallies) open() (err error) {
	if t.table != nil {
		return nil
	}
	// A step may end in one more chunk of items, and each is padded to a word.
	shape := slab.Shape{KeyWidth: slab.Wide, StateWidth: slab.SizeOf[tally](), Reserve: stepItems + maxChunk + slab.MaxStep*8}
	if t.table, err = slab.NewTable(t.env.Memory, "a group's values", t.size, shape); err != nil {
		return err
	}
	t.cells = slab.FieldOf[tally](t.table.Slab, slab.Wide)
	if t.env.RunLimit > 0 {
		t.table.SetLimit(int(t.env.RunLimit))
	}
	return nil
}

// combine hands a set's entries to emit, with equal items combined as far as the table holds them.
// Once the table has found hardly any to combine, the rest go past it.
func (t *tallies) combine(set *valueSet, group uint32, emit func(entry) error) error {
	// So many items with under one repeat in 256 show that a set has millions of different ones.
	const trialItems, trialShare = 16 << 10, 256
	// Hashing goes on while it saves one entry in so many.
	const worthwhileShare = 8
	hashing := set.kind != listSet && set.size(group) > smallSet
	if hashing {
		if err := t.open(); err != nil {
			return err
		}
		t.table.Reset(0)
		t.n, t.itemSize = 0, 0
	}
	positional, hashed := set.positional(), 0
	for chunk := range set.chunks(group) {
		for r := (reader{data: chunk}); r.more(); {
			e := r.entry(positional)
			if !hashing || len(e.item) > longTallied {
				if err := emit(e); err != nil {
					return err
				}
				continue
			}
			hashed++
			if stepIsFull := t.enqueue(e); !stepIsFull {
				continue
			}
			t.tallyStep()
			if n := t.table.Len(); t.table.Full() || n > trialItems && hashed-n < n/trialShare {
				hashing, hashed = hashed-n >= n/worthwhileShare, 0
				if err := t.flush(emit); err != nil {
					return err
				}
			}
		}
	}
	if !hashing {
		return nil
	}
	t.tallyStep()
	return t.flush(emit)
}

func (t *tallies) enqueue(e entry) (stepIsFull bool) {
	t.items[t.n], t.counts[t.n], t.pos[t.n] = e.item, e.count, e.pos
	t.n++
	t.itemSize += len(e.item)
	return t.n == slab.MaxStep || t.itemSize > stepItems
}

func (t *tallies) tallyStep() {
	t.table.Lookup(t.items[:t.n], t.records[:t.n])
	for i, record := range t.records[:t.n] {
		cell := t.cells.At(record)
		cell.count += t.counts[i]
		cell.invertedPos = max(cell.invertedPos, ^t.pos[i])
	}
	t.n, t.itemSize = 0, 0
}

func (t *tallies) flush(emit func(entry) error) error {
	defer t.table.Reset(0)
	for record := range uint32(t.table.Len()) {
		cell := t.cells.At(record)
		if err := emit(entry{t.table.Key(record), cell.count, ^cell.invertedPos}); err != nil {
			return err
		}
	}
	return t.table.Err()
}

// countDistinct counts a set's different items, and reports whether the table could hold them.
func (t *tallies) countDistinct(set *valueSet, group uint32) (count int, ok bool, err error) {
	// Few items are compared with each other. The index for many is sized for short items, and stays in cache.
	const fewItems, shortEntry, mostExpected = 8, 8, 1 << 14
	if err := t.open(); err != nil {
		return 0, false, err
	}
	n, size, hashing := 0, 0, false
	step := func() {
		if !hashing {
			t.table.Reset(min(set.size(group)/shortEntry, mostExpected))
			hashing = true
		}
		t.table.Lookup(t.items[:n], t.records[:n])
		n, size = 0, 0
	}
	for chunk := range set.chunks(group) {
		for len(chunk) > 0 {
			if n == slab.MaxStep || size > stepItems {
				step()
				if t.table.Full() {
					return 0, false, nil
				}
			}
			taken, used := shortItems(t.items[n:], chunk)
			if taken == 0 {
				r := reader{data: chunk}
				t.items[n] = r.entry(false).item
				if len(t.items[n]) > longTallied {
					return 0, false, nil
				}
				taken, used = 1, r.at
			}
			n += taken
			size += used
			chunk = chunk[used:]
		}
	}
	if hashing || n > fewItems {
		step()
		return t.table.Len(), true, t.table.Err()
	}
	for i, item := range t.items[:n] {
		if !slices.ContainsFunc(t.items[:i], func(earlier []byte) bool { return bytes.Equal(earlier, item) }) {
			count++
		}
	}
	return count, true, nil
}

// unpack returns a set's numbers as integers at one scale, or nil if they do not fit those or the scratch.
func (t *tallies) unpack(set *valueSet, group uint32) (numbers []int64, scale int, err error) {
	if err := t.open(); err != nil {
		return nil, 0, err
	}
	t.table.Slab.Reset()
	numbers, scale = mem.View[int64](t.table.Scratch())[:0], -1
	for chunk := range set.chunks(group) {
		for r := (reader{data: chunk}); ; {
			var used int
			numbers, used = shortNumbers(numbers, chunk[r.at:], scale)
			r.at += used
			if !r.more() {
				break
			}
			e := r.entry(false)
			if e.item[0] == longItem || e.count > uint64(cap(numbers)-len(numbers)) {
				return nil, 0, nil
			}
			coef, own := numberOf(e.item)
			if own != scale {
				one := [1]int64{coef}
				if !multiplyAll(one[:], scale-own) || !multiplyAll(numbers, own-scale) {
					return nil, 0, nil
				}
				coef, scale = one[0], max(scale, own)
			}
			for range e.count {
				numbers = append(numbers, coef)
			}
		}
	}
	return numbers, scale, nil
}

// multiplyAll multiplies by 10^digits if that is positive, and reports whether all stay below 10^18.
func multiplyAll(numbers []int64, digits int) bool {
	if digits <= 0 || len(numbers) == 0 {
		return true
	}
	if digits > decimal.SmallDigits {
		return false
	}
	limit := int64(decimal.Pow10[decimal.SmallDigits-digits])
	for i, v := range numbers {
		if max(v, -v) >= limit {
			return false
		}
		numbers[i] = v * int64(decimal.Pow10[digits])
	}
	return true
}
