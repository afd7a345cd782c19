// Package tempspace provides temporary space on disk that cannot outlive the process.
//
// A [Space] keeps any number of [File] values in a few unnamed files that only their owner can read, so
// neither SIGKILL nor a low limit on descriptors matters, and what one File gives back the next
// one reuses. [Kept] is the exception: a directory of runs that stay.
package tempspace

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pagecache"
	"github.com/xsort/xsort/internal/turn"
	"github.com/xsort/xsort/internal/vfs"
)

// ErrLimit is wrapped by the error of a write that would pass Options.Limit.
var ErrLimit = errors.New("temporary files are at their limit")

// Options configure a [Space]. The zero value is a good choice.
type Options struct {
	// Dirs are used in rotation. None means DefaultDir.
	Dirs []string
	// Limit is the most bytes that the files may take on disk; 0 means no limit.
	Limit int64
	// FS is for this module's own tests, and is no part of the API: leave it nil.
	FS vfs.FS
}

// An Error is a failure of the disk under a Space.
type Error struct {
	Dir string
	Op  string // "create", "write" or "read"
	Err error
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s: cannot %s a temporary file: %v", e.Dir, e.Op, vfs.Cause(e.Err))
}

func (e *Error) Unwrap() error { return e.Err }

// A Space is temporary storage. It is safe for concurrent use.
type Space struct {
	options Options
	window  atomic.Int64 // by which files read ahead under ShareCache, or else 0
	load    diskLoad

	mu      sync.Mutex
	stripes []*stripe
	free    []extent // in order of place, never adjacent
	created int
	live    int64
	onDisk  int64
	closed  bool
}

// A stripe is one real file. Writers get one each where they can, since a file system lets only
// one at a time write to a file.
type stripe struct {
	file    vfs.File
	dir     string
	index   int
	end     int64
	writers int
	behind  pagecache.WriteBehind
}

type extent struct {
	stripe       *stripe
	offset, size int64
}

func (e extent) touches(next extent) bool {
	return e.stripe == next.stripe && e.offset+e.size == next.offset
}

// cut takes up to n bytes off the front of e.
func (e *extent) cut(n int64) extent {
	front := extent{e.stripe, e.offset, min(n, e.size)}
	e.offset += front.size
	e.size -= front.size
	return front
}

// DefaultDir returns $TMPDIR, else /tmp, but /var/tmp where /tmp is held in RAM.
func DefaultDir() string {
	const onDisk = "/var/tmp"
	dir := os.TempDir()
	if runtime.GOOS == "linux" && os.Getenv("TMPDIR") == "" && vfs.InMemory(dir) {
		if info, err := os.Stat(onDisk); err == nil && info.IsDir() {
			return onDisk
		}
	}
	return dir
}

// New returns an empty space. It checks at once that each of options.Dirs can be written; the
// default directory is first touched when it is needed.
func New(options Options) (*Space, error) {
	if options.FS == nil {
		options.FS = vfs.OS{}
	}
	for _, dir := range options.Dirs {
		f, err := vfs.CreateTemp(options.FS, dir)
		if err == nil {
			err = f.Close()
		}
		if err != nil {
			return nil, &Error{dir, "create", err}
		}
	}
	if len(options.Dirs) == 0 {
		options.Dirs = []string{DefaultDir()}
	}
	s := &Space{options: options}
	s.load.scarce.Store(options.Limit > 0)
	return s, nil
}

// Dirs returns the directories in use.
func (s *Space) Dirs() []string { return slices.Clone(s.options.Dirs) }

// Used returns the bytes that open Files hold.
func (s *Space) Used() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live
}

// Peak returns the bytes taken on disk, which never shrink before Close.
func (s *Space) Peak() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.onDisk
}

