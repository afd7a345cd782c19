//go:build unix && !linux && !race

package mem

func adviseHugePages([]byte) {}
