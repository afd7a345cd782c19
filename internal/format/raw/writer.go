// Package raw puts raw files behind the interfaces of package format. Package rawfile has the format itself.
package raw

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// WriterOptions describe a raw file.
type WriterOptions struct {
	Header rawfile.Header
	Codec  rawfile.Codec
	// Coverage returns the file's record of what it was made from, once all rows are written.
	Coverage func() ([]byte, error)
	// Projectors, if set, rewrite the rows, which then have no keys.
	Projectors *text.Projectors
}

type writer struct {
	WriterOptions
	stream io.Writer
	file   *rawfile.Writer
	long   []byte // for a long row's projection, in turn
}

// NewWriter returns the writer of a raw file. Its encoders need keys if StoresKeys says so.
func NewWriter(stream io.Writer, options WriterOptions) format.Writer {
	return &writer{WriterOptions: options, stream: stream, file: rawfile.NewWriter(stream, options.Header, options.Codec)}
}

// StoresKeys reports whether a file with this header has keys. Rows of text have them only if they are sorted.
func StoresKeys(h rawfile.Header) bool {
	return h.RowIsKey || len(h.Order) > 0 || h.Payload != rawfile.PayloadText
}

func (w *writer) Need() mem.Need {
	need := mem.Need{Least: headerMemory(w.Header), PerWorker: int64(rawfile.EncoderMemory(w.Codec, 0))}
	if w.Projectors != nil {
		need = need.Plus(w.Projectors.Need()).Plus(mem.Need{Least: mem.PageSize, PerWorker: projectedRow, LongRows: 1})
	}
	return need
}

// headerMemory bounds the encoded header, which is held until the first block: each name twice, with some tags.
func headerMemory(h rawfile.Header) (size int64) {
	const perColumn = 48
	for _, column := range h.Columns {
		size += int64(2*len(column.Name) + len(column.Type) + perColumn)
	}
	if h.Text != nil {
		size += int64(len(h.Text.Preamble))
	}
	return size
}

func (w *writer) Start(grant mem.Grant) (err error) {
	if w.Projectors == nil {
		return nil
	}
	if w.long, err = grant.Scope.Alloc("a long row's columns", grant.MaxRow); err != nil {
		return err
	}
	return w.Projectors.Start(grant)
}

func (w *writer) NewEncoder(outlet format.Outlet) format.Encoder {
	e := &encoder{writer: w, outlet: outlet}
	buf := outlet.Buffer()
	e.blocks = rawfile.NewEncoder(rawfile.EncoderOptions{Codec: w.Codec, Buffer: buf[:cap(buf)]}, e.handOn)
	if w.Projectors != nil {
		return &projectingEncoder{encoder: e, projector: w.Projectors.ForWorker(), row: make([]byte, 0, projectedRow)}
	}
	return e
}

func (w *writer) Close() error {
	record, err := w.Coverage()
	if err != nil {
		return err
	}
	w.file.SetCoverage(record)
	err = w.file.Close()
	w.file = rawfile.NewWriter(w.stream, w.Header, w.Codec)
	return err
}

type encoder struct {
	*writer
	outlet format.Outlet
	blocks *rawfile.Encoder
}

var errNoKeys = errors.New("internal error: rows for a sorted raw file came without their keys")

func (e *encoder) Encode(keys, rows [][]byte) error {
	switch {
	case !StoresKeys(e.Header):
		return e.blocks.AddBatch(nil, rows)
	case len(keys) != len(rows):
		return errNoKeys
	case e.Header.RowIsKey:
		return e.blocks.AddBatch(keys, nil)
	}
	return e.blocks.AddBatch(keys, rows)
}

func (e *encoder) Flush() error { return e.blocks.Flush() }

func (e *encoder) handOn(blocks *rawfile.Blocks) error {
	if blocks.Borrows() {
		if err := e.outlet.Wait(); err != nil {
			return err
		}
		return e.file.WriteBlocks(blocks)
	}
	queued := blocks.Detach()
	err := e.outlet.Queue(func() error { return e.file.WriteBlocks(queued) })
	blocks.SetBuffer(e.outlet.Buffer())
	return err
}

// projectedRow is the room that a worker has for one row's projection: that of a few KB at its worst.
const projectedRow = 32 << 10

type projectingEncoder struct {
	*encoder
	projector *text.Projector
	row       []byte
}

func (e *projectingEncoder) Encode(_, rows [][]byte) error {
	for _, row := range rows {
		projected, err := e.project(row)
		if err != nil {
			return cmp.Or(e.Flush(), err)
		}
		if err := e.blocks.Add(nil, projected); err != nil {
			return err
		}
	}
	return nil
}

func (e *projectingEncoder) project(row []byte) ([]byte, error) {
	isLong := e.Projectors.Bound(row) > cap(e.row)
	if isLong || e.Projectors.Shared() {
		if err := e.outlet.Wait(); err != nil {
			return nil, err
		}
	}
	if isLong {
		long := boundedBuffer(e.long[:0])
		err := e.Projectors.WriteLong(&long, row)
		return long, err
	}
	projected, err := e.projector.Append(e.row, row)
	if err != nil {
		return nil, e.Projectors.Blame(row, err)
	}
	return projected, nil
}

// A boundedBuffer never grows: a row past the limit could not be read back under the same cap.
type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > cap(*b) {
		return 0, fmt.Errorf("%w: the chosen columns of one row take more than %s", mem.ErrBudget, mem.FormatSize(int64(cap(*b))))
	}
	*b = append(*b, p...)
	return len(p), nil
}
