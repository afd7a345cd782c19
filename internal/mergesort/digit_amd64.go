//go:build !purego

package mergesort

import "golang.org/x/sys/cpu"

// AMD's processors before Zen 3 take hundreds of cycles to pack bits. They are the ones with BMI2 that lack ERMS.
var packsBits = cpu.X86.HasAVX2 && cpu.X86.HasBMI2 && cpu.X86.HasERMS

func survey(entries []entry) (mask, low, high uint64) {
	if !packsBits {
		return surveyPortable(entries)
	}
	return surveyBMI2(&entries[0], len(entries))
}

func distribute(dst, src []entry, ends []uint32, by digit) (largest uint32) {
	if !packsBits {
		return distributePortable(dst, src, ends, by)
	}
	return distributeBMI2(&dst[:len(src)][0], src, ends[:(len(ends)+counterStep-1)&^(counterStep-1)], &by)
}

//go:noescape
func surveyBMI2(entries *entry, n int) (mask, low, high uint64)

//go:noescape
func distributeBMI2(dst *entry, src []entry, ends []uint32, by *digit) (largest uint32)
