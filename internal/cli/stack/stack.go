// Package stack gives the main goroutine, from the start, the stack that a small job needs.
//
// Go doubles a stack whenever it is full, and then looks up every function on it in tables that are not paged in yet.
// Here there is next to nothing on it. The package imports nothing, in order to run before the other inits.
package stack

func init() { grow(0) }

// grow takes the stack to 32 KiB.
//
//go:noinline
func grow(i int) byte {
	var frame [16 << 10]byte
	return frame[i]
}
