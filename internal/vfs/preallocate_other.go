//go:build !linux

package vfs

// Preallocate does nothing, and reports that.
func Preallocate(File, int64, int64) bool { return false }

// ReleaseTail does nothing.
func ReleaseTail(File, int64) {}
