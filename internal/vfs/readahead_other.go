//go:build !linux

package vfs

// SetReadAhead does nothing here.
func SetReadAhead(File, bool) {}

// ReadAhead does nothing here.
func ReadAhead(File, int64, int64) {}
