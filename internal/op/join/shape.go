package join

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// A shape is the form of a joined row: a row of ROWS, with the text of a lookup row put in before its end.
// That text is rendered once, in the output's dialect, with a separator before each column.
type shape struct {
	rows, lookup *side
	maxRow       int
	left         text.Schema // of ROWS, as the output has them
	schema       text.Schema // of the output
	converts     bool        // the output's dialect is not that of ROWS
	end          string      // of a line
	frame        int         // what separators, and in JSON names and nulls, add to the values of ROWS

	taking   text.Projection // picks the taken columns
	cells    []int           // the taken ones among those it picks
	verbatim bool            // fields of the lookup are copied as they are written
	taken    *text.RowWriter // column 1 is the first taken
	nullText []byte          // for a row with no match
	json     *jsonNames      // if the output is JSON

	// For a lookup row that no row took.
	keyWriter *text.RowWriter
	keyPlaces []int // of each key in left.Columns
}

func newShape(j *joiner) (*shape, error) {
	rows := j.rows.schema
	s := &shape{rows: j.rows, lookup: j.lookup, maxRow: j.env.MaxRow(), left: rows}
	// JSON Lines has no fixed columns, so the sink finds out whether they fit another format.
	if to := j.options.Output.Dialect(rows.Dialect); to != rows.Dialect && !j.rows.isJSON() {
		converter, err := text.NewProjector(rows, text.Projection{To: to})
		if err != nil {
			return nil, err
		}
		s.left, s.converts = converter.Schema(), true
	}
	s.left.Columns, s.end = slices.Clip(s.left.Columns), s.left.Dialect.End()
	if j.full {
		s.placeKeys()
	}
	taken, err := s.chooseColumns(j.take)
	if err != nil {
		return nil, err
	}
	return s, s.describe(taken, len(j.take) == 0)
}

func (s *shape) dialect() text.Dialect { return s.left.Dialect }

func (s *shape) placeKeys() {
	s.keyPlaces = slices.Clone(s.rows.places)
	for i, place := range s.keyPlaces {
		if place < 0 {
			s.keyPlaces[i] = len(s.left.Columns)
			s.left.Columns = append(s.left.Columns, text.Column{Name: s.rows.keys[i].Column})
		}
	}
	s.keyWriter = text.NewRowWriter(text.Schema{Dialect: s.dialect(), Schema: row.Schema{Columns: s.left.Columns, Numbers: s.lookup.schema.Numbers}})
}

// chooseColumns returns the columns to take: those named, or else all but the keys.
func (s *shape) chooseColumns(names []string) (taken []text.Column, err error) {
	lookup := s.lookup.schema
	s.taking.To = s.dialect()
	var places []int
	for _, name := range names {
		place, err := s.lookup.in.Column(name)
		if err != nil {
			return nil, err
		}
		places = append(places, place)
	}
	for place := range lookup.Columns {
		if len(names) == 0 && !slices.Contains(s.lookup.places, place) {
			places = append(places, place)
		}
	}
	for i, place := range places {
		if s.cells = append(s.cells, i); place < 0 {
			taken = append(taken, text.Column{Name: names[i]})
		} else {
			taken = append(taken, lookup.Columns[place])
		}
	}
	switch from, to := lookup.Dialect, s.dialect(); {
	case !s.lookup.isJSON():
		s.taking.Columns = append([]int{}, places...)
		if s.verbatim = to.Format == text.Delimited && from.Sep == to.Sep && from.Quoted == to.Quoted; s.verbatim {
			s.cells = places
		}
	case len(names) > 0:
		s.taking.Paths = names
	default: // the converter picks all, and refuses a field that has no column
		s.cells = places
	}
	return taken, nil
}

