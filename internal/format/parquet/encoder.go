package parquet

import (
	"encoding/binary"

	"github.com/xsort/xsort/internal/format"
)

// An encoder only gathers a worker's rows for their turn. The work on them is done by stripe.
type encoder struct {
	*Writer
	outlet format.Outlet
	buf    []byte
	census *Census // set while the types are not settled
}

// NewEncoder implements format.Writer.
func (w *Writer) NewEncoder(outlet format.Outlet) format.Encoder {
	e := &encoder{Writer: w, outlet: outlet, buf: outlet.Buffer()}
	if w.unsettled != nil {
		e.census = w.NewCensus()
	}
	return e
}

func (e *encoder) Encode(_, rows [][]byte) error {
	if e.census != nil {
		e.census.Observe(rows)
	}
	for _, fields := range rows {
		if rowHead+len(fields) > cap(e.buf)-len(e.buf) {
			if err := e.handOn(); err != nil {
				return err
			}
		}
		if rowHead+len(fields) <= cap(e.buf) {
			e.buf = append(binary.LittleEndian.AppendUint32(e.buf, uint32(len(fields))), fields...)
			continue
		}
		if err := e.outlet.Wait(); err != nil {
			return err
		}
		if err := e.addRow(fields); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) handOn() error {
	rows := e.buf
	if len(rows) == 0 {
		return nil
	}
	err := e.outlet.Queue(func() error { return e.addRows(rows) })
	e.buf = e.outlet.Buffer()
	return err
}

func (e *encoder) Flush() error {
	if e.census != nil && e.unsettled != nil {
		e.unsettled.census.Add(e.census)
	}
	return e.handOn()
}
