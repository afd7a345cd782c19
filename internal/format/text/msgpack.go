package text

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/xsort/xsort/internal/key"
)

var errNotJSON = errors.New("a row is not JSON")

// A packer writes rows as msgpack maps. Its encoder writes to memory, and so never fails.
type packer struct {
	columns *RowWriter
	names   [][]byte // packed
	out     appender
	encoder *msgpack.Encoder
	scratch []byte
}

// An appender gathers a row, or passes it on as it comes if it has a stream.
type appender struct {
	buf    []byte
	stream io.Writer // keeps its first error for its owner
}

func (a *appender) Write(p []byte) (int, error) {
	if a.stream == nil {
		a.buf = append(a.buf, p...)
		return len(p), nil
	}
	_, _ = a.stream.Write(a.buf)
	_, _ = a.stream.Write(p)
	a.buf = a.buf[:0]
	return len(p), nil
}

func (a *appender) WriteByte(c byte) error {
	if a.stream != nil && len(a.buf) >= piece {
		_, _ = a.Write(nil)
	}
	a.buf = append(a.buf, c)
	return nil
}

// stream has pack write to w, with the given scratch. A trial run comes first, so that a failure writes nothing.
func (p *packer) stream(w *bufio.Writer, scratch []byte, pack func() (rest []byte, err error)) error {
	defer func() { p.out.stream, p.scratch = nil, nil }()
	for _, to := range []io.Writer{io.Discard, w} {
		p.out.stream, p.scratch = to, scratch
		rest, err := pack()
		if err != nil {
			return err
		}
		_, _ = to.Write(rest)
	}
	return nil
}

func newPacker(columns *RowWriter) *packer {
	p := &packer{columns: columns}
	p.encoder = msgpack.NewEncoder(&p.out)
	for _, name := range columns.names {
		p.text([]byte(name))
		p.names, p.out.buf = append(p.names, p.out.buf), nil
	}
	return p
}

// finish returns what was written after dst, and lets go of the memory of a long row.
func (p *packer) finish(dst []byte, err error) ([]byte, error) {
	if err == nil {
		dst = p.out.buf
	}
	p.out.buf = nil
	if cap(p.scratch) > scratchSize {
		p.scratch = nil
	}
	return dst, err
}

// appendRow is told whether all the values are known to be UTF-8.
func (p *packer) appendRow(dst []byte, values [][]byte, kinds []key.Kind, valid bool) ([]byte, error) {
	p.out.buf = dst
	_ = p.encoder.EncodeMapLen(len(values))
	for c, value := range values {
		switch {
		case c >= len(p.names):
			p.text([]byte(p.columns.name(c)))
		case valid && kinds[c] == key.Text && value != nil && len(value) <= int(msgpcode.FixedStrMask):
			// The usual value, without the encoder's three calls.
			p.out.buf = append(append(append(p.out.buf, p.names[c]...), msgpcode.FixedStrLow|byte(len(value))), value...)
			continue
		default:
			p.out.buf = append(p.out.buf, p.names[c]...)
		}
		if err := p.cell(value, kinds[c]); err != nil {
			return p.finish(dst, p.columns.blame(c, err))
		}
	}
	return p.finish(dst, nil)
}

// appendObject packs a row of JSON Lines with all its fields, whose own values follow their rules.
func (p *packer) appendObject(dst, row []byte, ruleFor func(name []byte) columnRule) ([]byte, error) {
	p.out.buf = dst
	start := skipSpace(row, 0)
	if end, _ := skipValue(row, start); end < 0 || row[start] != '{' {
		return p.finish(dst, p.value(row[start:], key.Nested))
	}
	if err := checkSurrogates(row); err != nil {
		return p.finish(dst, err)
	}
	count := 0
	EachJSONMember(row, func(_, _ []byte) { count++ })
	_ = p.encoder.EncodeMapLen(count)
	var err error
	EachJSONMember(row, func(name, text []byte) {
		p.text(name)
		rule := ruleFor(name)
		value, kind, scratch := jsonValue(text, bytes.IndexByte(text, '\\') >= 0, p.scratch[:0])
		p.scratch = scratch
		if kind == key.Number { // JSON's own spelling, whatever the format of numbers
			value, _ = rule.apply(value, kind)
			_ = p.value(value, kind)
		} else if bad := p.cell(rule.apply(value, kind)); bad != nil && err == nil {
			err = fmt.Errorf("column %s: %w", show(name), bad)
		}
	})
	return p.finish(dst, err)
}

