package key

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"math/bits"
	"slices"
	"time"

	"github.com/xsort/xsort/extsort/sortkey"
	"github.com/xsort/xsort/internal/decimal"
)

// ErrDamaged says that bytes read as a key were not made by this encoder.
var ErrDamaged = errors.New("a stored key is damaged")

// Len returns the length of the key at the front of key, or 0 if it is cut short.
func (e *Encoder) Len(key []byte) int {
	n := 0
	for i := range e.parts {
		size := e.PartLen(i, key[n:])
		if size == 0 {
			return 0
		}
		n += size
	}
	return n
}

// PartLen returns the length of the part at the front of key, or 0 if it is cut short.
func (e *Encoder) PartLen(part int, key []byte) (n int) {
	p := &e.parts[part]
	switch {
	case len(key) == 0:
		return 0
	case IsNull(key):
		return 1
	case p.Type == TypeDate:
		n = instantLen(key, p.flip)
	case p.Type == TypeIP:
		n = addressLen(key[0] ^ p.flip)
	case key[0]^p.flip < headLowText:
		body, how := cutNumber(key, p.flip)
		n = body + 1
		if how.textFollows() {
			n = textEnd(key, n, p.flip)
		}
	case p.collator == nil && !p.Natural:
		n = textEnd(key, 0, p.flip)
	case p.Type == Untyped:
		n = tieBrokenLen(key, p.flip) + 1
	default:
		n = tieBrokenLen(key, p.flip)
	}
	if n > len(key) {
		return 0
	}
	return n
}

// IsNull reports whether the part at the front of key is null.
func IsNull(key []byte) bool { return key[0] == nullFirst || key[0] == nullLast }

// HasNull reports whether any part of key is null.
func (e *Encoder) HasNull(key []byte) bool {
	for i := range e.parts {
		if IsNull(key) {
			return true
		}
		if i+1 < len(e.parts) {
			key = key[e.PartLen(i, key):]
		}
	}
	return false
}

// IsNumber reports whether the part at the front of key holds a number.
func (e *Encoder) IsNumber(part int, key []byte) bool {
	p := &e.parts[part]
	return p.Type != TypeDate && !IsNull(key) && key[0]^p.flip < headLowText
}

// SameNumber reports whether two keys of this one spec are those of one number, however it is spelled.
func (s Spec) SameNumber(a, b []byte) bool {
	var flip byte
	if s.Desc {
		flip = 0xff
	}
	if s.Type != Untyped && s.Type != TypeNum || IsNull(a) || a[0] != b[0] || a[0]^flip >= headLowText {
		return false
	}
	bodyA, _ := cutNumber(a, flip)
	bodyB, _ := cutNumber(b, flip)
	return bytes.Equal(a[:bodyA], b[:bodyB])
}

// Restores reports whether Decode can give back a value from its key.
func (s Spec) Restores() bool {
	return !s.Trim && !s.foldsText() && (s.Type == Untyped || s.Type == TypeText)
}

// Decode sets values[part] for the key at the front of key: nil for a null, and
// where the spec does not restore. The values are valid until the next call, and
// may lie in key. kinds is nil unless the values came from JSON; it gets their
// kinds, which only a part with no type records.
func (e *Encoder) Decode(key []byte, values [][]byte, kinds []Kind) error {
	e.decoded = e.decoded[:0]
	for i := range e.parts {
		if p := &e.parts[i]; p.simple && !p.Desc && kinds == nil {
			if value, n := e.decodeShort(key); n > 0 {
				values[i], key = value, key[n:]
				continue
			}
		}
		n := e.PartLen(i, key)
		if n == 0 {
			return ErrDamaged
		}
		var value []byte
		kind := String
		if p := &e.parts[i]; p.simple && !IsNull(key) {
			value, kind = e.decodePart(p, key[:n], kinds != nil)
			if value == nil {
				return ErrDamaged
			}
		}
		values[i] = value
		if kinds != nil {
			kinds[i] = kind
		}
		key = key[n:]
	}
	return nil
}

// decodeShort returns the value and the length of an ascending part that is a positive integer, or text
// that is its own key and ends within two words. For any other it returns 0.
func (e *Encoder) decodeShort(key []byte) (value []byte, n int) {
	if len(key) < 2 || cap(key) < 16 {
		return nil, 0
	}
	first, second := binary.LittleEndian.Uint64(key[:8]), binary.LittleEndian.Uint64(key[8:16])
	if size := uint(key[0] - headWhole); size-1 < 7 && size+1 < uint(len(key)) && spelling(key[size+1]) == plain {
		return e.keep(decimal.AppendUint(e.decoded, bits.ReverseBytes64(first>>8)>>((64-8*size)&63))), int(size) + 2
	}
	low := bits.TrailingZeros64(belowTwo(first)) >> 3
	low += bits.TrailingZeros64(belowTwo(second)) >> 3 & -(low >> 3)
	if isOwnHead(key[0]) && low < len(key) && key[low] == 0 {
		return key[:low], low + 1
	}
	return nil, 0
}

// belowTwo sets the top bit of the first byte of a word that ends or escapes a text, and perhaps of later ones.
func belowTwo(word uint64) uint64 { return (word - 0x0202020202020202) &^ word & 0x8080808080808080 }

