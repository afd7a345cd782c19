//go:build !unix

package atomicfile

import (
	"io/fs"

	"github.com/xsort/xsort/internal/vfs"
)

func mayWrite(_ string, info fs.FileInfo) error {
	if info.Mode()&0o200 == 0 {
		return fs.ErrPermission
	}
	return nil
}

func inheritOwner(_ vfs.File, old fs.FileInfo) fs.FileMode { return old.Mode().Perm() }

func stickyBars(_, _ fs.FileInfo, _ int) bool { return false }

func flush(file vfs.File) error { return file.Sync() }
