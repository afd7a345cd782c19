package text

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"

	"github.com/xsort/xsort/internal/format/typed"
)

// The plain parser of delimited text, a field at a time. It defines the grammar that the bit masks of
// marks.go follow, and serves what they do not: long rows, bad quoting, and the last bytes of a buffer.

// A FaultKind says what is wrong with a row, for a caller that knows the remedies.
type FaultKind uint8

// The kinds of fault.
const (
	Malformed FaultKind = iota
	WrongWidth
	RepeatedHeader
	ReorderedHeader
	HeaderAfterMargin
	QuotedField // in text without quoting
	LoneSurrogate
)

// A RowError is a row that breaks the rules of its format.
type RowError struct {
	Row    []byte // as it was read; borrowed like a batch
	Offset int    // of the row in the scanner's data
	Column int    // the field at fault, from 1, or 0 if it is the row as a whole
	Kind   FaultKind
	// Fatal says that the row casts doubt on others, so that it must not be set aside as one bad row.
	Fatal bool
	cause string
}

// Error gives the cause, but not the place.
func (e *RowError) Error() string { return e.cause }

type quoteFault uint8

const (
	wellQuoted quoteFault = iota
	textAfterQuote
	runawayQuote // text after the closing quote of a field that spans lines
	unclosedQuote
	danglingEscape // of the last line end
)

func (f quoteFault) inColumn(column int) *RowError {
	const advice = `write a quote inside a quoted field as ""`
	cause := "text follows the closing quote of field %d; " + advice
	switch f {
	case runawayQuote:
		cause = "the quote that opens field %d is unclosed, and runs into a quote on a later line; close it, or " + advice
	case unclosedQuote:
		cause = "the quote that opens field %d is unclosed; close it, or " + advice
	case danglingEscape:
		cause = "field %d ends the input with an escape; get a whole copy, or write the escape twice"
	}
	return &RowError{Column: column, Fatal: f != textAfterQuote, cause: fmt.Sprintf(cause, column)}
}

// graver returns the error for the fault, unless an earlier one of the row is as grave.
func (f quoteFault) graver(earlier *RowError, column int) *RowError {
	if earlier == nil || !earlier.Fatal && f != textAfterQuote {
		return f.inColumn(column)
	}
	return earlier
}

// field returns the index of the separator or line end after the field that starts at b[at], or len(b).
func (d *Dialect) field(b []byte, at int) (end int, fault quoteFault) {
	if d.Rare() {
		return d.rareField(b, at)
	}
	if !d.Quoted || at == len(b) || b[at] != '"' {
		return fieldEnd(b, at, d.Sep), wellQuoted
	}
	closed := at
	for closed < len(b) && b[closed] == '"' {
		if closed = nextQuote(b, closed+1) + 1; closed > len(b) {
			return len(b), unclosedQuote
		}
	}
	switch end = fieldEnd(b, closed, d.Sep); {
	case end == closed:
		return end, wellQuoted
	case fieldEnd(b[:closed], at, '\n') < closed:
		return end, runawayQuote
	}
	return end, textAfterQuote
}

// split calls visit with each raw field of the first row of b. It returns the number of fields, the index of
// the row's line end or len(b), and the gravest fault in its quoting.
func (d Dialect) split(b []byte, visit func(column int, raw []byte)) (fields, end int, err *RowError) {
	at := d.firstField(b)
	for more := true; more; at, more = d.nextField(b, end) {
		var fault quoteFault
		end, fault = d.field(b, at)
		visit(fields, b[at:end])
		fields++
		if fault != wellQuoted {
			err = fault.graver(err, fields)
		}
	}
	return fields, at, err
}

// RawFields appends to dst the fields of a good row of delimited text as they are written: with their quotes,
// but without padding.
func (d Dialect) RawFields(dst [][]byte, row []byte) [][]byte {
	if d.Format == Typed {
		return typed.Fields(dst, row)
	}
	if d.Rare() {
		_, _, _ = d.split(row, func(_ int, raw []byte) { dst = append(dst, raw) })
		return dst
	}
	if fields, ok := d.markedFields(dst, row); ok {
		return fields
	}
	for row = trimLast(trimLast(row, '\n'), '\r'); ; {
		var end int
		if len(row) > 0 && row[0] == '"' {
			end, _ = d.field(row, 0)
		} else if end = bytes.IndexByte(row, d.Sep); end < 0 {
			end = len(row)
		}
		dst = append(dst, row[:end])
		if end == len(row) {
			return dst
		}
		if row = row[end+1:]; d.Padded && len(row) > 0 && row[0] == ' ' {
			row = row[1:]
		}
	}
}

// markedFields is RawFields by marks, for a row that has its line end and the capacity for a last step.
func (d Dialect) markedFields(dst [][]byte, row []byte) (_ [][]byte, ok bool) {
	const most = 256 // fields, whose marks fit on the stack
	size := (len(row)+step-1)&^(step-1) + 1
	if d.Padded || size > min(cap(row), BatchBytes) {
		return nil, false
	}
	var marks [1 + most + markSlack]uint16
	m := marking{limit: most, sep: d.Sep, quoted: d.Quoted}
	markFields(row[:size], marks[1:], &m)
	n := 0
	for _, mark := range marks[1:][:m.marks] { // the last few lie in the rows that follow
		n += int(uint(int(mark)-len(row)-1) >> (bits.UintSize - 1))
	}
	if n == 0 || int(marks[n]) != len(row) || row[len(row)-1] != '\n' {
		return nil, false
	}
	at := len(dst)
	dst = slices.Grow(dst, n)[:at+n]
	sliceLines(dst[at:], row, marks[:])
	dst[at+n-1] = trimLast(dst[at+n-1], '\r')
	return dst, true
}

// Values returns the unquoted fields of one row of delimited text, such as a header. An error is a *RowError.
func (d Dialect) Values(row []byte) ([]string, error) {
	values := make([]string, 0, 1+bytes.Count(row, []byte{d.Sep}))
	var scratch []byte
	_, _, err := d.split(row, func(_ int, raw []byte) {
		raw, scratch = d.value(raw, scratch[:0])
		values = append(values, string(raw))
	})
	if err != nil {
		err.Row = row
		return nil, err
	}
	return values, nil
}

// escaped reports whether the value of a raw field needs scratch.
func (d Dialect) escaped(raw []byte) bool {
	return d.Quoted && len(raw) > 2 && raw[0] == '"' && bytes.IndexByte(raw[1:len(raw)-1], '"') >= 0 ||
		d.Escape != 0 && bytes.IndexByte(raw, d.Escape) >= 0
}

// value returns the value of a raw field, nil if it is empty. One with doubled quotes is appended to scratch.
func (d *Dialect) value(raw, scratch []byte) (value, _ []byte) {
	if d.Escape != 0 {
		return d.rareValue(raw, scratch)
	}
	if d.Quoted && len(raw) >= 2 && raw[0] == '"' {
		raw, scratch = undouble(raw[1:len(raw)-1], scratch)
	}
	if len(raw) == 0 {
		return nil, scratch
	}
	return raw, scratch
}

// undouble returns the value of the text between a field's quotes.
func undouble(text, scratch []byte) (value, _ []byte) {
	start := len(scratch)
	for q := nextQuote(text, 0); q+1 < len(text); q = nextQuote(text, 0) {
		scratch, text = append(scratch, text[:q+1]...), text[q+2:]
	}
	if len(scratch) == start {
		return text, scratch
	}
	scratch = append(scratch, text...)
	return scratch[start:], scratch
}
