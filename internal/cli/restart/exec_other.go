//go:build !unix

package restart

// exec does nothing, since only Unix can replace a process.
func exec() {}