// cell writes a column's value, where a number may be in any spelling.
func (p *packer) cell(value []byte, kind key.Kind) error {
	if kind != key.Number || value == nil {
		return p.value(value, kind)
	}
	// The value may itself be in scratch.
	spelled, err := appendJSONNumber(p.scratch, value, p.columns.numbers)
	if err == nil {
		p.number(spelled[len(p.scratch):])
	}
	p.scratch = spelled[:0]
	return err
}

func (p *packer) value(value []byte, kind key.Kind) error {
	switch {
	case value == nil:
		_ = p.encoder.EncodeNil()
	case kind == key.Number:
		p.number(value)
	case kind == key.Bool:
		_ = p.encoder.EncodeBool(value[0] == 't')
	case kind == key.Nested:
		if err := checkSurrogates(value); err != nil {
			return err
		}
		if p.json(value, 0) < 0 {
			return errNotJSON
		}
	default:
		p.text(value)
	}
	return nil
}

// checkSurrogates refuses JSON with an escape that stands for no character, and so would turn into U+FFFD.
func checkSurrogates(json []byte) error {
	if half := loneSurrogate(json); half != nil {
		return fmt.Errorf("the escape %s is half of a surrogate pair, and no character; use --to jsonl", half)
	}
	return nil
}

// json writes the JSON value at b[at], and returns its end. Checking a value first bounds the recursion.
func (p *packer) json(b []byte, at int) int {
	if c := byteAt(b, at); c != '{' && c != '[' {
		end, escaped := skipValue(b, at)
		if end >= 0 {
			value, kind, scratch := jsonValue(b[at:end], escaped, p.scratch[:0])
			p.scratch = scratch
			_ = p.value(value, kind)
		}
		return end
	}
	count := 0
	if end := eachElement(b, at, func(_ []byte, _ bool, at int) int {
		count++
		end, _ := skipValue(b, at)
		return end
	}); end < 0 {
		return end
	}
	object := b[at] == '{'
	if object {
		_ = p.encoder.EncodeMapLen(count)
	} else {
		_ = p.encoder.EncodeArrayLen(count)
	}
	return eachElement(b, at, func(name []byte, _ bool, at int) int {
		if object {
			p.scratch = appendUnescaped(p.scratch[:0], name)
			p.text(p.scratch)
		}
		return p.json(b, at)
	})
}

// text writes a string, or binary data if it is not UTF-8.
func (p *packer) text(b []byte) {
	if utf8.Valid(b) {
		_ = p.encoder.EncodeString(borrow(b))
	} else {
		_ = p.encoder.EncodeBytes(b)
	}
}

// borrow saves a copy of each value for calls that take a string and do not keep it.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// number writes a JSON number as an integer if it is written as one and fits, else as the float64 that prints as the
// same decimal, and failing that as a string.
func (p *packer) number(text []byte) {
	whole := skipDigits(text, 1)
	if whole == len(text) {
		if n, err := strconv.ParseInt(borrow(text), 10, 64); err == nil {
			_ = p.encoder.EncodeInt(n)
		} else if n, err := strconv.ParseUint(borrow(text), 10, 64); err == nil {
			_ = p.encoder.EncodeUint(n)
		} else {
			p.text(text)
		}
		return
	}
	var shortest, a, b [32]byte
	f, err := strconv.ParseFloat(borrow(text), 64)
	const safeDigits = 15 // every decimal of so many digits survives a float64
	safe := len(text) <= safeDigits+1 && text[whole] == '.' && skipDigits(text, whole+1) == len(text)
	if safe || isNonFinite(text) || err == nil &&
		bytes.Equal(significant(a[:0], text), significant(b[:0], strconv.AppendFloat(shortest[:0], f, 'e', -1, 64))) {
		_ = p.encoder.EncodeFloat64(f)
	} else {
		p.text(text)
	}
}

// significant returns the digits of a number's mantissa, without outer zeros.
func significant(room, number []byte) []byte {
	for _, c := range number {
		if c == 'e' || c == 'E' {
			break
		}
		if isDigit(c) {
			room = append(room, c)
		}
	}
	return bytes.Trim(room, "0")
}
