package diff

import (
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
)

// The indexes of the sides. Under --apply the new one is the changes.
const (
	oldSide = 0
	newSide = 1
)

// A table is the two inputs, with their columns matched. It does not change once the job is open.
type table struct {
	Options
	sides [2]*side
	// base is the side whose format and columns the result has: NEW, or under --apply OLD.
	base, other *side
	// columns are those of the base, and then those that only the other side has.
	columns  []column
	ignored  map[string]bool // the fields of JSON that --ignore names and the first rows lack
	booleans []int           // the columns that a side declares bool
	stray    *strayField     // if set, the job only finds it and fails
	// sameLayout says that rows with equal bytes have equal values.
	sameLayout bool
	// mostExtras limits the fields of a row that are no column.
	mostExtras int
}

// A side is one input.
type side struct {
	*table
	index  int
	in     *source.Input
	name   string
	schema text.Schema

	names         []string // of the schema's columns
	places        []int    // of each of the table's columns in the schema, or absent
	nulls         []row.Nulls
	hasNullTokens bool
	numeric       []bool // for each column, whether its values are known to be numbers
	// members gives, for JSON Lines, the table's column for each field's name, or noColumn.
	members map[string]int

	// keys are those of --on, or else all the compared columns.
	keys []key.Spec
	// makesKeys says that the input's own keys would not compare with those of the other side.
	makesKeys bool
}

func openTable(j *pipeline.Job, options Options) (*table, error) {
	// A field that is no column takes 100 bytes on each worker. This is a few percent of what a worker gets.
	const fewestExtras, mostExtras, capPerExtra = 1 << 10, 1 << 13, 16 << 10
	t := &table{Options: options, mostExtras: int(min(max(j.Env.Cap/capPerExtra, fewestExtras), mostExtras))}
	for index, input := range [...]Input{options.Old, options.New} {
		in, err := j.OpenInput(readStages[index], []string{input.Name}, t.inputOptions(index, input.Options))
		if err != nil {
			return nil, err
		}
		s := &side{table: t, index: index, in: in, name: row.Where{Name: input.Name}.String(), schema: in.Schema()}
		s.names = s.schema.Names()
		if s.is(text.Lines) {
			s.names = []string{"line"}
		}
		t.sides[index] = s
	}
	t.base, t.other = t.sides[newSide], t.sides[oldSide]
	if t.Apply {
		t.base, t.other = t.other, t.base
	}
	for _, step := range []func() error{t.matchColumns, t.matchKeys, t.matchTypes, t.selectColumns, t.sharePart} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	t.sameLayout = t.hasSameLayout()
	return t, nil
}

func (t *table) inputOptions(index int, o source.Options) source.Options {
	for _, spec := range t.On {
		o.Columns = append(o.Columns, spec.Column)
	}
	saysNothing := len(o.Columns) == 0 && o.Format == format.Unknown && o.Header == source.HeaderIfNamed && o.Names == "" && !o.Zero
	if saysNothing && t.mustBeTable(index) {
		o.Header = source.WithHeader
	}
	o.LinesCheck = max(o.LinesCheck, source.LinesUnlikeTable)
	o.ListFields, o.AllValues = true, true
	if t.Sorted {
		o.Workers = 1
	}
	return o
}

// mustBeTable reports whether the job shows that an input is no plain lines, even without keys.
func (t *table) mustBeTable(index int) bool {
	switch {
	case len(t.Ignore) > 0:
		return true
	case t.Apply:
		return index == newSide
	case index == newSide:
		return !t.sides[oldSide].is(text.Lines)
	}
	content, _ := format.Extensions(t.New.Name)
	return t.New.Options.Format != format.Lines && slices.Contains([]format.Format{format.CSV, format.TSV, format.JSONL, format.Parquet}, format.OfExtension(content))
}

func (s *side) peer() *side { return s.sides[1-s.index] }

func (s *side) is(f text.Format) bool { return s.schema.Dialect.Format == f }

// isChanges reports whether the rows start with their kind of change.
func (s *side) isChanges() bool { return s.Apply && s.index == newSide }

// hasEmptyStrings reports whether the format tells the empty string from null.
func (s *side) hasEmptyStrings() bool { return !s.is(text.Delimited) && !s.is(text.Lines) }

// dropsEmptyStrings reports whether the side's empty strings count as null, as they must be on the other side.
func (s *side) dropsEmptyStrings() bool { return s.hasEmptyStrings() && !s.peer().hasEmptyStrings() }

func (s *side) lacksHeader() bool { return s.is(text.Delimited) && s.schema.Header == nil }

