package source

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sort"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/rawfile"
)

// scanRaw gets the next rows of a raw chunk. Those of another --part are left out of done to wanted.
func (p *picker) scanRaw() error {
	if p.blockNext == p.block.Len() {
		if err := p.decodeNext(); err != nil {
			return err
		}
	}
	p.blockRow = p.blockNext
	n := min(text.BatchRows, p.block.Len()-p.blockRow)
	if p.bare {
		p.scanned = text.Batch{Rows: p.list(p.rows[:n], p.fitted.header.RowIsKey)}
	} else {
		err := p.scanner.Next(&p.scanned)
		if _, ok := errors.AsType[*text.RowError](err); ok {
			p.blockNext++
			return err
		}
		if err != nil && err != io.EOF {
			return err
		}
		if n = len(p.scanned.Rows); n == 0 || n > p.block.Len()-p.blockRow || len(p.scanned.Rows[n-1]) != len(p.block.Payload(p.blockRow+n-1)) {
			return p.chunk.input.where().Errorf("%w: the rows in the block at byte %d do not fit their header", rawfile.ErrDamaged, p.frame.Offset)
		}
	}
	p.blockNext, p.wanted = p.blockRow+n, n
	if p.keyed {
		p.stored = p.list(p.stored[:n], true)
	}
	if part := p.chunk.in.part; part != nil {
		p.done, p.wanted = p.rowsBelow(part.low, n), n
		if part.bounded {
			p.wanted = max(p.done, p.rowsBelow(part.high, n))
		}
	}
	return nil
}

// list fills dst with the keys or the payloads of the scanned rows.
func (p *picker) list(dst [][]byte, keys bool) [][]byte {
	block, first := &p.block, p.blockRow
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

func (p *picker) rowsBelow(bound []byte, n int) int {
	return sort.Search(n, func(i int) bool { return bytes.Compare(p.block.Key(p.blockRow+i), bound) >= 0 })
}

// decodeNext decodes the chunk's next frame where it lies.
func (p *picker) decodeNext() error {
	c := p.chunk
	if p.nextFrame == len(c.frames) {
		return io.EOF
	}
	if p.rows == nil {
		p.rows, p.stored = make([][]byte, text.BatchRows), make([][]byte, text.BatchRows)
	}
	p.frame, p.nextFrame, p.blockNext = c.frames[p.nextFrame], p.nextFrame+1, 0
	body, err := p.body()
	if p.block.SetBuffer(p.frame.room); err == nil {
		err = p.decoder.Decode(p.frame.Frame, body, &p.block)
	}
	if err != nil {
		return c.input.where().Wrap(err)
	}
	if p.scanner != nil {
		p.scanner.ResetBlock(&p.block)
	}
	return nil
}

// body returns the stored bytes of the frame, out of its room if they are compressed.
func (p *picker) body() ([]byte, error) {
	f := &p.frame
	body := f.room[:f.Stored]
	if f.Codec != rawfile.None {
		p.packed = slices.Grow(p.packed[:0], f.Stored)[:f.Stored]
		if body = p.packed; f.file == nil {
			copy(body, f.room)
		}
	}
	if f.file == nil {
		return body, nil
	}
	body, err := f.ReadBodyAt(f.file, body)
	if err != nil && !errors.Is(err, rawfile.ErrTruncated) {
		err = cannotRead(err)
	}
	return body, err
}
