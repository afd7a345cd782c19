package join

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
)

// A side is one input with the columns that the join compares. A batch's Values are its keys, then its bounds.
type side struct {
	in     *source.Input
	name   string
	schema text.Schema

	keys   []key.Spec
	bounds []key.Spec // the point of ROWS; FROM and TO of LOOKUP
	places []int      // of the keys in schema.Columns, or -1

	bareKey   bool // the one key's value serves as it is, which is shorter and faster than its encoding
	padsKey   bool // see padKeys
	lines     bool // the key is the whole line
	rangeType *rangeType
}

func openSide(j *pipeline.Job, stage string, input Input, columns []string) (*side, error) {
	input.Options.Columns = columns
	in, err := j.OpenInput(stage, []string{input.Name}, input.Options)
	if err != nil {
		return nil, err
	}
	return &side{in: in, name: source.Where{Name: input.Name}.String(), schema: in.Schema()}, nil
}

func (s *side) isJSON() bool { return s.schema.Dialect.Format == text.JSONLines }

func (s *side) hasTypedRows() bool { return s.schema.Dialect.Format == text.Typed }

// emptyKeys are those of a join without --on.
var emptyKeys [text.BatchRows][]byte

// hasEmptyStrings reports whether the side's format tells the empty string from null.
func (s *side) hasEmptyStrings() bool { return s.isJSON() || s.hasTypedRows() }

// keysOf returns the keys of a batch's rows, which it may put in room.
func (s *side) keysOf(b *source.Batch, room *[text.BatchRows][]byte) [][]byte {
	switch {
	case s.bareKey && s.padsKey:
		return padKeys(room[:0], b.Values[0])
	case s.bareKey:
		return b.Values[0]
	case len(s.keys) > 0 || s.lines:
		return b.Keys[0]
	}
	return emptyKeys[:b.Len()]
}

// keyPad is a byte that no UTF-8 text has.
const keyPad = "\xff"

var emptyStringKey = []byte(keyPad)

// padKeys appends bare keys in which only a null is empty: a value of n pad bytes, from zero up, gets one more.
func padKeys(keys, values [][]byte) [][]byte {
	keys = append(keys, values...)
	for i, value := range values {
		switch {
		case value == nil:
		case len(value) == 0:
			keys[i] = emptyStringKey
		case value[0] == keyPad[0] && bytes.Count(value, emptyStringKey) == len(value):
			keys[i] = slices.Concat(value, emptyStringKey)
		}
	}
	return keys
}

// resolve finds the columns of specs, and gives them their declared types.
func (s *side) resolve(specs []key.Spec) (resolved []key.Spec, places []int, err error) {
	if resolved, places, err = s.in.Resolver().ResolveAll(specs); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return resolved, places, nil
}

// pairSides settles how the values of both inputs compare, and selects them.
func pairSides(c condition, rows, lookup *side, written row.Selection) error {
	if err := pairKeys(c, rows, lookup); err != nil {
		return err
	}
	if err := pairBounds(c, rows, lookup); err != nil {
		return err
	}
	if err := lookup.selectColumns(c.take, c.sorted); err != nil {
		return err
	}
	if err := rows.selectColumns(fieldsOfRows(written, c, lookup), c.sorted); err != nil {
		return err
	}
	return shareKeyFormat(rows, lookup)
}

// fieldsOfRows returns the fields that a selection names and the lookup cannot give, so that ROWS has to.
func fieldsOfRows(written row.Selection, c condition, lookup *side) []string {
	taken := slices.Concat(c.take, lookup.schema.Names())
	return slices.DeleteFunc(written.Named(), func(path string) bool {
		return slices.ContainsFunc(taken, func(name string) bool { return text.Within(path, name) || strings.HasPrefix(path, name+"_") })
	})
}

// kindsDiffer reports whether keys tell 7 from "7", which they do only if both inputs can.
func kindsDiffer(rows, lookup *side) bool { return rows.isJSON() && lookup.isJSON() }

