package tempspace

import (
	"errors"
	"io"
	"sort"
)

// A File is a sequence of bytes in a [Space]. Any number of goroutines may call ReadAt, or one any method.
type File struct {
	space  *Space
	pieces []piece
	size   int64

	// While it is being written.
	stripe *stripe
	spare  extent
	fresh  bool // spare has never been written, so it takes no disk yet
}

// A piece is an extent at its place in a File.
type piece struct {
	extent
	start int64
}

// Create returns an empty file.
func (s *Space) Create() *File { return &File{space: s} }

// Size returns the number of bytes written.
func (f *File) Size() int64 { return f.size }

// Write appends p.
func (f *File) Write(p []byte) (int, error) { return f.WriteAt(p, f.size) }

// WriteAt writes p at offset. What it skips past the end has no defined content.
func (f *File) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.extend(offset + int64(len(p))); err != nil {
		return 0, err
	}
	return f.transfer(p, offset, "write", f.space.write)
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	present := p[:max(0, min(int64(len(p)), f.size-offset))]
	n, err := f.transfer(present, offset, "read", func(st *stripe, part []byte, at int64) (int, error) { return st.file.ReadAt(part, at) })
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

var errGone = errors.New("that part was given back")

func (f *File) transfer(p []byte, offset int64, op string, move func(*stripe, []byte, int64) (int, error)) (done int, err error) {
	i := sort.Search(len(f.pieces), func(i int) bool { return f.pieces[i].start > offset }) - 1
	for ; done < len(p); i++ {
		if i < 0 {
			return 0, errGone
		}
		piece := f.pieces[i]
		skip := offset + int64(done) - piece.start
		part := p[done:][:min(int64(len(p)-done), piece.size-skip)]
		n, err := move(piece.stripe, part, piece.offset+skip)
		done += n
		if errors.Is(err, io.EOF) || err == nil && n < len(part) {
			err = errors.New("it is shorter than it should be")
		}
		if err != nil {
			return done, &Error{piece.stripe.dir, op, err}
		}
	}
	return done, nil
}

func (f *File) extend(size int64) error {
	s := f.space
	s.mu.Lock()
	defer s.mu.Unlock()
	for f.size < size {
		if f.spare.size == 0 {
			if err := f.findSpare(); err != nil {
				return err
			}
		}
		if f.fresh {
			if err := s.grow(min(size-f.size, f.spare.size)); err != nil {
				return err
			}
		}
		added := f.spare.cut(size - f.size)
		if n := len(f.pieces); n > 0 && f.pieces[n-1].touches(added) {
			f.pieces[n-1].size += added.size
		} else {
			f.pieces = append(f.pieces, piece{added, f.size})
		}
		f.size += added.size
		s.live += added.size
	}
	return nil
}

func (f *File) findSpare() (err error) {
	s := f.space
	if free, found := s.reuse(); found {
		f.spare, f.fresh = free, false
		return nil
	}
	if f.stripe == nil {
		if f.stripe, err = s.join(); err != nil {
			return err
		}
	}
	f.spare, f.fresh = extent{f.stripe, f.stripe.end, s.grain()}, true
	f.stripe.end += f.spare.size
	return nil
}

// Seal says that no more will be written for now, so that other files can use what this one had set aside.
func (f *File) Seal() {
	s := f.space
	s.mu.Lock()
	defer s.mu.Unlock()
	if !f.fresh {
		s.release(f.spare)
	} else if f.spare.offset+f.spare.size == f.stripe.end {
		f.stripe.end = f.spare.offset
	}
	if f.stripe != nil {
		f.stripe.writers--
	}
	f.stripe, f.spare, f.fresh = nil, extent{}, false
}

// Join returns a file that holds the bytes of the given ones, end to end, and leaves those empty. It copies no data.
func (s *Space) Join(files []*File) *File {
	count := 0
	for _, f := range files {
		f.Seal()
		count += len(f.pieces)
	}
	joined := &File{space: s, pieces: make([]piece, 0, count)}
	for _, f := range files {
		for _, p := range f.pieces {
			joined.pieces = append(joined.pieces, piece{p.extent, joined.size + p.start})
		}
		joined.size += f.size
		f.pieces, f.size = nil, 0
	}
	return joined
}

// Close gives the file's space back for reuse. It never fails.
func (f *File) Close() error {
	f.Seal()
	f.Discard(f.size)
	return nil
}

// Discard gives back all that lies before end, and returns how much more is worth another call.
func (f *File) Discard(end int64) (step int64) {
	s := f.space
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(f.pieces) > 0 && f.pieces[0].start < end {
		first := &f.pieces[0]
		gone := first.cut(end - first.start)
		first.start += gone.size
		s.live -= gone.size
		s.release(gone)
		if first.size == 0 {
			f.pieces = f.pieces[1:]
		}
	}
	return s.grain()
}

// Drain returns a reader of the whole file that gives back space as it goes, so that a merge
// needs little more room than its input had. Only Close may be called after it.
func (f *File) Drain() io.Reader {
	f.Seal()
	return &drain{file: f}
}

type drain struct {
	file        *File
	offset, due int64
	ahead       int64 // how far the file has been read ahead
}

func (d *drain) Read(p []byte) (int, error) {
	d.readAhead()
	n, err := d.file.ReadAt(p, d.offset)
	d.offset += int64(n)
	if d.offset >= d.due {
		d.dropBehind()
		d.due = d.offset + d.file.Discard(d.offset)
	}
	return n, err
}
