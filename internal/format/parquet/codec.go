package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/dsnet/compress/brotli" // the usual module for it would link net/http into every command
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/xsort/xsort/internal/rawfile"
)

// decompressorMemory returns the heap that a codec takes for pages of up to that size.
func decompressorMemory(codec format.CompressionCodec, page int) (int64, error) {
	switch codec {
	case format.Uncompressed, format.Snappy, format.Lz4, format.Lz4Raw:
		return 0, nil
	case format.Gzip:
		return 128 << 10, nil
	case format.Zstd:
		return 1 << 20, nil
	case format.Brotli: // its window grows fourfold at a time, up to 16 MiB
		return 1<<20 + min(6*int64(page), 22<<20), nil
	}
	return 0, fmt.Errorf("it is compressed with %s, which is not read; save it with snappy or zstd", codec)
}

// packedSlack follows a compressed page in its buffer: snappy's decoder looks past the longest element.
const packedSlack = 128

// A decompressor serves one goroutine.
type decompressor struct {
	packed bytes.Reader
	gzip   gzip.Reader
	brotli *brotli.Reader
	zstd   *zstd.Decoder
}

var errWrongSize = errors.New("it has another size than it claims")

// decompress fills exactly dst. It may write to its spare capacity.
func (d *decompressor) decompress(codec format.CompressionCodec, dst, packed []byte) (err error) {
	n := len(dst)
	d.packed.Reset(packed)
	switch codec {
	case format.Snappy:
		if n, err = s2.DecodedLen(packed); err == nil && n == len(dst) {
			err = unsnappy(dst, packed)
		}
	case format.Zstd:
		n, err = d.unzstd(dst, packed)
	case format.Gzip:
		if err = d.gzip.Reset(&d.packed); err == nil {
			n, err = readAll(dst, &d.gzip)
		}
	case format.Brotli:
		if d.brotli == nil {
			d.brotli = new(brotli.Reader)
		}
		if err = d.brotli.Reset(&d.packed); err == nil {
			n, err = readAll(dst, d.brotli)
		}
	case format.Lz4, format.Lz4Raw:
		if codec == format.Lz4Raw || !unpackHadoop(dst, packed) {
			n, err = lz4.UncompressBlock(packed, dst)
		}
	default:
		_, err = decompressorMemory(codec, 0)
	}
	if err == nil && n != len(dst) {
		return errWrongSize
	}
	return err
}

// readAll reads to the end, where the checksum is, unless there is more than dst holds.
func readAll(dst []byte, r io.Reader) (int, error) {
	n, err := io.ReadFull(r, dst)
	if err != nil {
		return n, err
	}
	var beyond [1]byte
	more, err := io.ReadFull(r, beyond[:])
	if err == io.EOF {
		err = nil
	}
	return n + more, err
}

func (d *decompressor) unzstd(dst, packed []byte) (int, error) {
	if d.zstd == nil {
		// It fails only for invalid options.
		d.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecodeAllCapLimit(true))
	}
	plain, err := d.zstd.DecodeAll(packed, dst[:0])
	if len(plain) > 0 && len(dst) > 0 && &plain[0] != &dst[0] {
		copy(dst, plain)
	}
	return len(plain), err
}

// unpackHadoop reads LZ4 blocks that each follow their two sizes. Other writers give the same name to one bare block.
func unpackHadoop(dst, packed []byte) bool {
	const head = 8
	for len(packed) >= head {
		size, stored := int64(binary.BigEndian.Uint32(packed)), int64(binary.BigEndian.Uint32(packed[4:]))
		if packed = packed[head:]; size > int64(len(dst)) || stored > int64(len(packed)) {
			return false
		}
		if n, err := lz4.UncompressBlock(packed[:stored], dst[:size]); err != nil || int64(n) != size {
			return false
		}
		dst, packed = dst[size:], packed[stored:]
	}
	return len(dst) == 0 && len(packed) == 0
}

// A compressor serves one goroutine.
type compressor struct {
	codec format.CompressionCodec
	zstd  *zstd.Encoder
}

func codecOf(codec rawfile.Codec) format.CompressionCodec {
	return [...]format.CompressionCodec{rawfile.Snappy: format.Snappy, rawfile.None: format.Uncompressed, rawfile.Zstd: format.Zstd}[codec]
}

// compressorMemory returns the heap that a compressor was measured to take.
func compressorMemory(codec format.CompressionCodec) int64 {
	if codec == format.Zstd {
		return 4 << 20
	}
	return 128 << 10
}

// compressedBound is the room that compress needs for n bytes.
func compressedBound(n int) int { return n + n/64 + 1024 }

// compress returns plain compressed, in buf, or else plain itself.
func (c *compressor) compress(buf, plain []byte) []byte {
	switch c.codec {
	case format.Snappy:
		return s2.EncodeSnappy(buf[:cap(buf)], plain)
	case format.Zstd:
		if c.zstd == nil {
			// It fails only for invalid options.
			c.zstd, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedDefault), zstd.WithWindowSize(512<<10), zstd.WithEncoderConcurrency(1),
				zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true), zstd.WithAllLitEntropyCompression(true))
		}
		return c.zstd.EncodeAll(plain, buf[:0])
	}
	return plain
}
