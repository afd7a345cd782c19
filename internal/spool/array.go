package spool

import "io"

const (
	// PageSize is the unit in which an array goes to disk. It is small because accesses may be scattered.
	PageSize = 4 << 10
	// slotSize is a page's place in the file: enough for its block if that does not compress.
	slotSize = PageSize + 64
)

// An Array is bytes of any length in a fixed amount of memory. It must grow at its end, without leaving gaps of a page.
//
// Page p is cached in frame p modulo their number, and goes to disk only when it has changed and must give way.
// After a failure the array goes on with zeros in place of the data: check Err.
type Array struct {
	file   file
	codec  *Codec
	cache  []byte
	frames []frame
	err    error
}

type frame struct {
	page  int64
	dirty bool
}

// NewArray returns an array with a cache of at least a page, aligned as the caller's values need.
func NewArray(codec *Codec, cache []byte) *Array {
	a := &Array{file: file{env: codec.env}, codec: codec, cache: cache, frames: make([]frame, len(cache)/PageSize)}
	for i := range a.frames {
		a.frames[i].page = int64(i)
	}
	return a
}

// Err returns the first failure, if any.
func (a *Array) Err() error { return a.err }

// Close gives the space back.
func (a *Array) Close() { a.file.close() }

// View returns the bytes from offset to the end of its page, until the next call.
func (a *Array) View(offset int64) []byte {
	_, data := a.load(offset)
	return data
}

// Edit is View for a caller that changes the bytes.
func (a *Array) Edit(offset int64) []byte {
	f, data := a.load(offset)
	f.dirty = true
	return data
}

func (a *Array) load(offset int64) (*frame, []byte) {
	page := offset / PageSize
	at := page
	if frames := int64(len(a.frames)); at >= frames { // a division is slow, and most arrays fit
		at %= frames
	}
	f, data := &a.frames[at], a.cache[at*PageSize:][:PageSize]
	if f.page != page {
		a.swap(f, data, page)
	}
	return f, data[offset%PageSize:]
}

func (a *Array) swap(f *frame, data []byte, page int64) {
	if f.dirty && a.err == nil {
		a.err = a.codec.write(io.NewOffsetWriter(&a.file, f.page*slotSize), data)
	}
	if page*slotSize < a.file.size() && a.err == nil {
		a.err = a.codec.readFull(a.file.from(page*slotSize), data)
	}
	if a.err != nil {
		clear(data)
	}
	*f = frame{page: page}
}

// Store copies b to an offset.
func (a *Array) Store(offset int64, b []byte) {
	for len(b) > 0 {
		n := copy(a.Edit(offset), b)
		b = b[n:]
		offset += int64(n)
	}
}

// Load returns n bytes, until the next call. If they cross a page they are copied to buf, which has room for them.
func (a *Array) Load(offset int64, n int, buf []byte) []byte {
	if first := a.View(offset); n <= len(first) {
		return first[:n]
	}
	for done := 0; done < n; {
		done += copy(buf[done:n], a.View(offset+int64(done)))
	}
	return buf[:n]
}