// head returns the place of an error about the columns.
func (s *side) head() row.Where {
	where, d := row.Where{Name: s.in.Name(0)}, s.schema.Dialect
	if s.is(text.Delimited) {
		skipped := [...]int{s.Old.Options.Skip, s.New.Options.Skip}[s.index]
		where.Line = int64(skipped + d.CountLines(s.schema.Preamble) + max(d.CountLines(s.schema.Header), 1))
	}
	return where
}

// flag spells an input option for this side alone.
func (s *side) flag(name string) string { return "--" + [...]string{"old-", "new-"}[s.index] + name }

// selectColumns tells the inputs what to read, which settles their decimal marks.
func (t *table) selectColumns() error {
	for _, s := range []*side{t.base, t.other} {
		request := s.request()
		if t.isPart() {
			if err := s.requestPart(&request); err != nil {
				return err
			}
		}
		if err := s.in.Select(request); err != nil {
			return err
		}
		s.schema = s.in.Schema()
		s.nulls, s.numeric = make([]row.Nulls, len(t.columns)), make([]bool, len(t.columns))
		for c, place := range s.places {
			s.numeric[c] = t.columns[c].spec.Type == key.TypeNum || s.declared(c).Type == key.TypeNum
			if place != absent && !s.is(text.Lines) {
				s.nulls[c] = s.schema.NullsOf(place)
			}
		}
		s.hasNullTokens = len(s.schema.Nulls) > 0 || slices.ContainsFunc(s.nulls, func(n row.Nulls) bool { return len(n) > 0 })
	}
	for _, s := range t.sides {
		s.settleKeys()
	}
	return nil
}

// request asks for the values of --on, then the kind of change, and then the fields that some row must have.
func (s *side) request() (r source.Request) {
	if len(s.On) > 0 {
		r.Keys = [][]key.Spec{s.keys}
		for _, spec := range s.keys {
			r.Values = append(r.Values, spec.Column)
		}
	}
	if s.isChanges() {
		r.Values = append(r.Values, s.changeName())
	}
	for c, column := range s.columns {
		switch place := s.places[c]; {
		case place == absent || s.is(text.Lines):
		case place == row.Unlisted && column.compared && !s.Union && !s.peer().is(text.JSONLines):
			r.Values = append(r.Values, column.names[s.index])
		case s.is(text.Delimited) && column.spec.Type == key.TypeNum:
			r.Numeric = append(r.Numeric, s.in.Resolver().Name(place))
		}
	}
	return r
}

// settleKeys has both sides read keys with no type alike, or the same bytes could be a number to one and text to the other.
func (s *side) settleKeys() {
	untyped := slices.ContainsFunc(s.keys, func(spec key.Spec) bool { return !spec.Typed() })
	if len(s.On) == 0 {
		s.makesKeys = true
		return
	}
	s.in.MatchKeys(s.schema.Numbers, false)
	retyped := !slices.Equal(s.in.Specs(0), s.keys)
	s.makesKeys = retyped || s.dropsEmptyStrings() || untyped && !s.writesNumbersAs(s.base)
}

func (s *side) writesNumbersAs(other *side) bool {
	return s.schema.Numbers.Equal(other.schema.Numbers)
}

func (t *table) hasSameLayout() bool {
	a, b := t.base, t.other
	if !writtenAlike(a.schema.Dialect, b.schema.Dialect) || !slices.Equal(a.schema.Nulls, b.schema.Nulls) {
		return false
	}
	for c, column := range t.columns {
		moved := a.places[c] != b.places[c] && !a.is(text.JSONLines)
		if moved || a.is(text.Typed) && !a.storesAs(b, c) || column.compared && (a.differsInNulls(c) || column.spec.Type == key.TypeNum && !a.writesNumbersAs(b)) {
			return false
		}
	}
	return true
}

// described returns what the schema says of one of the table's columns, if it lists that.
func (s *side) described(c int) (column text.Column) {
	if s.places[c] >= 0 && !s.is(text.Lines) {
		column = s.schema.Columns[s.places[c]]
	}
	return column
}

// storesAs reports whether typed rows of both sides hold a column in the same way.
func (s *side) storesAs(other *side, c int) bool {
	return s.places[c] >= 0 && other.places[c] >= 0 && s.described(c).Storage == other.described(c).Storage
}

func (s *side) differsInNulls(column int) bool {
	return !slices.Equal(s.nulls[column], s.peer().nulls[column])
}

// writtenAlike reports whether a field has the same bytes in both dialects.
func writtenAlike(a, b text.Dialect) bool {
	a.LineEnd, a.BOM, a.Comment = b.LineEnd, b.BOM, b.Comment
	return a == b
}

func columnError(name string, err error) error {
	return fmt.Errorf("column %s: %w", row.Quote(name), err)
}
