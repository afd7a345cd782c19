package sink

import (
	"bytes"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/xsort/xsort/internal/mem"
)

const (
	gzipExtension = ".gz"
	zstdExtension = ".zst"
)

// A packer compresses stretches of output as independent members, which both formats read as one stream.
// Writers call pack in parallel; Write is for the holder of the turn.
type packer struct {
	dest      *destination
	idle      chan compressor
	extension string
	member    []byte // for Write
	written   bool
}

// A compressor appends one member to dst.
type compressor func(dst, text []byte) []byte

// packedSize is room for n bytes that do not compress, in either format.
func packedSize(n int) int { return n + n/64 + 1024 }

// What the libraries were measured to allocate for one compressor.
const (
	gzipMemory     = 1100 << 10
	fastZstdMemory = 1200 << 10
	zstdMemory     = 4 << 20 // at its usual level
)

// piece is the most that Write puts in one member.
const piece = smallBuffer

func (p *packer) need(workers int) mem.Need {
	least, usual := int64(gzipMemory), int64(gzipMemory)
	if p.extension == zstdExtension {
		least, usual = fastZstdMemory, zstdMemory
	}
	return mem.Need{
		Least: least + int64(packedSize(piece)) + mem.PageSize,
		More:  int64(workers) * usual, Share: compressorShare,
	}
}

// start makes one compressor, and more or better ones as far as the surplus goes. It returns what they took of that.
func (p *packer) start(o *Output, surplus int64) (spent int64, err error) {
	least, size, build := int64(gzipMemory), int64(gzipMemory), newGzip
	switch {
	case p.extension == zstdExtension && fastZstdMemory+surplus >= int64(min(o.env.Workers, 2))*zstdMemory:
		least, size = fastZstdMemory, zstdMemory
		build = func() (compressor, error) { return newZstd(zstd.SpeedDefault, 1<<20) }
	case p.extension == zstdExtension:
		least, size = fastZstdMemory, fastZstdMemory
		build = func() (compressor, error) { return newZstd(zstd.SpeedFastest, 128<<10) }
	}
	count := min((least+surplus)/size, int64(o.env.Workers))
	if err := o.charge(int(count * size)); err != nil {
		return 0, err
	}
	p.idle = make(chan compressor, count)
	for range count {
		compress, err := build()
		if err != nil {
			return 0, err
		}
		p.idle <- compress
	}
	p.member, err = o.alloc(packedSize(piece))
	return count*size - least, err
}

func newGzip() (compressor, error) {
	w := gzip.NewWriter(nil)
	return func(dst, text []byte) []byte {
		member := bytes.NewBuffer(dst)
		w.Reset(member)
		_, _ = w.Write(text) // a bytes.Buffer does not fail
		_ = w.Close()
		return member.Bytes()
	}, nil
}

func newZstd(level zstd.EncoderLevel, window int) (compressor, error) {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithWindowSize(window),
		zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
	return func(dst, text []byte) []byte { return w.EncodeAll(text, dst) }, err
}

// pack returns text as one member, in buf.
func (p *packer) pack(buf, text []byte) []byte {
	compress := <-p.idle
	defer func() { p.idle <- compress }()
	return compress(buf[:0], text)
}

func (p *packer) writeMember(member []byte) error {
	p.written = true
	_, err := p.dest.Write(member)
	return err
}

func (p *packer) Write(text []byte) (int, error) {
	for at := 0; at < len(text); at += piece {
		if err := p.writeMember(p.pack(p.member, text[at:min(at+piece, len(text))])); err != nil {
			return at, err
		}
	}
	return len(text), nil
}

// finish makes sure of one member, since no bytes at all are not a compressed file.
func (p *packer) finish() error {
	if p.written {
		return nil
	}
	return p.writeMember(p.pack(p.member, nil))
}
