//go:build race || !(unix || windows)

package mem

// The race detector cannot see mapped memory, so its builds take it from the heap.

func mapMemory(n int) ([]byte, error) { return make([]byte, n), nil }

func discardMemory([]byte) {}

func unmapMemory([]byte) {}
