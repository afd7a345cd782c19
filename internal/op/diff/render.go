package diff

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/sink"
)

const (
	// mostGrowth is the most bytes that any format makes of one: \u0000 in JSON.
	mostGrowth = 6
	// rowSlack is what a row of the result may exceed the row limit by. The sink allows a page.
	rowSlack = mem.PageSize / 2
)

// A renderer writes rows of the result. It serves one goroutine.
type renderer struct {
	*result
	comparer *comparer // lends its readers
	maxRow   int
	checked  [2][]int // the columns that mustCheck

	buffer mem.Buffer
	number []byte
}

func newRenderer(res *result, c *comparer, buffer mem.Buffer, maxRow int) *renderer {
	r := &renderer{result: res, comparer: c, maxRow: maxRow, buffer: buffer}
	for i, s := range res.sides {
		r.checked[i] = slices.DeleteFunc(slices.Clone(res.shown), func(c int) bool { return !res.mustCheck(s, c) })
	}
	return r
}

// write adds the row of a record to out, after its kind of change and the names of what has changed.
func (r *renderer) write(out *sink.Writer, rec record, kind change, changed []byte) error {
	s, row := r.sides[rec.side()], rec.row()
	if r.keepsRows && s == r.base {
		out.Add(nil, row)
		return nil
	}
	defer r.buffer.Reset()
	defer r.comparer.cells[s.index].release()
	built, err := r.build(s, row, kind, changed)
	if err != nil {
		return blame(rec, err)
	}
	out.Add(nil, built)
	return nil
}

func (r *renderer) build(s *side, row []byte, kind change, changed []byte) ([]byte, error) {
	copies := r.copiesFields[s.index] && !s.schema.Ragged && !s.schema.Dialect.OpenEnded(row)
	if !copies || len(r.checked[s.index]) > 0 || r.mayClash && s != r.base {
		if err := r.readCells(s, row); err != nil {
			return nil, err
		}
	}
	size := len(row)
	if !copies {
		size = r.sizeOfCells(s)
	}
	size += len(changed) + growth(changed)
	if size > r.maxRow+rowSlack {
		return nil, tooLong("the row as it is to be written", r.maxRow)
	}
	dst, err := r.buffer.Grow(r.buffer.Reset(), size+r.overhead)
	if err != nil {
		return nil, err
	}
	w := r.writers[s.index]
	if r.lead > 0 {
		dst, _ = w.Field(dst, 0, []byte(kind), key.Text)
		dst, err = w.Field(dst, 1, changed, key.Text)
	}
	switch {
	case err != nil:
	case !copies:
		dst, err = r.appendValues(dst, s, row)
	case s.is(text.JSONLines):
		dst, err = r.appendMembers(dst, s, row)
	default:
		dst, err = r.appendFields(dst, s, row)
	}
	switch {
	case err != nil:
		return nil, rowFault{err}
	case len(dst) > r.maxRow+rowSlack:
		return nil, tooLong("the row as it is to be written", r.maxRow)
	case r.schema.Dialect.Format == text.Lines:
		return dst, nil
	}
	return w.End(dst, 0), nil
}

// sizeOfCells returns the most that the values which were read take in the result, without its overhead.
func (r *renderer) sizeOfCells(s *side) (size int) {
	add := func(value []byte) {
		size += len(value)
		if !r.is(text.Typed) {
			size += growth(value)
		}
	}
	cells := r.comparer.cells[s.index]
	for _, c := range r.shown {
		add(cells.values[c])
	}
	for _, e := range cells.extras {
		add(e.name)
		add(e.value)
		size += len(`,"":null`)
	}
	return size
}

// growth returns the most that quotes and escapes may add to a value.
func growth(value []byte) (n int) {
	for _, c := range value {
		if c < ' ' {
			n += mostGrowth - 1
		} else if c == '"' || c == '\\' {
			n++
		}
	}
	return n
}

// readCells cuts a row into values, and checks that the result's columns can have them.
func (r *renderer) readCells(s *side, row []byte) error {
	cells := r.comparer.cells[s.index]
	if s == r.base {
		return cells.readAsWritten(row)
	}
	if err := cells.read(row); err != nil {
		return err
	}
	for _, c := range r.checked[s.index] {
		if _, err := r.comparer.values[s.index].encode(c, cells.values[c]); err != nil && !errors.Is(err, key.ErrTooLong) {
			return err
		}
	}
	if s.is(text.JSONLines) && !r.base.is(text.JSONLines) {
		if _, err := cells.comparedExtras(); err != nil { // none is left, or it fails
			return err
		}
	}
	if r.mayClash {
		return r.checkTokens(cells)
	}
	return nil
}

