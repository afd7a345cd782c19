package aligned

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"sync/atomic"
	"unicode/utf8"
	"unsafe"

	"github.com/mattn/go-runewidth"

	"github.com/xsort/xsort/internal/escape"
)

// None of these depends on the cap, so that the output does not either.
const (
	sampleSize = 256 << 10 // the lines that settle the widths
	widestPad  = 80        // a wider cell sticks out, and does not widen its column
	columnGap  = 2
	// surelyTooWide is a length from which a cell is not measured. A character with its accents takes fewer than 16 bytes.
	surelyTooWide = 16 * widestPad
	// mostColumns bounds the memory for ragged rows. Any further columns share the last one's width.
	mostColumns = 1 << 14
	// printBuffer makes the writes few.
	printBuffer = 32 << 10
)

// An aligner lays rows out in columns. It holds the first of them back to find the widths.
// After those, a wider cell widens its column from there on.
type aligner struct {
	to      *bufio.Writer // keeps its first error for Flush
	title   [][]byte
	begun   bool // the title has been added
	sample  []byte
	settled bool
	columns []column
	widened bool // since the layout was made
	layout  atomic.Pointer[layout]
	widths  runewidth.Condition
	cells   [][]byte // of a line
	escaped []byte   // a piece of a cell
}

type column struct {
	width         int32
	numbers, text bool // it has such cells
}

func (c column) isRight() bool { return c.numbers && !c.text }

// alignerMemory allows for the title, and for the lists of cells and columns as they grow.
func alignerMemory(columns int) int64 {
	const perColumn = 128
	return int64(sampleSize + printBuffer + 2*escape.MaxGrowth*surelyTooWide + perColumn*columns + 2*mostColumns*int(unsafe.Sizeof(column{})))
}

func newAligner(to io.Writer, title [][]byte) *aligner {
	a := &aligner{to: bufio.NewWriterSize(to, printBuffer), title: title}
	a.widths.StrictEmojiNeutral = true // and, unlike the default condition, the same in every locale
	return a
}

// addLines takes whole lines of escaped cells, with tabs between them.
func (a *aligner) addLines(lines []byte) error {
	a.addTitle()
	for line := range bytes.Lines(lines) {
		switch {
		case a.settled:
			a.printLine(line)
		case a.admit(len(line), a.split(line)):
			a.sample = append(a.sample, line...)
		default:
			a.printLine(line)
		}
	}
	return a.flush()
}

// addCells takes a row of any length, whose cells are not escaped yet.
func (a *aligner) addCells(cells [][]byte) error {
	a.addTitle()
	a.add(cells)
	return a.flush()
}

func (a *aligner) addTitle() {
	if a.title != nil && !a.begun {
		a.begun = true
		a.add(a.title)
		for i := range a.columns { // a name says nothing of the values
			a.columns[i].numbers, a.columns[i].text = false, false
		}
	}
}

func (a *aligner) add(cells [][]byte) {
	size := len(cells)
	for _, cell := range cells {
		for piece := range a.escapedPieces(cell) {
			size += len(piece)
		}
	}
	if !a.settled && a.admit(size, cells) {
		a.sample = appendLine(a.sample, cells, false)
	} else {
		a.print(cells)
	}
}

// admit measures a row whose line has so many bytes, and reports whether the sample has room for it.
// If it has not, the widths are settled.
func (a *aligner) admit(size int, cells [][]byte) bool {
	fits := len(a.sample)+size <= cap(a.sample)
	if fits || size > cap(a.sample)/2 { // such a long row may be the only kind that there is
		a.measure(cells)
	}
	if !fits {
		a.settle()
	}
	return fits
}

// split returns the cells of a line, until the next call.
func (a *aligner) split(line []byte) [][]byte {
	a.cells = a.cells[:0]
	for cell := range bytes.SplitSeq(line[:len(line)-1], []byte{'\t'}) {
		a.cells = append(a.cells, cell)
	}
	return a.cells
}

