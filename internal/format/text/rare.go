package text

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/row"
)

// The rare dialects of delimited text have an escape character, a separator of several bytes, or runs of blanks between
// their fields. This file is their grammar.

// Rare reports whether the dialect is one of those.
func (d *Dialect) Rare() bool { return d.Escape != 0 || d.Blanks || d.SepTail != "" }

// Separator returns all the bytes between two fields, without padding.
func (d Dialect) Separator() string { return string([]byte{d.Sep}) + d.SepTail }

// SetSeparator sets Sep and SepTail. The separator is not empty.
func (d *Dialect) SetSeparator(sep string) { d.Sep, d.SepTail = sep[0], sep[1:] }

// FieldsAlike reports whether a field of one dialect, as it is written, means the same in another.
func (d Dialect) FieldsAlike(other Dialect) bool {
	return d.Sep == other.Sep && d.SepTail == other.SepTail && d.Quoted == other.Quoted && d.Escape == other.Escape && d.Blanks == other.Blanks
}

// ForResults returns the dialect for new rows. Runs of blanks can hold no null, so those become tabs.
func (d Dialect) ForResults() Dialect {
	d.Blanks = false
	return d
}

// SpansLines reports whether a field may hold a line end.
func (d Dialect) SpansLines() bool { return d.Quoted || d.Escape != 0 }

// CheckSyntax refuses a separator and an escape with which rows could not be told apart. A Sep of 0 is still to be found.
func (d Dialect) CheckSyntax() error {
	switch {
	case strings.ContainsAny(d.SepTail, "\x00\r\n\""), d.SepTail != "" && d.Sep == 0:
		return fmt.Errorf("%.20q cannot separate the fields of a table; give -t another", d.Separator())
	case d.Escape == 0:
		return nil
	case d.Escape <= ' ' || d.Escape > '~' || d.Escape == '"' || isAlphanumeric(d.Escape):
		return errors.New(`the escape must be a mark such as \, and no quote: doubled quotes are read without one`)
	case strings.IndexByte(d.Separator(), d.Escape) >= 0, d.Sep == 0 && strings.IndexByte(separators, d.Escape) >= 0:
		return errors.New("the escape cannot be part of the separator; name another separator with -t")
	case isAlphanumeric(d.Sep):
		return errors.New("a separator that starts with a letter or a digit cannot be escaped; name another with -t")
	}
	return nil
}

func isAlphanumeric(c byte) bool { return isDigit(c) || c|0x20-'a' < 26 }

// sepAt reports whether the separator starts at b[i], which is Sep.
func (d *Dialect) sepAt(b []byte, i int) bool {
	tail := b[i+1:]
	if len(tail) < len(d.SepTail) {
		return false
	}
	for k := range len(d.SepTail) { // too short for a call to pay
		if tail[k] != d.SepTail[k] {
			return false
		}
	}
	return true
}

// firstField returns where the first field of a row starts.
func (d *Dialect) firstField(row []byte) int {
	if d.Blanks {
		return skipSpace(row, 0)
	}
	return 0
}

// afterEscape returns the index after the escape at b[i] and what it protects: one byte, or a CRLF.
func afterEscape(b []byte, i int) int {
	if i+1 < len(b) && b[i+1] == '\r' {
		return afterLineEnd(b, i+1)
	}
	return min(i+2, len(b))
}

// nextStop returns the index of the first byte from i on that may end a field or be an escape, or len(b).
func (d *Dialect) nextStop(b []byte, i int) int {
	limit := byte('\r' + 1)
	if d.Blanks {
		limit = ' ' + 1
	}
	for ; i+8 <= len(b); i += 8 {
		w := word(b, i)
		if m := firstEqual(w, d.Sep) | firstEqual(w, d.Escape) | firstBelow(w, limit); m != 0 {
			return i + bits.TrailingZeros64(m)/8
		}
	}
	for i < len(b) && b[i] != d.Sep && b[i] != d.Escape && b[i] >= limit {
		i++
	}
	return i
}

// bareEnd returns the index of the separator or line end that ends unquoted text, or len(b).
func (d *Dialect) bareEnd(b []byte, i int) (end int, fault quoteFault) {
	for {
		if i = d.nextStop(b, i); i == len(b) {
			return i, wellQuoted
		}
		switch c := b[i]; {
		case c == d.Sep && d.sepAt(b, i), isLineEnd(c), c == ' ' && d.Blanks:
			return i, wellQuoted
		case c != d.Escape || c == 0:
			i++
		case afterEscape(b, i) == len(b) && isLineEnd(byteAt(b, i+1)):
			return len(b), danglingEscape
		default:
			i = afterEscape(b, i)
		}
	}
}

