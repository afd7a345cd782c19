//go:build !linux

package vfs

// SetReadAhead does nothing here.
func SetReadAhead(File, bool) {}

// ReadAhead does nothing here.
func ReadAhead(File, int64, int64) {}

// DropCache frees the cached pages of a stretch of f that are not dirty.
func DropCache(File, int64, int64) {}
