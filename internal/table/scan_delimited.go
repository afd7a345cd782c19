package table

import (
	"bytes"
	"fmt"
)

// delimitedState is what a Scanner knows of the stretch of delimited text that it marked last.
type delimitedState struct {
	columns []int // the wanted ones, ascending
	marking marking
	base    int // the stretch's offset in the data
	// The marks from next to end are still to be taken row by row, since the stretch is uneven.
	next, end int
}

// markLimit is how many marks make a batch, but for at least two rows where BatchBytes can hold them.
func (s *Scanner) markLimit() int {
	const most = 8192 // half of a small first-level cache
	width := s.options.Width
	return min(max(min(s.maxRows*width, most), 2*width), BatchBytes)
}

// scanDelimited makes a batch, which is empty if it met only blank rows.
func (s *Scanner) scanDelimited() (int, error) {
	st := &s.delimited
	if st.next == st.end {
		d := s.dialect
		st.marking = marking{limit: s.markLimit(), sep: d.Sep, quoted: d.Quoted, padded: d.Padded}
		markFields(s.window(), s.marks[1:], &st.marking)
		st.base = s.at
		if st.marking.rows == 0 {
			return s.takePlainRow()
		}
		if s.even() {
			return s.takeEvenRows(), nil
		}
		st.next, st.end = 0, st.marking.marks
	}
	return s.takeUnevenRows()
}

// even reports whether all the marked rows have the right number of fields, and none is to be skipped. If every
// width-th mark is a line end, as many times as there are line ends, then no other mark is one.
func (s *Scanner) even() bool {
	text, width, rows := s.data[s.at:], s.options.Width, s.delimited.marking.rows
	if rows*width > s.delimited.marking.marks {
		return false
	}
	for i := 0; i < rows; i++ {
		if i += evenRows(text, s.marks[i*width:], rows-i, width, s.dialect.Sep); i < rows {
			row := text[s.marks[i*width]:s.marks[(i+1)*width]]
			if !isLineEnd(row[len(row)-1]) || s.skips(row) {
				return false
			}
		}
	}
	return true
}

// skips reports whether a row is skipped as blank.
func (s *Scanner) skips(row []byte) bool {
	switch o := &s.options; {
	case o.Raw || !s.dialect.Blank(row):
		return false
	case o.Width == 1 && isLineEnd(row[0]):
		return false // a null
	case o.KeepEmpty:
		return o.Width > 1 && bytes.IndexByte(row, s.dialect.Sep) < 0
	}
	return true
}

func (s *Scanner) takeEvenRows() int {
	st := &s.delimited
	text, width, n := s.data[s.at:], s.options.Width, min(st.marking.rows, s.maxRows)
	sliceRows(s.rows[:n], text, s.marks, width, 0)
	for slot, column := range st.columns {
		fields := s.cols[slot][:n]
		if column >= width {
			clear(fields)
			continue
		}
		quotes := sliceFields(fields, text, s.marks[column:], width) && s.dialect.Quoted
		last := column == width-1 && st.marking.hasCR
		if padded := s.dialect.Padded && column > 0; quotes || last || padded {
			s.unwrap(fields, padded)
		}
	}
	s.at += int(s.marks[n*width])
	return n
}

// unwrap turns the text between marks into values: without padding, the CR of a CRLF, or quotes.
func (s *Scanner) unwrap(fields [][]byte, padded bool) {
	quoted, escapes := s.dialect.Quoted, s.delimited.marking.hasEscapes
	if escapes && s.small == nil {
		_ = s.reserve(1) // the small scratch cannot fail
	}
	for i, f := range fields {
		if padded && len(f) > 0 && f[0] == ' ' {
			f = f[1:]
		}
		f = trimLast(f, '\r')
		if len(f) > 1 && f[0] == '"' && quoted {
			if escapes {
				f, s.scratch = s.dialect.value(f, s.scratch)
			} else {
				f = f[1 : len(f)-1]
			}
		}
		if len(f) == 0 {
			f = nil
		}
		fields[i] = f
	}
}

// takeUnevenRows follows the marks one by one, up to the first bad row.
func (s *Scanner) takeUnevenRows() (n int, err error) {
	st := &s.delimited
	text, marks, sep := s.data[st.base:], s.marks[:st.end+1], s.dialect.Sep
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
		if s.skips(row) {
			s.skipped++
		} else if fields == s.options.Width || s.options.Ragged {
			s.rows[n] = row
			for slot, column := range st.columns {
				s.cols[slot][n] = nil
				if column < fields {
					s.cols[slot][n] = text[marks[first+column] : marks[first+column+1]-1]
				}
			}
			n++
		} else {
			if n == 0 {
				st.next, err = last, s.reject(s.wrongWidth(fields), len(row))
			}
			break
		}
		st.next, s.at = last, s.at+len(row)
	}
	for slot, column := range st.columns {
		s.unwrap(s.cols[slot][:n], s.dialect.Padded && column > 0)
	}
	return n, err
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
	switch {
	case bad != nil:
		return 0, s.reject(bad, length)
	case s.skips(text[:length]):
		s.at += length
		s.skipped++
		return 0, nil
	case fields != s.options.Width && !s.options.Ragged:
		return 0, s.reject(s.wrongWidth(fields), length)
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
		Column: min(fields, s.options.Width) + 1,
		cause:  fmt.Sprintf("the row has %d %s, not %d; --ragged accepts such rows", fields, noun, s.options.Width),
	}
}
