package mergesort

// One pass of the radix sort. The loops here have twins in digit_amd64.s.
//
// They load four entries before they store for any, since a store whose address is known late holds up the loads after it.

// A digit chooses an entry's bucket: the bits of its prefix under mask, packed together, less low, and shifted right.
// Text uses few of a byte's bits, so leaving out those that never change makes a digit cover more of it.
type digit struct {
	mask, low uint64
	shift     uint
}

// surveyPortable returns a mask, and the range of the prefixes under it. Go has no quick way to pack bits, so this one takes all.
func surveyPortable(entries []entry) (mask, low, high uint64) {
	low, high = entries[0].prefix, entries[0].prefix
	for _, e := range entries {
		low, high = min(low, e.prefix), max(high, e.prefix)
	}
	return ^uint64(0), low, high
}

// distributePortable copies src to dst in order of digit, and returns the size of the largest bucket.
// ends must be zeros, and is left with the end of each bucket.
func distributePortable(dst, src []entry, ends []uint32, by digit) (largest uint32) {
	counter := func(e *entry) *uint32 { return &ends[(e.prefix-by.low)>>(by.shift&63)] }
	rest := src
	for ; len(rest) >= 4; rest = rest[4:] {
		a, b, c, d := counter(&rest[0]), counter(&rest[1]), counter(&rest[2]), counter(&rest[3])
		*a++
		*b++
		*c++
		*d++
	}
	for i := range rest {
		*counter(&rest[i])++
	}
	total := uint32(0)
	for i, count := range ends {
		ends[i] = total
		total += count
		largest = max(largest, count)
	}
	take := func(next *uint32) uint32 {
		*next++
		return *next - 1
	}
	for ; len(src) >= 4; src = src[4:] {
		a, b, c, d := counter(&src[0]), counter(&src[1]), counter(&src[2]), counter(&src[3])
		i, j, k, l := take(a), take(b), take(c), take(d)
		dst[i], dst[j], dst[k], dst[l] = src[0], src[1], src[2], src[3]
	}
	for i, e := range src {
		dst[take(counter(&src[i]))] = e
	}
	return largest
}
