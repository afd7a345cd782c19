package vfs

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"path/filepath"
)

// entryBatch is how many entries are read at a time, so that a huge directory takes no more memory than a small one.
const entryBatch = 128

// Entries yields those of a directory, in no order. An error comes last.
func Entries(fsys FS, dir string) iter.Seq2[fs.DirEntry, error] {
	return func(yield func(fs.DirEntry, error) bool) {
		f, err := Open(fsys, dir)
		if err != nil {
			yield(nil, err)
			return
		}
		defer f.Close() // it was only read
		for err == nil {
			var entries []fs.DirEntry
			entries, err = f.ReadDir(entryBatch)
			for _, entry := range entries {
				if !yield(entry, nil) {
					return
				}
			}
		}
		if err != io.EOF {
			yield(nil, err)
		}
	}
}

// RemoveAll removes a path with all that is under it. It follows no link, and has one file open at a time.
func RemoveAll(fsys FS, path string) error {
	for {
		err := fsys.Remove(path)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if info, statErr := fsys.Lstat(path); statErr != nil || !info.IsDir() {
			return err
		}
		var names []string
		for entry, listErr := range Entries(fsys, path) {
			if listErr != nil || len(names) == entryBatch {
				break
			}
			names = append(names, entry.Name())
		}
		if len(names) == 0 {
			return err
		}
		for _, name := range names {
			if err := RemoveAll(fsys, filepath.Join(path, name)); err != nil {
				return err
			}
		}
	}
}
