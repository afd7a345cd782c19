package sink

import (
	"bytes"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
)

// What the libraries were measured to allocate for one codec.
const (
	gzipMemory     = 1100 << 10
	fastZstdMemory = 1200 << 10
	zstdMemory     = 4 << 20 // at its usual level
)

// A compressor writes stretches of output as independent members, which gzip and zstd both read as one stream.
// Workers call compress in parallel; the rest is for the holder of the turn.
type compressor struct {
	dest    *destination
	zstd    bool
	idle    chan codec
	member  []byte // for Write
	written bool
}

// A codec appends one member to dst.
type codec func(dst, plain []byte) []byte

// memberSize is room for n bytes that do not compress, in either format.
func memberSize(n int) int { return n + n/64 + 1024 }

// codecMemory returns what the smallest codec takes, and what the usual one does.
func (c *compressor) codecMemory() (least, usual int64) {
	if c.zstd {
		return fastZstdMemory, zstdMemory
	}
	return gzipMemory, gzipMemory
}

func (c *compressor) need(workers int) mem.Need {
	least, usual := c.codecMemory()
	return mem.Need{Least: least + int64(wholePages(memberSize(smallBuffer))), More: int64(workers) * usual, Share: compressorShare}
}

// plan returns how many codecs a grant affords and what each takes: one small one, and more or better ones as far
// as the given surplus goes.
func (c *compressor) plan(workers int, surplus int64) (count, each int64) {
	least, each := c.codecMemory()
	if least+surplus < int64(min(workers, 2))*each { // two fast ones do more than one good one
		each = least
	}
	return min((least+surplus)/each, int64(workers)), each
}

func (c *compressor) start(scope *mem.Scope, count, each int64) (err error) {
	c.idle = make(chan codec, count)
	for range count {
		made, err := c.newCodec(each)
		if err != nil {
			return err
		}
		c.idle <- made
	}
	if c.member, err = scope.Alloc(purpose, memberSize(smallBuffer)); err != nil {
		return err
	}
	if c.dest.pipe != nil { // a decompressor then passes the trailer on, and fails at the bare one after it
		c.dest.pipe.setPrefix(bytes.Clone(c.compress(c.member, text.FailureTrailer(true))))
	}
	return nil
}

func (c *compressor) newCodec(memory int64) (codec, error) {
	switch {
	case !c.zstd:
		return newGzip(), nil
	case memory == zstdMemory:
		return newZstd(zstd.SpeedDefault, 1<<20)
	}
	return newZstd(zstd.SpeedFastest, 128<<10)
}

func newGzip() codec {
	w := gzip.NewWriter(nil)
	return func(dst, plain []byte) []byte {
		member := bytes.NewBuffer(dst)
		w.Reset(member)
		_, _ = w.Write(plain) // a bytes.Buffer does not fail
		_ = w.Close()
		return member.Bytes()
	}
}

func newZstd(level zstd.EncoderLevel, window int) (codec, error) {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithWindowSize(window),
		zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
	return func(dst, plain []byte) []byte { return w.EncodeAll(plain, dst) }, err
}

// compress returns plain as one member, in buf.
func (c *compressor) compress(buf, plain []byte) []byte {
	encode := <-c.idle
	defer func() { c.idle <- encode }()
	return encode(buf[:0], plain)
}

func (c *compressor) writeMember(member []byte) error {
	c.written = true
	_, err := c.dest.Write(member)
	return err
}

func (c *compressor) Write(plain []byte) (int, error) {
	for at := 0; at < len(plain); at += smallBuffer {
		if err := c.writeMember(c.compress(c.member, plain[at:min(at+smallBuffer, len(plain))])); err != nil {
			return at, err
		}
	}
	return len(plain), nil
}

// close makes sure of one member, since no bytes at all are not a compressed file.
func (c *compressor) close() error {
	if c.written {
		return nil
	}
	return c.writeMember(c.compress(c.member, nil))
}
