package aligned

import (
	"bytes"

	"github.com/xsort/xsort/internal/swar"
)

// A layout is the columns as they were at some moment after they were settled. It does not change, so workers can pad
// their rows by it ahead of their turn. Columns only grow, so that padding can be made up to any later one.
type layout struct {
	columns []column
	room    int // that pad needs
}

// mostLaidOut bounds the memory of layouts. Wider rows are padded in turn.
const mostLaidOut = 256

func newLayout(columns []column) *layout {
	l := &layout{columns: append([]column(nil), columns[:min(len(columns), mostLaidOut)]...), room: len(blanks) + swar.Slack}
	for _, c := range l.columns {
		l.room += int(c.width) + columnGap
	}
	return l
}

// pad appends a row of plain ASCII to a buffer that has the room, unless it would widen a column or add one.
func (l *layout) pad(dst []byte, cells [][]byte) (_ []byte, ok bool) {
	if len(cells) > len(l.columns) {
		return dst, false
	}
	out := dst[:cap(dst)]
	end, at := len(dst), len(dst) // of the text so far, and of the next column
	for i, cell := range cells {
		c := l.columns[i]
		if len(cell) > int(c.width) {
			return dst, false
		}
		start := at
		if c.isRight() {
			start += int(c.width) - len(cell)
			blank(out[at:], int(c.width))
		}
		swar.Copy(out[start:], cell)
		blank(out[start+len(cell):], int(c.width)+columnGap)
		if len(cell) > 0 {
			end = start + len(cell)
		}
		at += int(c.width) + columnGap
	}
	out[end] = '\n'
	return out[:end+1], true
}

// blank writes at least n spaces, up to those of the widest column.
func blank(dst []byte, n int) {
	const usual = 16
	if n <= usual {
		*(*[usual]byte)(dst) = [usual]byte(blanks[:])
	} else {
		*(*[len(blanks)]byte)(dst) = blanks
	}
}

// addPadded takes whole lines that a layout has padded.
func (a *aligner) addPadded(lines []byte, l *layout) {
	if a.layout.Load() == l {
		_, _ = a.to.Write(lines)
		return
	}
	for line := range bytes.Lines(lines) {
		line = line[:len(line)-1]
		for i := 0; len(line) > 0; i++ {
			c := l.columns[i]
			cell, more := line[:min(len(line), int(c.width)+columnGap)], blanks[:a.columns[i].width-c.width]
			line = line[len(cell):]
			if c.isRight() {
				_, _ = a.to.Write(more)
			}
			_, _ = a.to.Write(cell)
			if !c.isRight() && len(line) > 0 {
				_, _ = a.to.Write(more)
			}
		}
		_ = a.to.WriteByte('\n')
	}
}

// flush ends what one turn adds, and shows the workers any change of the columns.
func (a *aligner) flush() error {
	if a.settled && (a.widened || a.layout.Load() == nil) {
		a.layout.Store(newLayout(a.columns))
		a.widened = false
	}
	return a.to.Flush()
}
