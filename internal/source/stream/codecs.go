package stream

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz" // the usual module for it is slower, and leaves a dictionary as garbage after each block
	"github.com/pierrec/lz4/v4"

	"github.com/xsort/xsort/internal/format"
)

// A codec is one way in which a stream may be compressed.
type codec struct {
	name       string
	windowName string // what its documents call the memory that a stream asks for
	memory     int64  // of a decoder, besides that window
}

const (
	deflateMemory = 96 << 10 // its history of 32 KiB, and its tables
	// bzip2Window is four bytes for each of the largest block. A later stream of a file may have that, whatever the first has.
	bzip2Window = 4 * 900_000
	// lz4LegacyWindow is the fixed block of lz4 -l, packed and unpacked.
	lz4LegacyWindow = 2 * (8<<20 + 32<<10)
)

var codecs = [...]codec{
	Gzip:  {name: "gzip", memory: deflateMemory},
	Zip:   {name: "zip", memory: deflateMemory},
	Zstd:  {"zstd", "window", 1 << 20},       // two more blocks, literals, sequences and tables
	Xz:    {"xz", "dictionary", 128 << 10},   // probabilities and an input buffer
	Bzip2: {"bzip2", "block", 128 << 10},     // Huffman trees and selectors
	Lz4:   {"lz4", "block space", 256 << 10}, // the history of linked blocks
}

// windowOf returns the window that the start of a stream asks for, or 0 if that cannot be seen.
func windowOf(p Packing, r *format.Lookahead) int64 {
	switch p {
	case Zstd:
		return firstWindow(r)
	case Xz:
		return xzDictionary(r)
	case Bzip2:
		return bzip2Window
	case Lz4:
		return lz4Window(r.Peek(lz4Head))
	}
	return 0
}

// A gzipMembers reads one member after another, and then any zeros that fill the last block of a tape or a disk.
type gzipMembers struct {
	packed *bufio.Reader
	member gzip.Reader
	open   bool
}

func (g *gzipMembers) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if !g.open {
			if err := g.nextMember(); err != nil {
				return 0, err
			}
		}
		if n, err = g.member.Read(p); err == io.EOF {
			g.open, err = false, nil
		}
	}
	return n, err
}

func (g *gzipMembers) nextMember() error {
	next, err := g.packed.Peek(1)
	if err != nil {
		return err
	}
	if next[0] == 0 {
		return skipZeros(g.packed)
	}
	if err := g.member.Reset(g.packed); err != nil {
		return err
	}
	g.member.Multistream(false)
	g.open = true
	return nil
}

// skipZeros returns io.EOF if nothing but zeros is left.
func skipZeros(r *bufio.Reader) error {
	for {
		if c, err := r.ReadByte(); err != nil {
			return err
		} else if c != 0 {
			return errors.New("data follows the zeros at its end")
		}
	}
}

// firstWindow returns the window of the first zstd frame that has data, or 0 if that lies too far ahead.
func firstWindow(r *format.Lookahead) int64 {
	const skippableHead, farthest = 8, 64 << 10
	for at := 0; at < farthest; {
		head := r.Peek(at + zstd.HeaderMaxSize)
		if head = head[min(at, len(head)):]; len(head) < skippableHead || string(head[1:4]) != skippableMagic {
			return frameWindow(head)
		}
		at += skippableHead + int(min(binary.LittleEndian.Uint32(head[4:]), farthest))
	}
	return 0
}

// frameWindow returns the window that a zstd frame asks for, or 0 if its header cannot be read.
func frameWindow(head []byte) int64 {
	var h zstd.Header
	if h.Decode(head) != nil {
		return 0
	}
	window := h.WindowSize
	if h.SingleSegment {
		window = h.FrameContentSize
	}
	return int64(min(window, 1<<40))
}

// A zstdFrames reads zstd, and tells which window it has refused.
type zstdFrames struct {
	*zstd.Decoder
	recent recentBytes
}

func newZstdFrames(window int64) *zstdFrames {
	// It fails only for invalid options.
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
		zstd.WithDecoderMaxWindow(uint64(max(window, zstd.MinWindowSize))))
	return &zstdFrames{Decoder: decoder}
}

func (z *zstdFrames) reset(packed *bufio.Reader) error {
	z.recent = recentBytes{r: packed}
	return z.Reset(&z.recent)
}

func (z *zstdFrames) Read(p []byte) (int, error) {
	n, err := z.Decoder.Read(p)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		seen, packed := z.recent.last[:], z.recent.r
		rest, _ := packed.Peek(min(packed.Buffered(), zstd.HeaderMaxSize))
		head := seen[max(0, bytes.LastIndex(seen, []byte(zstdMagic))):]
		err = windowRefused(frameWindow(append(bytes.Clone(head), rest...)))
	}
	return n, err
}

// recentBytes remembers the last bytes that were read through it.
type recentBytes struct {
	r    *bufio.Reader
	last [zstd.HeaderMaxSize + 4]byte
}

func (t *recentBytes) Read(p []byte) (int, error) {
	n, err := t.r.Read(p)
	fresh := min(n, len(t.last))
	kept := copy(t.last[:], t.last[fresh:])
	copy(t.last[kept:], p[n-fresh:n])
	return n, err
}