// describe names the taken columns, and works out the output's schema.
func (s *shape) describe(taken []text.Column, all bool) (err error) {
	d, lookup, original := s.dialect(), s.lookup.schema, row.Schema{Columns: taken}.Names()
	s.schema = s.left
	s.schema.Nulls, s.schema.Columns = nil, make([]text.Column, 0, len(s.left.Columns)+len(taken))
	for _, column := range s.left.Columns {
		column.Nulls = slices.Concat(s.left.Nulls, column.Nulls)
		s.schema.Columns = append(s.schema.Columns, column)
		if s.frame += len(", "); d.Format == text.JSONLines {
			s.frame += len(column.Name) + len(`"":null`)
		}
	}
	for part, place := range s.keyPlaces {
		if column := &s.schema.Columns[place]; d.Format == text.Delimited && !s.keyFits(part, column.Type) {
			column.Type = ""
		}
	}
	nameColumns(taken, s.left.Names(), d.Format == text.Delimited && s.left.Header == nil)
	for _, column := range taken {
		column.Nulls = slices.Concat(lookup.Nulls, column.Nulls)
		if column.Type == "num" && d.Format == text.Delimited && !sameNumbers(lookup.Numbers, s.left.Numbers) {
			column.Type = "" // a table has one decimal mark
		}
		s.schema.Columns = append(s.schema.Columns, column)
	}

	columns := append([]text.Column{{Name: "\x00"}}, taken...)
	s.taken = text.NewRowWriter(text.Schema{Dialect: d, Schema: row.Schema{Columns: columns, Numbers: lookup.Numbers}})
	header := slices.Clone(d.Body(s.left.Header))
	for i, column := range taken {
		s.nullText, _ = s.taken.Field(s.nullText, 1+i, nil, key.Text) // every format can hold a null
		if header, err = s.taken.Field(header, 1+i, []byte(column.Name), key.Text); err != nil {
			return err
		}
	}
	if s.left.Header != nil {
		s.schema.Header = append(header, s.end...)
	}
	if d.Format == text.JSONLines {
		s.json = newJSONNames(s, original, taken, all && s.lookup.isJSON())
	}
	return nil
}

// keyFits reports whether a lookup key, which --full puts in a column of ROWS, is sure to have that column's type.
func (s *shape) keyFits(part int, declared string) bool {
	want, got := key.Spec{}.WithDefault(declared), s.lookup.keys[part]
	switch want.Type {
	case key.TypeNum:
		return got.Type == key.TypeNum && sameNumbers(s.lookup.schema.Numbers, s.left.Numbers)
	case key.TypeDate:
		return got.Type == key.TypeDate && got.DateFormat == want.DateFormat
	}
	return true
}

// nameColumns gives _2 to each taken column whose name the output has already.
func nameColumns(taken []text.Column, left []string, numbered bool) {
	used, wanted := map[string]bool{}, map[string]bool{}
	for _, name := range left {
		used[name] = true
	}
	for _, column := range taken {
		wanted[column.Name] = true
	}
	for i := range taken {
		name := &taken[i].Name
		if numbered {
			*name = strconv.Itoa(len(left) + i + 1)
		} else if used[*name] {
			*name = withSuffix(*name, func(other string) bool { return used[other] || wanted[other] })
		}
		used[*name] = true
	}
}

// withSuffix returns the first of name_2, name_3 and so on that is not in use.
func withSuffix(name string, inUse func(string) bool) string {
	for n := 2; ; n++ {
		if other := name + "_" + strconv.Itoa(n); !inUse(other) {
			return other
		}
	}
}

// A renderer writes one side's pieces of joined rows, on one goroutine. Its errors are rowFaults.
type renderer struct {
	*shape
	converter *text.Projector // of the side that it serves, if that needs one
	fields    [][]byte
}

func (s *shape) newRenderer(of *side) (r *renderer, err error) {
	switch r = (&renderer{shape: s}); {
	case of == s.rows && s.converts:
		r.converter, err = text.NewProjector(of.schema, text.Projection{To: s.dialect()})
	case of == s.lookup && !s.verbatim && (s.json == nil || !s.json.open):
		r.converter, err = text.NewProjector(of.schema, s.taking)
	}
	return r, err
}

// appendText appends the taken columns of a lookup row.
func (r *renderer) appendText(dst, row []byte) ([]byte, error) {
	switch {
	case r.verbatim:
		r.fields = r.lookup.schema.Dialect.RawFields(r.fields[:0], row)
		for i, place := range r.cells {
			if dst = r.taken.Open(dst, 1+i); place < len(r.fields) {
				dst = append(dst, r.fields[place]...)
			}
		}
		return dst, nil
	case r.json != nil && r.json.open:
		return r.json.appendMembers(dst, row)
	case r.outgrows(row, r.lookup):
		return dst, tooLong("the row as JSON", r.maxRow)
	}
	values, kinds, err := r.converter.Cells(row)
	for i := 0; i < len(r.cells) && err == nil; i++ {
		dst, err = r.taken.Field(dst, 1+i, values[r.cells[i]], kinds[r.cells[i]])
	}
	if err != nil {
		return dst, rowFault{err}
	}
	return dst, nil
}

