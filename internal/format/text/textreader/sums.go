package textreader

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
)

// A row of totals with no label in front shows only in its numbers. To add up every column would slow every job, so
// that is done for inputs of a spreadsheet's size.
const (
	mostSummedFile   = 16 << 20 // bytes; a file is read again, and only if its last row raises the doubt
	mostSummedStream = 64 << 10 // bytes; a stream has to be added up as it passes
	longestSummedRow = 16 << 10
	mostSummedCells  = 1000 // of a row
)

// A sumsWatch finds a last row that holds the sums of the rows above it.
type sumsWatch struct {
	file  format.File // nil for a stream
	start int64       // the offset of the first row

	above columnSums // of a stream, but for its last row
	last  []byte     // that row so far
	at    int64      // its offset
	line  int64
}

// note follows the next rows, which end at an offset and a line.
func (w *sumsWatch) note(d text.Dialect, rows []byte, end, endLine int64) {
	start, line := d.LastContent(rows)
	if line == nil {
		return
	}
	if w.file == nil && end-w.start-int64(len(rows)-start) <= mostSummedStream {
		w.above.add(d, w.last)
		w.above.add(d, rows[:start])
	}
	w.last, w.at = w.last[:0], end-int64(len(rows)-start)
	w.line = endLine - int64(d.CountLines(rows[start:])) + 1
	if len(line) <= longestSummedRow && w.at-w.start <= w.reach() {
		w.last = append(w.last, line...)
	}
}

// atEnd reports whether the last row so far may be the last of a file.
func (w *sumsWatch) atEnd() bool { return w.file != nil && w.file.Size()-w.at <= longestSummedRow }

func (w *sumsWatch) reach() int64 {
	if w.file == nil {
		return mostSummedStream
	}
	return mostSummedFile
}

// doubt returns the values of the last row if it starts with a gap, or has a label for totals anywhere.
func (w *sumsWatch) doubt(d text.Dialect) (values []string, labelled bool) {
	if len(w.last) == 0 || bytes.Count(w.last, []byte{d.Sep}) >= mostSummedCells {
		return nil, false
	}
	values, _ = d.Values(w.last) // a malformed row has none
	for _, value := range values {
		if isTotalLabel(value, false) || strings.EqualFold(value, "all") {
			labelled = true
		} else if !isPlaceholder(value) && !isAmount(value) {
			return nil, false
		}
	}
	if len(values) < 2 || !labelled && !isPlaceholder(values[0]) {
		return nil, false
	}
	return values, labelled
}

// endsInSums reports whether the last row is in doubt, and has sums that chance would not give.
func (w *sumsWatch) endsInSums(d text.Dialect) bool {
	values, labelled := w.doubt(d)
	if values == nil {
		return false
	}
	if w.file != nil {
		w.addFile(d)
	}
	digits := 0
	for column, value := range values[:min(len(values), len(w.above.sums))] {
		if w.above.sums[column].equals([]byte(value)) {
			digits += len(strings.Trim(strings.Map(keepDigit, value), "0"))
		}
	}
	const beyondChance = 3 // significant digits: 1, 2 and 3 may well be data, and so may 100, 200 and 300
	return digits >= beyondChance || labelled && digits > 0
}

func keepDigit(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

// addFile adds up the rows before the last. It gives up at a long one, and leaves errors to the reading of the rows.
func (w *sumsWatch) addFile(d text.Dialect) {
	w.above = columnSums{}
	buf := make([]byte, longestSummedRow)
	for at := w.start; at < w.at; {
		n, _ := w.file.ReadAt(buf[:min(int64(len(buf)), w.at-at)], at)
		if n, _ = d.Cut(buf[:n], at+int64(n) == w.at); n == 0 {
			w.above = columnSums{}
			return
		}
		w.above.add(d, buf[:n])
		at += int64(n)
	}
}

// columnSums adds up each column of some rows.
type columnSums struct {
	sums   []columnSum
	fields [][]byte
}

func (c *columnSums) add(d text.Dialect, rows []byte) {
	for len(rows) > 0 {
		line := rows[:max(1, d.FirstRow(rows, true))]
		rows = rows[len(line):]
		if len(line) > longestSummedRow || d.IsFiller(line) || bytes.Count(line, []byte{d.Sep}) >= mostSummedCells {
			continue
		}
		c.fields = d.RawFields(c.fields[:0], line)
		for column, field := range c.fields {
			if column == len(c.sums) {
				c.sums = append(c.sums, columnSum{})
			}
			c.sums[column].add(field)
		}
	}
}

// The decimal mark is not settled when rows are cut, so a column is added up under both.
var marks = [...]byte{'.', ','}

type columnSum struct {
	totals [len(marks)]float64
	terms  int // that are not zero
}

func (s *columnSum) add(field []byte) {
	if !bytes.ContainsAny(field, "123456789") {
		return
	}
	s.terms++
	for i, mark := range marks {
		s.totals[i] += roughValue(field, mark)
	}
}

func (s *columnSum) equals(field []byte) bool {
	const rounding = 1e-11 // relative, over many rows
	for i, mark := range marks {
		if value := roughValue(field, mark); s.terms > 1 && math.Abs(value-s.totals[i]) < rounding*math.Abs(value) {
			return true
		}
	}
	return false
}

// roughValue reads an amount, whatever its quotes, currency sign and thousands separators. Anything else is NaN.
func roughValue(field []byte, mark byte) float64 {
	var buf [32]byte
	plain := buf[:0]
	for _, c := range field {
		switch {
		case len(plain) == len(buf), c|0x20 >= 'a' && c|0x20 <= 'z', c == '-' && len(plain) > 0:
			return math.NaN()
		case c == mark:
			plain = append(plain, '.')
		case c == '-', c >= '0' && c <= '9':
			plain = append(plain, c)
		}
	}
	value, err := strconv.ParseFloat(string(plain), 64)
	if err != nil {
		return math.NaN()
	}
	return value
}
