package sink

import (
	"bufio"
	"bytes"
	"io"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format/text"
)

// None of these depends on the cap, so that the output does not either.
const (
	sampleSize = 256 << 10 // the rows that settle the widths
	widestPad  = 80        // a wider cell sticks out, and does not widen its column
	columnGap  = 2
)

// An aligner lays rows out in columns. It takes whole lines of escaped cells with tabs between them, and holds
// the first of them back to find the widths. After those, a wider cell widens its column from there on.
type aligner struct {
	to      *bufio.Writer
	sample  []byte
	settled bool
	titled  bool // the next row to be measured is the title row
	columns []alignedColumn
	widths  runewidth.Condition
}

type alignedColumn struct {
	width         int
	numbers, text bool // it has such cells
}

const alignerBuffer = 32 << 10

func newAligner(to io.Writer, titled bool) *aligner {
	a := &aligner{to: bufio.NewWriterSize(to, alignerBuffer), titled: titled}
	a.widths.StrictEmojiNeutral = true // and, unlike the default condition, the same in every locale
	return a
}

// titleRow returns the names of the columns as the aligner takes them, or nil if the rows have no header.
func titleRow(schema text.Schema) []byte {
	if len(schema.Columns) == 0 || schema.Header == nil {
		return nil
	}
	cells := make([][]byte, len(schema.Columns))
	for i, column := range schema.Columns {
		cells[i] = []byte(column.Name)
	}
	return appendCells(nil, cells, false)
}

// appendCells is told whether the cells are known to need no escapes.
func appendCells(dst []byte, cells [][]byte, plain bool) []byte {
	for i, cell := range cells {
		if i > 0 {
			dst = append(dst, '\t')
		}
		if plain {
			dst = append(dst, cell...)
		} else {
			dst = escape.Append(dst, cell)
		}
	}
	return append(dst, '\n')
}

func (a *aligner) Write(rows []byte) (int, error) {
	for row := range bytes.Lines(rows) {
		if !a.settled && len(a.sample)+len(row) <= cap(a.sample) {
			a.sample = append(a.sample, row...)
			a.measure(row)
			continue
		}
		if !a.settled && len(row) > cap(a.sample)/2 {
			a.measure(row) // it may be the only kind of row that there is
		}
		a.settle()
		a.print(row)
	}
	return len(rows), a.to.Flush()
}

func (a *aligner) flush() error {
	a.settle()
	return a.to.Flush()
}

func (a *aligner) settle() {
	if !a.settled {
		a.settled = true
		for row := range bytes.Lines(a.sample) {
			a.print(row)
		}
	}
}

// column returns the i-th column, wide enough for the cell, and the cell's own width.
func (a *aligner) column(i int, cell []byte) (*alignedColumn, int) {
	const mostColumns = 1 << 14 // any further ones share the last
	if i = min(i, mostColumns); i == len(a.columns) {
		a.columns = append(a.columns, alignedColumn{})
	}
	c, width := &a.columns[i], a.width(cell)
	if width <= widestPad {
		c.width = max(c.width, width)
	}
	return c, width
}

func (a *aligner) width(cell []byte) int {
	const surelyTooWide = 16 * widestPad
	for _, c := range cell {
		if c >= 0x80 && len(cell) < surelyTooWide {
			return a.widths.StringWidth(string(cell))
		}
	}
	return len(cell)
}

func (a *aligner) measure(row []byte) {
	i := 0
	for cell := range bytes.SplitSeq(row[:len(row)-1], []byte{'\t'}) {
		if c, _ := a.column(i, cell); !a.titled && len(cell) > 0 {
			number := looksNumeric(cell)
			c.numbers, c.text = c.numbers || number, c.text || !number
		}
		i++
	}
	a.titled = false
}

func looksNumeric(cell []byte) bool {
	digits := bytes.TrimLeft(cell, "+-")
	return len(digits) > 0 && len(bytes.TrimLeft(digits, "0123456789.,")) == 0
}

// print writes a row. Padding is put off until text follows it, so that no line ends in spaces.
func (a *aligner) print(row []byte) {
	if a.printShort(row) {
		return
	}
	i, owed := 0, 0
	for cell := range bytes.SplitSeq(row[:len(row)-1], []byte{'\t'}) {
		c, width := a.column(i, cell)
		before, after := 0, max(c.width-width, 0)
		if c.numbers && !c.text {
			before, after = after, before
		}
		if owed += before; len(cell) > 0 {
			for ; owed > 0; owed-- {
				_ = a.to.WriteByte(' ') // Flush reports errors
			}
			_, _ = a.to.Write(cell)
		}
		owed += after + columnGap
		i++
	}
	_ = a.to.WriteByte('\n')
}

// printShort is print for a row of ASCII that widens no column and fits the writer's buffer, as nearly all do.
func (a *aligner) printShort(row []byte) bool {
	out := a.to.AvailableBuffer()
	out = out[:cap(out)]
	end, at := 0, 0 // of the text so far, and of the next column
	for i := 0; len(row) > 0; i++ {
		n := escape.Plain(row)
		if i == len(a.columns) || row[n] >= utf8.RuneSelf || n > a.columns[i].width || at+len(blanks) > len(out) {
			return false
		}
		c := &a.columns[i]
		if *(*[len(blanks)]byte)(out[at:]) = blanks; n > 0 {
			if end = at + n; c.numbers && !c.text {
				end = at + c.width
			}
			copy(out[end-n:], row[:n])
		}
		at, row = at+c.width+columnGap, row[n+1:]
	}
	out[end] = '\n'
	_, _ = a.to.Write(out[:end+1]) // Flush reports errors
	return true
}

var blanks = [widestPad + columnGap]byte(bytes.Repeat([]byte{' '}, widestPad+columnGap))
