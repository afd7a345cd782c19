package diff

import (
	"encoding/binary"
	"errors"

	"github.com/xsort/xsort/extsort/sortkey"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/source"
)

// A keyMaker makes the keys that the input cannot: those of whole rows, and those for which one side must be read
// as the other is. It collects the keys of some rows in one buffer.
type keyMaker struct {
	*side
	maxRow int
	// typed reads numbers as the side writes them, and untyped as the base does.
	typed, untyped *key.Encoder
	cells          *cellReader // for whole rows

	buffer, compact mem.Buffer
	text            []byte
	ends            []int
}

func newKeyMaker(s *side, grant mem.Grant, permit func() error) *keyMaker {
	buffer := mem.Buffer{Scope: grant.Scope, Permit: permit}
	m := &keyMaker{side: s, maxRow: grant.MaxRow, buffer: buffer, compact: buffer}
	m.typed = key.NewEncoder(s.keys, s.schema.Numbers, grant.MaxRow)
	m.untyped = m.typed
	if !s.writesNumbersAs(s.base) {
		m.untyped = key.NewEncoder(s.keys, s.base.schema.Numbers, grant.MaxRow)
	}
	if len(s.On) == 0 {
		m.cells = newCellReader(s, buffer, grant.MaxRow)
	}
	return m
}

func (m *keyMaker) reset() { m.text, m.ends = m.buffer.Reset(), m.ends[:0] }

// full reports whether the keys should be taken, so that the buffer stays small.
func (m *keyMaker) full() bool { return len(m.text) > mem.SmallBuffer/4 }

// appendKeys appends the keys that were added since reset.
func (m *keyMaker) appendKeys(keys [][]byte) [][]byte {
	start := 0
	for _, end := range m.ends {
		keys, start = append(keys, m.text[start:end]), end
	}
	return keys
}

// add makes the key of row i. The suffix follows it if equal rows are to keep their order.
func (m *keyMaker) add(b *source.Batch, i int, suffix uint64) (err error) {
	const partOverhead = 32 // a number's order comes before its text
	start, row := len(m.text), b.Rows[i]
	room := m.maxRow - len(row)
	text, err := m.buffer.Grow(m.text, min(2*len(row)+partOverhead*len(m.keys), room)+keySuffixLen)
	if err != nil {
		return err
	}
	m.text = text
	if m.cells == nil {
		text, err = m.appendColumns(text, b, i, start+room)
	} else {
		text, err = m.appendRow(text, row, start+room)
		m.cells.release()
	}
	m.typed.Reset()
	m.untyped.Reset()
	if errors.Is(err, key.ErrTooLong) || len(text) > start+room {
		return tooLong("the row with its key", m.maxRow)
	} else if err != nil {
		return err
	}
	if m.isPart() {
		if err := m.checkPartKey(text[start:], b.Keys[0][i]); err != nil {
			return err
		}
	}
	if m.ordersRepeats() {
		text = binary.BigEndian.AppendUint64(text, suffix)
	}
	m.text, m.ends = text, append(m.ends, len(text))
	return nil
}

func (m *keyMaker) appendColumns(dst []byte, b *source.Batch, i, limit int) (_ []byte, err error) {
	for part, spec := range m.keys {
		value := b.Values[part][i]
		if len(value) == 0 && m.dropsEmptyStrings() {
			value = nil
		}
		if dst, err = m.appendPart(dst, part, spec.Column, value, limit); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// appendRow appends the key of all compared values. The fields that are no column follow, by name.
func (m *keyMaker) appendRow(dst, row []byte, limit int) (_ []byte, err error) {
	cells := m.cells
	if err := cells.read(row); err != nil {
		return nil, err
	}
	part := 0
	for c := range m.columns {
		if !m.columns[c].compared {
			continue
		}
		value, err := m.canonical(cells.values[c], cells.kinds[c])
		if err == nil {
			dst, err = m.appendPart(dst, part, m.columns[c].name, value, limit)
		}
		m.compact.Reset()
		if err != nil {
			return nil, err
		}
		part++
	}
	extras, err := cells.comparedExtras()
	for i := 0; i < len(extras) && err == nil; i++ {
		var value []byte
		value, err = m.canonical(extras[i].value, extras[i].kind)
		if len(dst)+len(extras[i].name)+len(value) > limit {
			err = key.ErrTooLong
		} else {
			dst = sortkey.AppendBytes(sortkey.AppendBytes(append(dst, 1), extras[i].name), value)
		}
		m.compact.Reset()
	}
	return append(dst, 0), err
}

// canonical returns a nested value without its spaces, if the other side may have others.
func (m *keyMaker) canonical(value []byte, kind key.Kind) ([]byte, error) {
	if kind != key.Nested || m.dropsEmptyStrings() {
		return value, nil
	}
	buf, err := m.compact.Grow(m.compact.Reset(), len(value))
	if err != nil {
		return nil, err
	}
	if buf, err = text.JSONL().AppendField(buf, value, kind); err != nil {
		return nil, badValue{err}
	}
	return buf, nil
}

func (m *keyMaker) appendPart(dst []byte, part int, name string, value []byte, limit int) ([]byte, error) {
	if len(dst)+len(value) > limit {
		return nil, key.ErrTooLong
	}
	encoder := m.untyped
	if m.keys[part].Type != key.Untyped {
		encoder = m.typed
	}
	dst, err := encoder.AppendValue(dst, part, value, key.Text)
	if err != nil {
		return nil, badValue{columnError(name, err)}
	}
	return dst, nil
}