// appendValues writes the cells that were read.
func (r *renderer) appendValues(dst []byte, s *side, row []byte) (_ []byte, err error) {
	w, cells := r.writers[s.index], r.comparer.cells[s.index]
	toJSON := r.schema.Dialect.Format == text.JSONLines
	if s.is(text.Typed) {
		cells.fields = s.schema.Dialect.RawFields(cells.fields[:0], row)
	}
	for i, c := range r.shown {
		value, kind := cells.values[c], cells.kinds[c]
		if value != nil && r.copiesField(s, c) {
			dst = append(dst, cells.fields[s.places[c]]...)
			continue
		}
		if value == nil && toJSON && len(dst) > 0 && r.isNestedField(c) {
			continue // its parent has it
		}
		if value != nil {
			if value, err = r.spellNumber(s, c, value, kind); err != nil {
				return nil, err
			}
			if kind, err = r.kindOf(s, c, value, kind); err != nil {
				return nil, err
			}
			if kind == key.Number && len(value) == 0 {
				value = nil
			}
		}
		if dst, err = w.Field(dst, r.lead+i, value, kind); err != nil {
			return nil, cmp.Or(r.adviseWider(s, c, value), err)
		}
	}
	for i, e := range cells.extras {
		switch {
		case toJSON:
			if dst, err = appendName(dst, []byte(s.nameInResult(string(e.name)))); err == nil {
				dst, err = r.schema.Dialect.AppendField(dst, e.value, e.kind)
			}
		case r.schema.Ragged:
			dst, err = w.Field(dst, r.lead+len(r.shown)+i, e.value, e.kind)
		case e.value != nil:
			err = errors.New("the row has more fields than there are columns, which the format of " + r.base.name + " cannot hold")
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// kindOf returns what a value is in JSON. A declared type decides, and so does a column of the snapshot under --apply.
func (r *renderer) kindOf(s *side, c int, value []byte, own key.Kind) (key.Kind, error) {
	if s.is(text.Delimited) && r.columns[c].spec.Type == key.TypeNum {
		return key.Number, nil
	}
	if s == r.base || !r.is(text.JSONLines) {
		return own, nil
	}
	column := &r.described[c]
	if column.Storage == "bool" {
		if _, err := typed.ParseBool(value); err != nil {
			return own, columnError(r.columns[c].name, err)
		}
	}
	switch {
	case r.base.is(text.JSONLines) || r.base.places[c] < 0:
	case r.storesNumbers(c):
		return key.Number, nil
	case r.Apply && (own != key.Nested || !r.nested[c]):
		return key.Text, nil
	}
	return own, nil
}

// appendFields copies the fields of a row as they are written.
func (r *renderer) appendFields(dst []byte, s *side, row []byte) (_ []byte, err error) {
	w := r.writers[s.index]
	cells := r.comparer.cells[s.index]
	cells.fields = s.schema.Dialect.RawFields(slices.Grow(cells.fields[:0], len(s.names)), row)
	for i, c := range r.shown {
		switch place := s.places[c]; {
		case place < 0:
			dst, _ = w.Field(dst, r.lead+i, nil, key.Text) // every format can hold a null
		case len(r.recast) > 0 && s == r.base && r.recast[c] != nil:
			value, _ := typed.At(cells.fields[place], 0)
			value, r.number = r.recast[c].Text(value, r.number[:0])
			if dst, err = w.Field(dst, r.lead+i, value, key.Text); err != nil {
				return nil, err
			}
		default:
			dst = append(w.Open(dst, r.lead+i), cells.fields[place]...)
		}
	}
	return dst, nil
}

// appendMembers copies the members of an object as they are written, but for the names that the result changes.
func (r *renderer) appendMembers(dst []byte, s *side, row []byte) (_ []byte, err error) {
	from, next := bytes.IndexByte(row, '{')+1, 0
	text.EachJSONMember(row, func(name, value []byte) {
		end := cap(row) - cap(value) + len(value)
		member := row[from:end] // after the first, it starts at its comma
		from = end
		renamed := name
		switch c, known := s.columnOf(name, next); {
		case err != nil, known && c == noColumn:
			return
		case known && r.described[c].Name != string(name):
			renamed = []byte(r.described[c].Name)
		case known:
			next = c + 1
		case bytes.HasPrefix(name, []byte(changeColumn)):
			renamed = []byte(s.nameInResult(string(name)))
		}
		if !bytes.Equal(renamed, name) {
			dst, err = appendName(dst, renamed)
			dst = append(dst, value...)
		} else if quote := bytes.IndexByte(member, '"'); len(dst) == 0 || bytes.IndexByte(member[:quote], ',') < 0 {
			dst = append(openMember(dst), member[quote:]...)
		} else {
			dst = append(dst, member...)
		}
	})
	return dst, err
}

// openMember appends what comes before a member of the object in dst.
func openMember(dst []byte) []byte {
	if len(dst) == 0 {
		return append(dst, '{')
	}
	return append(dst, ',')
}

func appendName(dst, name []byte) ([]byte, error) {
	dst, err := text.JSONL().AppendField(openMember(dst), name, key.Text)
	return append(dst, ':'), err
}
