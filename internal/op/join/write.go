package join

import (
	"cmp"
	"fmt"

	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/turn"
)

// A count is how many matches a row has, as far as the rules care.
type count uint8

const (
	none count = iota
	one
	several
)

// A writer applies the rules of the join to rows whose matches have been found, on one goroutine. Every way of
// finding them ends here: row, and if it asks for them, match for each in lookup order.
type writer struct {
	j         *joiner
	mode      Mode
	out, rest *sink.Writer // rest is for --unmatched, or nil
	render    *renderer
	plain     bool // a joined row is the row without its line end, the text, and a line end

	missed, multiplied int64
}

func (j *joiner) newWriter() (w *writer, err error) {
	w = &writer{j: j, mode: j.options.Mode, out: j.out.NewWriter()}
	if j.rest != nil {
		w.rest = j.rest.NewWriter()
	}
	if s := j.shape; s != nil {
		w.plain = !s.converts && s.json == nil && !s.left.Ragged
		w.render, err = s.newRenderer(j.rows)
	}
	return w, err
}

func (w *writer) begin(t turn.Waiter) {
	w.out.Begin(t)
	if w.rest != nil {
		w.rest.Begin(t)
	}
}

// end writes the rows so far. If that fails it is about one of them, so it goes before err, which is about a later one.
func (w *writer) end(err error) error {
	w.j.missed.Add(w.missed)
	w.j.multiplied.Add(w.multiplied)
	w.missed, w.multiplied = 0, 0
	if w.rest != nil {
		return cmp.Or(w.out.End(), w.rest.End(), err)
	}
	return cmp.Or(w.out.End(), err)
}

// row takes a row of ROWS, and reports whether its matches are to be written.
func (w *writer) row(row []byte, matches count) (wanted bool, err error) {
	if matches == one && w.mode.joins() {
		return true, nil
	}
	switch {
	case matches == none:
		return false, w.unmatched(row)
	case matches == several && w.j.pick == pickOnly:
		return false, rowFault{fmt.Errorf("the row has more than one match in %s, which --strict refuses; "+
			"drop it to write them all, or use --first", w.j.lookup.name)}
	case w.mode == Semi:
		w.out.Add(nil, row)
	case w.j.pick == pickAll:
		w.multiplied++
	}
	return w.mode.joins(), nil
}

func (w *writer) unmatched(row []byte) error {
	w.missed++
	if w.rest != nil {
		w.rest.Add(nil, row)
	}
	switch w.mode {
	case Left, Full:
		return w.match(row, w.render.nullText)
	case Anti:
		w.out.Add(nil, row)
	case Inner, Semi:
	}
	return nil
}

// match writes a row with the text of a lookup row.
func (w *writer) match(row, text []byte) error {
	size := len(row) + len(text) + rowSlack
	if w.render.converts || w.render.left.Ragged {
		size += len(row) + w.render.frame
	}
	buf := w.space(size)
	if buf == nil {
		return w.out.Err()
	}
	if n := len(row) - 1; w.plain && n > 1 && row[n] == '\n' && row[n-1] != '\r' {
		w.out.Commit(nil, append(append(append(buf, row[:n]...), text...), w.render.end...))
		return nil
	}
	buf, err := w.render.appendJoined(buf, row, text)
	if err == nil {
		w.out.Commit(nil, buf)
	}
	return err
}

// leftover writes a lookup row that no row took.
func (w *writer) leftover(e *entry) error {
	keyValues, text := e.keyValues[placeSize:], e.text
	if buf := w.space(len(keyValues) + len(text) + w.render.frame + rowSlack); buf != nil {
		w.out.Commit(nil, w.render.appendLeftover(buf, keyValues, text))
	}
	return w.out.Err()
}

// rowSlack is room for a line end and the like. A row that outgrows its room only costs an allocation.
const rowSlack = 8

// space returns room to build a row in, or nil if the output has failed.
func (w *writer) space(n int) []byte {
	if buf := w.out.Space(n); cap(buf) >= n {
		return buf
	}
	if w.out.Err() != nil {
		return nil
	}
	return w.j.long[:0] // Space has waited for the turn
}
