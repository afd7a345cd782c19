package spool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/xsort/xsort/internal/swar"
)

// Overhead is the heap that a spool takes with its file, and with a writer or a reader.
const Overhead = 256

// A Spool is a sequence of items, each stored after its length as a uvarint. A block holds whole items,
// except that of one which is longer than the writer's buffer it holds only the length, and the next blocks hold the item.
type Spool struct {
	file file
	held []byte // the first blocks, if Hold gave them room

	items, bytes int64
	longest      int
}

// Hold keeps the first blocks in buf, so that a spool which is no larger never touches the disk.
func (s *Spool) Hold(buf []byte) { s.held = buf[:0:len(buf)] }

// Len returns the number of items. Like Size, it counts those of a writer once that has been flushed.
func (s *Spool) Len() int64 { return s.items }

// Size returns the bytes of all items with their lengths.
func (s *Spool) Size() int64 { return s.bytes }

// Longest returns a size that no item exceeds.
func (s *Spool) Longest() int { return s.longest }

// Close gives the spool's space back. Len, Size and Longest keep their values.
func (s *Spool) Close() {
	s.file.close()
	s.held = nil
}

// storage is a spool as the destination of blocks.
type storage Spool

func (s *storage) Write(block []byte) (int, error) {
	if s.file.size() > 0 || len(s.held)+len(block) > cap(s.held) {
		return s.file.Write(block)
	}
	s.held = append(s.held, block...)
	return len(block), nil
}

// A Writer appends to a spool. After an error it drops items, and Err and Flush return the error.
type Writer struct {
	block []byte
	items int // in block
	spool *Spool
	codec *Codec
	err   error
}

// NewWriter returns a writer whose blocks have the size of buf, or MaxBlock if that is less.
func (s *Spool) NewWriter(codec *Codec, buf []byte) Writer {
	s.file.env = codec.env
	return Writer{block: buf[:0:min(len(buf), MaxBlock)], spool: s, codec: codec}
}

// Add adds one item, which is head followed by tail.
func (w *Writer) Add(head, tail []byte) {
	size, at := len(head)+len(tail), len(w.block)
	if size < 0x80 && at+1+size+swar.Slack <= cap(w.block) { // the usual item takes no call
		item := w.block[at:cap(w.block)]
		item[0] = byte(size)
		swar.Copy(item[1:], head)
		swar.Copy(item[1+len(head):], tail)
		w.block = w.block[:at+1+size]
		w.items++
		return
	}
	if len(w.block)+binary.MaxVarintLen32+size > cap(w.block) {
		w.endBlock()
	}
	w.items++
	w.block = binary.AppendUvarint(w.block, uint64(size))
	if len(w.block)+size > cap(w.block) {
		w.addLong(head, tail)
		return
	}
	w.block = append(w.block, head...)
	w.block = append(w.block, tail...)
}

// Put adds an item, and returns Err.
func (w *Writer) Put(item []byte) error {
	w.Add(nil, item)
	return w.err
}

func (w *Writer) addLong(head, tail []byte) {
	w.spool.longest = max(w.spool.longest, len(head)+len(tail))
	w.endBlock()
	w.write(head)
	w.write(tail)
}

func (w *Writer) endBlock() {
	w.spool.items += int64(w.items)
	w.spool.longest = max(w.spool.longest, len(w.block))
	w.write(w.block)
	w.block = w.block[:0]
	w.items = 0
}

func (w *Writer) write(data []byte) {
	w.spool.bytes += int64(len(data))
	if w.err == nil {
		w.err = w.codec.write((*storage)(w.spool), data)
	}
}

// Err returns the error that stopped the writer, if any.
func (w *Writer) Err() error { return w.err }

// Flush stores the items in the buffer, which is then free. Another writer may go on with the spool.
func (w *Writer) Flush() error {
	w.endBlock()
	if temp := w.spool.file.temp; temp != nil {
		temp.Seal()
	}
	return w.err
}

// A Room supplies size bytes for an item that is longer than a reader's buffer.
type Room func(size int) ([]byte, error)

// A Reader yields the items of a spool in order.
type Reader struct {
	block  []byte // what is left of it
	buf    []byte
	source io.Reader
	codec  *Codec
}

// NewReader returns a reader that leaves the spool as it is. buf must be as large as the blocks of its writers.
func (s *Spool) NewReader(codec *Codec, buf []byte) Reader {
	return Reader{buf: buf, source: s.heldThen(s.file.from(0)), codec: codec}
}

// Drain is like NewReader, but gives the spool's space back as it goes. Only Close may follow it.
func (s *Spool) Drain(codec *Codec, buf []byte) Reader {
	if s.file.temp == nil {
		return s.NewReader(codec, buf)
	}
	return Reader{buf: buf, source: s.heldThen(s.file.temp.Drain()), codec: codec}
}

func (s *Spool) heldThen(rest io.Reader) io.Reader {
	if len(s.held) == 0 {
		return rest
	}
	return io.MultiReader(bytes.NewReader(s.held), rest)
}

// Next returns the next item, until the next call, or io.EOF after the last.
func (r *Reader) Next(room Room) ([]byte, error) {
	if len(r.block) > 0 {
		return r.cut(), nil
	}
	block, err := r.codec.next(r.source)
	if err != nil {
		return nil, err
	}
	size, n := binary.Uvarint(block)
	if int(size) <= len(block)-n {
		r.block = r.buf[:len(block)]
		copy(r.block, block)
		return r.cut(), nil
	}
	item := r.buf
	if int(size) > len(item) {
		if item, err = room(int(size)); err != nil {
			return nil, err
		}
	}
	return item[:size], r.codec.readFull(r.source, item[:size])
}

// cut takes an item off the block.
func (r *Reader) cut() []byte {
	size, n := uint64(r.block[0]), 1
	if size >= 0x80 {
		size, n = binary.Uvarint(r.block)
	}
	item := r.block[n:][:size]
	r.block = r.block[n:][size:]
	return item
}

// Each calls use with each further item. long is room for the longest.
func (r *Reader) Each(long []byte, use func(item []byte) error) error {
	room := func(int) ([]byte, error) { return long, nil }
	return r.EachBatch(make([][]byte, 1), room, func(items [][]byte) error { return use(items[0]) })
}

// EachBatch calls use with all further items, at most len(batch) at a time. They last until use returns.
func (r *Reader) EachBatch(batch [][]byte, room Room, use func(items [][]byte) error) error {
	for {
		first, err := r.Next(room)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		items := append(batch[:0], first)
		for len(items) < len(batch) && len(r.block) > 0 {
			items = append(items, r.cut())
		}
		if err := use(items); err != nil {
			return err
		}
	}
}
