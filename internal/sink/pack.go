package sink

import (
	"bytes"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	gzipExtension = ".gz"
	zstdExtension = ".zst"
)

// A packer compresses stretches of output as independent members, which both formats read as one stream.
// Writers call pack in parallel; Write is for the holder of the turn.
type packer struct {
	dest    *destination
	idle    chan compressor
	piece   int    // the most that one member holds
	member  []byte // for Write
	written bool
}

// A compressor appends one member to dst.
type compressor func(dst, text []byte) []byte

// packedSize is room for n bytes that do not compress, in either format.
func packedSize(n int) int { return n + n/64 + 1024 }

func newPacker(o *Output, extension string, piece int) (*packer, error) {
	const (
		share = 6        // compressors take at most this fraction of the budget, unless one alone takes more
		roomy = 48 << 20 // the budget from which zstd gets its usual level
	)
	budget := int(o.env.Memory.Budget())
	// The sizes are what the libraries were measured to allocate.
	size, build := 1100<<10, newGzip
	switch {
	case extension == zstdExtension && budget >= roomy:
		size, build = 4<<20, func() (compressor, error) { return newZstd(zstd.SpeedDefault, 1<<20) }
	case extension == zstdExtension:
		size, build = 1200<<10, func() (compressor, error) { return newZstd(zstd.SpeedFastest, 128<<10) }
	}
	count := min(max(budget/share/size, 1), o.env.Workers)
	p := &packer{dest: o.dest, idle: make(chan compressor, count), piece: piece}
	if err := o.charge(count * size); err != nil {
		return nil, err
	}
	for range count {
		compress, err := build()
		if err != nil {
			return nil, err
		}
		p.idle <- compress
	}
	var err error
	p.member, err = o.alloc(packedSize(piece))
	return p, err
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
	for at := 0; at < len(text); at += p.piece {
		if err := p.writeMember(p.pack(p.member, text[at:min(at+p.piece, len(text))])); err != nil {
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
