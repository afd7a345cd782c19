//go:build !linux

package atomicfile

import "github.com/xsort/xsort/internal/vfs"

func startWriteback(vfs.File, int64, int64) {}

func isMounted(string) bool { return false }