// quoteOrEscape returns the index of the first quote or escape from i on, or len(b).
func (d *Dialect) quoteOrEscape(b []byte, i int) int {
	if d.Escape == 0 {
		return nextQuote(b, i)
	}
	quote := d.Escape
	if d.Quoted {
		quote = '"'
	}
	// Beyond a usual field the library's vectors pay. They take a block at a time, since one of the bytes may never come.
	const near, block = 32, 1 << 10
	for stop := min(len(b), i+near); i+8 <= stop; i += 8 {
		w := word(b, i)
		if m := firstEqual(w, quote) | firstEqual(w, d.Escape); m != 0 {
			return i + bits.TrailingZeros64(m)/8
		}
	}
	for i+8 <= len(b) {
		plain, _, found := bytes.Cut(b[i:min(len(b), i+block)], []byte{quote})
		if n := bytes.IndexByte(plain, d.Escape); n >= 0 {
			return i + n
		}
		if i += len(plain); found {
			return i
		}
	}
	for i < len(b) && b[i] != quote && b[i] != d.Escape {
		i++
	}
	return i
}

// rareField is field for a rare dialect.
func (d *Dialect) rareField(b []byte, at int) (end int, fault quoteFault) {
	if !d.Quoted || at == len(b) || b[at] != '"' {
		return d.bareEnd(b, at)
	}
	closed := at
	for closed < len(b) && b[closed] == '"' {
		closed = d.quoteOrEscape(b, closed+1)
		for closed < len(b) && b[closed] != '"' {
			closed = d.quoteOrEscape(b, afterEscape(b, closed))
		}
		if closed++; closed > len(b) {
			return len(b), unclosedQuote
		}
	}
	switch end, fault = d.bareEnd(b, closed); {
	case end == closed, fault != wellQuoted:
		return end, fault
	case fieldEnd(b[:closed], at, '\n') < closed:
		return end, runawayQuote
	}
	return end, textAfterQuote
}

// nextField returns the start of the field after the one that ends at b[end]. If the row has no more, it returns the
// index of its line end, or len(b).
func (d *Dialect) nextField(b []byte, end int) (at int, more bool) {
	switch {
	case d.Blanks:
		at = skipSpace(b, end)
		return at, at < len(b) && !isLineEnd(b[at])
	case end == len(b) || b[end] != d.Sep:
		return end, false
	}
	if at = end + 1 + len(d.SepTail); d.Padded && at < len(b) && b[at] == ' ' {
		at++
	}
	return at, true
}

// rareValue is value for a dialect with an escape. That gives a mark or a line end its plain meaning, and makes control
// characters of some letters and 0. Before any other letter or digit it stays, but the whole field \N is null.
func (d *Dialect) rareValue(raw, scratch []byte) (value, _ []byte) {
	quoted := d.Quoted && len(raw) >= 2 && raw[0] == '"'
	if quoted {
		raw = raw[1 : len(raw)-1]
	}
	if len(raw) == 2 && raw[0] == d.Escape && raw[1] == 'N' {
		return nil, scratch
	}
	start, done := len(scratch), 0
	for i := d.quoteOrEscape(raw, 0); i+1 < len(raw); i = d.quoteOrEscape(raw, i+1) {
		c := raw[i+1]
		switch control := strings.IndexByte(controlLetters, c); {
		case raw[i] == '"' && !quoted:
			continue
		case control >= 0:
			c = controls[control]
		case isAlphanumeric(c):
			continue
		}
		scratch = append(append(scratch, raw[done:i]...), c)
		i++
		done = i + 1
	}
	switch {
	case len(raw) == 0:
		return nil, scratch
	case done == 0:
		return raw, scratch
	}
	scratch = append(scratch, raw[done:]...)
	return scratch[start:], scratch
}

// Only the first of these are written with an escape, since MySQL reads \f as f.
const controls, controlLetters, writtenControls = "\n\r\t\x00\b\f\v", "nrt0bfv", 4

// escapedNull returns the field that is null in a dialect with an escape.
func (d *Dialect) escapedNull() string { return string([]byte{d.Escape, 'N'}) }

