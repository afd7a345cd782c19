package parquet

import (
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// pickFromVectors gives a batch its values without looking at its rows, and reports whether it could.
func (d *Decoder) pickFromVectors() bool {
	text, size := d.text[:0], 0
	d.batch.Coded = row.Coded{}
	for w := range d.options.Wants {
		want := &d.options.Wants[w]
		column := &d.columns[want.Column]
		if column.vector == nil {
			return false
		}
		r, values := column.vector, d.cols[w][:d.count]
		switch d.batch.Cols[w], d.batch.Numbers[w], d.batch.Times[w] = values, nil, nil; {
		case r.isCoded:
			d.batch.Coded = row.Coded{Codes: r.codes[:d.count], Count: int32(r.dictionary.entries) + 1, Dictionary: r.dictionary.number, Value: d.codedValue}
			size += r.dictionary.longest * d.count
		case want.NumberOnly && r.readNumbers(d.numbers[w][:d.count]):
			d.batch.Numbers[w] = d.numbers[w][:d.count]
		case want.TimeOnly && r.readTimes(d.times[w][:d.count]):
			d.batch.Times[w] = d.times[w][:d.count]
		case r.typ.IsText():
			for i, value := range r.values[:len(values)] {
				values[i], size = value, size+len(value)
			}
		default:
			text = r.printAll(values, text)
		}
		if text == nil || size+len(text) > row.BatchBytes {
			return false
		}
	}
	return true
}

// readNumbers gives the vector as numbers, if they are all short and exact.
func (r *leafReader) readNumbers(numbers []decimal.Number) bool {
	if !r.isWord || r.typ.Kind != typed.Int && r.typ.Kind != typed.Decimal {
		return false
	}
	const short = 1 << 59 // below 10^18
	var all uint64
	scale := int32(r.typ.Scale)
	for i, word := range r.words[:len(numbers)] {
		numbers[i] = decimal.Number{Coef: word, Scale: scale, State: decimal.Small}
		all |= uint64(word + short)
	}
	for i := 0; r.hasNulls && i < len(numbers); i++ {
		if r.defs[i] != r.maxDef {
			numbers[i] = decimal.Number{}
		}
	}
	return all < 2*short
}

// readTimes gives the vector as times, if it has dates or timestamps that are all in the years 0 to 9999.
func (r *leafReader) readTimes(times []key.Time) bool {
	if !r.isWord || !r.typ.Times(r.words[:len(times)], times) {
		return false
	}
	for i := 0; r.hasNulls && i < len(times); i++ {
		if r.defs[i] != r.maxDef {
			times[i] = key.Time{}
		}
	}
	return true
}

// printAll sets values to the text forms of the vector. It returns nil if the text has no room for them.
func (r *leafReader) printAll(values [][]byte, text []byte) []byte {
	var field [typed.MaxDigits]byte
	for i := range values {
		start := len(text)
		switch room := cap(text) - start - pageSlack; {
		case r.isNull(i):
			values[i] = nil
			continue
		case r.isWord && room >= r.typ.WordTextBound():
			text = r.typ.AppendWordText(text, r.words[i])
		case r.isWord || room < r.typ.TextBound(r.values[i]):
			return nil
		case r.typ.Kind == typed.Decimal:
			value, _ := typed.At(r.appendField(field[:0], i), 0)
			text = r.typ.AppendText(text, value)
		default:
			text = r.typ.AppendText(text, r.values[i])
		}
		values[i] = text[start:]
	}
	return text
}
