package text

import "bytes"

// Most rows of a rare dialect have nothing but plain fields. Their marks follow the first byte of each separator, and
// only the other rows are split a field at a time.

// oddBytes are those that the marks do not allow for: the escape, and perhaps the quote. Each has its next offset in
// the data, or how far it is known to be absent.
type oddBytes struct {
	next  [2]int
	first int
}

// marksQuotes reports whether markFields can follow the dialect's quotes, up to an escape.
func (d *Dialect) marksQuotes() bool { return d.Quoted && !d.Blanks && d.SepTail == "" }

// findOdd brings the offsets of the odd bytes up to the next row.
func (s *Scanner) findOdd() {
	d, r, window := &s.dialect, &s.odd, s.window()
	odd := [len(r.next)]byte{d.Escape}
	if d.Quoted && !d.marksQuotes() {
		odd[1] = '"'
	}
	r.first = len(s.data)
	for i, c := range odd {
		if c == 0 {
			continue
		}
		if from := max(r.next[i]-s.at, 0); from < len(window) {
			n := bytes.IndexByte(window[from:], c)
			if n < 0 {
				n = len(window) - from
			}
			r.next[i] = s.at + from + n
		}
		r.first = min(r.first, r.next[i])
	}
}

// markRare marks the ends of the fields from the next row on.
func (s *Scanner) markRare() {
	d, st, text := &s.dialect, &s.delimited, s.window()
	s.findOdd()
	st.base, st.next = s.at, 1
	if d.Blanks {
		st.end = 1 + markBlanks(text, s.marks[1:], s.markLimit())
		return
	}
	if d.marksQuotes() { // what follows an escape would be marked in vain
		text = text[:min(len(text), s.odd.first-s.at+step+1)]
	}
	st.marking = marking{limit: s.markLimit(), sep: d.Sep, quoted: d.marksQuotes(), padded: d.Padded && d.marksQuotes()}
	markFields(text, s.marks[1:], &st.marking)
	st.end = 1 + st.marking.marks
	if d.SepTail != "" {
		st.end = len(d.keepSeparators(s.marks[:st.end], text))
	}
}

// markBlanksPortable stores the position after each CR, each LF and each blank that follows a field, until there are
// limit marks, and returns their number.
func markBlanksPortable(data []byte, marks []uint16, limit int) (n int) {
	afterEdge := uint64(1)
	for at := 0; at+step <= len(data) && n < limit; at += step {
		block := (*[step]byte)(data[at:])
		blanks, ends := maskOf(block, ' ')|maskOf(block, '\t'), maskOf(block, '\n')|maskOf(block, '\r')
		n = flatten(marks, n, at, ends|blanks&^((blanks|ends)<<1|afterEdge))
		afterEdge = (blanks | ends) >> 63
	}
	return n
}

// keepSeparators drops the marks that start no separator of several bytes, or lie within one.
func (d *Dialect) keepSeparators(marks []uint16, text []byte) []uint16 {
	n, sepEnd, sep, tail := 1, 0, d.Sep, d.SepTail
	for _, mark := range marks[1:] {
		after := int(mark)
		if after <= sepEnd {
			continue
		}
		if text[after-1] == sep { // a mark has a byte after it
			if text[after] != tail[0] || len(tail) > 1 && !d.sepAt(text, after-1) {
				continue
			}
			sepEnd = after + len(tail)
		}
		marks[n] = mark
		n++
	}
	return marks[:n]
}

// rowMarks returns those of the next row, of which the last follows its line end, or none if it is not marked whole.
func (s *Scanner) rowMarks() []uint16 {
	st := &s.delimited
	text, marks, first := s.data[st.base:], s.marks[:st.end], st.next
	for first < len(marks) && st.base+int(marks[first]) <= s.at { // of a row that was split without them
		first++
	}
	for last := first; last < len(marks); last++ {
		if isLineEnd(text[marks[last]-1]) {
			st.next = last + 1
			return marks[first:st.next]
		}
	}
	st.next = st.end
	return nil
}

// splitMarked is splitRare for the next row, if its marks show all its fields.
func (s *Scanner) splitMarked(i int) (fields, end int, ok bool) {
	d, st := &s.dialect, &s.delimited
	marks := s.rowMarks()
	if marks == nil {
		s.markRare()
		if marks = s.rowMarks(); marks == nil {
			return 0, 0, false
		}
	}
	text, start := s.data[st.base:], s.at-st.base
	fields, end = len(marks), int(marks[len(marks)-1])-1
	if s.odd.first < s.at {
		s.findOdd()
	}
	if s.odd.first <= st.base+end {
		if d.marksQuotes() {
			st.next = st.end
		}
		return 0, 0, false
	}
	if end > start && text[end-1] == '\r' {
		end--
	}
	if d.Blanks && (end == start || text[end-1] == ' ' || text[end-1] == '\t') {
		return 0, 0, false
	}
	for slot, column := range st.columns {
		from, to := start, end
		switch {
		case column >= fields:
			from = end
		case column > 0:
			from, _ = d.nextField(text, int(marks[column-1])-1)
		case d.Blanks:
			from = skipSpace(text, start)
		}
		if column < fields-1 {
			to = int(marks[column]) - 1
		}
		s.cols[slot][i] = text[from:to]
	}
	return fields, end - start, true
}
