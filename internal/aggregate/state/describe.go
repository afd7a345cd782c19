package state

import (
	"cmp"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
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

// NewDescriber returns a describer of the records under a header. It takes a slab from the scope,
// and about the size of a record that is long. Close it afterwards.
func NewDescriber(h rawfile.Header, scope *mem.Scope, maxRow int) (*Describer, error) {
	stored, err := readHeader(&h)
	if err != nil {
		return nil, err
	}
	g := stored.grouping
	d := &Describer{layout: NewLayout(Options{Ops: stored.ops, Spelled: g.Spelled(), Format: stored.schema.Numbers, MaxRow: maxRow, AnyDigits: true})}
	for _, spec := range g.Specs {
		d.columns = append(d.columns, spec.Column)
	}
	if g.RowIsKey {
		d.columns = []string{"row"}
	}
	for _, p := range d.layout.parts {
		d.columns = append(d.columns, p.name)
	}
	const size = 4 * recordSize // a usual record, with its entries taken apart
	if d.slab, err = slab.New(scope, "a state", size, d.layout.width); err != nil {
		return nil, err
	}
	d.keys, d.store = d.layout.NewKeyReader(g), d.layout.NewStore(d.slab, 0, d.slab)
	return d, nil
}

// Columns returns the names of the cells.
func (d *Describer) Columns() []string { return d.columns }

// Close frees the describer.
func (d *Describer) Close() { d.slab.Close() }

// load makes a record the store's only group, and returns the values of its key.
func (d *Describer) load(k, record []byte) ([][]byte, []key.Kind, error) {
	d.slab.Reset()
	d.slab.Extend(1)
	if err := cmp.Or(d.store.MergeStored(record, 0, Origin{Wait: func() error { return nil }}), d.slab.Err()); err != nil {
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
		d.cells = append(d.cells, cell)
		start = end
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
		x := a.value(0, calc)
		if a.kind != logSum {
			return x.append(dst, format)
		}
		return calc.divide(x, calc.wide(int128{hi: 1 << (logBits - 64)}, 0)).append(dst, format)
	case *extremum:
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
