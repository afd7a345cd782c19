package state

import (
	"math/bits"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/mem"
)

// ranks are the places, in a value set's sorted numbers, that its answers depend on.
type ranks struct {
	wanted []uint64
	found  []*exact

	calc       calculator // for one entry
	text, item []byte
}

// A quantile lies between the numbers of two neighbouring ranks: R's type 7.
type quantile struct {
	rank   uint64
	weight *exact // of the next rank; nil for none
}

func (c *calculator) quantile(n uint64, fraction *exact) quantile {
	if fraction.scale < 10 && n < 1<<32 {
		place, one := (n-1)*fraction.coef.Uint64(), decimal.Pow10[fraction.scale]
		if place%one == 0 {
			return quantile{rank: place / one}
		}
		return quantile{place / one, c.number(int64(place%one), fraction.scale)}
	}
	rank, weight := c.next(0), c.next(fraction.scale)
	rank.coef.QuoRem(&c.mul(c.int(int64(n-1)), fraction).coef, &c.scaled(c.int(1), fraction.scale).coef, &weight.coef)
	if weight.coef.Sign() == 0 {
		weight = nil
	}
	return quantile{rank.coef.Uint64(), weight}
}

func (r *ranks) want(q quantile) {
	if r.wanted = append(r.wanted, q.rank); q.weight != nil {
		r.wanted = append(r.wanted, q.rank+1)
	}
}

// order makes the wanted ranks ready to be found.
func (r *ranks) order() {
	slices.Sort(r.wanted)
	r.wanted, r.found = slices.Compact(r.wanted), r.found[:0]
}

func (r *ranks) at(q quantile, c *calculator) *exact {
	i, _ := slices.BinarySearch(r.wanted, q.rank)
	if q.weight == nil {
		return r.found[i]
	}
	return c.add(r.found[i], c.mul(q.weight, c.sub(r.found[i+1], r.found[i])))
}

// finder returns the visitor that finds the wanted ranks among sorted entries.
func (r *ranks) finder(c *calculator) func(entry) error {
	var seen uint64
	return func(e entry) error {
		for seen += e.count; len(r.found) < len(r.wanted) && r.wanted[len(r.found)] < seen; {
			r.found = append(r.found, c.exactOf(e.item))
		}
		return nil
	}
}

// selectFrom finds the wanted ranks among numbers in any order.
func (r *ranks) selectFrom(numbers []int64, scale int, c *calculator) {
	if len(r.wanted) > 8 {
		slices.Sort(numbers)
	}
	done := uint64(0)
	for _, rank := range r.wanted {
		if len(r.wanted) <= 8 {
			selectRank(numbers[done:], int(rank-done))
		}
		done = rank + 1
		r.found = append(r.found, c.number(numbers[rank], scale))
	}
}

func (f *Finisher) answerNumbers(b *valueSet, group uint32, answers []answer) error {
	numbers, scale, err := f.unpack(b, group)
	n := uint64(len(numbers))
	if numbers == nil && err == nil {
		n, err = f.load(b, group)
	}
	if n == 0 || err != nil {
		return err
	}
	c, r := &f.calc, &f.ranks
	r.wanted = r.wanted[:0]
	var few [8]quantile
	quantiles := few[:0]
	for _, q := range b.queries.list {
		switch q.queryKind {
		case queryPercentile:
			quantiles = append(quantiles, c.quantile(n, q.fraction))
		case queryIQR:
			quantiles = append(quantiles, c.quantile(n, c.number(25, 2)), c.quantile(n, c.number(75, 2)))
		case queryMAD:
			quantiles = append(quantiles, c.quantile(n, c.number(5, 1)))
		}
	}
	for _, q := range quantiles {
		r.want(q)
	}
	if r.order(); numbers != nil {
		r.selectFrom(numbers, scale, c)
	} else if err := f.walk(b, 0, r.finder(c)); err != nil {
		return err
	}
	var mad *answer
	var middle quantile
	for i, q := range b.queries.list {
		answers[i].number = r.at(quantiles[0], c)
		switch q.queryKind {
		case queryIQR:
			quantiles = quantiles[1:]
			answers[i].number = c.sub(r.at(quantiles[0], c), answers[i].number)
		case queryMAD:
			mad, middle = &answers[i], quantiles[0]
		}
		quantiles = quantiles[1:]
	}
	if mad != nil {
		mad.number, err = f.medianDistance(b, numbers, scale, mad.number, middle)
	}
	return err
}

