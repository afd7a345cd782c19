package folder

import (
	"iter"
	"path/filepath"
	"strings"

	"github.com/xsort/xsort/internal/vfs"
)

// Staying yields the old files that an update leaves in place, as far as the new ones have been written, in no order.
// Call it between Begin and Commit.
func (w *Writer) Staying() iter.Seq[string] {
	return func(yield func(string) bool) {
		w.eachStaying("", "", 0, func(dir, name string) bool { return yield(filepath.Join(w.path, dir, name)) })
	}
}

// eachStaying visits those under a dir, and reports whether it came to their end. ours is how the tree would spell that dir.
func (w *Writer) eachStaying(dir, ours string, level int, visit func(dir, name string) bool) bool {
	if !w.inside || level == len(w.columns) && w.exists(w.staged(ours, w.stagedName())) {
		return true
	}
	for entry, err := range vfs.Entries(w.fsys, w.placed(dir, "")) {
		if err != nil {
			break // Commit reports what matters of that
		}
		name, more := entry.Name(), true
		if level == len(w.columns) {
			more = entry.IsDir() || isHidden(name, false) || !isTable(name) || visit(dir, name)
		} else if field, ok := ParseName(name); ok && field.Column == w.columns[level] {
			more = w.eachStaying(filepath.Join(dir, name), filepath.Join(ours, field.Name()), level+1, visit)
		}
		if !more {
			return false
		}
	}
	return true
}

// Supersede says that the files are a whole new version of the file or folder at a path. If that is in the folder,
// Commit refuses an update that would keep some of its files, or replace others.
func (w *Writer) Supersede(path string) {
	target, err := Target(w.fsys, path)
	if err != nil {
		return // it is a pipe, or has gone
	}
	if _, isAbove := below(target, w.target); isAbove {
		target = w.target
	}
	if rest, isWithin := below(w.target, target); isWithin {
		w.superseded = rest
	}
}

// below returns the way from a root to a path, if that is the root or lies within it.
func below(root, path string) (rest string, ok bool) {
	rest, err := filepath.Rel(root, path)
	return rest, err == nil && filepath.IsLocal(rest)
}

func (w *Writer) checkNoneStays() (err error) {
	if w.superseded == "" {
		return nil
	}
	var dir, ours string
	level := 0
	for name := range strings.SplitSeq(filepath.ToSlash(w.superseded), "/") {
		if field, ok := ParseName(name); ok && level < len(w.columns) {
			dir, ours, level = filepath.Join(dir, name), filepath.Join(ours, field.Name()), level+1
		}
	}
	w.eachStaying(dir, ours, level, func(dir, name string) bool {
		err = refusal(dir, name, "would keep its old rows, since the result has none for it and --update deletes nothing; write a new folder")
		return false
	})
	return err
}

func (w *Writer) checkSuperseded(dir, name string) error {
	if _, isWithin := below(w.superseded, filepath.Join(dir, name)); w.superseded != "" && !isWithin {
		return refusal(dir, name, "would lose its rows, which have not been read; give the whole folder as the input")
	}
	return nil
}