// outgrows reports whether JSON's six bytes for a control character would make a long row far too long,
// before any memory is spent on it.
func (r *renderer) outgrows(row []byte, from *side) bool {
	if len(row) < r.maxRow/6 || r.json == nil || from.isJSON() {
		return false
	}
	size := len(row)
	for _, c := range row {
		if c < ' ' && c != '\t' && c != '\n' && c != '\r' {
			size += 5
		}
	}
	return size > 3*r.maxRow/2
}

// appendJoined appends a row of ROWS with a lookup row's text.
func (r *renderer) appendJoined(dst, row, text []byte) (_ []byte, err error) {
	start := len(dst)
	switch {
	case r.converter == nil:
		dst = append(dst, row...)
	case r.outgrows(row, r.rows):
		return dst, tooLong("the row as JSON", r.maxRow)
	default:
		if dst, err = r.converter.Append(dst, row); err != nil {
			return dst, rowFault{err}
		}
		if len(dst)-start > r.maxRow {
			return dst, tooLong("the row in the output's format", r.maxRow)
		}
	}
	if r.json != nil {
		return append(r.json.join(dst, start, text), r.end...), nil
	}
	dst = dst[:start+len(r.dialect().Body(dst[start:]))]
	at := len(dst)
	if r.left.Ragged {
		dst, at = r.square(dst, start)
	}
	if at == start && r.dialect().Quoted { // or the row could look blank, and be skipped by its reader
		dst, at = slices.Insert(dst, start, '"', '"'), at+2
	}
	return append(slices.Insert(dst, at, text...), r.end...), nil
}

// square pads the ragged row at dst[start:] if it is short, and returns where its last column ends.
// The extra fields of a long one then follow the lookup's columns, which stay under their names.
func (r *renderer) square(dst []byte, start int) (_ []byte, end int) {
	width := len(r.left.Columns)
	r.fields = r.dialect().RawFields(r.fields[:0], dst[start:])
	if len(r.fields) > width {
		extra := cap(dst) - cap(r.fields[width])
		return dst, bytes.LastIndexByte(dst[:extra], r.dialect().Sep)
	}
	for range width - len(r.fields) {
		dst = r.taken.Open(dst, 1)
	}
	return dst, len(dst)
}

// appendKeyValues appends the keys of a lookup row as fields of the output, each with its length.
func (r *renderer) appendKeyValues(dst []byte, values [][][]byte, kinds [][]key.Kind, i int) (_ []byte, err error) {
	for part, place := range r.keyPlaces {
		kind := key.Text
		if r.lookup.isJSON() {
			kind = kinds[part][i]
		} else if r.left.Columns[place].Type == "num" && r.lookup.keys[part].Type == key.TypeNum {
			kind = key.Number
		}
		start := len(dst)
		if dst, err = r.keyWriter.Field(dst, place, values[part][i], kind); err != nil {
			return dst, rowFault{err}
		}
		dst = prefixLength(dst, start)
	}
	return dst, nil
}

// appendLeftover appends a lookup row that no row took.
func (r *renderer) appendLeftover(dst, keyValues, text []byte) []byte {
	r.fields = append(r.fields[:0], make([][]byte, len(r.left.Columns))...)
	for _, place := range r.keyPlaces {
		var field []byte
		if field, keyValues = cutField(keyValues); r.fields[place] == nil {
			r.fields[place] = field
		}
	}
	start := len(dst)
	for place, field := range r.fields {
		if field == nil {
			dst, _ = r.keyWriter.Field(dst, place, nil, key.Text) // every format can hold a null
		}
		dst = append(dst, field...)
	}
	if r.json != nil && len(r.fields) == 0 && len(text) > 0 {
		dst, text = append(dst, '{'), text[1:]
	}
	return r.keyWriter.End(append(dst, text...), start)
}
