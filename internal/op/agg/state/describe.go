package state

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/rawfile"
)

// A Describer shows the records of a file of states as a table: the key's columns, then one for each part.
type Describer struct {
	layout  *Layout
	columns []string
	keys    *KeyReader
	slab    *slab.Slab
	store   *Store
	cells   [][]byte
	ends    []int
	text    []byte
}

// NewDescriber returns a describer of the records under a header. maxRow bounds its memory. Close it afterwards.
func NewDescriber(h rawfile.Header, maxRow int) (*Describer, error) {
	if err := checkVersion(&h); err != nil {
		return nil, err
	}
	schema, err := text.SchemaOf(h)
	if err != nil {
		return nil, err
	}
	g, err := groupingOf(h.Order, schema.Dialect.Format == text.JSONLines)
	var ops []Op
	for i := 0; i < len(h.Operations) && err == nil; i++ {
		var op Op
		if op, err = parseOp(h.Operations[i]); errors.Is(err, key.ErrUnsupported) {
			err = nil
		}
		ops = append(ops, op)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: in its header, %w", rawfile.ErrDamaged, err)
	}
	d := &Describer{layout: NewLayout(Options{Ops: ops, Spelled: g.Spelled(), Format: schema.Numbers, MaxRow: maxRow})}
	for _, spec := range g.Specs {
		d.columns = append(d.columns, spec.Column)
	}
	if g.RowIsKey {
		d.columns = []string{"row"}
	}
	for _, p := range d.layout.parts {
		d.columns = append(d.columns, p.name)
	}
	const size = 128 << 10
	arena := mem.NewRoot(int64(2*size + 4*d.layout.width + 3*maxRow))
	if d.slab, err = slab.New(arena, "a state", size, d.layout.width); err != nil {
		return nil, err
	}
	d.keys, d.store = d.layout.NewKeyReader(g), d.layout.NewStore(d.slab, 0, d.slab)
	return d, nil
}

func groupingOf(order []rawfile.SortKey, json bool) (Grouping, error) {
	g := Grouping{JSON: json}
	for _, part := range order {
		if part.Version == "" {
			g.RowIsKey = part.Spec == orderOfLines
			continue
		}
		spec, err := key.ParseSpec(part.Spec)
		if err != nil && !errors.Is(err, key.ErrUnsupported) {
			return g, err
		}
		g.Specs = append(g.Specs, spec)
	}
	if g.RowIsKey = g.RowIsKey || json && len(g.Specs) == 1 && g.Specs[0] == objectText; g.RowIsKey {
		g.Specs = nil
	}
	return g, nil
}

// Columns returns the names of the cells.
func (d *Describer) Columns() []string { return d.columns }

// Close frees the describer.
func (d *Describer) Close() { d.slab.Close() }

// load makes a record the store's only group, and returns the values of its key.
func (d *Describer) load(k, record []byte) ([][]byte, []key.Kind, error) {
	d.slab.Reset()
	d.slab.Extend(1)
	if err := cmp.Or(d.store.MergeStored(record, 0, 0, func() error { return nil }), d.slab.Err()); err != nil {
		return nil, nil, err
	}
	return d.keys.Read(k, d.store, 0)
}

// Describe returns a record's cells, which are valid until the next call. A part with no value is nil.
// A value set is its entries, separated by semicolons, with "*N" after one that is repeated.
func (d *Describer) Describe(k, record []byte) ([][]byte, error) {
	keys, _, err := d.load(k, record)
	if err != nil {
		return nil, err
	}
	first := (&reader{data: record}).uint()
	d.text, d.ends = d.text[:0], d.ends[:0]
	for i, a := range d.store.parts {
		if uint64(i) >= first {
			d.text = d.appendPart(d.text, a)
		}
		d.ends = append(d.ends, len(d.text))
	}
	d.cells = append(d.cells[:0], keys...)
	start := 0
	for _, end := range d.ends {
		var cell []byte
		if end > start {
			cell = d.text[start:end]
		}
		d.cells, start = append(d.cells, cell), end
	}
	return d.cells, nil
}

func (d *Describer) appendPart(dst []byte, a accumulator) []byte {
	format := d.layout.options.Format
	switch a := a.(type) {
	case *counter:
		return decimal.AppendUint(dst, *a.cells.At(0))
	case *adder:
		if a.cells.At(0).places == 0 {
			return dst
		}
		calc := d.store.scratch()
		if x := a.value(0, calc); a.kind != logSum {
			return x.append(dst, format)
		}
		return calc.divide(a.value(0, calc), calc.wide(int128{hi: 1 << (logBits - 64)}, 0)).append(dst, format)
	case *picker:
		dst = append(dst, a.choices.At(0).by.get(d.slab)...)
		if value, _ := a.result(0); len(a.columns) == 2 && value != nil {
			dst = append(append(dst, ';'), value...)
		}
	case *valueSet:
		return d.appendValueSet(dst, a)
	}
	return dst
}

func (d *Describer) appendValueSet(dst []byte, b *valueSet) []byte {
	var chunks [][]byte
	for chunk := range b.chunks(0) {
		chunks = append(chunks, chunk)
	}
	start := len(dst)
	for i := len(chunks) - 1; i >= 0; i-- {
		for r := (reader{data: chunks[i]}); r.more(); {
			if len(dst) > start {
				dst = append(dst, ';')
			}
			e := r.entry(b.positional())
			if value, _ := valueOf(e.item); b.kind != numberSet {
				dst = append(dst, value...)
			} else if e.item[0] == longItem {
				dst = append(dst, e.item[1:]...)
			} else {
				coef, scale := numberOf(e.item)
				dst = d.layout.options.Format.Append(dst, coef, scale)
			}
			if e.count > 1 {
				dst = decimal.AppendUint(append(dst, '*'), e.count)
			}
		}
	}
	return dst
}
