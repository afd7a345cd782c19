package state

import (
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
		r.values[part], r.kinds[part] = s.extremum(s.layout.spelled[i]).result(group)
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
