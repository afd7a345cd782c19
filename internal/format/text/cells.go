package text

import (
	"bytes"
	"fmt"

	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
)

// ScratchFor returns the most scratch that the values of a row take. The projector must keep all columns.
func (p *Projector) ScratchFor(row []byte) (size int) {
	if p.typed == nil {
		return len(row)
	}
	at := 0
	for _, c := range p.typed {
		var value []byte
		if value, at = typed.At(row, at); value != nil && !c.from.IsText() {
			size += c.from.TextBound(value)
		}
	}
	return size
}

// CellsIn is Cells for a caller that accounts for the memory of long rows. scratch has ScratchFor(row) bytes.
func (p *Projector) CellsIn(scratch, row []byte) (values [][]byte, kinds []key.Kind, err error) {
	p.scratch = scratch[:0]
	if p.typed != nil {
		values, kinds = p.typedCells(row)
		p.scratch = nil
		return values, kinds, nil
	}
	values, kinds, err = p.Cells(row)
	p.scratch = nil
	return values, kinds, err
}

// AppendValues appends the values of a good row of delimited text, nil for null. scratch has room for the row.
func (d Dialect) AppendValues(dst [][]byte, scratch, row []byte) [][]byte {
	first := len(dst)
	dst = d.RawFields(dst, row)
	for i, raw := range dst[first:] {
		if len(raw) == 0 || raw[0] == '"' || d.Escape != 0 {
			dst[first+i], scratch = d.value(raw, scratch)
		}
	}
	return dst
}

// CountFields returns the number of fields in a good row of delimited text.
func (d Dialect) CountFields(row []byte) int {
	fields, _, _ := d.split(row, func(int, []byte) {})
	return fields
}

// JSONValue decodes a value as EachJSONMember gives it; null is nil. A string with escapes is appended to scratch.
func JSONValue(written, scratch []byte) (value []byte, kind key.Kind, _ []byte, err error) {
	escaped := written[0] == '"' && bytes.IndexByte(written, '\\') >= 0
	if escaped {
		if half := loneSurrogate(written); half != nil {
			return nil, kind, scratch, fmt.Errorf("the escape %s is half of a surrogate pair, and no character", half)
		}
	}
	value, kind, scratch = jsonValue(written, escaped, scratch)
	return value, kind, scratch, nil
}

// SameJSON reports whether two good JSON values differ only in the spaces between their tokens.
func SameJSON(a, b []byte) bool {
	for {
		a, b = a[skipSpace(a, 0):], b[skipSpace(b, 0):]
		if len(a) == 0 || len(b) == 0 {
			return len(a) == len(b)
		}
		token := 1
		if a[0] == '"' {
			end, _ := skipString(a, 0)
			token = max(end, 1)
		}
		if !bytes.HasPrefix(b, a[:token]) {
			return false
		}
		a, b = a[token:], b[token:]
	}
}
