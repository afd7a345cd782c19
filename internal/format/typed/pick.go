package typed

import (
	"cmp"
	"slices"

	"github.com/xsort/xsort/internal/row"
)

// A Ref is a column of the rows.
type Ref struct {
	Column int
	Type   *Type
}

// Text returns the text form of a value, which is nil for a null. It may append to scratch.
func (t *Type) Text(value, scratch []byte) (text, _ []byte) {
	if value == nil || t.IsText() {
		return value, scratch
	}
	start := len(scratch)
	scratch = t.AppendText(scratch, value)
	if scratch == nil {
		return []byte{}, nil
	}
	return scratch[start:], scratch
}

// valueSlack follows the values in scratch, for callers that load a vector at a time.
const valueSlack = 64

// PickerMemory is the heap that a Picker holds, apart from its list of values.
const PickerMemory = 2*row.BatchBytes + valueSlack

// A Picker gives the text form of some values of each row. It serves one goroutine.
type Picker struct {
	wanted  []wanted // by column
	scratch []byte
	grow    func(n int) ([]byte, error)
}

type wanted struct {
	Ref
	slot   int
	isText bool
}

// NewPicker returns a picker of the given values. grow supplies the scratch for a row whose text is long, which is
// needed until the next call of Pick.
func NewPicker(refs []Ref, grow func(n int) ([]byte, error)) *Picker {
	p := &Picker{grow: grow}
	p.Want(refs)
	return p
}

// Want changes the values that are picked.
func (p *Picker) Want(refs []Ref) {
	p.wanted = p.wanted[:0]
	for slot, ref := range refs {
		p.wanted = append(p.wanted, wanted{ref, slot, ref.Type.IsText()})
		if !p.wanted[slot].isText && p.scratch == nil {
			p.scratch = make([]byte, 0, PickerMemory)
		}
	}
	slices.SortStableFunc(p.wanted, func(a, b wanted) int { return cmp.Compare(a.Column, b.Column) })
}

// Pick sets cols[v][i] to value v of row i for the first n rows: at least one, and as many as make a batch.
func (p *Picker) Pick(rows [][]byte, cols [][][]byte) (n int, err error) {
	if len(p.wanted) == 0 {
		return len(rows), nil
	}
	scratch := p.scratch
	for i, fields := range rows {
		var fits bool
		switch scratch, fits = p.pickRow(fields, cols, i, scratch); {
		case i > 0 && (!fits || len(scratch) > row.BatchBytes):
			return i, nil
		case !fits:
			return 1, p.pickLong(fields, cols)
		}
	}
	return len(rows), nil
}

func (p *Picker) pickRow(fields []byte, cols [][][]byte, i int, scratch []byte) (_ []byte, fits bool) {
	var value []byte
	at, column := 0, -1
	for w := range p.wanted {
		want := &p.wanted[w]
		for ; column < want.Column; column++ {
			value, at = At(fields, at)
		}
		if want.isText || value == nil {
			cols[want.slot][i] = value
			continue
		}
		if want.Type.TextBound(value)+valueSlack > cap(scratch)-len(scratch) {
			return scratch, false
		}
		cols[want.slot][i], scratch = want.Type.Text(value, scratch)
	}
	return scratch, true
}

func (p *Picker) pickLong(fields []byte, cols [][][]byte) error {
	var value []byte
	room, at, column := valueSlack, 0, -1
	for _, want := range p.wanted {
		for ; column < want.Column; column++ {
			value, at = At(fields, at)
		}
		if value != nil && !want.isText {
			room += want.Type.TextBound(value)
		}
	}
	scratch, err := p.grow(room)
	if err == nil {
		p.pickRow(fields, cols, 0, scratch[:0])
	}
	return err
}

// Cut returns the length of the row at the front of data, if it has fields of those types.
func Cut(data []byte, types []*Type) (size int, ok bool) {
	for _, t := range types {
		var value []byte
		if value, size, ok = CheckedAt(data, size); !ok || value != nil && !t.Check(value) {
			return 0, false
		}
	}
	return size, size > 0
}
