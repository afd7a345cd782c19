//go:build !linux

package pagecache

import "github.com/xsort/xsort/internal/vfs"

func send(vfs.File, span)        {}
func await(vfs.File, span) error { return nil }
func position(vfs.File) int64    { return -1 }
