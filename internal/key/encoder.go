// Package key turns fields and lines into keys: bytes that compare as the user
// asked the rows to. Spec and Encoder serve tables; LineOrder and LineEncoder
// give the orders of GNU sort.
//
// An encoder serves one goroutine. The keys that it makes lie in its own scratch
// memory and are valid until its Reset. It may read, but never writes, a value's
// capacity beyond its length.
package key

import (
	"fmt"
	"math/bits"

	"github.com/xsort/xsort/extsort/sortkey"
	"github.com/xsort/xsort/internal/decimal"
)

// A part of a table's key starts with a byte that gives its class. A null is that
// byte alone, and stays as it is when the rest is inverted for desc.
const (
	nullFirst = 0x00
	// Numbers lie around headZero. Text whose first byte lies between the next two needs no other head.
	headLowText = 0x40
	headHiText  = 0xfe
	nullLast    = 0xff
)

// ValueError is about a value that has no key.
type ValueError struct {
	Part int // index of the spec
	Err  error
}

func (e *ValueError) Error() string { return e.Err.Error() }
func (e *ValueError) Unwrap() error { return e.Err }

// Encoder makes the keys of a table's rows. No key is a prefix of another, so a
// caller may append more to one.
type Encoder struct {
	parts           []part
	format          decimal.Format
	refuseOtherMark bool
	short           bool // encodeShort knows all the parts
	failed          bool // a row has failed since Reset
	out             scratch
	folded          scratch
	decoded         []byte
	groups          int // that encodeShort has built since Encode began
}

type part struct {
	Spec
	simple   bool // values are used as they come, and text is ordered by bytes
	null     byte
	flip     byte // 0xff if descending
	dates    *dateFormat
	collator *collator
	others   []uint64 // see Encoder.Others
}

// NewEncoder returns an encoder of keys up to maxKey bytes long.
func NewEncoder(specs []Spec, format decimal.Format, maxKey int) *Encoder {
	e := &Encoder{parts: make([]part, len(specs)), format: format, short: len(specs) <= maxShortParts}
	e.setMaxKey(maxKey)
	for i, spec := range specs {
		p := part{Spec: spec, null: nullLast, collator: newCollator(spec.Locale, spec.Natural)}
		p.simple = spec.Restores()
		if spec.NullsFirst {
			p.null = nullFirst
		}
		if spec.Desc {
			p.flip = 0xff
		}
		if spec.DateFormat != "" {
			p.dates, _ = newDateFormat(spec.DateFormat) // ParseModifiers has checked it
		}
		e.parts[i] = p
		e.short = e.short && !spec.Trim && !spec.foldsText() && p.dates == nil && spec.Type != TypeIP && spec.Type != TypeRandom
	}
	return e
}

func (e *Encoder) setMaxKey(n int) { e.out.limit, e.folded.limit = n, n }

// SetFormat changes how numbers are written. Keys of integers stay the same.
func (e *Encoder) SetFormat(format decimal.Format) { e.format = format }

// RefuseOtherMark is for a decimal mark that was settled from a sample. It makes
// an untyped value an error, and not text, if it is a number with the other mark.
func (e *Encoder) RefuseOtherMark() { e.refuseOtherMark = true }

// Reset reuses the memory of all keys made so far, and frees what a long one took.
func (e *Encoder) Reset() {
	e.failed = false
	e.out.reset()
	e.folded.reset()
	if cap(e.decoded) > keptScratch {
		e.decoded = nil
	}
}

// Encode sets keys[from:n] to the keys of those rows. cols[part][row] is a value,
// nil for null; kinds, or any kinds[part], may be nil. n is less than to only with
// a *ValueError about row n, and the caller may go on from n+1.
func (e *Encoder) Encode(cols [][][]byte, kinds [][]Kind, from, to int, keys [][]byte) (n int, err error) {
	e.groups = 0
	for ; from < to; from += groupRows {
		end := min(from+groupRows, to)
		left := e.encodeShort(cols, kinds, from, keys[from:end])
		for ; left != 0; left &= left - 1 {
			row := from + bits.TrailingZeros64(left)
			if keys[row], err = e.encodeRow(cols, kinds, row); err != nil {
				e.failed = true
				return row, err
			}
		}
	}
	return to, nil
}

// Others returns a bit for each row of the last Encode, from its first, whose value in that part may be
// null or no number. It returns nil if that is not known.
func (e *Encoder) Others(part int) []uint64 {
	if e.groups == 0 {
		return nil
	}
	return e.parts[part].others[:e.groups]
}

func (e *Encoder) encodeRow(cols [][][]byte, kinds [][]Kind, row int) ([]byte, error) {
	e.out.begin()
	for i := range e.parts {
		kind := Text
		if i < len(kinds) && kinds[i] != nil {
			kind = kinds[i][row]
		}
		if err := e.put(&e.parts[i], cols[i][row], kind); err != nil || e.out.failed() {
			return nil, e.fail(i, err)
		}
	}
	return e.out.key(), nil
}

func (e *Encoder) fail(part int, err error) error {
	e.out.discard()
	if err == nil {
		err = ErrTooLong
	}
	return &ValueError{part, err}
}

// AppendValue appends the key of one value under one spec. A row's key is those
// of its values, one after another.
func (e *Encoder) AppendValue(dst []byte, part int, value []byte, kind Kind) ([]byte, error) {
	e.out.begin()
	if err := e.put(&e.parts[part], value, kind); err != nil || e.out.failed() {
		return dst, e.fail(part, err)
	}
	dst = append(dst, e.out.key()...)
	e.out.discard()
	return dst, nil
}

