package join

import (
	"cmp"
	"fmt"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/turn"
)

// A writer applies the rules of the join to rows whose matches have been found, on one goroutine. Every way of
// finding them ends here: writeRow, and if it asks for them, writeMatch for each in lookup order.
type writer struct {
	*outputs
	out, rest *sink.Writer // rest is for --unmatched, or nil
	turn      turn.Waiter
	render    rowRenderer
	plain     bool // see shape.isPlain
	mostBuilt int
	prober    index.Prober

	ownMissed, ownMultiplied int64

	_ [mem.CacheLine]byte // keeps the next writer off this one's cache lines
}

func (w *writer) begin(t turn.Waiter) {
	w.turn = t
	w.out.Begin(t)
	if w.rest != nil {
		w.rest.Begin(t)
	}
}

// end writes the rows so far. If that fails it is about one of them, so it goes before err, which is about a later one.
func (w *writer) end(err error) error {
	w.missed.Add(w.ownMissed)
	w.multiplied.Add(w.ownMultiplied)
	w.ownMissed, w.ownMultiplied = 0, 0
	if w.rest != nil {
		return cmp.Or(w.out.End(), w.rest.End(), err)
	}
	return cmp.Or(w.out.End(), err)
}

// discard forgets the error of a chunk that came after a failed one, so that earlier chunks can be replayed.
func (w *writer) discard() {
	w.out.Discard()
	if w.rest != nil {
		w.rest.Discard()
	}
}

// join writes rows with the matches that an index has for them.
func (w *writer) join(x *index.Index, p probes) error {
	for from := p.from; from < p.to; from += index.ProbeWidth {
		to := min(from+index.ProbeWidth, p.to)
		w.prober.Find(x, p.keys[from:to], p.points[from:to])
		for i, row := range p.batch.Rows[from:to] {
			if err := w.writeProbed(i, row); err != nil {
				return settleFault(p.batch, from+i, err)
			}
		}
	}
	return w.out.Err()
}

// writeProbed writes row i of the prober's last Find.
func (w *writer) writeProbed(i int, row []byte) error {
	matches := w.prober.Count(i)
	wanted, err := w.writeRow(row, matches)
	switch {
	case !wanted:
		return err
	case matches == index.Several && w.pick == index.PickAll:
		return w.prober.TakeAll(i, w.turn, func(text []byte) error { return w.writeMatch(row, text) })
	}
	return w.writeMatch(row, w.prober.Take(i))
}

// writeRow takes a row of ROWS, and reports whether its matches are to be written.
func (w *writer) writeRow(row []byte, matches index.Count) (wanted bool, err error) {
	switch {
	case matches == index.One && w.mode.joins():
		return true, nil
	case matches == index.None:
		return false, w.writeUnmatched(row)
	case matches == index.Several && w.pick == index.PickOnly:
		return false, rowFault{fmt.Errorf("the row has more than one match in %s, which --strict refuses; "+
			"drop it to write them all, or use --first", w.lookupName)}
	case w.mode == Semi:
		w.out.Add(nil, row)
	case w.pick == index.PickAll:
		w.ownMultiplied++
	}
	return w.mode.joins(), nil
}

func (w *writer) writeUnmatched(row []byte) error {
	w.ownMissed++
	if w.rest != nil {
		w.rest.Add(nil, row)
	}
	switch w.mode {
	case Left, Full:
		return w.writeMatch(row, w.shape.nullText)
	case Anti:
		w.out.Add(nil, row)
	case Inner, Semi:
	}
	return nil
}

// rowSlack is room for a line end and the like. A row that outgrows its room only costs an allocation.
const rowSlack = 8

// writeMatch writes a row with the text of a lookup row.
func (w *writer) writeMatch(row, text []byte) error {
	if w.plain {
		body, err := w.shape.left.Dialect.Sealed(w.render.body(row))
		if err != nil {
			return rowFault{err}
		}
		w.out.AddPieces(body, text, w.render.end)
		return nil
	}
	const growth = 2 // by quotes, or by suffixes
	buf := w.out.Space(min(growth*(len(row)+len(text))+w.shape.frame+rowSlack, w.mostBuilt))
	if buf == nil {
		return w.out.Err()
	}
	buf, err := w.render.appendJoined(buf, row, text, w.turn)
	if err == nil {
		w.out.Commit(nil, buf)
	}
	return err
}

// writeLeftover writes the record of a lookup row that no row took.
func (w *writer) writeLeftover(rec []byte) error {
	e := record.Decode(rec)
	if buf := w.out.Space(min(len(rec)+w.shape.frame+rowSlack, w.mostBuilt)); buf != nil {
		w.out.Commit(nil, w.render.appendLeftover(buf, e.KeyValues, e.Text))
	}
	return w.out.Err()
}
