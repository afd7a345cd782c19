package state

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
)

// A Grouping says what a group's key is made of.
type Grouping struct {
	// Specs name each column in one way only. With none, all rows are one group, unless the row is the key.
	Specs []key.Spec
	// RowIsKey says that the key is the text of a line or of a JSON row.
	RowIsKey bool
	JSON     bool
}

// What a header's Order says of the keys that have no specs.
const (
	orderOfLines = "(line)"
	orderOfTotal = "(all)"
)

// runMark is set in the Meta of a run, whose positions are those of the job that wrote it.
const runMark = "run"

func (g Grouping) restores(spec key.Spec) bool { return spec.Restores() && !(g.JSON && spec.Typed()) }

// Spelled returns the columns that the key cannot give back as they were written.
func (g Grouping) Spelled() (columns []string) {
	for _, spec := range g.Specs {
		if !g.restores(spec) {
			columns = append(columns, spec.Column)
		}
	}
	return columns
}

// objectText is how the input makes a key of a JSON row's text.
var objectText = key.Spec{Column: "{}", Type: key.TypeText}

// encoded returns the specs of the key's parts.
func (g Grouping) encoded() []key.Spec {
	if g.RowIsKey && g.JSON {
		return []key.Spec{objectText}
	}
	return g.Specs
}

func (g Grouping) order() (order []rawfile.SortKey) {
	for _, spec := range g.encoded() {
		order = append(order, rawfile.SortKey{Spec: spec.String(), Version: spec.Version()})
	}
	switch {
	case g.RowIsKey && !g.JSON:
		return []rawfile.SortKey{{Spec: orderOfLines}}
	case len(order) == 0:
		return []rawfile.SortKey{{Spec: orderOfTotal}}
	}
	return order
}

// A KeyReader gives the values of groups' keys, as their first rows spelled them.
type KeyReader struct {
	grouping Grouping
	decoder  *key.Encoder
	spelled  []int // the parts that a state holds
	values   [][]byte
	kinds    []key.Kind
}

// NewKeyReader returns a reader for states of a layout whose Options.Spelled came from the grouping.
func (l *Layout) NewKeyReader(g Grouping) *KeyReader {
	r := &KeyReader{grouping: g, decoder: key.NewEncoder(g.encoded(), l.options.Format, l.options.MaxRow)}
	n := len(g.Specs)
	if g.RowIsKey {
		n = 1
	}
	r.values, r.kinds = make([][]byte, n), make([]key.Kind, n)
	for i, spec := range g.Specs {
		if !g.restores(spec) {
			r.spelled = append(r.spelled, i)
		}
	}
	return r
}

// SetFormat changes how numbers are written, before the first with a decimal mark.
func (r *KeyReader) SetFormat(format decimal.Format) { r.decoder.SetFormat(format) }

// Read returns the values of a group's key, which are valid until the next call.
func (r *KeyReader) Read(k []byte, s *Store, group uint32) ([][]byte, []key.Kind, error) {
	var err error
	switch g := &r.grouping; {
	case g.RowIsKey && g.JSON:
		r.kinds[0], err = key.Nested, r.decoder.Decode(k, r.values, nil)
	case g.RowIsKey && k == nil:
		r.values[0] = []byte{}
	case g.RowIsKey:
		r.values[0] = k
	case g.JSON:
		err = r.decoder.Decode(k, r.values, r.kinds)
	default:
		err = r.decoder.Decode(k, r.values, nil)
	}
	for i, part := range r.spelled {
		r.values[part], r.kinds[part] = s.picker(s.layout.spelled[i]).result(group)
	}
	if err != nil {
		err = ErrDamaged
	}
	return r.values, r.kinds, err
}

// Header returns the header of a raw file of states, made from rows of the schema. A run holds them as they were spilled.
func (l *Layout) Header(schema text.Schema, g Grouping, run bool) rawfile.Header {
	h := schema.RawHeader()
	h.Payload, h.Order, h.Unique = rawfile.PayloadStates, g.order(), false
	h.Operations, h.StateVersion = l.Operations(), Version
	if run {
		h.Meta = map[string]string{runMark: "true"}
	}
	return h
}

func checkVersion(h *rawfile.Header) error {
	switch {
	case h.Payload != rawfile.PayloadStates || h.Text == nil:
		return fmt.Errorf("the raw file holds %.20q values, which are neither rows nor the states of xagg --partial", h.Payload)
	case h.StateVersion != Version:
		return fmt.Errorf("its states have version %d, and this release reads %d; use a newer xagg", h.StateVersion, Version)
	}
	return nil
}

// Accepts reports why the states under a file's header cannot be merged with those under own.
func (l *Layout) Accepts(own, file *rawfile.Header) error {
	if err := checkVersion(file); err != nil {
		return err
	}
	specs := func(h *rawfile.Header) (list []string) {
		for _, part := range h.Order {
			list = append(list, part.Spec)
		}
		return list
	}
	const again = "; make them again from the rows"
	ours, errOurs := text.SchemaOf(*own)
	theirs, errTheirs := text.SchemaOf(*file)
	switch {
	case errOurs != nil || errTheirs != nil:
		return errors.Join(errOurs, errTheirs)
	case ours.Dialect.Format != theirs.Dialect.Format:
		return fmt.Errorf("its states were made from %s, and the other input is %s; convert the rows with rawcat --to", theirs.Dialect.Format, ours.Dialect.Format)
	case !slices.Equal(specs(own), specs(file)):
		return fmt.Errorf("its states are by %.200q, not by %.200q; give the same --by and --types", strings.Join(specs(file), ","), strings.Join(specs(own), ","))
	case !slices.Equal(own.Operations, file.Operations):
		return fmt.Errorf("it holds the states of %.400q, not of %.400q; give the same -a and --types",
			strings.Join(file.Operations, ","), strings.Join(own.Operations, ","))
	case ours.Numbers.Thousands != theirs.Numbers.Thousands,
		ours.Numbers.DecimalMark() != theirs.Numbers.DecimalMark() && (theirs.Numbers.Mark != 0 || theirs.Dialect.Sep != ';'):
		return fmt.Errorf("its numbers have the decimal mark %q or another thousands separator; give the --decimal-comma, "+
			"--decimal-point and --thousands that hold for it", theirs.Numbers.DecimalMark())
	case file.Meta[runMark] != "" && l.Positional():
		return errors.New("it is a run, and these operations depend on an order of rows that runs do not keep; use --partial")
	}
	return nil
}
