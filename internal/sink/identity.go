package sink

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/xsort/xsort/internal/atomicfile"
	"github.com/xsort/xsort/internal/vfs"
)

// An identity tells a file from all others, whatever path leads to it. The zero value is like no other.
type identity struct {
	file fs.FileInfo
	// A file that does not exist yet is known by its directory and its name.
	dir  fs.FileInfo
	name string
}

// identifyOpen returns the identity of an open file, which may be nil.
func identifyOpen(file vfs.File) identity {
	if file == nil {
		return identity{}
	}
	info, _ := file.Stat()
	return identity{file: info}
}

// identifyWritten returns the identity of what path would be written to, and whether that is through an open descriptor.
// Whoever opens the path reports what is wrong with it.
func identifyWritten(fsys vfs.FS, path string) (id identity, descriptor bool) {
	target, descriptor, err := atomicfile.Target(fsys, path)
	if err != nil {
		return id, false
	}
	if id.file, err = fsys.Stat(target); err != nil {
		dir, name := filepath.Split(target)
		id.dir, _ = fsys.Stat(dir + ".")
		id.name = name
	}
	return id, descriptor
}

func (id identity) is(other identity) bool {
	if id.file != nil && other.file != nil {
		isNumbered := runtime.GOOS != "windows" || id.file.Mode().IsRegular() // there, all pipes would be the same
		return isNumbered && os.SameFile(id.file, other.file)
	}
	foldsCase := runtime.GOOS == "darwin" || runtime.GOOS == "windows" // as their file systems do by default
	return id.dir != nil && other.dir != nil && os.SameFile(id.dir, other.dir) &&
		(id.name == other.name || foldsCase && strings.EqualFold(id.name, other.name))
}

func (id identity) has(mode fs.FileMode) bool { return id.file != nil && id.file.Mode()&mode != 0 }
