package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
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
		s.release(s.fsys.Remove)
	}
}

// A stage is staged content that has a name.
type stage struct {
	fsys vfs.FS
	name string
	lock vfs.File // apart from the descriptor that writes, which is closed before the rename
}

func slotName(target string, slot int) string {
	const longestBase = 200 // leaves room for the rest within the usual 255 bytes
	dir, base := filepath.Split(target)
	base = strings.ToValidUTF8(base[:min(len(base), longestBase)], "")
	return dir + "." + base + ".xsort-partial-" + strconv.Itoa(slot)
}

var errNoSlot = errors.New("too many processes are writing it")

func createStage(fsys vfs.FS, target string, perm fs.FileMode) (vfs.File, *stage, error) {
	named.Lock()
	defer named.Unlock()
	for slot := range maxSlots {
		name := slotName(target, slot)
		file, err := fsys.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		s, err := claim(fsys, name, true)
		if s != nil && sameFile(file, s.lock) {
			if named.stages == nil {
				named.stages = map[*stage]bool{}
			}
			named.stages[s] = true
			return file, s, nil
		}
		// Unless the system failed, another process took the file for a leftover before it was locked.
		_ = file.Close()
		if s != nil {
			_ = s.lock.Close()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			_ = fsys.Remove(name)
			return nil, nil, err
		}
	}
	return nil, nil, errNoSlot
}

// claim locks the file called name, and returns nil if it is another's. Where the file system has no locks,
// only the file's creator can claim it.
func claim(fsys vfs.FS, name string, creator bool) (*stage, error) {
	lock, err := fsys.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	free, err := vfs.TryLock(lock)
	if !free && (err == nil || !creator) {
		return nil, lock.Close()
	}
	held, err := lock.Stat()
	if err == nil {
		var current fs.FileInfo
		if current, err = fsys.Lstat(name); err == nil && os.SameFile(held, current) {
			return &stage{fsys, name, lock}, nil
		}
	}
	_ = lock.Close()
	return nil, err
}

func sameFile(a, b vfs.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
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
		if s, _ := claim(fsys, name, false); s != nil {
			s.release(fsys.Remove)
		}
	}
}

// release does away with the stage's name by calling drop, and unlocks it.
func (s *stage) release(drop func(name string) error) {
	if runtime.GOOS == "windows" { // which neither renames nor removes an open file
		_ = s.lock.Close()
	} else {
		defer s.lock.Close()
	}
	_ = drop(s.name) // a name that stays is a leftover for the next run
}

func (s *stage) moveTo(target string) (err error) {
	s.end(func(name string) error {
		if err = s.fsys.Rename(name, target); err != nil {
			return s.fsys.Remove(name)
		}
		return nil
	})
	return err
}

func (s *stage) remove() { s.end(s.fsys.Remove) }

func (s *stage) end(drop func(name string) error) {
	named.Lock()
	defer named.Unlock()
	if named.stages[s] {
		delete(named.stages, s)
		s.release(drop)
	}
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
