package tempspace

import "github.com/xsort/xsort/internal/vfs"

const (
	// systemReadAhead is about what the page cache must hold for each reader that the system reads ahead of.
	systemReadAhead = 2 << 20
	// leastWindow is two pages: reading ahead by less saves no request.
	leastWindow = 8 << 10
)

// ShareCache says that so many files are about to be drained side by side, with so many bytes of page cache. Where that
// is little, as in a container, what the system reads ahead of one would be evicted by the others before its use, and be
// read many times over. The files then read ahead by their share, until done is called.
func (s *Space) ShareCache(files int, cache int64) (done func()) {
	share := cache / int64(max(files, 1))
	if share >= systemReadAhead {
		return func() {}
	}
	window := share / 3 // one is being read, the next arrives, and the output needs cache too
	if window < leastWindow {
		window = 0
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

// readAhead keeps up to a window of the file on its way into the cache.
func (d *drain) readAhead() {
	window := d.file.space.window.Load()
	if window == 0 || d.ahead-d.offset > window/4 {
		return
	}
	from := max(d.ahead, d.offset)
	d.ahead = from + window
	for _, p := range d.file.pieces {
		if p.start >= d.ahead {
			break
		}
		if skip := max(from-p.start, 0); skip < p.size {
			vfs.ReadAhead(p.stripe.file, p.offset+skip, min(p.size, d.ahead-p.start)-skip)
		}
	}
}