func pairKeys(c condition, rows, lookup *side) (err error) {
	if rows.keys, rows.places, err = rows.resolve(c.rowKeys); err != nil {
		return err
	}
	if lookup.keys, lookup.places, err = lookup.resolve(c.lookupKeys); err != nil {
		return err
	}
	rows.lines, lookup.lines = c.lines, c.lines
	if c.lines && (rows.schema.Dialect.Format != text.Lines || lookup.schema.Dialect.Format != text.Lines) {
		return errors.New("an input is a table, which has no whole lines to match; name its keys with --on")
	}
	kinds := kindsDiffer(rows, lookup)
	for i := range rows.keys {
		left, right := &rows.keys[i], &lookup.keys[i]
		if err := shareType(c.rowKeys[i], left, right); err != nil {
			return err
		}
		// Values with no type are equal if their bytes are. Only their order needs to know about numbers.
		if !left.Typed() && !c.sorted && !kinds {
			left.Type, right.Type = key.TypeText, key.TypeText
		}
	}
	rows.bareKey = !c.sorted && !kinds && len(rows.keys) == 1 && rows.keys[0].Modifiers() == "text"
	rows.padsKey = rows.hasEmptyStrings() || lookup.hasEmptyStrings()
	lookup.bareKey, lookup.padsKey = rows.bareKey, rows.padsKey
	return nil
}

func pairBounds(c condition, rows, lookup *side) (err error) {
	if c.Ranges == index.NoRanges {
		return nil
	}
	rows.rangeType = new(rangeType)
	lookup.rangeType = rows.rangeType
	if rows.bounds, _, err = rows.resolve([]key.Spec{c.point}); err != nil {
		return err
	}
	var bounds []key.Spec
	for _, name := range c.bounds {
		bounds = append(bounds, renamed(c.point, name))
	}
	if lookup.bounds, _, err = lookup.resolve(bounds); err != nil {
		return err
	}
	all := []*key.Spec{&rows.bounds[0], &lookup.bounds[0], &lookup.bounds[len(bounds)-1]}
	if err := shareType(c.point, all...); err != nil {
		return err
	}
	for _, spec := range all {
		if !spec.Typed() && (spec.NoCase || spec.Locale != "") {
			spec.Type = key.TypeText
		}
	}
	return nil
}

// shareType gives the type declared for any of some columns to those that still have only the given modifiers.
func shareType(given key.Spec, specs ...*key.Spec) error {
	declared := func(s *key.Spec) bool { return !compatible(*s, given) }
	i := slices.IndexFunc(specs, declared)
	if i < 0 {
		return nil
	}
	// Exact numbers and floats compare by value.
	floats := slices.ContainsFunc(specs, func(s *key.Spec) bool { return s.Floats })
	for _, spec := range specs {
		if spec.Type == key.TypeNum && declared(spec) {
			spec.Floats = floats
		}
	}
	model := *specs[i]
	for _, spec := range specs {
		if !declared(spec) {
			*spec = renamed(model, spec.Column)
		} else if !compatible(*spec, model) {
			return fmt.Errorf("column %.60q is declared %s, and %.60q %s; say how they compare with a modifier, such as :text",
				model.Column, model.Modifiers(), spec.Column, spec.Modifiers())
		}
	}
	return nil
}

// selectColumns tells the input what to read, which settles its decimal mark.
func (s *side) selectColumns(taken []string, sorted bool) error {
	var request source.Request
	if len(s.keys) > 0 && !s.bareKey || s.lines {
		request.Keys = [][]key.Spec{s.keys}
	}
	if sorted {
		request.Check = source.Ascending
	}
	for _, spec := range slices.Concat(s.keys, s.bounds) {
		request.Values = append(request.Values, spec.Column)
		if spec.Type == key.TypeNum || !spec.Typed() {
			request.Numeric = append(request.Numeric, spec.Column)
		}
	}
	if s.isJSON() { // so that a field that no row has is an error
		request.Present = taken
	}
	if err := s.in.Select(request); err != nil {
		return err
	}
	s.schema = s.in.Schema()
	return nil
}

// shareKeyFormat has both sides read keys with no type alike, or the same bytes could be a number to one and
// text to the other.
func shareKeyFormat(rows, lookup *side) error {
	untyped := slices.ContainsFunc(rows.keys, func(s key.Spec) bool { return !s.Typed() })
	numeric := slices.ContainsFunc(rows.keys, func(s key.Spec) bool { return s.Type == key.TypeNum })
	lookupFormat := lookup.schema.Numbers
	if untyped && !rows.schema.Numbers.Equal(lookupFormat) {
		if numeric {
			return errors.New("the inputs write numbers differently, so every key of --on needs a type; add :num or :text")
		}
		lookupFormat = rows.schema.Numbers
	}
	rows.in.MatchKeys(rows.schema.Numbers, kindsDiffer(rows, lookup))
	lookup.in.MatchKeys(lookupFormat, kindsDiffer(rows, lookup))
	return nil
}
