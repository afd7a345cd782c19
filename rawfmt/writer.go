package rawfmt

import (
	"fmt"
	"io"

	"github.com/xsort/xsort/internal/rawcheck"
	"github.com/xsort/xsort/internal/rawfile"
)

// ErrOrder is returned by Writer.Add for a row that breaks the order that the header claims.
var ErrOrder = rawfile.ErrOrder

// A Writer writes one raw file. After an error every call returns it, and the file is left without its end.
//
// Readers trust a header, so the writer refuses one that contradicts itself, and any row that does not fit it:
//
//   - A line must not hold its line end. A row of a table must be one whole row with its line end, as many fields as
//     there are columns unless Text.Ragged is set, and values of the declared types.
//   - A header line must have the names of the columns.
//   - A msgpack payload must be one whole value, and under RowIsKey a payload must be empty.
//   - Under an Order the keys must ascend. If it has the commands' own Spec and Version, each must be the key that they would make.
type Writer struct {
	writer *rawfile.Writer
	rows   *rawcheck.Stream
	added  int64
	err    error // of a check
}

// NewWriter returns a writer of a file with the given header. Nothing is written until there is a block, or
// until Close. If the header is refused, Add and Close say why.
func NewWriter(out io.Writer, header Header, codec Codec) *Writer {
	w := &Writer{writer: rawfile.NewWriter(out, header, rawfile.Codec(codec))}
	var err error
	if w.rows, err = rawcheck.NewStream(header); err != nil {
		w.err = fmt.Errorf("rawfmt: the header is refused: %w", err)
	}
	return w
}

// Add adds a row. It keeps neither slice.
func (w *Writer) Add(key, payload []byte) error {
	if w.err != nil {
		return w.err
	}
	w.added++
	if err := w.rows.Check(key, payload); err != nil {
		w.err = fmt.Errorf("rawfmt: row %d does not fit the header: %w", w.added, err)
		return w.err
	}
	return w.writer.Add(key, payload)
}

// Totals sums up the blocks written so far, which after Close are all.
func (w *Writer) Totals() Totals { return Totals(w.writer.Totals()) }

// Close ends the file, which is not whole without it. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	return w.writer.Close()
}
