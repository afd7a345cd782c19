package join

import (
	"github.com/xsort/xsort/internal/job"
)

const pageSize = 4096

// A pager is an array of bytes of any length in a fixed amount of memory. Page p is cached in frame
// p modulo their number, and goes to a file only when it has changed and must give way.
//
// After a failure of the file it goes on with zeros in place of the data: check err.
type pager struct {
	mem    []byte
	frames []frame
	file   tempFile
	err    error
}

type frame struct {
	page  int64
	dirty bool
}

func newPager(env *job.Env, mem []byte) *pager {
	p := &pager{mem: mem, frames: make([]frame, len(mem)/pageSize), file: newTempFile(env)}
	for i := range p.frames {
		p.frames[i].page = int64(i)
	}
	return p
}

// page returns the bytes from offset to the end of its page, valid until the next call.
func (p *pager) page(offset int64, change bool) []byte {
	page := offset / pageSize
	at := page
	if frames := int64(len(p.frames)); at >= frames {
		at %= frames
	}
	f, mem := &p.frames[at], p.mem[at*pageSize:][:pageSize]
	if f.page != page {
		p.swap(f, mem, page)
	}
	f.dirty = f.dirty || change
	return mem[offset%pageSize:]
}

func (p *pager) swap(f *frame, mem []byte, page int64) {
	if f.dirty && p.err == nil {
		p.err = p.file.writeAt(mem, f.page*pageSize)
	}
	if page*pageSize < p.file.Size() && p.err == nil {
		_, p.err = p.file.ReadAt(mem, page*pageSize)
	}
	if p.err != nil {
		clear(mem)
	}
	*f = frame{page: page}
}

func (p *pager) write(offset int64, b []byte) {
	for len(b) > 0 {
		n := copy(p.page(offset, true), b)
		b, offset = b[n:], offset+int64(n)
	}
}

// read returns n bytes, valid until the next call. If they cross a page it copies them to *buf.
func (p *pager) read(offset int64, n int, buf *[]byte) []byte {
	if first := p.page(offset, false); n <= len(first) {
		return first[:n]
	}
	b := (*buf)[:0]
	for len(b) < n {
		page := p.page(offset+int64(len(b)), false)
		b = append(b, page[:min(len(page), n-len(b))]...)
	}
	*buf = b
	return b
}