// escapedPieces yields a cell, escaped, in pieces. To escape a cell again does not change it.
func (a *aligner) escapedPieces(cell []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(cell) > 0 {
			piece := escape.Cut(cell, surelyTooWide)
			a.escaped = escape.Append(a.escaped[:0], piece)
			cell = cell[len(piece):]
			if !yield(a.escaped) {
				return
			}
		}
	}
}

func (a *aligner) close() error {
	a.addTitle()
	a.settle()
	a.begun, a.settled, a.sample, a.columns = false, false, a.sample[:0], a.columns[:0]
	a.layout.Store(nil)
	return a.to.Flush()
}

func (a *aligner) settle() {
	if !a.settled {
		a.settled = true
		for line := range bytes.Lines(a.sample) {
			a.printLine(line)
		}
	}
}

// column returns the i-th column, wide enough for the cell, and the cell's own width.
func (a *aligner) column(i int, cell []byte) (*column, int) {
	if i = min(i, mostColumns); i == len(a.columns) {
		a.columns = append(a.columns, column{})
	}
	c, width := &a.columns[i], a.width(cell)
	if int(c.width) < width && width <= widestPad {
		c.width, a.widened = int32(width), true
	}
	return c, width
}

func (a *aligner) width(cell []byte) int {
	if len(cell) >= surelyTooWide || escape.Plain(cell) == len(cell) {
		return len(cell)
	}
	if a.escaped = escape.Append(a.escaped[:0], cell); len(a.escaped) >= surelyTooWide {
		return len(a.escaped)
	}
	return a.widths.StringWidth(string(a.escaped))
}

func (a *aligner) measure(cells [][]byte) {
	for i, cell := range cells {
		if c, _ := a.column(i, cell); len(cell) > 0 {
			number := looksNumeric(cell)
			c.numbers, c.text = c.numbers || number, c.text || !number
		}
	}
}

func looksNumeric(cell []byte) bool {
	digits := bytes.TrimLeft(cell, "+-")
	return len(digits) > 0 && len(bytes.TrimLeft(digits, "0123456789.,")) == 0
}

func (a *aligner) printLine(line []byte) {
	if !a.printShort(line) {
		a.print(a.split(line))
	}
}

// print writes a row. Padding is put off until text follows it, so that no line ends in spaces.
func (a *aligner) print(cells [][]byte) {
	owed := 0
	for i, cell := range cells {
		c, width := a.column(i, cell)
		before, after := 0, max(int(c.width)-width, 0)
		if c.isRight() {
			before, after = after, before
		}
		owed += before
		for piece := range a.escapedPieces(cell) {
			for ; owed > 0; owed-- {
				_ = a.to.WriteByte(' ')
			}
			_, _ = a.to.Write(piece)
		}
		owed += after + columnGap
	}
	_ = a.to.WriteByte('\n')
}

// printShort is print for a line of ASCII that widens no column and fits the writer's buffer, as nearly all do.
func (a *aligner) printShort(line []byte) bool {
	out := a.to.AvailableBuffer()
	out = out[:cap(out)]
	end, at := 0, 0 // of the text so far, and of the next column
	for i := 0; len(line) > 0; i++ {
		n := escape.Plain(line)
		if i == len(a.columns) || line[n] >= utf8.RuneSelf || n > int(a.columns[i].width) || at+len(blanks) > len(out) {
			return false
		}
		c := &a.columns[i]
		*(*[len(blanks)]byte)(out[at:]) = blanks
		if n > 0 {
			end = at + n
			if c.isRight() {
				end = at + int(c.width)
			}
			copy(out[end-n:], line[:n])
		}
		at, line = at+int(c.width)+columnGap, line[n+1:]
	}
	out[end] = '\n'
	_, _ = a.to.Write(out[:end+1])
	return true
}

var blanks = [widestPad + columnGap]byte(bytes.Repeat([]byte{' '}, widestPad+columnGap))
