package folder

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/vfs"
)

// This file finds the old files that an update leaves in place, as far as the new ones have been written.
// Call its methods between Begin and Commit.

// Staying returns the first and the last of them by the names of their folders. They may be one, or none.
func (w *Writer) Staying() []string {
	first := w.outermost("", "", 0, -1)
	if first == "" {
		return nil
	}
	return slices.Compact([]string{first, w.outermost("", "", 0, +1)})
}

// StaysOf returns one of them that is, or lies within, the file or folder at a path, or "" if there is none.
func (w *Writer) StaysOf(path string) string {
	target, err := Target(w.fsys, path)
	if err != nil {
		return ""
	}
	if _, isAbove := below(target, w.target); isAbove {
		target = w.target
	}
	rest, isWithin := below(w.target, target)
	if !isWithin {
		return ""
	}
	var dir, ours string
	level := 0
	for name := range strings.SplitSeq(filepath.ToSlash(rest), "/") {
		if field, ok := ParseName(name); ok && level < len(w.columns) {
			dir, ours, level = filepath.Join(dir, name), filepath.Join(ours, field.Name()), level+1
		}
	}
	return w.outermost(dir, ours, level, -1)
}

// below returns the way from a root to a path, if that is the root or lies within it.
func below(root, path string) (rest string, ok bool) {
	rest, err := filepath.Rel(root, path)
	return rest, err == nil && filepath.IsLocal(rest)
}

// outermost returns the staying file under a dir whose folders' names are the least, for a sign of -1, or the greatest.
// ours is how the tree would spell that dir.
func (w *Writer) outermost(dir, ours string, level, sign int) (path string) {
	if !w.inside || level == len(w.columns) && w.exists(w.staged(ours, w.stagedName())) {
		return ""
	}
	best := ""
	for entry, err := range vfs.Entries(w.fsys, w.placed(dir, "")) {
		if err != nil {
			break // Commit reports what matters of that
		}
		name := entry.Name()
		if level == len(w.columns) {
			if !entry.IsDir() && !isHidden(name, false) && isTable(name) {
				return filepath.Join(w.path, dir, name)
			}
			continue
		}
		field, isField := ParseName(name)
		if !isField || field.Column != w.columns[level] || best != "" && strings.Compare(name, best) != sign {
			continue
		}
		if found := w.outermost(filepath.Join(dir, name), filepath.Join(ours, field.Name()), level+1, sign); found != "" {
			best, path = name, found
		}
	}
	return path
}
