package tempspace

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/xsort/xsort/internal/pagecache"
	"github.com/xsort/xsort/internal/vfs"
)

// A diskLoad says whether the disk is short of time or of space, so that writers know how hard to compress.
type diskLoad struct {
	written atomic.Int64
	waited  atomic.Int64 // nanoseconds that nobody has spent
	scarce  atomic.Bool
	// nextWeighing is the size of the space at which to look at the free space again. It needs the space's lock.
	nextWeighing int64
}

// write stores part of a file, and keeps the disk in step once the page cache cannot take it all.
func (s *Space) write(st *stripe, part []byte, at int64) (int, error) {
	n, err := st.file.WriteAt(part, at)
	if err != nil || !pagecache.Overflows(s.load.written.Add(int64(n))) {
		return n, err
	}
	waited, err := st.behind.Wrote(st.file, at, int64(n))
	s.NoteWait(waited)
	return n, err
}

// Overflows reports whether more has been written than the page cache takes.
func (s *Space) Overflows() bool { return pagecache.Overflows(s.load.written.Load()) }

// Waiting counts between these: less is the jitter of any disk, and more would keep one stall in mind for too long.
const leastWait, mostWait = 50 * time.Millisecond, 500 * time.Millisecond

// NoteWait says that a worker has stood idle for that long, waiting for a disk. A negative time makes up for earlier ones.
func (s *Space) NoteWait(waited time.Duration) {
	sum := time.Duration(s.load.waited.Load())
	if change := min(max(waited, -sum), mostWait-sum); change != 0 {
		s.load.waited.Add(int64(change))
	}
}

// NoteRead says how long it took to read n bytes of input. Once temporary files go to the disk, slow reads count as waiting for it.
func (s *Space) NoteRead(n int, took time.Duration) {
	const perByte = time.Nanosecond // 1 GB/s: a faster disk is not worth compressing for
	if s.Overflows() {
		s.NoteWait(took - time.Duration(n)*perByte)
	}
}

// Slow reports whether a writer should compress its next size bytes harder, because workers have been waiting for the disk.
// Those bytes then use up some of the waiting.
func (s *Space) Slow(size int) bool {
	// zstd takes twice this to make a byte, so its share of the blocks grows until workers wait half as long as they compress.
	const perByte = 5 * time.Nanosecond
	if s.load.waited.Load() <= int64(leastWait) {
		return false
	}
	s.load.waited.Add(-int64(size) * int64(perByte))
	return true
}

// Scarce reports whether the space has a limit, lies in RAM, or has taken a good part of what was free.
func (s *Space) Scarce() bool { return s.load.scarce.Load() }

// weighSpace looks at the file systems each time that the space has grown by a quarter.
func (s *Space) weighSpace() {
	if s.onDisk < s.load.nextWeighing {
		return
	}
	s.load.nextWeighing = s.onDisk + max(s.onDisk/4, s.grain())
	// Up to this share, what a lighter codec has failed to save is a sixteenth of the free space at most.
	const share = 8
	for _, dir := range s.options.Dirs {
		free, err := vfs.FreeSpace(dir)
		if err != nil || vfs.InMemory(dir) || s.onDisk/int64(len(s.options.Dirs)) > free/share {
			s.load.scarce.Store(true)
			s.load.nextWeighing = math.MaxInt64
		}
	}
}