func (e *Encoder) decodePart(p *part, key []byte, json bool) ([]byte, Kind) {
	if p.Desc {
		key = e.keep(append(e.decoded, key...))
		sortkey.Descending(key)
	}
	return e.decodeAscending(key, json)
}

func (e *Encoder) decodeAscending(key []byte, json bool) ([]byte, Kind) {
	if key[0] >= headLowText {
		if !isOwnHead(key[0]) {
			key = key[1:]
		}
		text, distinguished := e.decodeText(key)
		switch {
		case !distinguished || len(text) == 0:
			return text, String
		case text[0] == '{' || text[0] == '[':
			return text, Nested
		case text[0] == 't' || text[0] == 'f':
			return text, Bool
		}
		return text, Number
	}
	body, how := cutNumber(key, 0)
	var text []byte
	quoted := how%perZero == plainString
	if how.textFollows() {
		text, quoted = e.decodeText(key[body+1:])
	} else if hasPlainSpelling(key[:body]) {
		mark := e.format.DecimalMark()
		if json && !quoted {
			mark = '.'
		}
		text = e.keep(appendPlain(e.decoded, key[:body], how, mark))
	}
	if quoted {
		return text, String
	}
	return text, Number
}

// decodeText undoes putText and distinguish. It returns nil for a bad escape.
func (e *Encoder) decodeText(key []byte) (text []byte, distinguished bool) {
	text = key[:len(key)-1]
	if bytes.IndexByte(text, 1) < 0 {
		return text, false
	}
	// An escape is two bytes, so an odd run of ones ends in half of one.
	distinguished = (len(text)-len(bytes.TrimRight(text, "\x01")))%2 == 1
	if distinguished {
		text = text[:len(text)-1]
	}
	copied := e.keep(append(append(slices.Grow(e.decoded, len(key)), text...), 0))
	text, _, ok := sortkey.CutBytes(copied[:0], copied)
	if !ok {
		return nil, false
	}
	return text, distinguished
}

// keep takes what was appended to e.decoded, and returns it.
func (e *Encoder) keep(grown []byte) []byte {
	added := grown[len(e.decoded):]
	e.decoded = grown
	return added
}

// Describe returns a value that has the part at the front of key, for people to
// read: 7.5 for the num 7.50, a time in UTC, text as nocase and trim leave it. It
// returns nil for a null, for natural and collated text, and for a damaged key.
func (e *Encoder) Describe(part int, key []byte) []byte {
	p := &e.parts[part]
	key = bytes.Clone(key[:e.PartLen(part, key)])
	if len(key) == 0 || IsNull(key) {
		return nil
	}
	if p.Desc {
		sortkey.Descending(key)
	}
	switch {
	case p.Type == TypeDate:
		return describeInstant(key)
	case p.Type == TypeIP:
		return describeAddress(key)
	case p.Type == TypeRandom:
		text, _ := e.decodeText(key[min(randomPrefix, len(key)-1):])
		return bytes.Clone(text)
	case p.Type == TypeNum && key[0] < headLowText:
		if body, _ := cutNumber(key, 0); !hasPlainSpelling(key[:body]) {
			return describeNumber(key[:body])
		}
	case key[0] >= headLowText && (p.collator != nil || p.Natural):
		return nil
	}
	e.decoded = e.decoded[:0]
	value, _ := e.decodeAscending(key, false)
	return bytes.Clone(value)
}

func describeInstant(key []byte) []byte {
	if key[3] == 0 {
		return DecodeTime(key).AppendFormat(nil, time.DateOnly)
	}
	return DecodeTime(key).AppendFormat(nil, time.RFC3339Nano)
}

// DecodeTime returns the time, in UTC, whose whole key under an ascending date spec is given.
func DecodeTime(key []byte) time.Time {
	var fields [10]byte
	copy(fields[:], key)
	seconds := (int64(binary.BigEndian.Uint32(fields[:])>>8) - dayBias) * daySeconds
	if fields[3] != 0 {
		seconds += int64(binary.BigEndian.Uint32(fields[2:])&0xffffff-1<<16) >> 1
	}
	return time.Unix(seconds, int64(binary.BigEndian.Uint32(fields[6:]))).UTC()
}

// describeNumber spells any body, with an exponent if it has one. It overwrites body.
func describeNumber(body []byte) (text []byte) {
	if body[0] < headZero {
		text, body[0] = append(text, '-'), 2*headZero-body[0]
		sortkey.Descending(body[1:])
	}
	sign := "e"
	switch {
	case body[0] == headTiny:
		sign = "e-"
		sortkey.Descending(body[1:min(2+int(^body[1]), len(body))])
	case body[0] < headHuge:
		return appendPlain(text, body, plain, '.')
	case body[0] > headHuge:
		return nil
	}
	pairs := body[2+int(body[1]):]
	text = append(text, "0."...)
	for _, pair := range pairs {
		text = fmt.Appendf(text, "%02d", pair-pairZero)
	}
	return fmt.Append(bytes.TrimRight(text, "0"), sign, new(big.Int).SetBytes(body[2:len(body)-len(pairs)]))
}
