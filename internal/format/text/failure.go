package text

import (
	"bytes"
	"sync"
)

// A gramSet has a bit for the hash of each eight consecutive bytes of FailureMark.
type gramSet [1 << 10]uint64

func gramHash(w uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15 // Fibonacci hashing
	return w * golden >> 48
}

var failureGrams = sync.OnceValue(func() *gramSet {
	set := new(gramSet)
	for at := 0; at+8 <= len(FailureMark); at++ {
		h := gramHash(word([]byte(FailureMark), at))
		set[h/64] |= 1 << (h % 64)
	}
	return set
})

// IndexFailure returns where FailureMark starts in data, or -1. It looks at only one word in each stretch as long as
// the mark, so that all of a pipe can be searched at almost no cost.
func IndexFailure(data []byte) int {
	const stride = len(FailureMark) - 7 // so that some word that is looked at lies wholly in any mark
	grams := failureGrams()
	for at := 0; at+8 <= len(data); at += stride {
		if h := gramHash(word(data, at)); grams[h/64]&(1<<(h%64)) == 0 {
			continue
		}
		from := max(0, at-stride)
		if i := bytes.Index(data[from:min(len(data), at+len(FailureMark))], []byte(FailureMark)); i >= 0 {
			return from + i
		}
	}
	return -1
}

// holdsFailureMark reports whether a bad row has the mark in it, as where a saved stream goes on after it.
func holdsFailureMark(row []byte) bool {
	return bytes.Contains(row, []byte(FailureMark[:len(FailureMark)-1]))
}