// xzBlockHeader returns the header of the first block with its checksum, and the byte in it that gives the size of the
// dictionary, or nil: see section 3.1 of the .xz format.
func xzBlockHeader(r *format.Lookahead) (header []byte, dictionary *byte) {
	const streamHeader, lzma2, largestCode = 12, 0x21, 40
	head := r.Peek(streamHeader + 1)
	if len(head) <= streamHeader || head[streamHeader] == 0 { // an index, and no block
		return nil, nil
	}
	size := 4 * (int(head[streamHeader]) + 1)
	if header = r.Peek(streamHeader + size)[streamHeader:]; len(header) < size ||
		crc32.ChecksumIEEE(header[:size-crc32.Size]) != binary.LittleEndian.Uint32(header[size-crc32.Size:]) {
		return nil, nil // the decoder reports it
	}
	flags, fields := header[1], bytes.NewReader(header[2:size-crc32.Size])
	for range flags>>7 + flags>>6&1 {
		_, _ = binary.ReadUvarint(fields) // the sizes
	}
	for range 1 + flags&3 {
		filter, _ := binary.ReadUvarint(fields)
		length, _ := fields.ReadByte()
		if at := size - crc32.Size - fields.Len(); filter == lzma2 && fields.Len() > 0 && header[at] <= largestCode {
			return header, &header[at]
		}
		_, _ = fields.Seek(int64(length), io.SeekCurrent)
	}
	return nil, nil
}

func dictionarySize(code byte) int64 { return int64(2|code&1) << (code/2 + 11) }

func xzDictionary(r *format.Lookahead) int64 {
	if _, code := xzBlockHeader(r); code != nil {
		return dictionarySize(*code)
	}
	return 0
}

// shrinkDictionary rewrites the first block's header to ask for at most so much. The block then gives the same bytes
// or, if it does refer further back, an error.
func shrinkDictionary(r *format.Lookahead, most int64) {
	header, code := xzBlockHeader(r)
	for *code > 0 && dictionarySize(*code) > most {
		*code--
	}
	end := len(header) - crc32.Size
	binary.LittleEndian.PutUint32(header[end:], crc32.ChecksumIEEE(header[:end]))
}

// An xzStreams reads xz with a limited dictionary.
type xzStreams struct {
	*xz.Reader
	allowed, declared int64 // dictionaries
	read              int64
}

func newXzStreams(window int64) *xzStreams {
	reader, _ := xz.NewReader(nil, uint32(min(max(window, 1), 1<<32-1))) // it has nothing to read yet
	return &xzStreams{Reader: reader, allowed: window}
}

func (x *xzStreams) Read(p []byte) (int, error) {
	n, err := x.Reader.Read(p)
	x.read += int64(n)
	return n, x.explain(err)
}

func (x *xzStreams) explain(err error) error {
	switch shrunk := x.declared > x.allowed; {
	case shrunk && (errors.Is(err, xz.ErrMemlimit) || errors.Is(err, xz.ErrData) && x.read > x.allowed/2):
		return windowRefused(x.declared)
	case errors.Is(err, xz.ErrMemlimit): // the library does not say how large it is, so it counts as that of xz -9
		return windowRefused(xz.DefaultDictMax)
	case errors.Is(err, xz.ErrBuf):
		return io.ErrUnexpectedEOF
	}
	return err
}

// lz4Head is the magic, the flags and the block size of a frame.
const lz4Head = 6

// lz4Window returns the memory for a block of the frame that starts so, packed and unpacked, or 0 if none starts.
func lz4Window(head []byte) int64 {
	switch {
	case bytes.HasPrefix(head, []byte(lz4LegacyMagic)):
		return lz4LegacyWindow
	case len(head) < lz4Head || !bytes.HasPrefix(head, []byte(lz4Magic)):
		return 0
	}
	return 2 << (8 + 2*(head[5]>>4&7))
}

// An lz4Limit refuses a frame whose blocks are too large, for which the library has no option. That reads each field
// of the format by itself, so a frame starts where a read does.
type lz4Limit struct {
	packed *bufio.Reader
	window int64
}

func (l lz4Limit) Read(p []byte) (int, error) {
	head, err := l.packed.Peek(1)
	if err != nil {
		return 0, err
	}
	if head[0] == lz4Magic[0] || head[0] == lz4LegacyMagic[0] {
		head, _ = l.packed.Peek(lz4Head) // the stream repeats its error
	}
	if window := lz4Window(head); window > l.window {
		return 0, windowRefused(window)
	}
	return l.packed.Read(p)
}

// open returns a decoder of the unpacker's stream. It reuses the last one, if that is of the same kind and allows it.
func (u *Unpacker) open(window, declared int64) (io.Reader, error) {
	switch u.packing {
	case Gzip:
		if u.gzip == nil {
			u.gzip = &gzipMembers{packed: u.packed}
		}
		u.gzip.open = false
		return u.gzip, nil
	case Zstd:
		z := reuse(u, func() *zstdFrames { return newZstdFrames(window) })
		return z, z.reset(u.packed)
	case Xz:
		x := reuse(u, func() *xzStreams { return newXzStreams(window) })
		x.declared, x.read = declared, 0
		return x, x.explain(x.Reset(u.packed))
	case Lz4:
		u.dropLarge() // its buffers wait in pools, one for each size
		u.large = lz4.NewReader(lz4Limit{u.packed, window})
		return u.large, nil
	case Bzip2:
		u.dropLarge()
		u.large = bzip2.NewReader(u.packed)
		return u.large, nil
	}
	u.dropLarge()
	archive, err := openZip(u.packed)
	u.large, u.member = archive, archive.name
	return archive, err
}

func reuse[T io.Reader](u *Unpacker, create func() T) T {
	decoder, ok := u.large.(T)
	if !ok {
		u.dropLarge()
		decoder = create()
		u.large = decoder
	}
	return decoder
}