// NullsOf returns the values that mean null in a column. With an escape, \N is not among them: that field has no
// value, and the value \N is text that was written \\N.
func (s Schema) NullsOf(column int) row.Nulls { return s.Dialect.valueNulls(s.Schema.NullsOf(column)) }

func (d *Dialect) valueNulls(tokens []string) []string {
	if d.Escape == 0 || !slices.Contains(tokens, d.escapedNull()) {
		return tokens
	}
	return slices.DeleteFunc(slices.Clone(tokens), func(token string) bool { return token == d.escapedNull() })
}

// rareBlank is Blank for a separator of several bytes.
func (d *Dialect) rareBlank(row []byte) bool {
	for i := 0; i < len(row); i++ {
		if row[i] == d.Sep && d.sepAt(row, i) {
			i += len(d.SepTail)
		} else if row[i] != ' ' {
			return isLineEnd(row[i])
		}
	}
	return true
}

// splits reports whether an unquoted value, with a separator after it, would not be read as one field.
func (d *Dialect) splits(value []byte) bool {
	for i, c := range value {
		switch {
		case isLineEnd(c), c == ' ' && d.Blanks:
			return true
		case c != d.Sep:
		case d.sepAt(value, i):
			return true
		case len(value)-i <= len(d.SepTail):
			if sep := d.Separator(); strings.HasPrefix(string(value[i:])+sep, sep) {
				return true
			}
		}
	}
	return false
}

// OpenEnded reports whether a row's last field would run into a separator that was put after it, as x| does with ||.
func (d *Dialect) OpenEnded(row []byte) bool {
	return d.SepTail != "" && d.openField(d.Body(row)) != nil
}

// openField returns the last field of a row without its line end if that is open-ended, and otherwise nil.
func (d *Dialect) openField(body []byte) []byte {
	if !d.splits(body[max(0, len(body)-len(d.SepTail)):]) {
		return nil
	}
	var last []byte
	for at, more := 0, true; more; {
		end, _ := d.field(body, at)
		last = body[at:end]
		at, more = d.nextField(body, end)
	}
	if !d.splits(last[max(0, len(last)-len(d.SepTail)):]) {
		return nil
	}
	return last
}

// Sealed returns a row without its line end, written so that more fields can follow. It copies only an open-ended one.
func (d *Dialect) Sealed(body []byte) ([]byte, error) {
	if d.SepTail == "" {
		return body, nil
	}
	return d.seal(body)
}

// seal is apart so that Sealed is inlined.
func (d *Dialect) seal(body []byte) ([]byte, error) {
	last := d.openField(body)
	if last == nil {
		return body, nil
	}
	value, _ := d.value(last, nil)
	return d.appendRare(bytes.Clone(body[:len(body)-len(last)]), value)
}

// appendRare is AppendField for a rare dialect.
func (d *Dialect) appendRare(dst, value []byte) ([]byte, error) {
	const remedy = "use --to csv or --to jsonl"
	needsQuotes := d.splits(value) || d.Quoted && bytes.IndexByte(value, '"') >= 0 || d.Blanks && len(value) == 0
	switch {
	case d.Blanks && len(value) == 0 && !d.Quoted:
		return dst, errors.New("it is null, which cannot stand between runs of blanks; " + remedy)
	case d.Escape != 0:
		return d.appendEscaped(dst, value, needsQuotes && d.Quoted), nil
	case !needsQuotes:
		return append(dst, value...), nil
	case d.Quoted:
		return appendQuoted(dst, value), nil
	}
	return dst, fmt.Errorf("%s has the separator or a line break, which a field without quoting cannot hold; %s", show(value), remedy)
}

func (d *Dialect) appendEscaped(dst, value []byte, quoted bool) []byte {
	if quoted {
		dst = append(dst, '"')
	}
	for _, c := range value {
		switch control := strings.IndexByte(controls[:writtenControls], c); {
		case c == d.Escape, c == '"' && quoted:
			dst = append(dst, d.Escape)
		case quoted:
		case control >= 0:
			dst, c = append(dst, d.Escape), controlLetters[control]
		case c == d.Sep, c == ' ' && d.Blanks:
			dst = append(dst, d.Escape)
		}
		dst = append(dst, c)
	}
	if quoted {
		dst = append(dst, '"')
	}
	return dst
}
