// Package aligned writes rows in aligned columns, for people to read.
//
// Workers turn rows into lines of escaped cells with tabs between them. One aligner pads those, in turn. Once the widths
// are settled, workers pad the rows that fit them (layout.go).
package aligned

import (
	"cmp"
	"io"
	"slices"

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
	// The first lines of buf are padded by the layout, and those after the first that does not fit it have tabs.
	layout *layout
	padded int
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
	if len(e.buf) == 0 {
		e.layout = e.aligner.layout.Load()
	}
	pads := e.layout != nil && e.padded == len(e.buf)
	if bound := e.projectors.Bound(row); bound > cap(e.buf)-len(e.buf) || pads && e.layout.room > cap(e.buf)-len(e.buf) {
		if err := e.Flush(); err != nil {
			return err
		}
		if bound > cap(e.buf) {
			return e.addLong(row)
		}
		return e.add(row)
	}
	cells, _, err := e.projector.Cells(row)
	if err != nil {
		return cmp.Or(e.Flush(), e.projectors.Blame(row, err))
	}
	body := e.from.Body(row)
	plain := e.from.Format <= text.Delimited && e.from.Escape == 0 && escape.Plain(body) == len(body) || arePlain(cells)
	if pads && plain {
		if e.buf, pads = e.layout.pad(e.buf, cells); pads {
			e.padded = len(e.buf)
			return nil
		}
	}
	e.buf = appendLine(e.buf, cells, plain)
	return nil
}

func arePlain(cells [][]byte) bool {
	return !slices.ContainsFunc(cells, func(cell []byte) bool { return escape.Plain(cell) < len(cell) })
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
	lines, padded, layout := e.buf, e.padded, e.layout
	if len(lines) == 0 {
		return nil
	}
	err := e.outlet.Queue(func() error {
		e.aligner.addPadded(lines[:padded], layout)
		return e.aligner.addLines(lines[padded:])
	})
	e.buf, e.padded = e.outlet.Buffer(), 0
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
