package state

import (
	"math/bits"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
)

// ranks are the places, in a set's sorted numbers, that its answers depend on.
type ranks struct {
	wanted []uint64
	found  []*exact
}

// fewNumbers are sorted faster than they are partitioned, and as many selections cost about a sort.
const fewNumbers = 8

// A quantile lies between the numbers of two neighbouring ranks: R's type 7.
type quantile struct {
	rank   uint64
	weight *exact // of the next rank; nil for none
}

func (c *calculator) quantile(n uint64, fraction *exact) quantile {
	if fraction.scale < 10 && n < 1<<32 { // their product fits 64 bits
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

// want makes the ranks those of the quantiles, in order.
func (r *ranks) want(quantiles ...quantile) {
	r.wanted, r.found = r.wanted[:0], r.found[:0]
	for _, q := range quantiles {
		r.wanted = append(r.wanted, q.rank)
		if q.weight != nil {
			r.wanted = append(r.wanted, q.rank+1)
		}
	}
	slices.Sort(r.wanted)
	r.wanted = slices.Compact(r.wanted)
}

// at returns a quantile, once its ranks are found.
func (r *ranks) at(q quantile, c *calculator) *exact {
	i, _ := slices.BinarySearch(r.wanted, q.rank)
	if q.weight == nil {
		return r.found[i]
	}
	return c.add(r.found[i], c.mul(q.weight, c.sub(r.found[i+1], r.found[i])))
}

// selectFrom finds the wanted ranks among numbers in any order.
func (r *ranks) selectFrom(numbers []int64, scale int, c *calculator) {
	sorts := len(r.wanted) > fewNumbers
	if sorts {
		slices.Sort(numbers)
	}
	done := uint64(0)
	for _, rank := range r.wanted {
		if !sorts {
			selectRank(numbers[done:], int(rank-done))
		}
		done = rank + 1
		r.found = append(r.found, c.number(numbers[rank], scale))
	}
}

// rankFinder returns the visitor that finds the wanted ranks among sorted entries.
func (ev *evaluator) rankFinder() func(entry) error {
	r := &ev.ranks
	var seen uint64
	return func(e entry) error {
		seen += e.count
		for len(r.found) < len(r.wanted) && r.wanted[len(r.found)] < seen {
			// Each is aligned with its neighbour, subtracted, scaled and printed.
			ev.digits += 2 * len(e.item)
			if ev.digits > ev.maxRow {
				return errLongResults(ev.maxRow)
			}
			r.found = append(r.found, ev.calc.exactOf(e.item))
		}
		return nil
	}
}

// answerNumbers answers the percentiles, iqr and mad.
func (ev *evaluator) answerNumbers(set *valueSet, group uint32, answers []answer) error {
	numbers, scale, err := ev.values.inMemory(set, group)
	n := uint64(len(numbers))
	if numbers == nil && err == nil {
		n, err = ev.values.load(set, group)
	}
	if n == 0 || err != nil {
		return err
	}
	c, r := &ev.calc, &ev.ranks
	var few [fewNumbers]quantile
	quantiles := few[:0]
	for _, q := range set.queries.list {
		switch q.kind {
		case queryPercentile:
			quantiles = append(quantiles, c.quantile(n, q.fraction))
		case queryIQR:
			quantiles = append(quantiles, c.quantile(n, c.number(25, 2)), c.quantile(n, c.number(75, 2)))
		case queryMAD:
			quantiles = append(quantiles, c.quantile(n, c.half()))
		}
	}
	r.want(quantiles...)
	if numbers != nil {
		r.selectFrom(numbers, scale, c)
	} else {
		find := ev.rankFinder()
		if err := ev.values.walk(set, 0, func(e entry, _ []byte) error { return find(e) }); err != nil {
			return err
		}
	}
	var mad *answer
	var middle quantile
	for i, q := range set.queries.list {
		answers[i].number = r.at(quantiles[0], c)
		switch q.kind {
		case queryIQR:
			quantiles = quantiles[1:]
			answers[i].number = c.sub(r.at(quantiles[0], c), answers[i].number)
		case queryMAD:
			mad, middle = &answers[i], quantiles[0]
		}
		quantiles = quantiles[1:]
	}
	switch {
	case mad != nil && numbers != nil:
		mad.number = ev.medianDistanceIn(numbers, scale, middle)
	case mad != nil:
		mad.number, err = ev.medianDistance(set, mad.number, middle)
	}
	return err
}

func (c *calculator) half() *exact { return c.number(5, 1) }

// medianDistanceIn is medianDistance for unpacked numbers whose middle ranks are in place. It overwrites them.
func (ev *evaluator) medianDistanceIn(numbers []int64, scale int, middle quantile) *exact {
	c, r := &ev.calc, &ev.ranks
	r.want(middle)
	// Twice the median is a whole number at this scale, and so is twice each distance.
	twice := numbers[middle.rank] + numbers[r.wanted[len(r.wanted)-1]]
	for i, v := range numbers {
		numbers[i] = max(2*v-twice, twice-2*v)
	}
	r.selectFrom(numbers, scale, c)
	return c.mul(r.at(middle, c), c.half())
}

// medianDistance returns the median of the numbers' distances from their median.
func (ev *evaluator) medianDistance(set *valueSet, median *exact, middle quantile) (*exact, error) {
	var calc calculator
	var item, order []byte
	err := ev.values.walk(set, 1, func(e entry, _ []byte) (err error) {
		calc.reset()
		distance := calc.sub(calc.exactOf(e.item), median)
		distance.coef.Abs(&distance.coef)
		item = appendItemOf(item[:0], distance)
		e.item = item
		if order, err = ev.values.appendOrder(order[:0], set, e); err != nil {
			return err
		}
		return ev.values.resort(order, e)
	})
	if err != nil {
		return nil, err
	}
	ev.ranks.want(middle)
	if err := ev.values.walkResorted(ev.rankFinder()); err != nil {
		return nil, err
	}
	return ev.ranks.at(middle, &ev.calc), nil
}

// selectRank puts the number of rank k at a[k], with no greater one before it and no smaller one after it.
func selectRank(a []int64, k int) {
	if k == 0 {
		least := slices.Index(a, slices.Min(a))
		a[0], a[least] = a[least], a[0]
		return
	}
	// After too many bad pivots, sorting keeps the time in bounds.
	for tries := 2 * bits.Len(uint(len(a))); len(a) > fewNumbers && tries > 0; tries-- {
		x, y, z := a[len(a)/4], a[len(a)/2], a[len(a)/4*3]
		pivot := max(min(x, y), min(max(x, y), z))
		below := partition(a, pivot)
		if k < below {
			a = a[:below]
			continue
		}
		if below < len(a)/8+1 { // perhaps the pivot is repeated
			below += partition(a[below:], pivot+1)
			if k < below {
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
