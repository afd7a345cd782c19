package text

import (
	"bytes"
	"cmp"
	"slices"
)

// Screening finds the lines of delimited text that are no rows, or that would be misread: blank lines, comments,
// repeated headers, and quoted fields where quoting is off. The vector path only notices that a stretch may have one.

// A QuoteGuard says in which columns of unquoted text a Scanner refuses a field that looks quoted.
type QuoteGuard uint8

// The choices.
const (
	GuardNoColumn QuoteGuard = iota
	GuardWantedColumns
	GuardAllColumns
)

// IsComment reports whether the row at the front of text is a comment line.
func (d Dialect) IsComment(text []byte) bool {
	return d.Comment != "" && len(text) >= len(d.Comment) && string(text[:len(d.Comment)]) == d.Comment
}

// findComment returns the start of the first line after text[from] that starts like a comment, or len(text).
// It is none if it lies in a quoted field.
func (d Dialect) findComment(text []byte, from int) int {
	x, y := d.lineEnds()
	prefix := []byte(d.Comment)
	for at := from + 1; at < len(text); at++ {
		i := bytes.Index(text[at:], prefix)
		if i < 0 {
			break
		}
		if at += i; text[at-1] == x || text[at-1] == y {
			return at
		}
	}
	return len(text)
}

// passComments steps over the comments at the scanner's position, and ends the stretch before the next.
func (s *Scanner) passComments() {
	for s.dialect.IsComment(s.data[s.at:]) {
		s.at += s.dialect.FirstRow(s.data[s.at:], true)
		s.dropped.Comments++
	}
	s.stretchEnd = s.dialect.findComment(s.data, s.at)
}

// screen decides about a row with so many fields. It counts one that is to be dropped.
func (s *Scanner) screen(row []byte, fields int) (drop bool, _ *RowError) {
	o := &s.options
	if (row[0] <= ' ' || row[0] == s.dialect.Sep) && s.skips(row) {
		s.dropped.Blank++
		return true, nil
	}
	switch match := s.matchHeader(row); {
	case match == reorderedHeader:
		return false, &RowError{Kind: ReorderedHeader, Fatal: true, cause: "the row is a header, with the columns in another order"}
	case match == sameHeader && o.Repeats == SkipRepeats && s.followsMargin():
		return false, &RowError{Kind: HeaderAfterMargin, Fatal: true, cause: "the repeated header follows a line that looks like a total or a title"}
	case match == sameHeader && o.Repeats == SkipRepeats:
		s.dropped.Headers++
		return true, nil
	case match == sameHeader:
		return false, &RowError{Kind: RepeatedHeader, Fatal: true, cause: "the row repeats the header"}
	}
	if column := s.quotedColumn(row, fields); column > 0 {
		return false, &RowError{Kind: QuotedField, Column: column, Fatal: true, cause: "the field is in quotes, which may or may not be part of its value"}
	}
	if fields != o.Width && (!o.Ragged || o.HashGuard && row[0] == '#') {
		return false, s.wrongWidth(fields)
	}
	return false, nil
}

func (s *Scanner) followsMargin() bool {
	if s.options.IsMargin == nil {
		return false
	}
	if start, line := s.dialect.LastContent(s.data[:s.at]); line != nil {
		return s.options.IsMargin(line) && s.dialect.StartsRow(s.data, start)
	}
	return s.afterMargin
}

// IsFiller reports whether a line is blank or a comment.
func (d Dialect) IsFiller(line []byte) bool {
	return d.Blank(line) || string(line) == d.End() || d.IsComment(line)
}

// LastContent returns the last physical line of buf that is no filler, and where it starts. It is nil if there is none.
func (d Dialect) LastContent(buf []byte) (start int, line []byte) {
	for start = len(buf); start > 0; {
		line = d.LastLine(buf[:start])
		start -= len(line)
		if !d.IsFiller(line) {
			return start, line
		}
	}
	return 0, nil
}

// StartsRow reports whether a line of some whole rows lies outside quotes. It may have to read all that is before it.
func (d Dialect) StartsRow(rows []byte, line int) bool {
	n, _ := d.Cut(rows[:line+1], false)
	return n == line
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

func (s *Scanner) matchHeader(row []byte) headerMatch {
	if s.options.Header == nil {
		return noHeader
	}
	return s.options.Header.match(s.dialect, row)
}

// quotedColumn returns the number of the first guarded field of a row that looks quoted, or 0. In a row of the wrong
// width, that is any field which opens or closes a quote: it may hold the separator or a line break.
func (s *Scanner) quotedColumn(row []byte, fields int) (found int) {
	guard := s.options.QuoteGuard
	if guard == GuardNoColumn || bytes.IndexByte(row, '"') < 0 {
		return 0
	}
	_, _, _ = s.dialect.split(row, func(column int, raw []byte) {
		if found > 0 || len(raw) == 0 || raw[0] != '"' && raw[len(raw)-1] != '"' {
			return
		}
		_, wanted := slices.BinarySearch(s.delimited.columns, column)
		unpaired := bytes.Count(raw, []byte{'"'})%2 == 1
		if unpaired && fields != s.options.Width || (wanted || guard == GuardAllColumns) && (isQuoted(raw, 0) || isQuoted(raw, cmp.Or(s.dialect.Escape, '\\'))) {
			found = column + 1
		}
	})
	return found
}

// isQuoted reports whether a field is one quoted value, as RFC 4180 has it or with an escape that is not 0.
func isQuoted(raw []byte, escape byte) bool {
	_, fault := (&Dialect{Quoted: true, Escape: escape}).field(raw, 0)
	return len(raw) >= 2 && raw[0] == '"' && raw[len(raw)-1] == '"' && fault == wellQuoted
}

// mayHaveQuotedField reports whether a field of the marked stretch starts with a quote that is guarded against.
func (s *Scanner) mayHaveQuotedField() bool {
	marks, text := s.marks[:s.delimited.marking.marks+1], s.data[s.at:]
	if s.options.QuoteGuard == GuardNoColumn || bytes.IndexByte(text[:marks[len(marks)-1]], '"') < 0 {
		return false
	}
	return slices.ContainsFunc(marks[:len(marks)-1], func(mark uint16) bool { return text[mark] == '"' })
}
