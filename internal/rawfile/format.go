// Package rawfile reads and writes raw files: rows of a key and a payload, in compressed and
// checksummed blocks, under a header that says what they are. docs/raw-format.md has the layout.
//
// A [Writer] and a [Reader] need no seeking, so they work on pipes; each serves one goroutine. To
// use more, give each an [Encoder] or a [Decoder], which do the costly part. [ReadSegments] reads
// only the ends of a file. Slices that this package returns are borrowed: each says for how long.
package rawfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
)

const (
	// Magic is the first bytes of every raw file.
	Magic = "\x89xsraw\r\n"
	// Version is the format that this release writes.
	Version = 1
	// MaxBlockSize is the most memory that a decoded block takes, unless it is one long row.
	MaxBlockSize = 64 << 10
	// MaxRowSize is the most that a key and a payload may take together.
	MaxRowSize = 1 << 30
	// MaxIndexKey is the length to which the index cuts keys.
	MaxIndexKey = 256

	preambleSize  = len(Magic) + 4
	syncMark      = "\xf7xs\xb1"
	headSize      = 36
	maxHeaderSize = 1 << 20
)

// The errors of a file that cannot be read wrap one of these. Any other comes from the underlying reader.
var (
	ErrNotRaw    = errors.New("not a raw file")
	ErrVersion   = errors.New("raw file from a newer release")
	ErrTruncated = errors.New("raw file is cut short")
	ErrDamaged   = errors.New("raw file is damaged")
	ErrTooLong   = errors.New("row too long")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// The types of frame.
const (
	headerFrame = 'H'
	dataFrame   = 'D'
	indexFrame  = 'I'
	keysFrame   = 'K'
	footerFrame = 'F'
)

// A Frame describes one stored block.
type Frame struct {
	Offset   int64 // of the frame in its file
	Codec    Codec
	Stored   int // bytes of the body
	Plain    int // bytes of the body once decompressed
	Rows     int
	RowBytes int // bytes of all keys and payloads

	kind     byte
	sequence uint32
	checksum uint32
}

// Memory returns the size of the buffer that the decoded block needs.
func (f Frame) Memory() int { return BlockMemory(f.Rows, f.RowBytes) }

// The table takes a fifth of a millisecond to build, which a program that stores nothing need not pay.
var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func checksum(parts ...[]byte) (sum uint32) {
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli(), part)
	}
	return sum
}

var le = binary.LittleEndian

func (f Frame) putHead(head []byte) {
	copy(head, syncMark)
	head[4], head[5], head[6], head[7] = f.kind, byte(f.Codec), 0, 0
	for i, field := range [...]uint32{f.sequence, uint32(f.Stored), uint32(f.Plain), uint32(f.Rows), uint32(f.RowBytes), f.checksum} {
		le.PutUint32(head[8+4*i:], field)
	}
	le.PutUint32(head[32:], checksum(head[:32]))
}

// parseHead refuses codecs after last.
func parseHead(head []byte, offset int64, last Codec) (Frame, error) {
	if string(head[:4]) != syncMark || le.Uint32(head[32:]) != checksum(head[:32]) {
		return Frame{}, damaged("no intact frame at byte %d", offset)
	}
	field := func(i int) int { return int(min(le.Uint32(head[8+4*i:]), MaxRowSize+MaxBlockSize)) }
	f := Frame{
		Offset: offset, Codec: Codec(head[5]), Stored: field(1), Plain: field(2), Rows: field(3), RowBytes: field(4),
		kind: head[4], sequence: le.Uint32(head[8:]), checksum: le.Uint32(head[28:]),
	}
	if f.Codec > last || !f.plausible() {
		return Frame{}, damaged("impossible lengths in the frame at byte %d", offset)
	}
	return f, nil
}

// plausible bounds every length before memory is taken for it: a checksum does not make a file honest.
func (f Frame) plausible() bool {
	if f.Stored > f.Plain || f.Codec == None && f.Stored != f.Plain {
		return false
	}
	if f.kind != dataFrame {
		return f.Codec == None && f.Stored <= maxHeaderSize
	}
	if f.Rows == 0 || f.Rows > MaxBlockSize || f.Plain < trailerSize || f.Plain > f.Memory() {
		return false
	}
	return f.Memory() <= MaxBlockSize || f.Rows == 1 && f.Codec == None && f.RowBytes <= MaxRowSize
}

func (f Frame) verify(body []byte) error {
	if checksum(body) != f.checksum {
		return f.mismatch()
	}
	return nil
}

func (f Frame) mismatch() error {
	return damaged("wrong checksum in the frame at byte %d", f.Offset)
}

// Totals sum up the blocks of a file.
type Totals struct {
	Rows         int64
	Blocks       int64
	RowBytes     int64 // all keys and payloads
	PlainBytes   int64 // all blocks before compression
	StoredBytes  int64 // all blocks as stored
	LargestBlock int64 // the largest Frame.Memory
}

func (t *Totals) add(f Frame) {
	t.Rows += int64(f.Rows)
	t.Blocks++
	t.RowBytes += int64(f.RowBytes)
	t.PlainBytes += int64(f.Plain)
	t.StoredBytes += int64(f.Stored)
	t.LargestBlock = max(t.LargestBlock, int64(f.Memory()))
}

// A footer ends a segment. Its offsets count from the segment's first byte.
type footer struct {
	Totals
	codec     int64
	lastIndex int64 // 0 if there are no blocks
	keys      int64
	size      int64
}

const footerSize = 10 * 8

func (f *footer) fields() [footerSize / 8]*int64 {
	return [...]*int64{
		&f.Rows, &f.Blocks, &f.RowBytes, &f.PlainBytes, &f.StoredBytes, &f.LargestBlock,
		&f.codec, &f.lastIndex, &f.keys, &f.size,
	}
}

func (f footer) marshal() (body []byte) {
	for _, field := range f.fields() {
		body = le.AppendUint64(body, uint64(*field))
	}
	return body
}

func parseFooter(body []byte) (f footer, err error) {
	if len(body) != footerSize {
		return f, damaged("a footer of %d bytes", len(body))
	}
	for i, field := range f.fields() {
		*field = int64(le.Uint64(body[8*i:]))
		if *field < 0 {
			return f, damaged("impossible counts in the footer")
		}
	}
	return f, nil
}
