// Package aligned writes rows in aligned columns, for people to read.
//
// Workers turn rows into lines of escaped cells with tabs between them. One aligner pads those, in turn.
package aligned

import (
	"cmp"
	"io"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
)

type writer struct {
	projectors *text.Projectors
	from       text.Dialect
	aligner    *aligner
}

// NewWriter returns a writer of the cells that the projectors take from rows of the given dialect.
func NewWriter(stream io.Writer, projectors *text.Projectors, from text.Dialect) format.Writer {
	return &writer{projectors, from, newAligner(stream, title(projectors.Schema()))}
}

// title returns the names of the columns, or nil if the rows have no header.
func title(schema text.Schema) (cells [][]byte) {
	for _, column := range schema.Columns {
		if schema.Header != nil {
			cells = append(cells, []byte(column.Name))
		}
	}
	return cells
}

func (w *writer) Need() mem.Need {
	return w.projectors.Need().Plus(mem.Need{Least: alignerMemory(len(w.projectors.Schema().Columns))})
}

func (w *writer) Start(grant mem.Grant) error {
	sample, err := grant.Scope.Alloc("the rows that settle the widths", sampleSize)
	if err != nil {
		return err
	}
	w.aligner.sample = sample[:0]
	return w.projectors.Start(grant)
}

func (w *writer) NewEncoder(outlet format.Outlet) format.Encoder {
	return &encoder{writer: w, outlet: outlet, projector: w.projectors.ForWorker(), buf: outlet.Buffer()}
}

func (w *writer) Close() error { return w.aligner.close() }

type encoder struct {
	*writer
	outlet    format.Outlet
	projector *text.Projector
	buf       []byte
}

func (e *encoder) Encode(_, rows [][]byte) error {
	if e.projectors.Shared() {
		if err := e.outlet.Wait(); err != nil {
			return err
		}
	}
	for _, row := range rows {
		if err := e.add(row); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) add(row []byte) error {
	if bound := e.projectors.Bound(row); bound > cap(e.buf)-len(e.buf) {
		if err := e.Flush(); err != nil {
			return err
		}
		if bound > cap(e.buf) {
			return e.addLong(row)
		}
	}
	cells, _, err := e.projector.Cells(row)
	if err != nil {
		return cmp.Or(e.Flush(), e.projectors.Blame(row, err))
	}
	body := e.from.Body(row)
	e.buf = appendLine(e.buf, cells, e.from.Format <= text.Delimited && escape.Plain(body) == len(body))
	return nil
}

func (e *encoder) addLong(row []byte) error {
	if err := e.outlet.Wait(); err != nil {
		return err
	}
	cells, err := e.projectors.LongCells(row)
	if err != nil {
		return err
	}
	return e.aligner.addCells(cells)
}

func (e *encoder) Flush() error {
	lines := e.buf
	if len(lines) == 0 {
		return nil
	}
	err := e.outlet.Queue(func() error { return e.aligner.addLines(lines) })
	e.buf = e.outlet.Buffer()
	return err
}

// appendLine is told whether the cells are known to need no escapes.
func appendLine(dst []byte, cells [][]byte, plain bool) []byte {
	for i, cell := range cells {
		if i > 0 {
			dst = append(dst, '\t')
		}
		if plain {
			dst = append(dst, cell...)
		} else {
			dst = escape.Append(dst, cell)
		}
	}
	return append(dst, '\n')
}
