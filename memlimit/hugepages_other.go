//go:build unix && !linux && !race

package memlimit

func adviseHugePages([]byte) {}
