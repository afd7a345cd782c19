package text

import (
	"cmp"
	"io"

	"github.com/xsort/xsort/internal/format"
)

// A writer is the format.Writer of projected text and of msgpack, whose rows follow each other with nothing between.
type writer struct {
	*Projectors
	stream io.Writer
}

// NewWriter returns a writer of what the projectors make. The header is the caller's to write.
func NewWriter(stream io.Writer, projectors *Projectors) format.Writer {
	return &writer{projectors, stream}
}

func (w *writer) NewEncoder(outlet format.Outlet) format.Encoder {
	projector := w.ForWorker()
	return &encoder{writer: w, outlet: outlet, projector: projector, mayKeep: projector.mayKeepRows(), buf: outlet.Buffer()}
}

func (w *writer) Close() error { return nil }

type encoder struct {
	*writer
	outlet    format.Outlet
	projector *Projector
	mayKeep   bool
	buf       []byte
}

func (e *encoder) Encode(_, rows [][]byte) (err error) {
	if e.Shared() {
		if err := e.outlet.Wait(); err != nil {
			return err
		}
	}
	for _, row := range rows {
		if e.mayKeep && len(row) <= cap(e.buf)-len(e.buf) && e.projector.isStrict(row) {
			e.buf = append(e.buf, row...)
			continue
		}
		if bound := e.Bound(row); bound > cap(e.buf)-len(e.buf) {
			if err := e.Flush(); err != nil {
				return err
			}
			if bound > cap(e.buf) {
				if err := e.writeLong(row); err != nil {
					return err
				}
				continue
			}
		}
		if e.buf, err = e.projector.Append(e.buf, row); err != nil {
			return cmp.Or(e.Flush(), e.Blame(row, err))
		}
	}
	return nil
}

func (e *encoder) writeLong(row []byte) error {
	if err := e.outlet.Wait(); err != nil {
		return err
	}
	return e.WriteLong(e.stream, row)
}

func (e *encoder) Flush() error {
	if len(e.buf) == 0 {
		return nil
	}
	err := e.outlet.Send(e.buf)
	e.buf = e.outlet.Buffer()
	return err
}
