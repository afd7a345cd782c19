package rawfile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/xsort/xsort/internal/lightcodec"
)

// A Codec compresses blocks. The zero value is Snappy.
type Codec uint8

// The codecs. The numbers are stored in files.
const (
	Snappy Codec = iota
	None
	Zstd
)

var codecNames = []string{Snappy: "snappy", None: "none", Zstd: "zstd"}

// ParseCodec returns the codec called snappy, zstd or none.
func ParseCodec(name string) (Codec, error) {
	i := slices.Index(codecNames, name)
	if i < 0 {
		return 0, fmt.Errorf("%q is not a codec; use snappy, zstd or none", name)
	}
	return Codec(i), nil
}

func (c Codec) String() string {
	if c > Zstd {
		return fmt.Sprintf("codec %d", uint8(c))
	}
	return codecNames[c]
}

// A compressor stops trying for a while when blocks hardly shrink, since the codec is the largest
// cost of a spill.
type compressor struct {
	codec   Codec
	zstd    *zstd.Encoder
	chooser codecChooser
	rest    int // blocks to store plain before the next try
	pause   int // the rest that followed the last failure
}

// longestPause keeps the tries on incompressible data under 2% of the blocks.
const longestPause = 64

// snappySaving is the least part of a block that Snappy must save, to pay for decompressing it.
const snappySaving = 4

// SetCodec changes the codec of the blocks to come.
func (c *compressor) SetCodec(codec Codec) {
	if codec != c.codec {
		c.codec, c.rest = codec, 0
	}
}

// maxCompressed is the room that compress needs for n bytes.
func maxCompressed(n int) int { return n + n/6 + 64 }

// compress stores plain in dst, and returns the codec it used and the bytes it took.
func (c *compressor) compress(dst, plain []byte) (Codec, int) {
	if c.codec == None || c.rest > 0 {
		c.rest = max(0, c.rest-1)
		return None, copy(dst, plain)
	}
	codec := c.codec
	if codec >= Light {
		codec = c.chooser.choose(codec, dst, plain)
	}
	var packed []byte
	worthwhile := len(plain) / snappySaving
	switch codec {
	case Snappy:
		packed = s2.EncodeSnappy(dst, plain)
	case Light:
		packed = dst[:c.chooser.encoder.Encode(dst, plain)]
		worthwhile /= 4 // it decodes about as fast as a block is copied
	default:
		if c.zstd == nil {
			// It fails only for invalid options.
			c.zstd, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
				zstd.WithWindowSize(MaxBlockSize), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		}
		packed = c.zstd.EncodeAll(plain, dst[:0])
		worthwhile /= 4 // whoever picks zstd wants space more than time
	}
	if len(plain)-len(packed) <= worthwhile {
		c.pause = min(2*c.pause+1, longestPause)
		c.rest = c.pause - 1
		return None, copy(dst, plain)
	}
	c.pause /= 2 // one block that just made it says little
	return codec, len(packed)
}

type decompressor struct{ zstd *zstd.Decoder }

var errWrongLength = errors.New("wrong length")

// decompress fills exactly dst, and allocates nothing for what body claims.
func (d *decompressor) decompress(codec Codec, dst, body []byte) error {
	if codec == Light {
		return lightcodec.Decode(dst, body)
	}
	if codec == Snappy {
		if n, err := s2.DecodedLen(body); err != nil || n != len(dst) {
			return errWrongLength
		}
		_, err := s2.Decode(dst, body)
		return err
	}
	if d.zstd == nil {
		// It fails only for invalid options.
		d.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
			zstd.WithDecoderMaxMemory(2*MaxBlockSize), zstd.WithDecodeAllCapLimit(true))
	}
	plain, err := d.zstd.DecodeAll(body, dst[:0])
	if err == nil && len(plain) != len(dst) {
		return errWrongLength
	}
	copy(dst, plain) // it moves to a buffer of its own when it wants room to spare
	return err
}

// The heap that each codec keeps for its hash tables and histories, as measured with the options above.
var (
	encoderTables = [...]int{Snappy: 64 << 10, None: 0, Zstd: 768 << 10, Light: 64 << 10, Tight: 64 << 10}
	decoderTables = [...]int{Snappy: 0, None: 0, Zstd: 384 << 10, Light: 0, Tight: 0}
)

// CompressorHeap returns the heap that an [Encoder] takes besides its buffer and its scratch.
func CompressorHeap(codec Codec) int { return encoderTables[min(codec, Tight)] }

// DecompressorHeap returns the heap that a [Decoder] takes for blocks of the codec, besides its scratch.
func DecompressorHeap(codec Codec) int { return decoderTables[min(codec, Tight)] }

// EncoderMemory returns the heap that an [Encoder] takes besides its buffer, if it is given no scratch.
func EncoderMemory(codec Codec, blockSize int) int {
	return EncoderScratch(blockSize) + CompressorHeap(codec)
}

// DecoderMemory returns the heap that a [Decoder] takes for blocks of the codec, if it is given no scratch.
func DecoderMemory(codec Codec) int { return DecoderScratch + DecompressorHeap(codec) }