// medianDistance returns the median of the numbers' distances from their median.
func (f *Finisher) medianDistance(b *valueSet, numbers []int64, scale int, median *exact, middle quantile) (*exact, error) {
	c, r := &f.calc, &f.ranks
	r.wanted = r.wanted[:0]
	r.want(middle)
	if r.order(); numbers != nil {
		// Twice the median is a whole number at this scale, and so is twice each distance.
		twice := numbers[middle.rank] + numbers[r.wanted[len(r.wanted)-1]]
		for i, v := range numbers {
			numbers[i] = max(2*v-twice, twice-2*v)
		}
		r.selectFrom(numbers, scale, c)
		return c.mul(r.at(middle, c), c.number(5, 1)), nil
	}
	defer f.resorted.Reset()
	err := f.walk(b, 1, func(e entry) (err error) {
		r.calc.reset()
		distance := r.calc.sub(r.calc.exactOf(e.item), median)
		distance.coef.Abs(&distance.coef)
		r.item = appendItemOf(r.item[:0], distance)
		e.item = r.item
		if r.text, err = f.appendOrder(r.text[:0], b, e); err != nil {
			return err
		}
		return f.resort(r.text, e)
	})
	if err == nil {
		err = f.walkResorted(r.finder(c))
	}
	if err != nil {
		return nil, err
	}
	return r.at(middle, c), nil
}

// unpack returns a value set's numbers as integers at one scale, or nil if they do not fit those or the scratch.
func (f *Finisher) unpack(b *valueSet, group uint32) (numbers []int64, scale int, err error) {
	if f.drained {
		return nil, 0, nil
	}
	if err := f.needTable(); err != nil {
		return nil, 0, err
	}
	f.table.Slab.Reset()
	numbers, scale = mem.View[int64](f.table.Scratch())[:0], -1
	for chunk := range b.chunks(group) {
		for r := (reader{data: chunk}); ; {
			var used int
			numbers, used = shortNumbers(numbers, chunk[r.at:], scale)
			if r.at += used; !r.more() {
				break
			}
			e := r.entry(false)
			item, count := e.item, e.count
			if item[0] == longItem || count > uint64(cap(numbers)-len(numbers)) {
				return nil, 0, nil
			}
			coef, own := numberOf(item)
			if own != scale {
				one := [1]int64{coef}
				if !multiplyAll(one[:], scale-own) || !multiplyAll(numbers, own-scale) {
					return nil, 0, nil
				}
				coef, scale = one[0], max(scale, own)
			}
			for numbers = append(numbers, coef); count > 1; count-- {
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

// selectRank puts the number of rank k at a[k], with no greater one before it and no smaller one after it.
func selectRank(a []int64, k int) {
	if k == 0 {
		least := slices.Index(a, slices.Min(a))
		a[0], a[least] = a[least], a[0]
		return
	}
	// After too many bad pivots, sorting keeps the time in bounds.
	for tries := 2 * bits.Len(uint(len(a))); len(a) > 8 && tries > 0; tries-- {
		x, y, z := a[len(a)/4], a[len(a)/2], a[len(a)/4*3]
		pivot := max(min(x, y), min(max(x, y), z))
		below := partition(a, pivot)
		if k < below {
			a = a[:below]
			continue
		}
		if below < len(a)/8+1 { // perhaps the pivot is repeated
			if below += partition(a[below:], pivot+1); k < below {
				return
			}
		}
		a, k = a[below:], k-below
	}
	slices.Sort(a)
}

// partition moves the numbers below pivot to the front, and counts them. It has no branch to mispredict.
func partition(a []int64, pivot int64) (below int) {
	for i, v := range a {
		a[i], a[below] = a[below], v
		below += int(uint64(v-pivot) >> 63)
	}
	return below
}