// Close gives all the space back to the system. No File may be used after it.
//
// Dropping the cached pages takes a fiftieth of a sort's time. Close does that on a core for each stripe, and the end of the process on one.
func (s *Space) Close() {
	if stripes := s.takeStripes(); len(stripes) > 0 {
		_ = new(turn.Queue).Run(len(stripes), func(i int) error { return stripes[i].file.Close() }) // nothing in them is wanted
	}
}

func (s *Space) takeStripes() []*stripe {
	s.mu.Lock()
	defer s.mu.Unlock()
	stripes := s.stripes
	s.stripes, s.free, s.closed = nil, nil, true
	return stripes
}

// MaxDescriptors returns the most real files that the space will have open.
func (s *Space) MaxDescriptors() int { return len(s.options.Dirs) * s.stripesPerDir() }

func (s *Space) stripesPerDir() int {
	const (
		mostStripes     = 16 // writing is an eighth of a worker's time, so these serve over a hundred
		descriptorShare = 8  // the rest are for inputs
	)
	return max(1, min(mostStripes, vfs.MaxOpenFiles()/descriptorShare)/len(s.options.Dirs))
}

// join returns the stripe on which a new writer is least in the way.
func (s *Space) join() (*stripe, error) {
	if s.closed {
		return nil, os.ErrClosed
	}
	dir := s.options.Dirs[s.created%len(s.options.Dirs)]
	s.created++
	var best *stripe
	count := 0
	for _, st := range s.stripes {
		if st.dir == dir {
			count++
			if best == nil || st.writers < best.writers {
				best = st
			}
		}
	}
	if best == nil || best.writers > 0 && count < s.stripesPerDir() {
		f, err := vfs.CreateTemp(s.options.FS, dir)
		if err != nil {
			return nil, &Error{dir, "create", err}
		}
		best = &stripe{file: f, dir: dir, index: len(s.stripes)}
		s.stripes = append(s.stripes, best)
	}
	best.writers++
	return best, nil
}

// PageSize is the least that the system writes to a disk. A File in fresh space starts its pages where the system does.
const PageSize = 4 << 10

// grain is the size in which space is handed out and taken back. It grows with the space, so that
// the lists of extents stay small at any size.
func (s *Space) grain() int64 {
	const leastGrain, mostGrains = 128 << 10, 4096 // what the system reads ahead; a list of 100 KB
	return max(leastGrain, s.onDisk/mostGrains&^(PageSize-1))
}

// reuse takes a piece of free space, if there is one worth the bookkeeping.
func (s *Space) reuse() (extent, bool) {
	grain := s.grain()
	i := slices.IndexFunc(s.free, func(e extent) bool { return e.size >= grain/2 })
	if i < 0 {
		return extent{}, false
	}
	const mostAtOnce = 8 // grains; a writer that took a large gap whole would leave others to grow the space
	piece := s.free[i].cut(mostAtOnce * grain)
	if s.free[i].size == 0 {
		s.free = slices.Delete(s.free, i, i+1)
	}
	return piece, true
}

func (s *Space) release(e extent) {
	if e.size == 0 || s.closed {
		return
	}
	i, _ := slices.BinarySearchFunc(s.free, e, func(a, b extent) int {
		return cmp.Or(cmp.Compare(a.stripe.index, b.stripe.index), cmp.Compare(a.offset, b.offset))
	})
	if i < len(s.free) && e.touches(s.free[i]) {
		e.size += s.free[i].size
		s.free = slices.Delete(s.free, i, i+1)
	}
	if i > 0 && s.free[i-1].touches(e) {
		s.free[i-1].size += e.size
		return
	}
	s.free = slices.Insert(s.free, i, e)
}

// grow accounts for n more bytes on disk.
func (s *Space) grow(n int64) error {
	if limit := s.options.Limit; limit > 0 && s.onDisk+n > limit {
		return fmt.Errorf("%w of %s", ErrLimit, mem.FormatSize(limit))
	}
	s.onDisk += n
	s.weighSpace()
	return nil
}
