package text

import (
	"fmt"
)

// delimitedState is what a Scanner knows of the stretch of delimited text that it marked last.
type delimitedState struct {
	columns   []int   // the wanted ones, ascending
	oddStarts byteSet // the first bytes of a row that may be blank or a header
	marking   marking
	base      int // the stretch's offset in the data
	// The marks from next to end are still to be taken row by row, since the stretch is uneven.
	next, end int
}

// markLimit is how many marks make a batch. With many columns that is fewer rows, but two if BatchBytes holds them.
func (s *Scanner) markLimit() int {
	const most = 8192 // half of a small first-level cache
	width := s.options.Width
	return min(s.maxRows*width, max(most, 2*width), BatchBytes)
}

// scanDelimited makes a batch, which is empty if it met only blank rows.
func (s *Scanner) scanDelimited() (int, error) {
	st := &s.delimited
	if st.next == st.end {
		d := &s.dialect
		st.marking = marking{limit: s.markLimit(), sep: d.Sep, quoted: d.Quoted, padded: d.Padded}
		markFields(s.window(), s.marks[1:], &st.marking)
		st.base = s.at
		if st.marking.rows == 0 {
			return s.takePlainRow()
		}
		if s.sliceEvenRows() {
			return s.takeEvenRows(), nil
		}
		st.next, st.end = 0, st.marking.marks
	}
	return s.takeUnevenRows()
}

// sliceEvenRows reports whether all the marked rows have the right number of fields, and none needs screening.
// If every width-th mark is a line end, as many times as there are line ends, then no other mark is one.
func (s *Scanner) sliceEvenRows() bool {
	text, width, n := s.data[s.at:], s.options.Width, s.delimited.marking.rows
	if n*width > s.delimited.marking.marks || int(s.marks[n*width])+wordSlack > cap(text) || s.mayHaveQuotedField() {
		return false
	}
	even, anyOdd := sliceRows(s.rows[:n], text, s.marks, width, s.dialect.Sep, &s.delimited.oddStarts)
	if !anyOdd {
		return even
	}
	headers := &noPrefixes
	if s.options.Header != nil {
		headers = &s.options.Header.starts
	}
	for i := 0; i < n; i++ {
		i += findOddRow(n-i, text, s.marks[i*width:], width, s.dialect.Sep, headers)
		if i < n && (s.skips(s.rows[i]) || s.matchHeader(s.rows[i]) != noHeader) {
			return false
		}
	}
	return true
}

func (s *Scanner) takeEvenRows() int {
	st := &s.delimited
	width, n := s.options.Width, min(st.marking.rows, s.maxRows)
	for slot, column := range st.columns {
		if column < width {
			s.sliceColumn(s.cols[slot][:n], column, s.marks[column:], width)
		} else {
			clear(s.cols[slot][:n])
		}
	}
	s.at += int(s.marks[n*width])
	return n
}

// sliceColumn sets values to those of the fields that lie between each stride-th mark and the next.
func (s *Scanner) sliceColumn(values [][]byte, column int, marks []uint16, stride int) {
	st := &s.delimited
	text, padded := s.data[st.base:], s.dialect.Padded && column > 0
	mayHaveCR := st.marking.hasCR && (column == s.options.Width-1 || s.options.Ragged)
	if !padded && !mayHaveCR {
		done := slicePlainFields(values, text, marks, stride)
		if done == len(values) {
			return
		}
		values, marks = values[done:], marks[done*stride:]
	}
	if !sliceFields(values, text, marks, stride, padded, s.dialect.Quoted) || !st.marking.hasEscapes {
		return
	}
	_ = s.reserve(1) // the small scratch, which holds all the values of a stretch
	for i, v := range values {
		if from := cap(text) - cap(v); v != nil && from > 0 && text[from-1] == '"' {
			values[i], s.scratch = undouble(v, s.scratch)
		}
	}
}

// takeUnevenRows follows the marks one by one, up to the first bad row.
func (s *Scanner) takeUnevenRows() (n int, err error) {
	st := &s.delimited
	text, marks, sep := s.data[st.base:], s.marks[:st.end+1], s.dialect.Sep
	var kept [BatchRows]struct{ first, fields uint16 }
	for n < s.maxRows {
		first, last := st.next, st.next+1
		for last < len(marks) && text[marks[last]-1] == sep {
			last++
		}
		if last == len(marks) {
			st.next = st.end
			break
		}
		row, fields := text[marks[first]:marks[last]], last-first
		drop, bad := s.screen(row, fields)
		if bad != nil && n > 0 {
			break
		}
		if bad != nil {
			st.next = last
			return 0, s.reject(bad, len(row))
		}
		if !drop {
			s.rows[n], kept[n].first, kept[n].fields = row, uint16(first), uint16(fields)
			n++
		}
		st.next, s.at = last, s.at+len(row)
	}
	if n == 0 {
		return 0, nil
	}
	// Each column's marks are put side by side. For a missing field, the row's last byte ends an empty one.
	var pairs [2 * BatchRows]uint16
	for slot, column := range st.columns {
		for i, row := range kept[:n] {
			if at := int(row.first) + column; column < int(row.fields) {
				pairs[2*i], pairs[2*i+1] = marks[at], marks[at+1]
			} else {
				end := marks[row.first+row.fields]
				pairs[2*i], pairs[2*i+1] = end-1, end
			}
		}
		s.sliceColumn(s.cols[slot][:n], column, pairs[:], 2)
	}
	return n, nil
}

// takePlainRow parses one row without marks.
func (s *Scanner) takePlainRow() (int, error) {
	text, columns := s.data[s.at:], s.delimited.columns
	found, escaped := 0, 0
	fields, end, bad := s.dialect.split(text, func(column int, raw []byte) {
		if found < len(columns) && columns[found] == column {
			s.cols[found][0] = raw
			found++
			if s.dialect.escaped(raw) {
				escaped += len(raw)
			}
		}
	})
	length := afterLineEnd(text, end)
	drop := false
	if bad == nil {
		drop, bad = s.screen(text[:length], fields)
	}
	if bad != nil {
		return 0, s.reject(bad, length)
	}
	if drop {
		s.at += length
		return 0, nil
	}
	if err := s.takeRow(0, length, escaped); err != nil {
		return 0, err
	}
	for slot, values := range s.cols {
		if slot < found {
			values[0], s.scratch = s.dialect.value(values[0], s.scratch)
		} else {
			values[0] = nil
		}
	}
	return 1, nil
}

func (s *Scanner) wrongWidth(fields int) *RowError {
	noun := "fields"
	if fields == 1 {
		noun = "field"
	}
	return &RowError{
		Kind:   WrongWidth,
		Column: min(fields, s.options.Width) + 1,
		Fatal:  s.options.Ragged, // it may be a comment, and the user wants rows of any width
		cause:  fmt.Sprintf("the row has %d %s, not %d", fields, noun, s.options.Width),
	}
}
