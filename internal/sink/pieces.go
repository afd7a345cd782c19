package sink

import (
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/swar"
)

// Passes reports whether rows of the dialect are written as they are. AddPieces then needs no Options.BuildsRows.
func (o Options) Passes(d text.Dialect) bool {
	_, projected := o.projection(d)
	return !projected && !o.Raw() && !o.Parquet() && !o.Splits()
}

// AddPieces adds the row of a table that is head, tail and a line end together.
func (w *Writer) AddPieces(head, tail, lineEnd []byte) {
	size := len(head) + len(tail) + len(lineEnd)
	if w.used+size >= w.limit || size == w.blankLen {
		w.addPiecesSlowly(size, head, tail, lineEnd)
		return
	}
	free := w.buf[w.used:]
	swar.Copy(free, head)
	copy(free[len(head):], tail) // swar.Copy reads past its end, into a cache line that the caller has not fetched
	for i, c := range lineEnd {
		free[len(head)+len(tail)+i] = c
	}
	w.used += size
	w.rows++
}

func (w *Writer) addPiecesSlowly(size int, pieces ...[]byte) {
	if w.out.format == nil && size >= w.limit { // too long for the buffer, and the stream needs no whole row
		w.flush()
		for _, piece := range pieces {
			if w.wait() {
				_, err := w.out.stream.Write(piece)
				w.fail(err)
			}
		}
		w.rows++
		return
	}
	row := w.Space(size)
	if row == nil {
		return
	}
	for _, piece := range pieces {
		row = append(row, piece...)
	}
	w.Commit(nil, row)
}
