package faultfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// openFiles is the set of files that were opened and not closed.
type openFiles struct {
	mu    sync.Mutex
	files map[*file]bool
}

func (o *openFiles) add(f *file) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.files == nil {
		o.files = map[*file]bool{}
	}
	o.files[f] = true
}

func (o *openFiles) remove(f *file) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.files, f)
}

func (o *openFiles) count() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.files)
}

// holds reports whether the file at path, or any file under it, is open by any name.
func (o *openFiles) holds(path string) (found bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = filepath.Walk(path, func(_ string, named fs.FileInfo, err error) error {
		if err != nil {
			return err // what is not there is not open
		}
		for f := range o.files {
			if opened, err := f.Stat(); err == nil && os.SameFile(named, opened) {
				found = true
			}
		}
		return nil
	})
	return found
}
