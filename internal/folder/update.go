package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/vfs"
)

// This file merges the staged tree into a folder that exists. A dir is a path below both, and its level is the number of
// its parts. No list of names is held, since a level may have any number.

// merge checks all files before it moves the first.
func (w *Writer) merge() error {
	if err := w.checkNoneStays(); err != nil {
		return err
	}
	if err := w.prepare("", 0); err != nil {
		return err
	}
	if err := w.sync(); err != nil {
		return err
	}
	if err := w.tree.Change(func() error { return w.eachDir("", 0, w.move) }); err != nil || !w.durable {
		return err
	}
	// The files are in place, so to fail now would have the job run twice.
	if done, _ := w.tree.SyncAtOnce(w.files); !done {
		_ = w.eachDir("", 0, func(dir string, _ int) error { return vfs.SyncDir(w.fsys, w.placed(dir, "")) })
	}
	return nil
}

func (w *Writer) staged(dir, name string) string { return filepath.Join(w.tree.Root(), dir, name) }
func (w *Writer) placed(dir, name string) string { return filepath.Join(w.target, dir, name) }

func (w *Writer) exists(path string) bool {
	_, err := w.fsys.Lstat(path)
	return err == nil
}

func refusal(dir, name, format string, args ...any) error {
	return fmt.Errorf("%s %s", escape.String(filepath.Join(dir, name)), fmt.Sprintf(format, args...))
}

// prepare looks at what the folder holds in a dir that the tree has too. It refuses to leave old rows beside their new ones.
func (w *Writer) prepare(dir string, level int) error {
	var shared uint64 // a digest of the old names that the tree has too
	for entry, err := range vfs.Entries(w.fsys, w.placed(dir, "")) {
		if err != nil {
			return err
		}
		name := entry.Name()
		isDir := entry.IsDir()
		if entry.Type()&fs.ModeSymlink != 0 {
			info, err := w.fsys.Stat(w.placed(dir, name))
			isDir = err == nil && info.IsDir()
		}
		switch field, isField := ParseName(name); {
		case isHidden(name, isDir):
		case level == len(w.columns) && name == w.fileName:
			err = w.prepareFile(dir, entry)
		case !isDir && level > 0 && isTable(name):
			err = refusal(dir, name, "would stay, with old rows of a value that is replaced; remove it, or write a new folder")
		case !isDir || !isField:
		case level == len(w.columns) || field.Column != w.columns[level]:
			err = refusal(dir, name, "shows that the folder is not split by %s; give the same --split-by, or write a new folder", row.ListNames(w.columns))
		default:
			if err = w.respell(dir, field.Name(), name); err == nil && w.exists(w.staged(dir, name)) {
				shared += xxh3.HashString(name)
				err = w.prepare(filepath.Join(dir, name), level+1)
			}
		}
		if err != nil {
			return err
		}
	}
	if level == len(w.columns) {
		return nil
	}
	return w.checkSpelling(dir, level, shared)
}

// isTable reports whether a file holds rows, as far as its name tells. Hive's have no extension.
func isTable(name string) bool {
	content, _ := format.Extensions(name)
	return isData(name) && (content == "" || strings.HasPrefix(name, "part.") || format.OfExtension(content) != format.Unknown)
}

func (w *Writer) prepareFile(dir string, old fs.DirEntry) error {
	if !old.Type().IsRegular() {
		return refusal(dir, old.Name(), "is no regular file, and so is not replaced; remove it")
	}
	if err := w.checkSuperseded(dir, old.Name()); err != nil {
		return err
	}
	w.replaces = true
	if err := w.tree.PrepareToReplace(w.staged(dir, w.stagedName()), w.placed(dir, w.fileName)); err != nil {
		return refusal(dir, old.Name(), "cannot be replaced: %v", vfs.Cause(err))
	}
	return nil
}

// respell gives a staged folder the name that its value has already. Other programs encode other characters.
func (w *Writer) respell(dir, ours, theirs string) error {
	switch {
	case ours == theirs:
		return nil
	case w.exists(w.staged(dir, ours)) && w.exists(w.placed(dir, ours)) && !w.exists(w.staged(dir, theirs)):
		return refusal(dir, theirs, "is a second folder for the value of %s; remove one of them", escape.String(ours))
	case !w.exists(w.staged(dir, ours)):
		return nil
	}
	return w.tree.Change(func() error { return w.fsys.Rename(w.staged(dir, ours), w.staged(dir, theirs)) })
}

// checkSpelling makes sure that the new names which the folder has too are the same as the old ones which the tree has.
// They differ where the file system ignores letter case, and a value would replace another's file.
func (w *Writer) checkSpelling(dir string, level int, shared uint64) error {
	for entry, err := range vfs.Entries(w.fsys, w.staged(dir, "")) {
		if err != nil {
			return err
		}
		info, err := w.fsys.Stat(w.placed(dir, entry.Name()))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !info.IsDir():
			return refusal(dir, entry.Name(), "is a file where a folder belongs; remove it")
		default:
			shared -= xxh3.HashString(entry.Name())
		}
	}
	if shared != 0 {
		return fmt.Errorf("a folder for the column %s: %w", row.Quote(w.columns[level]), errSameName)
	}
	return nil
}

// eachDir calls do with a dir of the tree, and then with those below it.
func (w *Writer) eachDir(dir string, level int, do func(dir string, level int) error) error {
	if err := do(dir, level); err != nil || level == len(w.columns) {
		return err
	}
	for entry, err := range vfs.Entries(w.fsys, w.staged(dir, "")) {
		if err == nil {
			err = w.eachDir(filepath.Join(dir, entry.Name()), level+1, do)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) move(dir string, level int) error {
	if err := w.fsys.MkdirAll(w.placed(dir, ""), 0o777); err != nil || level < len(w.columns) {
		return err
	}
	return w.fsys.Rename(w.staged(dir, w.stagedName()), w.placed(dir, w.fileName))
}
