// Package rawfmt reads and writes raw files: rows of a key and a payload, in compressed and
// checksummed blocks, under a header that says what they are. docs/raw-format.md has the layout.
//
// A [Writer] and a [Reader] need no seeking, so they work on pipes; each serves one goroutine.
// [Reader.Select] and [Reader.Scan] read the rows of a table by column.
// [ReadSegments] reads only the ends of a file, and its index lets several goroutines read a part each.
// Slices that this package returns are the caller's to keep, unless the call is named Borrow.
package rawfmt

import "github.com/xsort/xsort/internal/rawfile"

const (
	// Magic is the first bytes of every raw file.
	Magic = rawfile.Magic
	// Version is the format that this release writes.
	Version = rawfile.Version
	// MaxRowSize, 1 GiB, is the most that a key and a payload may take together.
	MaxRowSize = rawfile.MaxRowSize
	// MaxIndexKey, 256 bytes, is the length to which the index cuts keys.
	MaxIndexKey = rawfile.MaxIndexKey
)

// The errors of a file that cannot be read wrap one of these. Any other comes from the underlying reader.
var (
	ErrNotRaw    = rawfile.ErrNotRaw    // it does not start with Magic
	ErrVersion   = rawfile.ErrVersion   // it needs a newer release
	ErrTruncated = rawfile.ErrTruncated // it is cut short
	ErrDamaged   = rawfile.ErrDamaged   // a checksum, a length or a count is wrong
	ErrTooLong   = rawfile.ErrTooLong   // a row is over Reader.MaxRow
)

// A Codec compresses blocks. The zero value is Snappy.
type Codec uint8

// The codecs.
const (
	Snappy = Codec(rawfile.Snappy)
	None   = Codec(rawfile.None)
	Zstd   = Codec(rawfile.Zstd)
)

// ParseCodec returns the codec called snappy, zstd or none.
func ParseCodec(name string) (Codec, error) {
	codec, err := rawfile.ParseCodec(name)
	return Codec(codec), err
}

// String returns the name that ParseCodec reads.
func (c Codec) String() string { return rawfile.Codec(c).String() }

// Totals sum up the blocks of a file.
type Totals struct {
	Rows         int64
	Blocks       int64
	RowBytes     int64 // all keys and payloads
	PlainBytes   int64 // all blocks before compression
	StoredBytes  int64 // all blocks as stored
	LargestBlock int64 // the most memory that a block takes once decoded
}

// CheckMsgpack returns an error unless data is exactly one msgpack value, at most 100 levels deep, whose
// lengths are all true. Call it before decoding bytes from a file: decoders allocate what a length claims.
func CheckMsgpack(data []byte) error { return rawfile.CheckMsgpack(data) }
