package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/xsort/xsort/internal/atomicfile"
	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/vfs"
)

// A Writer fills a folder with one file for each list of values, one file after another. Nothing is visible before Commit.
// It serves one goroutine at a time.
type Writer struct {
	fsys    vfs.FS
	path    string // as given
	target  string // absolute, with symbolic links followed
	update  bool
	durable bool
	// superseded is a path below the target, "." for all of it, or "": see Supersede.
	superseded string

	tree     *atomicfile.Tree // nil until the first file, so that a job which is killed before then leaves nothing
	inside   bool             // the tree is within the target
	fileName string
	columns  []string
	dirs     []string // the names of the folders above the file
	file     vfs.File
	files    int64
	replaces bool // some file does
}

// Create returns a writer of the folder at path, and fails at once if that could not be written.
// Unless it is to be updated, the folder must be new or empty.
func Create(fsys vfs.FS, path string, update bool) (*Writer, error) {
	w := &Writer{fsys: fsys, path: path, update: update}
	var err error
	if w.target, err = Target(fsys, path); err == nil {
		err = w.stage()
	}
	w.Abort()
	return w, w.blame(err)
}

// Target returns the absolute path at which a folder is or would be. No part of it is a symbolic link.
func Target(fsys vfs.FS, path string) (string, error) {
	target, _, err := atomicfile.Target(fsys, TrimSeparators(path))
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(target) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		target = here + string(filepath.Separator) + target // not cleaned, since "link/.." is not "."
	}
	if resolved, err := filepath.EvalSymlinks(target); err == nil {
		return resolved, nil
	}
	dir, base := filepath.Split(TrimSeparators(target))
	dir, err = filepath.EvalSymlinks(dir)
	return filepath.Join(dir, base), err
}

// TrimSeparators returns a path without the separators at its end.
func TrimSeparators(path string) string {
	for len(path) > len(filepath.VolumeName(path))+1 && os.IsPathSeparator(path[len(path)-1]) {
		path = path[:len(path)-1]
	}
	return path
}

func (w *Writer) blame(err error) error {
	if err == nil {
		return nil
	}
	if link, ok := errors.AsType[*os.LinkError](err); ok {
		err = link.Err
	}
	return fmt.Errorf("%s: cannot write: %w", w.path, vfs.Cause(err))
}

var errNotEmpty = errors.New("the folder is not empty; name a new one, or give --update to replace the files of the values that occur")

func (w *Writer) stage() (err error) {
	old, err := w.fsys.Stat(w.target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		w.tree, err = atomicfile.CreateTree(w.fsys, w.target)
		return err
	case err != nil:
		return err
	case !old.IsDir():
		return errors.New("it is a file, and --split-by writes a folder")
	case w.update: // which may be a mount point, in a directory that is not ours
		w.inside = true
		atomicfile.Sweep(w.fsys, w.target)
		w.tree, err = atomicfile.CreateTree(w.fsys, filepath.Join(w.target, "update"))
		return err
	}
	for _, err := range vfs.Entries(w.fsys, w.target) {
		if err == nil {
			err = errNotEmpty
		}
		return err
	}
	if w.tree, err = atomicfile.CreateTree(w.fsys, w.target); err == nil {
		err = w.tree.TakeAccessOf(w.target, old)
	}
	if err != nil {
		return fmt.Errorf("the empty folder cannot be replaced as a whole (%w); name a new one inside it, or give --update", vfs.Cause(err))
	}
	return nil
}

// MakeDurable has the files and their names synced even where they replace nothing.
func (w *Writer) MakeDurable() { w.durable = true }

// Begin says what the files are called, and which column each level of folders has.
func (w *Writer) Begin(columns []string, fileName string) error {
	w.columns, w.fileName = columns, fileName
	return w.blame(w.stage())
}

// stagedName is that of the files until Commit. Inside the target, no pattern such as **/*.csv must find them.
func (w *Writer) stagedName() string {
	if w.inside {
		return ".staged"
	}
	return w.fileName
}

var errSameName = errors.New("the file system takes it for the name of another value, such as one that differs only in letter case; " +
	"write to one that tells them apart, or split by a column from --let that has one spelling for both")

// Next ends the file, and starts that of other values. Lists that start with the same values must follow each other.
func (w *Writer) Next(fields []Field) error {
	if err := w.endFile(); err != nil {
		return w.blame(err)
	}
	kept := 0
	for kept < len(w.dirs) && w.dirs[kept] == fields[kept].Name() {
		kept++
	}
	w.dirs = w.dirs[:kept]
	w.files++
	return w.blame(w.tree.Change(func() (err error) {
		for _, field := range fields[kept:] {
			w.dirs = append(w.dirs, field.Name())
			if _, err := w.fsys.Lstat(w.dir()); err == nil {
				return fmt.Errorf("%s: %w", escape.String(filepath.Join(w.dirs...)), errSameName)
			}
			if err := w.fsys.MkdirAll(w.dir(), 0o777); err != nil {
				return err
			}
		}
		w.file, err = w.fsys.OpenFile(filepath.Join(w.dir(), w.stagedName()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	}))
}

func (w *Writer) dir() string { return filepath.Join(w.tree.Root(), filepath.Join(w.dirs...)) }

// Write adds to the file that Next has started.
func (w *Writer) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, w.blame(err)
}

func (w *Writer) endFile() error {
	if w.file == nil {
		return nil
	}
	file := w.file
	w.file = nil
	return file.Close()
}

// Commit puts the folder in place as a whole, or for an update each file. It must follow Begin.
func (w *Writer) Commit() error {
	defer w.Abort()
	return w.blame(w.commit())
}

func (w *Writer) commit() error {
	if err := w.endFile(); err != nil {
		return err
	}
	if _, err := w.fsys.Stat(w.target); w.inside || w.update && err == nil { // another update may have made it meanwhile
		return w.merge()
	}
	if err := w.sync(); err != nil {
		return err
	}
	if err := w.tree.MoveTo(w.target); err != nil {
		return err
	}
	if w.durable { // the folder is in place, so to fail now would have the job run twice
		_ = vfs.SyncDir(w.fsys, filepath.Dir(w.target))
	}
	return nil
}

// sync is needed only where a power cut has something to lose.
func (w *Writer) sync() error {
	if !w.durable && !w.replaces {
		return nil
	}
	return w.tree.Sync(w.files)
}

// Abort drops what is not committed.
func (w *Writer) Abort() {
	if w.file != nil {
		_ = w.file.Close() // its content is unwanted
	}
	if w.tree != nil {
		w.tree.Remove()
	}
	w.file, w.tree, w.inside = nil, nil, false
}
