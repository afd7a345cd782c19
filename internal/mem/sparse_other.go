//go:build !linux

package mem

func keepPagesSmall([]byte) {}
