package join

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/expr"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// A fullKey spells a lookup key as the column of ROWS does in which --full puts it. Goroutines may share one.
type fullKey struct {
	column row.Column // of the output
	kind   key.Kind
	nulls  row.Nulls     // which the output would take for null
	float  *typed.Parser // set if the column would round

	numbers *text.RowWriter // reads the lookup's numbers, if they are to be rewritten
	guesses bool            // the column has no type, so only what is clearly a number counts as one
	mark    byte            // of the output's column

	from, to *key.TimeReader // set if dates are to be rewritten
	format   expr.TimeFormat
}

// valueSpec returns how the values of a key are written: as the key reads them, or else as its column is declared.
func (s *side) valueSpec(part int) key.Spec {
	if place := s.places[part]; place != row.Unlisted && !s.keys[part].Type.Parses() {
		return key.Spec{}.WithDefault(s.schema.Columns[place].Type)
	}
	return s.keys[part]
}

func (s *shape) newFullKey(part int) (k fullKey, err error) {
	k.column = s.left.Columns[s.keyPlaces[part]]
	ours, theirs := s.rows.valueSpec(part), s.lookup.valueSpec(part)
	d := s.dialect().Format
	if theirs.Type == key.TypeDate && ours.Type == key.TypeDate {
		if d == text.Typed && (key.Spec{}).WithDefault(k.column.Type).Type == key.TypeDate {
			ours.DateFormat = ""
		}
		if ours.DateFormat != theirs.DateFormat {
			k.from, _ = key.NewTimeReader(theirs.DateFormat) // both are those of keys
			k.to, _ = key.NewTimeReader(ours.DateFormat)
			k.format, err = expr.NewTimeFormat(ours.DateFormat)
		}
		return k, err
	}

	from, to := s.lookup.schema.Numbers, s.rows.schema.Numbers
	parsed := isNumeric(k.column) && d != text.Delimited
	if parsed || s.keeping.Strict && s.rows.isRespelled(s.keeping.SureOfMark) {
		to = decimal.Format{}
	}
	if isNumeric(k.column) && s.lookup.keys[part].Type == key.TypeNum {
		k.kind = key.Number
	}
	if t, err := typed.Of(k.column); err == nil && d == text.Typed && t.Kind == typed.Float {
		parser := typed.NewParser(t, k.column, decimal.Format{})
		k.float = &parser
	}
	numeric := theirs.Type == key.TypeNum || parsed && d == text.Typed
	if !numeric && s.taking.Strict && s.lookup.isRespelled(s.keeping.SureOfMark) {
		c := s.lookup.schema.Columns[s.lookup.places[part]]
		k.guesses, from.Accounting, to = c.Type == "" && !c.HasWords, false, decimal.Format{}
	}
	if k.mark = to.DecimalMark(); k.guesses || numeric && (!from.Equal(to) || !s.lookup.writtenNumbers().Equal(to)) {
		k.numbers = text.NewRowWriter(text.Schema{Dialect: text.JSONL(), Schema: row.Schema{Numbers: from}})
	}
	return k, nil
}

// spell returns the value for the output, which it may build in buf.
func (k *fullKey) spell(buf, value []byte, kind key.Kind) ([]byte, error) {
	switch {
	case len(value) == 0:
	case k.from != nil:
		at, err := k.from.Read(value)
		if err != nil {
			return nil, fmt.Errorf("column %.60q: %w", k.column.Name, err)
		}
		spelled := k.format.Append(buf, at)
		if back, err := k.to.Read(spelled); err != nil || back.Seconds != at.Seconds || back.Nanos != at.Nanos {
			return nil, fmt.Errorf("--full puts the key %.40q in column %.60q of ROWS, whose date format cannot hold it; "+
				"make that column a date with --let and strptime, in place of declaring its format", value, k.column.Name)
		}
		value = spelled
	case k.numbers != nil:
		value = k.spellNumber(buf, value, kind)
	}
	if value != nil && k.nulls.Has(value) {
		return nil, fmt.Errorf("--full puts the key %.40q in column %.60q of ROWS, where it means null; "+
			"use --let with nullif in place of --null, or --lookup-null if it is null here too", value, k.column.Name)
	}
	if k.float != nil {
		if _, err := k.float.Check([][]byte{value}); err != nil {
			return nil, fmt.Errorf("column %.60q: %w", k.column.Name, err)
		}
	}
	return value, nil
}

// spellNumber leaves other text as it is. The kind is Number for a number of JSON, which is plain already.
func (k *fullKey) spellNumber(buf, value []byte, kind key.Kind) []byte {
	if k.guesses && isCode(value) {
		return value
	}
	if kind == key.Number {
		buf = append(buf, value...)
	} else if list, err := k.numbers.AppendItem(buf, 0, value, key.Number, ""); err == nil {
		buf = list[len("["):]
	} else {
		return value
	}
	if point := bytes.IndexByte(buf, '.'); point >= 0 {
		buf[point] = k.mark
	}
	return buf
}

// isCode reports whether text starts with a plus or a needless zero, as a telephone number does.
func isCode(value []byte) bool {
	return value[0] == '+' || value[0] == '0' && (len(value) == 1 || value[1] != ',' && value[1] != '.')
}

// widenKeys gives the numeric key columns of typed ROWS types that hold the lookup's keys too. An output that stores
// types gets the wider of two of one kind, and num only where the option declares that.
func (s *shape) widenKeys(stored bool, declared []string) {
	columns := slices.Clone(s.rows.schema.Columns)
	for part, place := range s.rows.places {
		var other row.Column
		if at := s.lookup.places[part]; at != row.Unlisted {
			other = s.lookup.schema.Columns[at]
		}
		column := &columns[place]
		ours, err := typed.Of(*column)
		theirs, otherErr := typed.Of(other)
		switch {
		case cmp.Or(err, otherErr) != nil || !isNumeric(*column) || ours.Same(theirs):
			continue
		case !stored || s.rows.declaresNum(place, declared):
			column.Storage = (&typed.Type{Kind: typed.Num}).String()
		case ours.Kind == theirs.Kind && ours.Scale == theirs.Scale && ours.Size < theirs.Size:
			column.Storage = theirs.String()
		default:
			continue
		}
		s.keeping.Recast, s.converts = columns, true
	}
}

// declaresNum reports whether some lists of --types say COLUMN:num.
func (s *side) declaresNum(place int, lists []string) bool {
	return slices.ContainsFunc(lists, func(list string) bool {
		return slices.ContainsFunc(key.Split(list, ','), func(item string) bool {
			name, typ, _ := key.Cut(item, ':')
			found, err := s.in.Resolver().Find(key.Unescape(name))
			return typ == "num" && err == nil && found == place
		})
	})
}
