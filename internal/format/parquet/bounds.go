package parquet

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
)

// A Condition is something that every row of use meets.
type Condition struct {
	Column int // among those that were bound
	// These say how the column may compare with one of the values, as keys of the type. A null does not.
	Less, Equal, Greater bool
	Type                 key.Type
	Values               [][]byte
}

// A bound is a condition on one of the file's leaves.
type bound struct {
	leaf *leaf
	Condition
	encoder *key.Encoder
	keys    [][]byte
}

// statistics is format.Statistics, but tells a count that is missing from zero.
type statistics struct {
	// These two are in the order of signed numbers, whatever the type.
	OldMax []byte             `thrift:"1"`
	OldMin []byte             `thrift:"2"`
	Nulls  thrift.Null[int64] `thrift:"3,optional"`
	Max    []byte             `thrift:"5"`
	Min    []byte             `thrift:"6"`
}

// longestBound is the longest value that is compared with statistics.
const longestBound = 4 << 10

// Require has Next leave out the row groups in which no row can meet all the conditions. Call it after Bind.
func (f *File) Require(conditions []Condition) {
	for _, c := range conditions {
		if field := f.binding[c.Column].field; field != nil && !field.typ.IsNested() {
			if b, ok := newBound(&field.leaves[0], c); ok {
				f.bounds = append(f.bounds, b)
			}
		}
	}
}

func newBound(l *leaf, c Condition) (b bound, ok bool) {
	b = bound{leaf: l, Condition: c}
	switch kind := l.typ.Kind; {
	case kind == typed.Float: // statistics leave out NaN, which is above every number
		ok = c.Type == key.TypeNum && !c.Greater
	case kind == typed.Int || kind == typed.Uint || kind == typed.Decimal:
		ok = c.Type == key.TypeNum
	case kind == typed.Date || kind == typed.Timestamp:
		ok = c.Type == key.TypeDate
	default:
		ok = c.Type == key.TypeText && l.typ.IsText()
	}
	b.encoder = key.NewEncoder([]key.Spec{{Type: c.Type}}, decimal.Format{}, longestBound)
	for _, value := range c.Values {
		k := b.key(value)
		b.keys, ok = append(b.keys, k), ok && k != nil
	}
	return b, ok
}

// key returns nil for a value that has none.
func (b *bound) key(text []byte) []byte {
	defer b.encoder.Reset()
	if k, err := b.encoder.AppendValue(nil, 0, text, key.Text); err == nil && text != nil {
		return k
	}
	return nil
}

func (f *File) rulesOut(chunks [][]byte, rows int64) bool {
	return slices.ContainsFunc(f.bounds, func(b bound) bool {
		var c chunkMetadata
		// Reading the column reports it if it is damaged.
		return f.thrift.decode(chunks[b.leaf.index], &c) == nil && b.rulesOut(&c.Meta.Statistics, rows, f.ordered)
	})
}

func (b *bound) rulesOut(s *statistics, rows int64, ordered bool) bool {
	if nulls, known := s.Nulls.Get(); known && nulls == rows {
		return true
	}
	least, greatest := s.Min, s.Max
	if !ordered || least == nil {
		least, greatest = s.OldMin, s.OldMax
		if !b.leaf.holdsWords() || b.leaf.typ.Kind == typed.Uint {
			return false
		}
	}
	low, high := b.key(b.leaf.print(least)), b.key(b.leaf.print(greatest))
	return low != nil && high != nil && !slices.ContainsFunc(b.keys, func(k []byte) bool {
		toLow, toHigh := bytes.Compare(k, low), bytes.Compare(k, high)
		return b.Less && toLow > 0 || b.Greater && toHigh < 0 || b.Equal && toLow >= 0 && toHigh <= 0
	})
}

// print returns the text form of a value in statistics, or nil if it is missing or malformed.
func (l *leaf) print(stored []byte) []byte {
	var field []byte
	switch {
	case stored == nil || len(stored) > longestBound || l.width > 0 && len(stored) != l.width:
		return nil
	case l.physical == format.Int32 || l.physical == format.Float:
		field = typed.AppendWord(nil, int64(int32(binary.LittleEndian.Uint32(stored))))
	case l.holdsWords():
		field = typed.AppendWord(nil, int64(binary.LittleEndian.Uint64(stored)))
	case l.typ.Kind == typed.Decimal:
		field = typed.AppendBigEndian(nil, stored)
	default:
		return stored
	}
	value, _ := typed.At(field, 0)
	if text := l.typ.AppendText(nil, value); string(text) != "NaN" {
		return text
	}
	return nil
}
