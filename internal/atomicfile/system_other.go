//go:build !linux

package atomicfile

import (
	"errors"

	"github.com/xsort/xsort/internal/vfs"
)

func pinned(string) string { return "" }

func inheritAttributes(vfs.File, string) error { return nil }

func syncFileSystem(vfs.File) error { return errors.ErrUnsupported }
