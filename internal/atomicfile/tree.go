package atomicfile

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/xsort/xsort/internal/vfs"
)

// treeSuffix turns the name of a stage into that of the tree which it guards.
const treeSuffix = ".d"

// A Tree is a staged directory of new files. No system has directories without a name, so it has a hidden one,
// beside a stage that holds the lock, and is removed or swept with that. Its errors do not name the user's path.
type Tree struct {
	fsys  vfs.FS
	stage *stage
}

// CreateTree starts a tree beside target, which need not exist.
func CreateTree(fsys vfs.FS, target string) (*Tree, error) {
	sweep(fsys, target)
	s, err := createStage(fsys, target, 0o600)
	if err != nil {
		return nil, err
	}
	t := &Tree{fsys, s}
	err = t.Change(func() error {
		if err := vfs.RemoveAll(fsys, t.Root()); err != nil { // somebody has removed a leftover's stage alone
			return err
		}
		return fsys.MkdirAll(t.Root(), 0o777)
	})
	if err != nil {
		t.Remove()
		return nil, err
	}
	return t, nil
}

// Sweep removes what killed processes have left beside target.
func Sweep(fsys vfs.FS, target string) { sweep(fsys, target) }

// Root returns the path of the staged directory.
func (t *Tree) Root() string { return t.stage.name + treeSuffix }

// Change calls do, which may add names to the tree or move them out. AbandonAll comes before it or after it.
func (t *Tree) Change(do func() error) error {
	named.Lock()
	defer named.Unlock()
	return do()
}

// Remove drops what is left of the tree.
func (t *Tree) Remove() { t.stage.remove() }

// TakeAccessOf gives the root the access rights of the directory that it is to replace, and so hands them down to its files.
// It fails if that directory cannot be replaced.
func (t *Tree) TakeAccessOf(target string, old fs.FileInfo) error {
	if obstacle := (&File{fsys: t.fsys, target: target}).obstacle(old); obstacle != "" {
		return errors.New(obstacle)
	}
	if here, err := t.fsys.Stat("."); err == nil && os.SameFile(here, old) {
		return errors.New("it is the working directory")
	}
	if runtime.GOOS == "windows" { // where a directory has its parent's rights
		return nil
	}
	if err := mayWrite(target, old); err != nil {
		return err
	}
	root, err := vfs.Open(t.fsys, t.Root())
	if err != nil {
		return err
	}
	defer root.Close() // nothing was written
	return inheritAccess(root, target, old)
}

// MoveTo puts the whole tree in the place of target, which must be absent or an empty directory.
func (t *Tree) MoveTo(target string) error {
	return t.Change(func() error {
		old, err := t.fsys.Lstat(target)
		if err != nil || !old.IsDir() {
			return t.fsys.Rename(t.Root(), target)
		}
		if err := t.fsys.Remove(target); err != nil {
			return err
		}
		if err = t.fsys.Rename(t.Root(), target); err != nil {
			_ = t.fsys.MkdirAll(target, old.Mode().Perm()) // the first error says what is wrong
		}
		return err
	})
}

// PrepareToReplace gives a file of the tree the access rights of the one that it is to be renamed over. Sync must follow.
func (t *Tree) PrepareToReplace(staged, target string) error {
	old, err := t.fsys.Stat(target)
	if err != nil {
		return err
	}
	if err := mayWrite(target, old); err != nil {
		return err
	}
	file, err := t.fsys.OpenFile(staged, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close() // nothing was written
	return inheritAccess(file, target, old)
}

// manyFiles is the number from which one sync of the whole file system, with all that others have written to it,
// is likely to be faster than a sync of each.
const manyFiles = 100

// Sync makes the content and the names of the tree durable, given how many files it has.
func (t *Tree) Sync(files int64) error {
	if done, err := t.SyncAtOnce(files); done || err != nil {
		return err
	}
	return t.syncEach(t.Root())
}

// SyncAtOnce syncs the tree's whole file system, if it can and that pays for so many files, and reports whether it has.
func (t *Tree) SyncAtOnce(files int64) (bool, error) {
	if files < manyFiles {
		return false, nil
	}
	err := syncFileSystem(t.stage.file)
	if errors.Is(err, errors.ErrUnsupported) {
		return false, nil
	}
	return err == nil, err
}

func (t *Tree) syncEach(dir string) error {
	for entry, err := range vfs.Entries(t.fsys, dir) {
		switch {
		case err != nil:
		case entry.IsDir():
			err = t.syncEach(filepath.Join(dir, entry.Name()))
		default:
			err = t.syncFile(filepath.Join(dir, entry.Name()))
		}
		if err != nil {
			return err
		}
	}
	return vfs.SyncDir(t.fsys, dir)
}

func (t *Tree) syncFile(path string) error {
	file, err := t.fsys.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return cmp.Or(file.Sync(), file.Close())
}
