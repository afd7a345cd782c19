package text

import (
	"github.com/xsort/xsort/internal/format/typed"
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
	n, at := 0, 0
	for ; n < min(len(rows), len(t.slots)); n++ {
		end := at + copies*len(rows[n]) + overhead + typed.SlotSlack
		if end > len(buf) {
			break
		}
		t.slots[n], at = typed.Slot{At: int32(at), End: int32(end)}, end
	}
	n, size := swar.Join(t.text, rows[:n], swar.Joint{Limit: typerText, StopLen: -1})
	t.scanner.Reset(t.text[:size])
	slots, start := t.slots[:n], int32(0)
	for t.fillBatch(buf, slots) {
		for _, slot := range slots[:t.batch.Len()] {
			made, start = append(made, buf[start:slot.At]), slot.End
		}
		slots = slots[t.batch.Len():]
	}
	return made
}

// fillBatch scans the next rows and makes them in the first slots. It reports false after the last, or if one is bad.
func (t *typer) fillBatch(buf []byte, slots []typed.Slot) bool {
	if t.scanner.Next(&t.batch) != nil || t.batch.Len() > len(slots) {
		return false
	}
	for c, kind := range t.textKinds(len(t.rules)) {
		values := t.batch.Cols[c]
		for i := 0; i < len(values) && len(t.rules[c].nulls) > 0; i++ {
			values[i], _ = t.rules[c].apply(values[i], kind)
		}
		if !t.writer.parsers[c].PutColumn(buf, slots, values, kind) {
			return false
		}
	}
	return true
}
