package rawfile

import (
	"errors"
	"fmt"
	"io"
)

// MaxPacked is the most bytes that a [Packer] puts in one block.
const MaxPacked = MaxBlockSize - blockSlack - placeSize

// A Packer stores plain bytes in temporary space as the blocks of a run are stored: each is a data frame of one row
// that has only a payload, compressed and under a checksum. It writes no header, index or footer, and keeps
// nothing between calls, so one packer can serve thousands of files. It serves one goroutine.
type Packer struct {
	compressor
	decompressor
	plain, stored []byte // grown on demand
}

// NewPacker returns a packer that writes with the given codec. It reads any.
func NewPacker(codec Codec) *Packer { return &Packer{compressor: compressor{codec: codec}} }

// Hurry has Light take Snappy only where that halves a block. It is for rows so short that Snappy costs as much as all
// other work on them.
func (p *Packer) Hurry() { p.chooser.hurried = true }

// PackerMemory returns the heap that a [Packer] takes to write and read blocks of up to size bytes.
func PackerMemory(codec Codec, size int) int {
	return 2*packerBuffer(min(size, MaxPacked)) + CompressorHeap(codec) + DecompressorHeap(codec)
}

// packerBuffer rounds up, so that blocks of slowly growing size do not each leave garbage.
func packerBuffer(size int) int {
	const step = 8 << 10
	return (headSize + maxCompressed(size+trailerSize) + step) &^ (step - 1)
}

func (p *Packer) reserve(size int) {
	if room := packerBuffer(size); len(p.plain) < room {
		p.plain = make([]byte, room)
		p.stored = make([]byte, room)
	}
}

// Write stores data as one block, or as several if it is longer than MaxPacked, with one call of
// w.Write for each. It returns the bytes that they take.
func (p *Packer) Write(w io.Writer, data []byte) (stored int, err error) {
	for len(data) > 0 {
		size := min(len(data), MaxPacked)
		frame := p.pack(data[:size])
		if _, err := w.Write(frame); err != nil {
			return stored, err
		}
		stored += len(frame)
		data = data[size:]
	}
	return stored, nil
}

func (p *Packer) pack(data []byte) []byte {
	p.reserve(len(data))
	plain := append(p.plain[:0], data...)
	plain = trailer{columns: single(0, len(data)), payloadBytes: len(data)}.append(plain)
	body := p.stored[headSize:]
	f := Frame{kind: dataFrame, Rows: 1, RowBytes: len(data), Plain: len(plain)}
	f.Codec, f.Stored = p.compress(body, plain)
	f.checksum = checksum(body[:f.Stored])
	f.putHead(p.stored)
	return p.stored[:headSize+f.Stored]
}

// Next reads and checks the next block of r, and returns its bytes, which last until the packer's next call.
// It reads no further than the block's end, and returns io.EOF if r ends before the block starts.
func (p *Packer) Next(r io.Reader) ([]byte, error) {
	p.reserve(0)
	head := p.stored[:headSize]
	if _, err := io.ReadFull(r, head); errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, ErrTruncated
	} else if err != nil {
		return nil, err
	}
	f, err := parseHead(head, 0, Light)
	if err != nil || f.kind != dataFrame || f.RowBytes > MaxPacked || f.Plain != f.RowBytes+trailerSize {
		return nil, damaged("a block has no intact frame")
	}
	p.reserve(f.RowBytes)
	body := p.stored[:f.Stored]
	if _, err := io.ReadFull(r, body); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, ErrTruncated
	} else if err != nil {
		return nil, err
	}
	if checksum(body) != f.checksum {
		return nil, damaged("a block has the wrong checksum")
	}
	if f.Codec == None {
		return body[:f.RowBytes], nil
	}
	if err := p.decompress(f.Codec, p.plain[:f.Plain], body); err != nil {
		return nil, damaged("a block does not decompress: %v", err)
	}
	return p.plain[:f.RowBytes], nil
}

// ReadFull fills data with the next blocks of r. They must be what one or more whole calls of Write stored.
func (p *Packer) ReadFull(r io.Reader, data []byte) error {
	for len(data) > 0 {
		block, err := p.Next(r)
		if errors.Is(err, io.EOF) {
			return ErrTruncated
		} else if err != nil {
			return err
		}
		if len(block) > len(data) {
			return fmt.Errorf("%w: a block has %d bytes where %d are left", ErrDamaged, len(block), len(data))
		}
		data = data[copy(data, block):]
	}
	return nil
}
