package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/vfs"
)

// A File is an input that an operand stands for.
type File struct {
	Name string
	// Found says that the operand is a folder above it.
	Found bool

	fieldsFrom int32 // in Name, where the folders start that give it columns
}

// Fields returns what the names of the file's folders say, from the top down. A file that was named itself has none.
func (f File) Fields() (fields []Field) {
	if !f.Found {
		return nil
	}
	dir, _ := filepath.Split(f.Name[f.fieldsFrom:])
	for name := range strings.SplitSeq(filepath.ToSlash(dir), "/") {
		if field, ok := ParseName(name); ok {
			fields = append(fields, field)
		}
	}
	return fields
}

// capPerFile is about what a job needs of its cap for each input, and several times what a list of them takes.
const capPerFile = 1 << 10

// Expand returns the files that operands stand for. A folder is its data files at any depth, in order of name.
// Any other operand stays, for whoever opens it to say what is wrong. The limit is the job's cap.
func Expand(fsys vfs.FS, operands []string, limit int64) ([]File, error) {
	l := lister{fsys: fsys, files: make([]File, 0, len(operands)), room: limit / capPerFile}
	for _, operand := range operands {
		names := []string{operand}
		if runtime.GOOS == "windows" {
			names = expandWildcards(operand)
		}
		for _, name := range names {
			if err := l.add(name); err != nil {
				return nil, err
			}
		}
	}
	return l.files, nil
}

// Names is Expand for a caller that wants no fields.
func Names(fsys vfs.FS, operands []string, limit int64) ([]string, error) {
	files, err := Expand(fsys, operands, limit)
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = file.Name
	}
	return names, err
}

// Holds reports whether a file is among those that an operand stands for as a folder. It holds no list of them.
func Holds(fsys vfs.FS, operand string, file fs.FileInfo) bool {
	info, err := fsys.Stat(operand)
	return operand != "-" && err == nil && info.IsDir() && holds(fsys, operand, file, []fs.FileInfo{info})
}

func holds(fsys vfs.FS, dir string, file fs.FileInfo, above []fs.FileInfo) bool {
	for entry, err := range vfs.Entries(fsys, dir) {
		if err != nil {
			break // Expand reports it
		}
		path := dir + string(filepath.Separator) + entry.Name()
		switch info, err := fsys.Stat(path); {
		case err != nil, isHidden(entry.Name(), info.IsDir()), isAmong(above, info):
		case info.IsDir() && holds(fsys, path, file, append(above, info)), isData(entry.Name()) && os.SameFile(info, file):
			return true
		}
	}
	return false
}

func isAmong(files []fs.FileInfo, file fs.FileInfo) bool {
	return slices.ContainsFunc(files, func(other fs.FileInfo) bool { return os.SameFile(other, file) })
}

// expandWildcards does for * and ? what a shell does elsewhere. No name on Windows can hold those, and any can hold a [.
func expandWildcards(operand string) []string {
	if !strings.ContainsAny(operand[len(filepath.VolumeName(operand)):], "*?") {
		return []string{operand}
	}
	names, _ := filepath.Glob(strings.ReplaceAll(operand, "[", "[[]")) // no pattern is then malformed
	if !strings.HasPrefix(filepath.Base(operand), ".") {
		names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(filepath.Base(name), ".") })
	}
	if len(names) == 0 {
		return []string{operand}
	}
	return names
}

type lister struct {
	fsys  vfs.FS
	files []File
	room  int64 // for more names

	fieldsFrom int32         // of the operand's files
	above      []fs.FileInfo // the folders that are being listed
}

func blame(name string, err error) error { return fmt.Errorf("%s: %w", escape.String(name), err) }

func cannotRead(name string, err error) error {
	return blame(name, fmt.Errorf("cannot read: %w", vfs.Cause(err)))
}

func (l *lister) add(operand string) error {
	info, err := l.fsys.Stat(operand)
	if operand == "-" || err != nil || !info.IsDir() {
		l.files = append(l.files, File{Name: operand})
		return nil //nolint:nilerr // opening it reports that
	}
	dir, before := TrimSeparators(operand), len(l.files)
	l.fieldsFrom = int32(fieldsFrom(dir))
	if err := l.addFolder(dir, info); err != nil {
		return err
	}
	if len(l.files) == before {
		return blame(operand, errors.New("the folder has no data files; names that start with . or _ do not count"))
	}
	return nil
}

// fieldsFrom returns where the last parts of a folder's path start that all give fields, so that lake/day=* keeps its column.
func fieldsFrom(path string) int {
	from := len(path)
	for {
		dir, name := filepath.Split(TrimSeparators(path[:from]))
		if _, ok := ParseName(name); !ok {
			return from
		}
		from = len(dir)
	}
}

func (l *lister) addFolder(dir string, info fs.FileInfo) error {
	if isAmong(l.above, info) {
		return blame(dir, errors.New("it links to a folder above it; remove the link"))
	}
	l.above = append(l.above, info)
	defer func() { l.above = l.above[:len(l.above)-1] }()
	names, err := l.list(dir)
	if err != nil {
		return err
	}
	if !os.IsPathSeparator(dir[len(dir)-1]) {
		dir += string(filepath.Separator) // filepath.Join would clean away "link/.."
	}
	for _, name := range names {
		l.room++
		info, err := l.fsys.Stat(dir + name)
		switch {
		case isHidden(name, err == nil && info.IsDir()):
		case err != nil:
			return cannotRead(dir+name, err)
		case info.IsDir():
			if err := l.addFolder(dir+name, info); err != nil {
				return err
			}
		case info.Mode().IsRegular() && isData(name):
			l.files = append(l.files, File{Name: dir + name, Found: true, fieldsFrom: l.fieldsFrom})
			l.room--
		}
	}
	return nil
}

// list returns, in order, the names in a folder that may not be hidden.
func (l *lister) list(dir string) (names []string, _ error) {
	for entry, err := range vfs.Entries(l.fsys, dir) {
		if err != nil {
			return nil, cannotRead(dir, err)
		}
		if isHidden(entry.Name(), true) {
			continue
		}
		if l.room--; l.room < 0 {
			return nil, blame(dir, fmt.Errorf("%w: the folder has too many files, and each takes about 1 KiB", mem.ErrBudget))
		}
		names = append(names, entry.Name())
	}
	slices.Sort(names)
	return names, nil
}
