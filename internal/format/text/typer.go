package text

import (
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/swar"
)

// A typer does the work of a projector from delimited text to typed rows, but a column at a time, which lets the
// vector code cut the rows and parse their values.
type typer struct {
	*Projector
	scanner *Scanner
	text    []byte // the rows, end to end
	batch   Batch
	slots   [BatchRows]typed.Slot
}

// typerText is how much a typer takes at a time: a batch of usual rows.
const typerText = BatchBytes / 2

// newTyper returns nil if the projector has to go row by row.
func newTyper(p *Projector) *typer {
	width := len(p.from.Columns)
	// In rows of one column, a CR and the LF of the next row could read as one line end.
	if p.from.Dialect.Format != Delimited || p.from.Ragged || p.strict || width < 2 || width > wideColumns || len(p.rules) == 0 {
		return nil
	}
	d, options := p.from.Dialect, ScanOptions{Width: width, Columns: p.columns, Raw: true}
	d.Comment = ""
	for c := 0; c < width && p.columns == nil; c++ {
		options.Columns = append(options.Columns, c)
	}
	return &typer{Projector: p, scanner: NewScanner(d, options)}
}

func (t *typer) memory() int64 {
	if t == nil {
		return 0
	}
	return int64(t.scanner.Memory() + typerText + swar.Slack + 8*len(t.slots))
}

// project makes the projections of some of the first rows in buf, and appends them to made. It makes none if the
// first is long, or a bad value is near. A projection takes at most copies times its row, and overhead.
func (t *typer) project(made, rows [][]byte, buf []byte, copies, overhead int) [][]byte {
	if t.text == nil {
		t.text = make([]byte, typerText+swar.Slack)
	}
	n, size := swar.Join(t.text, rows[:t.makeSlots(rows, len(buf), copies, overhead)], swar.Joint{Limit: typerText, StopLen: -1})
	t.scanner.Reset(t.text[:size])
	for done := 0; t.scanner.Next(&t.batch) == nil && done+t.batch.Len() <= n; done += t.batch.Len() {
		for c, values := range t.batch.Cols {
			if !t.putColumn(buf, t.slots[done:], c, values) {
				return made
			}
		}
		made = t.appendRows(made, buf, done, done+t.batch.Len())
	}
	return made
}

// projectParsed is project for rows whose columns are known, from the given place in those.
func (t *typer) projectParsed(made, rows [][]byte, columns []row.ParsedColumn, from int, buf []byte, copies, overhead int) [][]byte {
	n := t.makeSlots(rows, len(buf), copies, overhead)
	for c, column := range t.scanner.options.Columns {
		if values, words := columns[column].Values[from:from+n], columns[column].Words; words != nil {
			typed.PutWords(buf, t.slots[:], values, words[from:])
		} else if !t.putColumn(buf, t.slots[:], c, values) {
			return made
		}
	}
	return t.appendRows(made, buf, 0, n)
}

// makeSlots divides so many bytes among the first rows, and returns their number.
func (t *typer) makeSlots(rows [][]byte, room, copies, overhead int) (n int) {
	for at := 0; n < min(len(rows), len(t.slots)); n++ {
		end := at + copies*len(rows[n]) + overhead + typed.SlotSlack
		if end > room {
			break
		}
		t.slots[n], at = typed.Slot{At: int32(at), End: int32(end)}, end
	}
	return n
}

// putColumn reports false if a value is bad.
func (t *typer) putColumn(buf []byte, slots []typed.Slot, c int, values [][]byte) bool {
	t.rules[c].nulls.Apply(values)
	return t.writer.parsers[c].PutColumn(buf, slots, values, t.textKinds(len(t.rules))[c])
}

// appendRows appends those in some of the slots.
func (t *typer) appendRows(made [][]byte, buf []byte, from, to int) [][]byte {
	var start int32
	if from > 0 {
		start = t.slots[from-1].End
	}
	for _, slot := range t.slots[from:to] {
		made, start = append(made, buf[start:slot.At]), slot.End
	}
	return made
}
