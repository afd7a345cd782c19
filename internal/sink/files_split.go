package sink

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/xsort/xsort/internal/folder"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/vfs"
)

// checkFolder refuses a job that has other files of its own in the folder of a split output.
func (f *Files) checkFolder(env *job.Env, dir *writtenFile) error {
	if !dir.options.Splits() {
		return nil
	}
	others := []*writtenFile{{role: "--checkpoint", path: env.Checkpoint}, {role: "--keep-runs", path: env.KeepRuns}}
	root, err := folder.Target(f.fs, dir.path)
	if err != nil {
		return nil //nolint:nilerr // opening it reports that
	}
	for _, other := range append(others, f.written...) {
		if other != dir && other.path != "" && isWithin(f.fs, other.path, root) {
			return fmt.Errorf("%s lies in the folder of %s, where it would be read as rows; put it elsewhere", other, dir)
		}
	}
	for _, read := range f.read {
		for i := 0; i < len(read.names) && env.Checkpoint != ""; i++ {
			if isWithin(f.fs, read.names[i], root) {
				return errors.New("--checkpoint cannot go on with a job that has replaced some of its inputs; write a new folder, or leave it out")
			}
		}
	}
	return nil
}

// isWithin reports whether a path, which need not exist, leads to root or below it.
func isWithin(fsys vfs.FS, path, root string) bool {
	target, err := folder.Target(fsys, path)
	for err != nil && filepath.Dir(path) != path {
		path = filepath.Dir(path)
		target, err = folder.Target(fsys, path)
	}
	rest, found := strings.CutPrefix(target, root)
	return err == nil && found && (rest == "" || rest[0] == filepath.Separator)
}

// checkInputFolders refuses a file that the job would write and also read as part of a folder.
// A second run would otherwise count the result of the first among its rows.
func (f *Files) checkInputFolders(read readFiles, atRisk []*writtenFile) error {
	for _, name := range read.names {
		for _, w := range atRisk {
			if read.replaceable && w.id.file.Mode().IsRegular() && folder.Holds(f.fs, name, w.id.file) {
				return fmt.Errorf("%s is one of the files of the input folder %s; write it elsewhere, or start its name with _", w, name)
			}
		}
	}
	return nil
}
