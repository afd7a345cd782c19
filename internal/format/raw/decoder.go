package raw

import (
	"errors"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// DecoderOptions say what a decoder makes of each row.
type DecoderOptions struct {
	// Scanner checks rows of text, and picks their columns. Without one a batch has the payloads as they are.
	Scanner  *text.Scanner
	RowIsKey bool // as in the header
	Keys     bool // the stored keys are wanted
}

// A decoder decodes frames where they lie. A row's place is its number in the file, from 0.
type decoder struct {
	DecoderOptions
	piece *format.Piece
	rest  []frame // of the piece
	frame frame

	blocks      rawfile.Decoder
	packed      []byte
	block       rawfile.Block
	first, next int // in the block: the first row of the last batch, and of the next one

	rows, keys [][]byte
}

// NewDecoder returns a decoder of a reader's pieces.
func NewDecoder(options DecoderOptions) format.Decoder {
	return &decoder{DecoderOptions: options, rows: make([][]byte, row.BatchRows), keys: make([][]byte, row.BatchRows)}
}

// DecoderMemory returns the heap of a decoder, apart from its scanner, for blocks of at most the given codec.
func DecoderMemory(codec rawfile.Codec) int {
	const slice = 24
	return rawfile.DecoderMemory(codec) + rawfile.MaxBlockSize + 2*slice*row.BatchRows
}

func (d *decoder) Reset(p *format.Piece) {
	d.piece, d.rest, d.first, d.next = p, p.Index.(*frameList).frames, 0, 0
	d.block.SetBuffer(nil)
}

func (d *decoder) Next(b *row.Batch) error {
	if d.next == d.block.Len() {
		if err := d.decodeFrame(); err != nil {
			return err
		}
	}
	d.first = d.next
	if d.Scanner == nil {
		n := min(row.BatchRows, d.block.Len()-d.first)
		*b = row.Batch{Rows: d.list(d.rows[:n], d.RowIsKey)}
	} else if err := d.scan(b); err != nil {
		return err
	}
	d.next += b.Len()
	if d.Keys {
		b.Keys = d.list(d.keys[:b.Len()], true)
	}
	return nil
}

func (d *decoder) scan(b *row.Batch) error {
	err := d.Scanner.Next(b)
	if bad, ok := errors.AsType[*text.RowError](err); ok {
		d.next++
		return d.Scanner.BadRow(bad, d.Locate(0))
	}
	if err != nil && err != io.EOF {
		return err
	}
	if n := b.Len(); n == 0 || n > d.block.Len()-d.first || len(b.Rows[n-1]) != len(d.block.Payload(d.first+n-1)) {
		return row.Where{Name: d.piece.Name}.Errorf("%w: the rows in the block at byte %d do not fit their header", rawfile.ErrDamaged, d.frame.Offset)
	}
	return nil
}

// list fills dst with the keys or the payloads of the batch.
func (d *decoder) list(dst [][]byte, keys bool) [][]byte {
	block, first := &d.block, d.first
	if keys {
		for i := range dst {
			dst[i] = block.Key(first + i)
		}
		return dst
	}
	for i := range dst {
		dst[i] = block.Payload(first + i)
	}
	return dst
}

func (d *decoder) decodeFrame() error {
	if len(d.rest) == 0 {
		return io.EOF
	}
	d.frame, d.rest, d.next = d.rest[0], d.rest[1:], 0
	body, err := d.body()
	d.block.SetBuffer(d.frame.room)
	if err == nil {
		err = d.blocks.Decode(d.frame.Frame, body, &d.block)
	}
	if err != nil {
		return row.Where{Name: d.piece.Name}.Wrap(err)
	}
	if d.Scanner != nil {
		d.Scanner.ResetBlock(&d.block)
	}
	return nil
}

// body returns the stored bytes of the frame, out of its room if they are compressed.
func (d *decoder) body() ([]byte, error) {
	f := &d.frame
	body := f.room[:f.Stored]
	if f.Codec != rawfile.None {
		d.packed = slices.Grow(d.packed[:0], f.Stored)[:f.Stored]
		if f.file == nil {
			copy(d.packed, body)
		}
		body = d.packed
	}
	if f.file == nil {
		return body, nil
	}
	return f.ReadBodyAt(f.file, body)
}

func (d *decoder) Spent() bool             { return d.next == d.block.Len() && len(d.rest) == 0 }
func (d *decoder) Dropped() format.Dropped { return format.Dropped{} }

func (d *decoder) Seen() []bool {
	if d.Scanner == nil {
		return nil
	}
	return d.Scanner.Seen()
}

func (d *decoder) Locate(ordinal int) format.Place {
	return format.Place(d.frame.firstRow + int64(d.first+ordinal))
}

func (d *decoder) Where(place format.Place) row.Where {
	return row.Where{Name: d.piece.Name, Line: int64(place) + 1}
}

func (d *decoder) Offset(format.Place) int64 { return d.frame.Offset }

func (d *decoder) Positions(dst []uint64) []uint64 {
	for i := d.first; i < d.next; i++ {
		dst = append(dst, d.frame.position+uint64(d.block.Size(0, i)))
	}
	return dst
}
