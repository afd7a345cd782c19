package tempspace

import (
	"github.com/xsort/xsort/internal/pagecache"
	"github.com/xsort/xsort/internal/vfs"
)

const (
	// mostWindow is what one request for reading ahead is sure to get, and makes seeks a small part of a disk's time.
	mostWindow = 1 << 20
	// leastWindow is two pages: reading ahead by less saves no request.
	leastWindow = 8 << 10
	noWindow    = -1
)

// ShareCache says that so many files are about to be drained side by side, with so many bytes of page cache. If that cannot
// hold them, they read ahead by their share of it until done is called. The system's own reading ahead starts late where readers
// take turns in a file, and in a small cache what it fetched for one would be evicted by the others, and be read many times over.
func (s *Space) ShareCache(files int, cache int64) (done func()) {
	if s.Used() <= cache/2 { // the output needs as much again
		return func() {}
	}
	window := min(cache/int64(max(files, 1))/4, mostWindow) // two are ahead, and as much passes through for the output
	if window < leastWindow {
		window = noWindow
	}
	s.setReadAhead(false, window)
	return func() { s.setReadAhead(true, 0) }
}

func (s *Space) setReadAhead(bySystem bool, window int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.window.Store(window)
	for _, st := range s.stripes {
		vfs.SetReadAhead(st.file, bySystem)
	}
}

// drainWindow returns by how much a drain reads ahead, or no more than 0. Even one alone does so once files come from the disk:
// those that were written side by side lie in scattered pieces, and the system would read on into their neighbours.
func (s *Space) drainWindow() int64 {
	if window := s.window.Load(); window != 0 || !s.Overflows() {
		return window
	}
	return min(pagecache.Memory()/256, mostWindow) // little enough for a drain on every worker
}

// readAhead keeps one to two windows of the file in the cache, or on their way there.
func (d *drain) readAhead() {
	window := d.file.space.drainWindow()
	if window <= 0 || d.ahead-d.offset > window {
		return
	}
	from := max(d.ahead, d.offset)
	d.ahead = from + window
	d.file.advise(from, d.ahead, vfs.ReadAhead)
}

// dropBehind frees the cache of what has been read, which the system would take for more useful than what is about to be.
func (d *drain) dropBehind() {
	if d.file.space.drainWindow() > 0 {
		d.file.advise(0, d.offset, vfs.DropCache)
	}
}

// advise calls hint for each piece of the file between two offsets.
func (f *File) advise(from, to int64, hint func(f vfs.File, offset, n int64)) {
	for _, p := range f.pieces {
		if p.start >= to {
			break
		}
		if skip := max(from-p.start, 0); skip < p.size {
			hint(p.stripe.file, p.offset+skip, min(p.size, to-p.start)-skip)
		}
	}
}
