package text

import (
	"cmp"
	"fmt"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// projectedBatch is the room that a worker has for the projections of some rows: one of a few KB at its worst.
const projectedBatch = 64 << 10

// longProjected is how many times the row limit a projected row may take: as much as a joined one.
const longProjected = 2

// A projectingWriter gives another writer what its projectors make of the rows.
type projectingWriter struct {
	format.Writer
	projectors *Projectors
	long       []byte // for a long row's projection, in turn

	typerMemory int64
}

// NewProjectingWriter returns a writer that projects rows to typed ones, and hands those to another.
func NewProjectingWriter(to format.Writer, projectors *Projectors) format.Writer {
	return &projectingWriter{Writer: to, projectors: projectors, typerMemory: newTyper(projectors.shared).memory()}
}

func (w *projectingWriter) Need() mem.Need {
	const slice = 24
	own := mem.Need{Least: int64(mem.PageSize + w.projectors.overhead), PerWorker: projectedBatch + slice*BatchRows, LongRows: longProjected}
	own.PerWorker += w.typerMemory
	return w.Writer.Need().Plus(w.projectors.Need()).Plus(own)
}

func (w *projectingWriter) Start(grant mem.Grant) (err error) {
	if w.long, err = grant.Scope.Alloc("a long row's columns", longProjected*grant.MaxRow+w.projectors.overhead); err != nil {
		return err
	}
	return cmp.Or(w.projectors.Start(grant), w.Writer.Start(grant))
}

func (w *projectingWriter) NewEncoder(outlet format.Outlet) format.Encoder {
	e := &projectingEncoder{
		projectingWriter: w, Encoder: w.Writer.NewEncoder(outlet), outlet: outlet,
		projector: w.projectors.ForWorker(), buf: make([]byte, 0, projectedBatch), rows: make([][]byte, 0, BatchRows),
	}
	e.typer = newTyper(e.projector)
	return e
}

type projectingEncoder struct {
	*projectingWriter
	format.Encoder
	outlet    format.Outlet
	projector *Projector
	typer     *typer // may be nil
	buf       []byte
	rows      [][]byte
}

func (e *projectingEncoder) Encode(_, rows [][]byte) error { return e.EncodeParsed(rows, nil) }

// EncodeParsed implements format.ParsedEncoder. The columns may be nil.
func (e *projectingEncoder) EncodeParsed(rows [][]byte, columns []row.ParsedColumn) error {
	if e.projectors.Shared() {
		if err := e.outlet.Wait(); err != nil {
			return err
		}
	}
	done, ps, buf := 0, e.projectors, e.buf[:cap(e.buf)]
	for e.typer != nil && done < len(rows) {
		if columns == nil {
			e.rows = e.typer.project(e.rows, rows[done:], buf, ps.copies, ps.overhead)
		} else {
			e.rows = e.typer.projectParsed(e.rows, rows[done:], columns, done, buf, ps.copies, ps.overhead)
		}
		if len(e.rows) == 0 {
			break
		}
		done += len(e.rows)
		if err := e.handOn(); err != nil {
			return err
		}
	}
	return e.encodeEach(rows[done:])
}

func (e *projectingEncoder) encodeEach(rows [][]byte) (err error) {
	for _, row := range rows {
		bound := e.projectors.Bound(row)
		if bound > cap(e.buf)-len(e.buf) || len(e.rows) == BatchRows {
			if err := e.handOn(); err != nil {
				return err
			}
		}
		if bound > cap(e.buf) {
			err = e.encodeLong(row)
		} else {
			err = e.add(row)
		}
		if err != nil {
			return err
		}
	}
	return e.handOn()
}

func (e *projectingEncoder) add(row []byte) (err error) {
	start := len(e.buf)
	if e.buf, err = e.projector.Append(e.buf, row); err != nil {
		return cmp.Or(e.handOn(), e.Flush(), e.projectors.Blame(row, err))
	}
	e.rows = append(e.rows, e.buf[start:])
	return nil
}

func (e *projectingEncoder) handOn() error {
	err := e.Encoder.Encode(nil, e.rows)
	e.buf, e.rows = e.buf[:0], e.rows[:0]
	return err
}

func (e *projectingEncoder) encodeLong(row []byte) error {
	if err := e.outlet.Wait(); err != nil {
		return err
	}
	ps := e.projectors
	err := ps.growScratch(row)
	if size := ps.copies * len(row); err == nil && size+ps.overhead > len(e.long) {
		err = fmt.Errorf("%w: its chosen columns may take %s", mem.ErrBudget, mem.FormatSize(int64(size)))
	}
	var projected []byte
	if err == nil {
		projected, err = ps.shared.Append(e.long[:0], row)
	}
	if err != nil {
		return ps.Blame(row, err)
	}
	return e.Encoder.Encode(nil, [][]byte{projected})
}
