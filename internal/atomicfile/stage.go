package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/xsort/xsort/internal/vfs"
)

// Staged content with a name lives in one of a few numbered slots beside its target, so that finding leftovers
// needs no listing of a directory that may be huge. Its process holds a lock on it; without one it is a leftover.
const (
	sweptSlots = 8
	maxSlots   = 1000
)

// named holds this process's stages. Its lock is held while a stage's name comes or goes.
var named struct {
	sync.Mutex
	stages map[*stage]bool
}

// AbandonAll removes all staged content that has a name, and blocks any further commit.
// It is for a process that is about to die by a signal.
func AbandonAll() {
	named.Lock()
	for s := range named.stages {
		s.unlink()
	}
}

// A stage is staged content that has a name.
type stage struct {
	fsys vfs.FS
	name string
	file vfs.File // holds the lock; SMB lets no other descriptor write to a locked file
}

func slotName(target string, slot int) string {
	const longestBase = 200 // leaves room for the rest within the usual 255 bytes
	dir, base := filepath.Split(target)
	base = strings.ToValidUTF8(base[:min(len(base), longestBase)], "")
	return dir + "." + base + ".xsort-partial-" + strconv.Itoa(slot)
}

var errNoSlot = errors.New("too many processes are writing it")

func createStage(fsys vfs.FS, target string, perm fs.FileMode) (*stage, error) {
	named.Lock()
	defer named.Unlock()
	for slot := range maxSlots {
		name := slotName(target, slot)
		file, err := fsys.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		s := &stage{fsys, name, file}
		// Where the file system has no locks, nobody sweeps. Where it has, a sweep may have come first.
		if free, err := vfs.TryLock(file); (free || err != nil) && s.hasName() {
			if named.stages == nil {
				named.stages = map[*stage]bool{}
			}
			named.stages[s] = true
			return s, nil
		}
		_ = file.Close() // nothing was written
	}
	return nil, errNoSlot
}

// hasName reports whether the name still stands for the open file.
func (s *stage) hasName() bool {
	open, err := s.file.Stat()
	if err != nil {
		return false
	}
	current, err := s.fsys.Lstat(s.name)
	return err == nil && os.SameFile(open, current)
}

// sweep removes what killed processes left beside target. Failing to is no reason to refuse the job.
func sweep(fsys vfs.FS, target string) {
	for slot := range maxSlots {
		name := slotName(target, slot)
		info, err := fsys.Lstat(name)
		if err != nil && slot >= sweptSlots {
			return
		}
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		file, err := fsys.OpenFile(name, os.O_RDWR, 0)
		if err != nil {
			continue
		}
		s := &stage{fsys, name, file}
		if free, _ := vfs.TryLock(file); free && s.hasName() {
			s.unlink()
		}
		_ = file.Close() // it was only locked
	}
}

// unlink does away with the name, and first with any Tree that it guards. One that stays is a leftover for the next run.
func (s *stage) unlink() {
	if info, err := s.fsys.Lstat(s.name + treeSuffix); err == nil && info.IsDir() && vfs.RemoveAll(s.fsys, s.name+treeSuffix) != nil {
		return
	}
	if s.fsys.PinsOpenFiles() {
		_ = s.file.Close()
	}
	_ = s.fsys.Remove(s.name)
}

// moveTo renames the content. The file stays locked meanwhile, or a sweep could take it for a leftover.
func (s *stage) moveTo(target string) (err error) {
	if s.fsys.PinsOpenFiles() {
		err = s.file.Close()
	} else {
		err = flush(s.file)
	}
	if err != nil {
		return err
	}
	named.Lock()
	defer named.Unlock()
	if err = s.fsys.Rename(s.name, target); err == nil {
		delete(named.stages, s)
	}
	return err
}

// remove drops the content unless it has been moved, and closes the file.
func (s *stage) remove() {
	named.Lock()
	defer named.Unlock()
	if named.stages[s] {
		delete(named.stages, s)
		s.unlink()
	}
	_ = s.file.Close() // moveTo has seen its errors, or the content is unwanted
}

// linkOver puts an unnamed file in the place of an existing one. No system call does that in one step.
func linkOver(fsys vfs.FS, file vfs.File, target string) error {
	_, _ = vfs.TryLock(file) // where locks fail, nobody sweeps
	named.Lock()
	defer named.Unlock()
	for slot := range maxSlots {
		name := slotName(target, slot)
		err := fsys.Link(file, name)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err = fsys.Rename(name, target); err != nil {
			_ = fsys.Remove(name)
		}
		return err
	}
	return errNoSlot
}
