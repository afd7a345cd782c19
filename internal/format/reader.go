package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// Reading has two steps. A Reader cuts one input into pieces of whole rows, and does as little as it can, since it
// runs under a lock. Each worker's Decoder then turns its pieces into batches.

// NoLimit is an offset past the end of any input.
const NoLimit = math.MaxInt64

// ErrLimit is what a Reader returns in the place of rows that start at its caller's limit.
var ErrLimit = errors.New("the limit is reached")

// A Reader cuts one input into pieces. One goroutine at a time calls it. Its errors name the input.
type Reader interface {
	// Next fills p with the next rows that start before an offset, or returns ErrLimit, or io.EOF. They lie in buf,
	// unless the first is too long for it. With fill it reads until buf is full, and otherwise hands over what a pipe has.
	Next(p *Piece, buf []byte, fill bool, limit int64) error
	// Peek shows some rows that Next has yet to hand out, from one offset on and, but for the input's first row, up to
	// another. The first call starts at the Position, and a later one where the last piece ended. It returns io.EOF if
	// it can show no more, for whatever reason. The piece lasts until the next call of any method.
	Peek(p *Piece, from, to int64) error
	// Prefetcher returns what lets workers read the next pieces outside the lock, into buffers of some size, or nil.
	Prefetcher(size int) Prefetcher
	// Release says that no piece is in use, so that the buffer for long rows can serve another input.
	Release()

	// Position returns where the next piece starts.
	Position() Position
	// Seek goes forward to a position that a reader of the same input has had.
	Seek(Position) error
	// Narrow has the reader of a File, which is at its first row, read only a span.
	Narrow(Span) error
	// Align returns the first offset of a File, at or after the given one, at which a span with Exact may start.
	// Offsets must rise from call to call, and no rows can be read afterwards.
	Align(offset int64) (int64, error)
}

// A Position lies between two rows of an input.
type Position struct {
	Offset int64 // in the input, once decompressed and decoded
	Line   int64 // lines or rows before it
	Origin int64 // the offset from which Line counts: not 0 after a jump
	// Extent is above what Decoder.Positions gives for every row before it.
	Extent uint64
	// Replay says that Seek has to read up to here, since the rows just before bear on what follows.
	Replay bool `json:",omitempty"`
}

// A Span is the rows of an input that start within some of its bytes, or that have some keys.
type Span struct {
	From, To int64
	Exact    bool      // From is the start of a row, even in quoted text
	Keys     *KeyRange // if set, it takes the place of the offsets. Some rows outside it are read too.
}

// A KeyRange is the stored keys from Low up to, but without, High.
type KeyRange struct {
	Low, High []byte
	Bounded   bool // there is a High
}

// A Piece is consecutive whole rows, as they are stored.
type Piece struct {
	Name  string // of the input
	Start Position
	End   int64 // the offset after them
	Data  []byte
	// Index is whatever else the format's Decoder needs. A Reader may reuse the one that it finds.
	Index any
	// Long says that the rows lie in the buffer for long rows, and Deferred that the Decoder will read them from the file.
	Long, Deferred bool
}

// A Prefetcher lets workers read a file side by side. It is good until the next call of its Reader's Next.
type Prefetcher interface {
	// Claim reads the next bytes into buf, does what it can with them, and waits until all earlier claims are done.
	Claim(buf []byte) Claim
}

// A Claim is bytes that were read ahead.
type Claim interface {
	// Take fills p as the Reader's Next would, under the same lock. If it reports false it has changed nothing.
	Take(p *Piece) bool
	// Done lets the next claim go on. It is called whether or not this one was taken.
	Done()
}

// A Decoder turns pieces into batches, on one goroutine.
type Decoder interface {
	// Reset starts on a piece, which stays as it is until the next Reset.
	Reset(*Piece)
	// Next fills b with at least one row, or returns io.EOF. After a *BadRow it can go on.
	// The list of Rows stays the decoder's, so a caller that drops or replaces rows copies it first.
	Next(b *row.Batch) error
	// Spent reports whether Next has come to the end of the piece.
	Spent() bool
	// Dropped counts the lines of the piece, so far, that are no rows.
	Dropped() Dropped
	// Seen reports for each wanted field of objects whether any row so far had it. It is nil if the decoder does not look.
	Seen() []bool

	// Locate returns the place of a row of the last batch, by its ordinal.
	Locate(ordinal int) Place
	// Where returns the line of a place in the piece. It is cheap for places in rising order.
	Where(Place) row.Where
	// Offset returns the limit for a Reader that is to stop before a place.
	Offset(Place) int64
	// Positions appends a number for each row of the last batch. They grow in input order, by at least the length of
	// each row, and do not depend on how the input is cut.
	Positions(dst []uint64) []uint64
}

// A Place identifies a row within a piece. Only its Decoder knows how.
type Place int64

// Dropped counts lines that are no rows.
type Dropped struct{ Blank, Comments, Headers int }

// A BadRow is a row that breaks the rules of its format.
type BadRow struct {
	Row   []byte // borrowed like a batch
	Place Place
	Fatal bool // it casts doubt on other rows, and so must not be set aside
	Cause error
}

func (e *BadRow) Error() string { return e.Cause.Error() }

// Bytes are what a Reader reads: an input, once decompressed.
type Bytes struct {
	Context context.Context
	Name    string
	Stream  *Lookahead
	// File is set if the same bytes can be read at any offset.
	File File
	// Live says that a read may wait for another process. Hurry then makes reads give up soon.
	Live  bool
	Hurry func()
}

// A File is a regular file. It may have grown past the size that it had when it was opened.
type File interface {
	io.ReaderAt
	Size() int64
}

// Buffers is the memory that a Reader works in, beside the buffer of each piece.
type Buffers interface {
	// Small returns a buffer for what is read ahead. A later call may return a larger one.
	Small() []byte
	// Long returns the buffer for long rows, once no piece lies in it. It has LongSlack more than MaxRow.
	Long() ([]byte, error)
	// DropLong lets other inputs have that buffer.
	DropLong()
	// MaxRow returns the row limit, which the job's plan may lower after the head is read.
	MaxRow() int
}

const (
	// ReadStep is the most that one read asks for, so that the search for rows finds its bytes in the cache.
	ReadStep = 128 << 10
	// LineEndRoom is kept free in every buffer, for a missing last line end.
	LineEndRoom = 2
	// LongSlack is what the buffer for long rows holds beyond one of them.
	LongSlack = ReadStep + LineEndRoom
)

// TooLong returns the error for a row over the limit.
func TooLong(maxRow int, maybeOpenQuote bool) error {
	cause := "the row"
	if maybeOpenQuote {
		cause = "a quote is not closed, or the row"
	}
	return fmt.Errorf("%s with its key takes more than %s, the limit under this memory cap; raise -S", cause, mem.FormatSize(int64(maxRow)))
}

// TooWide returns the error for more columns than the memory holds.
func TooWide(columns int) error {
	return fmt.Errorf("the memory cap does not hold %d columns or more; raise -S", columns)
}

// ErrNoShards is the error for a span of bytes that are not those of a file.
var ErrNoShards = errors.New("only a plain or raw file can be cut into shards, not stdin, a pipe, or compressed or decoded text; " +
	"stage it with rawcat -o FILE.raw")