// AppendLimit appends a bound for the closed end of an ascending range: above the
// keys of all that value covers, and above no other. A date with no time covers
// its whole day (or month), and a network all its addresses.
func (e *Encoder) AppendLimit(dst []byte, part int, value []byte, kind Kind) ([]byte, error) {
	if p := &e.parts[part]; p.Type == TypeDate && value != nil {
		if t, err := p.parseDate(value); err == nil && t.days > 0 {
			return appendInstant(dst, instant{seconds: t.seconds + int64(t.days)*daySeconds}), nil
		}
	}
	if e.parts[part].Type == TypeIP {
		if a, ok := parseAddress(value); ok {
			return appendAddressLimit(dst, a), nil
		}
	}
	dst, err := e.AppendValue(dst, part, value, kind)
	if err != nil {
		return dst, err
	}
	return append(dst, 0xff), nil
}

func (e *Encoder) put(p *part, value []byte, kind Kind) error {
	s := &e.out
	if !s.room(0) {
		return nil
	}
	if p.Base64 && value != nil {
		var err error
		if value, err = e.decodeBase64(value); err != nil {
			return err
		}
	}
	if !p.simple && value != nil {
		value = e.prepare(p, value, kind)
	}
	if value == nil {
		s.putByte(p.null)
		return nil
	}
	head := s.size()
	switch {
	case p.Type == TypeNum:
		if !e.putNumber(value, kind, false) && !e.putNumber(beyondNumbers(value, p.Floats), Number, false) {
			return e.format.Explain(value)
		}
	case p.Type == TypeDate:
		t, err := p.parseDate(value)
		if err != nil {
			return err
		}
		s.buf = appendInstant(s.buf, t)
	case p.Type == TypeIP:
		a, ok := parseAddress(value)
		if !ok {
			return notAnAddress(value)
		}
		s.buf = appendAddress(s.buf, a)
	case p.Type == TypeRandom:
		s.putRandom(value, p.Seed)
	case p.Typed() || len(value) == 0 || value[0] > '9' && !e.format.Accounting:
		p.putText(s, value, kind)
	case !e.putNumber(value, kind, true):
		if e.refuseOtherMark && e.format.OtherMark().IsNumber(value) {
			return e.format.Explain(value)
		}
		p.putText(s, value, kind)
	}
	if p.Desc {
		s.descend(head)
	}
	return nil
}

// prepare applies trim and nocase. A field of only spaces, trimmed, is null.
func (e *Encoder) prepare(p *part, value []byte, kind Kind) []byte {
	if p.Trim {
		value = trimSpace(value)
		if len(value) == 0 && kind == Text {
			return nil
		}
	}
	if p.NoCase && len(value) > 0 {
		e.folded.restart()
		e.folded.putFoldedFor(p.collator, value)
		value = e.folded.buf
		e.out.tooLong = e.out.tooLong || e.folded.tooLong
	}
	return value
}

// putNumber appends value if it is a number: with its spelling, or by value alone.
func (e *Encoder) putNumber(value []byte, kind Kind, spelled bool) bool {
	s, format := &e.out, e.format
	if kind == Number {
		format = decimal.Format{}
	}
	head := s.size()
	used, how := s.putCommonNumber(value, format.DecimalMark())
	if used < len(value) || used == 0 {
		s.buf = s.buf[:s.start+head]
		var parts decimal.Parts
		if used > 0 && value[used] == '-' && !format.Accounting || !format.Scan(value, &parts) {
			return false
		}
		s.putParts(&parts)
		how = beforePlain
	}
	if !spelled {
		how = plain
	} else if how == beforePlain {
		how = spellingOf(value, s.key()[head:], format.DecimalMark())
	}
	switch {
	case spelled && how.textFollows():
		s.putEnd(head, how)
		s.putText(value)
		s.distinguish(kind == String)
	case spelled && kind == String:
		s.putEnd(head, how-plain+plainString)
	default:
		s.putEnd(head, how)
	}
	return true
}

// distinguish moves the text just appended to right after its equals, so that the
// JSON values true and "true" differ. No text holds the bytes 1, 0.
func (s *scratch) distinguish(different bool) {
	if different && !s.tooLong {
		s.buf[len(s.buf)-1] = 1
		s.putByte(0)
	}
}

func isOwnHead(c byte) bool { return headLowText < c && c < headHiText }

func (p *part) putText(s *scratch, value []byte, kind Kind) {
	literal := kind > String && p.Type == Untyped
	if p.collator != nil || p.Natural {
		s.putByte(headLowText)
		if p.collator != nil {
			s.putCollated(p.collator, value)
		} else {
			s.putNatural(value)
		}
		if p.Type == Untyped {
			s.buf = sortkey.AppendBool(s.buf, literal)
		}
		return
	}
	if len(value) == 0 || value[0] <= headLowText {
		s.putByte(headLowText)
	} else if value[0] >= headHiText {
		s.putByte(headHiText)
	}
	s.putText(value)
	s.distinguish(literal)
}

func (p *part) parseDate(value []byte) (instant, error) {
	if p.dates != nil {
		t, err := p.dates.parse(value)
		if err != nil {
			err = fmt.Errorf("%.40q is not a date like %q (%.100s); change the format, or use --null or --reject",
				value, p.DateFormat, err.Error())
		}
		return t, err
	}
	t, _, ok := parseISO(value)
	if !ok {
		return t, fmt.Errorf("%.40q is not an ISO 8601 date; use date=FORMAT, --null or --reject", value)
	}
	return t, nil
}

// TypeOf returns TypeNum for a number, TypeDate for an ISO 8601 date, and
// TypeText for anything else. 20240229 is a number.
func TypeOf(value []byte, kind Kind, format decimal.Format) Type {
	if kind == Number || format.IsNumber(value) {
		return TypeNum
	}
	if _, _, ok := parseISO(value); ok {
		return TypeDate
	}
	return TypeText
}
