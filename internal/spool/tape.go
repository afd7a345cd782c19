package spool

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/xsort/xsort/internal/mem"
)

// A Tape is a sequence of items that grows at its end while several cursors read it, each at its own pace.
// The latest items are in memory. Older ones go to disk if a cursor has yet to read them, and are dropped otherwise.
//
//	dropped | blocks in the file | buf
//	                             ^ start
type Tape struct {
	buf     []byte
	start   int64 // the offset of buf in the tape
	cursors []*Cursor
	codec   *Codec
	file    file
}

// ItemOverhead is what a tape adds to an item: its length.
const ItemOverhead = 4

// NewTape returns an empty tape that holds items in buf. The codec may be nil if no more is added than Room allows.
func NewTape(codec *Codec, buf []byte) *Tape {
	t := &Tape{buf: buf[:0:len(buf)], codec: codec}
	if codec != nil {
		t.file.env = codec.env
	}
	return t
}

// Room returns how many more bytes the tape takes before it moves the items that it has.
func (t *Tape) Room() int { return cap(t.buf) - len(t.buf) }

// Add appends a copy of an item. Unless there was Room for it, the items that cursors have returned become invalid.
func (t *Tape) Add(item []byte) error {
	if ItemOverhead+len(item) > t.Room() {
		return t.addSlowly(item)
	}
	t.buf = binary.LittleEndian.AppendUint32(t.buf, uint32(len(item)))
	t.buf = append(t.buf, item...)
	return nil
}

func (t *Tape) addSlowly(item []byte) error {
	t.dropRead()
	// Moving more than half of the memory each time it fills would take quadratic time.
	if size := ItemOverhead + len(item); size > t.Room() || len(t.buf) > cap(t.buf)/2 {
		if err := t.store(t.buf); err != nil {
			return err
		}
		t.buf = t.buf[:0]
		if size > t.Room() {
			return t.storeLong(item)
		}
	}
	return t.Add(item)
}

// dropRead frees what every cursor has read.
func (t *Tape) dropRead() {
	least, leastBlock := t.start+int64(len(t.buf)), int64(math.MaxInt64)
	for _, c := range t.cursors {
		least = min(least, c.offset)
		if c.offset < t.start {
			leastBlock = min(leastBlock, c.nextBlock)
		}
	}
	if least < t.start {
		t.file.temp.Discard(leastBlock)
		return
	}
	t.file.close()
	t.buf = t.buf[:copy(t.buf, t.buf[least-t.start:])]
	t.start = least
}

func (t *Tape) storeLong(item []byte) error {
	if err := t.store(binary.LittleEndian.AppendUint32(nil, uint32(len(item)))); err != nil {
		return err
	}
	return t.store(item)
}

// store writes the bytes at t.start to the file, and tells each cursor among them where its block is.
func (t *Tape) store(data []byte) error {
	for len(data) > 0 {
		size := min(len(data), MaxBlock)
		for _, c := range t.cursors {
			if t.start <= c.offset && c.offset < t.start+int64(size) {
				c.nextBlock, c.blockEnd = t.file.size(), t.start
			}
		}
		if err := t.codec.write(&t.file, data[:size]); err != nil {
			return err
		}
		t.start += int64(size)
		data = data[size:]
	}
	return nil
}

// Reset empties the tape, and gives its space back.
func (t *Tape) Reset() {
	t.buf, t.start = t.buf[:0], 0
	t.file.close()
	for _, c := range t.cursors {
		c.Rewind()
	}
}

// A Cursor reads a tape's items in order.
type Cursor struct {
	tape   *Tape
	offset int64 // of the next item
	joined mem.Buffer

	// While the offset is in the file.
	block     []byte // the last that was loaded
	blockEnd  int64  // its end in the tape
	nextBlock int64  // in the file
}

// NewCursor returns a cursor for a tape that is still empty. joined is for an item that lies in several blocks.
// Once the tape goes to disk, the cursor takes MaxBlock of the heap.
func (t *Tape) NewCursor(joined mem.Buffer) *Cursor {
	c := &Cursor{tape: t, joined: joined}
	t.cursors = append(t.cursors, c)
	return c
}

// Rewind moves the cursor back to the first item. Nothing may have been added since it left that.
func (c *Cursor) Rewind() {
	c.offset, c.blockEnd, c.nextBlock = 0, 0, 0
	c.joined.Reset()
}

// Next returns the next item, which must exist. It lasts until the next call.
func (c *Cursor) Next() ([]byte, error) {
	if item, ok := c.Nearby(); ok {
		return item, nil
	}
	head, err := c.join(ItemOverhead)
	if err != nil {
		return nil, err
	}
	return c.join(int(binary.LittleEndian.Uint32(head)))
}

// Nearby returns the next item if that takes no loading, and so leaves the earlier ones valid.
func (c *Cursor) Nearby() (item []byte, ok bool) {
	view := c.view()
	if len(view) < ItemOverhead {
		return nil, false
	}
	end := ItemOverhead + int(binary.LittleEndian.Uint32(view))
	if end > len(view) {
		return nil, false
	}
	c.offset += int64(end)
	return view[ItemOverhead:end], true
}

// view returns the bytes from the offset on, as far as they are at hand.
func (c *Cursor) view() []byte {
	if t := c.tape; c.offset >= t.start {
		return t.buf[c.offset-t.start:]
	}
	return c.block[len(c.block)-int(max(c.blockEnd-c.offset, 0)):]
}

// join copies the next n bytes together.
func (c *Cursor) join(n int) ([]byte, error) {
	joined, err := c.joined.Grow(c.joined.Reset(), n)
	for err == nil && len(joined) < n {
		view := c.view()
		view = view[:min(len(view), n-len(joined))]
		joined = append(joined, view...)
		c.offset += int64(len(view))
		if len(view) == 0 {
			err = c.load()
		}
	}
	return joined, err
}

func (c *Cursor) load() error {
	t := c.tape
	rest := io.NewSectionReader(t.file.temp, c.nextBlock, t.file.size()-c.nextBlock)
	block, err := t.codec.next(rest)
	if err != nil {
		return err
	}
	if c.block == nil {
		c.block = make([]byte, 0, MaxBlock)
	}
	c.block = append(c.block[:0], block...)
	stored, err := rest.Seek(0, io.SeekCurrent)
	c.nextBlock += stored
	c.blockEnd += int64(len(block))
	return err
}
