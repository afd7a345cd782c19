package diff

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// An extra is a field that is no column: one of JSON that the first rows lack, or one past the end of a ragged row.
type extra struct {
	name, value []byte
	kind        key.Kind
}

// A cellReader cuts rows of one side into the values of the table's columns. It serves one goroutine.
type cellReader struct {
	*side
	// values and kinds are for each column. Null is nil. They last until the next call, like extras.
	values [][]byte
	kinds  []key.Kind
	extras []extra

	maxRow     int
	projector  *text.Projector // made on first use
	fields     [][]byte
	scratch    mem.Buffer
	extraNames [][]byte // of a ragged row's
}

func newCellReader(s *side, scratch mem.Buffer, maxRow int) *cellReader {
	return &cellReader{side: s, maxRow: maxRow, values: make([][]byte, len(s.columns)), kinds: make([]key.Kind, len(s.columns)), scratch: scratch}
}

// release frees what a long row took.
func (r *cellReader) release() { r.scratch.Reset() }

// read gives the values as they are compared with those of the other side.
func (r *cellReader) read(row []byte) error {
	if err := r.cut(row); err != nil {
		return err
	}
	for _, c := range r.booleans {
		if truth, err := typed.ParseBool(r.values[c]); err == nil && !r.nulls[c].Has(r.values[c]) {
			r.values[c] = booleans[truth]
		}
	}
	if r.hasNullTokens || r.dropsEmptyStrings() {
		r.applyNulls(r.dropsEmptyStrings())
	}
	return nil
}

// readAsWritten changes no values but the null tokens.
func (r *cellReader) readAsWritten(row []byte) error {
	err := r.cut(row)
	if err == nil && r.hasNullTokens {
		r.applyNulls(false)
	}
	return err
}

func (r *cellReader) cut(row []byte) error {
	size, err := r.scratchFor(row)
	if err != nil {
		return err
	}
	scratch, err := r.scratch.Grow(r.scratch.Reset(), size+1)
	if err != nil {
		return err
	}
	r.extras = r.extras[:0]
	switch r.schema.Dialect.Format {
	case text.Delimited:
		err = r.readFields(scratch, row)
	case text.JSONLines:
		err = r.readObject(scratch, row)
	default:
		err = r.readProjected(scratch, row)
	}
	if err != nil {
		return badValue{err}
	}
	return nil
}

var booleans = map[bool][]byte{false: []byte("false"), true: []byte("true")}

// scratchFor returns the room that the values of a row may need.
func (r *cellReader) scratchFor(row []byte) (_ int, err error) {
	if r.is(text.Delimited) || r.is(text.JSONLines) {
		return len(row), nil
	}
	if r.projector == nil {
		if r.projector, err = text.NewProjector(r.schema, text.Projection{To: text.JSONL()}); err != nil {
			return 0, err
		}
	}
	size := r.projector.ScratchFor(row)
	if size > r.maxRow+rowSlack {
		return 0, tooLong("the row as text", r.maxRow)
	}
	return size, nil
}

func (r *cellReader) applyNulls(dropsEmpty bool) {
	for c, value := range r.values {
		if r.nulls[c].Has(value) || dropsEmpty && len(value) == 0 {
			r.values[c] = nil
		}
	}
	for i, e := range r.extras {
		if r.schema.NullsOf(row.Unlisted).Has(e.value) || dropsEmpty && len(e.value) == 0 {
			r.extras[i].value = nil
		}
	}
}

func (r *cellReader) tooManyExtras() error {
	return fmt.Errorf("the row has over %d fields beyond the columns, the limit under this memory cap", r.mostExtras)
}

// readProjected is for any format but delimited text and JSON Lines.
func (r *cellReader) readProjected(scratch, row []byte) error {
	values, kinds, err := r.projector.CellsIn(scratch, row)
	for c, place := range r.places {
		r.values[c] = nil
		if place >= 0 && err == nil {
			r.values[c], r.kinds[c] = values[place], kinds[place]
		}
	}
	return err
}

func (r *cellReader) readFields(scratch, row []byte) error {
	width, d := len(r.names), &r.schema.Dialect
	if r.schema.Ragged && len(row) > r.mostExtras && d.CountFields(row) > width+r.mostExtras {
		return r.tooManyExtras()
	}
	fields := d.AppendValues(slices.Grow(r.fields[:0], width), scratch, row)
	r.fields = fields
	for c, place := range r.places {
		if uint(place) < uint(len(fields)) {
			r.values[c] = fields[place]
		} else {
			r.values[c] = nil
		}
	}
	for i, value := range fields[min(width, len(fields)):] {
		if i == len(r.extraNames) {
			r.extraNames = append(r.extraNames, strconv.AppendInt(nil, int64(len(r.columns)+i+1), 10))
		}
		r.extras = append(r.extras, extra{name: r.extraNames[i], value: value})
	}
	return nil
}

func (r *cellReader) readObject(scratch, row []byte) (err error) {
	clear(r.values)
	next := 0
	text.EachJSONMember(row, func(name, written []byte) {
		if err != nil {
			return
		}
		var e extra
		if e.value, e.kind, scratch, err = text.JSONValue(written, scratch); err != nil {
			err = columnError(string(name), err)
		}
		switch c, known := r.columnOf(name, next); {
		case !known && len(r.extras) == r.mostExtras:
			err = r.tooManyExtras()
		case !known:
			e.name = name
			r.extras = append(r.extras, e)
		case c != noColumn:
			r.values[c], r.kinds[c], next = e.value, e.kind, c+1
		}
	})
	return err
}

// columnOf looks up a field of JSON Lines. A right guess saves hashing its name.
func (s *side) columnOf(name []byte, guess int) (c int, known bool) {
	if guess < len(s.columns) && s.columns[guess].names[s.index] == string(name) {
		return guess, true
	}
	c, known = s.members[string(name)]
	return c, known
}

// comparedExtras returns the extras that are neither null nor ignored, by name. It reorders them.
func (r *cellReader) comparedExtras() ([]extra, error) {
	if len(r.extras) == 0 {
		return nil, nil
	}
	r.extras = slices.DeleteFunc(r.extras, func(e extra) bool { return e.value == nil || r.ignored[string(e.name)] })
	if len(r.extras) > 0 && r.is(text.JSONLines) && !r.peer().is(text.JSONLines) && (!r.Union || r.side != r.base) {
		return nil, badValue{r.noColumnFor(r.extras[0].name)}
	}
	slices.SortStableFunc(r.extras, func(a, b extra) int { return bytes.Compare(a.name, b.name) })
	return r.extras, nil
}

func (s *side) noColumnFor(field []byte) error {
	return fmt.Errorf("the field %s is neither in the first rows nor in %s; leave it out with --ignore, or make it a column with %s",
		row.Quote(row.Shorten(field, 100)), s.peer().name, "--union and "+s.flag("types"))
}
