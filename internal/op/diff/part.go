package diff

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/source"
)

// Under --part each side reads a range of the keys that its raw files have stored. That splits the job only if rows
// which a diff pairs have the same stored key.

func (t *table) isPart() bool { return t.New.Options.Part.N > 0 }

// requestPart has the input check that its files are in the order of the keys.
func (s *side) requestPart(r *source.Request) error {
	untyped := slices.ContainsFunc(s.keys, func(spec key.Spec) bool { return spec.Type == key.Untyped })
	switch {
	case s.is(text.Lines) != s.peer().is(text.Lines):
		return errors.New("--part needs two tables, or lines on both sides; convert the lines with rawcat --to before they are sorted")
	case s.is(text.JSONLines) && (untyped || len(s.On) == 0):
		return errors.New("--part needs a type for each key of JSON Lines, as in --on id:num or --on id:text, and files that were sorted so")
	case s.is(text.Lines):
		r.Keys = [][]key.Spec{nil}
	case len(s.On) == 0:
		return s.requestWholeRows(r)
	}
	return nil
}

func (s *side) requestWholeRows(r *source.Request) error {
	var specs []key.Spec
	for c, column := range s.columns {
		if !column.compared {
			continue
		}
		if s.places[c] < 0 || s.schema.Ragged {
			return errors.New("--part compares whole rows only if all have the same columns; give --on")
		}
		column.spec.Column = s.in.Resolver().Name(s.places[c])
		specs = append(specs, column.spec)
	}
	r.Keys = [][]key.Spec{specs}
	return nil
}

// sharePart gives both sides the range of the base. It follows Select.
func (t *table) sharePart() error {
	if t.isPart() {
		t.other.in.SharePart(t.base.in)
	}
	return nil
}

// checkPartKey refuses a row whose key, as the diff makes it, is not the one that its file was sorted by.
func (s *side) checkPartKey(made, own []byte) error {
	if s.is(text.Lines) || bytes.HasPrefix(made, own) {
		return nil
	}
	return rowFault{fmt.Errorf("%s would sort this key in another place, so --part cannot pair its rows; "+
		"sort both inputs with the same --types and number options, and with --null '' if a key is an empty string", s.peer().name)}
}
