//go:build !amd64 || purego

package mergesort

func survey(entries []entry) (mask, low, high uint64) { return surveyPortable(entries) }

func distribute(dst, src []entry, ends []uint32, by digit) (largest uint32) {
	return distributePortable(dst, src, ends, by)
}
