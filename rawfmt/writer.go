package rawfmt

import (
	"io"

	"github.com/xsort/xsort/internal/rawfile"
)

// ErrOrder is returned by Writer.Add for a row that breaks the order that the header claims.
var ErrOrder = rawfile.ErrOrder

// A Writer writes one raw file. After an error every call returns it.
type Writer struct{ writer *rawfile.Writer }

// NewWriter returns a writer of a file with the given header. Nothing is written until there is a block, or until Close.
func NewWriter(out io.Writer, header Header, codec Codec) *Writer {
	return &Writer{rawfile.NewWriter(out, header, rawfile.Codec(codec))}
}

// Add adds a row. It keeps neither slice.
func (w *Writer) Add(key, payload []byte) error { return w.writer.Add(key, payload) }

// Totals sums up the blocks written so far, which after Close are all.
func (w *Writer) Totals() Totals { return Totals(w.writer.Totals()) }

// Close ends the file, which is not whole without it. It does not close the underlying writer.
func (w *Writer) Close() error { return w.writer.Close() }
