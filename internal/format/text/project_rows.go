package text

import (
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/key"
)

// Append appends the projection of one row of a Batch, with its line end unless it is a fragment.
// After an error dst is as it was.
func (p *Projector) Append(dst, row []byte) ([]byte, error) {
	if p.whole {
		row = p.strip(row)
	}
	switch {
	case p.whole && p.packer != nil:
		return p.packer.appendObject(dst, row, p.ruleFor)
	case p.whole:
		return append(append(dst, p.from.Dialect.Body(row)...), p.to.Dialect.End()...), nil
	case p.typed != nil && p.to.Dialect.Format == Typed:
		return p.appendRetyped(dst, row)
	case p.verbatim && p.strict:
		return p.appendStrict(dst, row)
	case p.verbatim && !p.from.Dialect.OpenEnded(row):
		return p.appendRaw(dst, p.rawFields(row)), nil
	}
	values, kinds, err := p.Cells(row)
	switch {
	case err != nil:
		return dst, err
	case p.packer != nil:
		return p.packer.appendRow(dst, values, kinds, p.json == nil && p.typed == nil && p.from.Dialect.Sep < utf8.RuneSelf && utf8.Valid(row))
	case p.fragment:
		return p.appendFragment(dst, values, kinds)
	}
	return p.writer.AppendRow(dst, values, kinds)
}

func (p *Projector) appendRaw(dst []byte, fields [][]byte) []byte {
	if p.fragment {
		for i, raw := range fields {
			dst = append(p.writer.Open(dst, 1+i), raw...)
		}
		return dst
	}
	start := len(dst)
	for i, raw := range fields {
		dst = append(p.writer.Open(dst, i), raw...)
	}
	return p.writer.End(dst, start)
}

func (p *Projector) appendFragment(dst []byte, values [][]byte, kinds []key.Kind) (row []byte, err error) {
	row = dst
	for i, value := range values {
		if row, err = p.writer.Field(row, 1+i, value, kinds[i]); err != nil {
			return dst, err
		}
	}
	return row, nil
}

// AppendNulls appends the fragment in which every column is null.
func (p *Projector) AppendNulls(dst []byte) []byte {
	for i := range p.to.Columns {
		dst, _ = p.writer.Field(dst, 1+i, nil, key.Text) // every format can hold a null
	}
	return dst
}

// ruleFor returns the rule for a field of JSON Lines, which need not be among the columns.
func (p *Projector) ruleFor(name []byte) columnRule {
	if node := p.json.nodes[string(name)]; node != nil && node.slot >= 0 {
		return p.rules[node.slot]
	}
	return columnRule{nulls: p.from.Nulls}
}

// rawFields returns the kept fields of a row of delimited text.
func (p *Projector) rawFields(row []byte) [][]byte {
	p.fields = p.from.Dialect.RawFields(p.fields[:0], row)
	if p.columns == nil {
		return p.fields
	}
	if width := len(p.from.Columns); p.to.Ragged && len(p.fields) > width { // in place, since they may be many
		for place, i := range p.columns {
			p.fields[place] = p.fields[i]
		}
		return slices.Delete(p.fields, len(p.columns), width)
	}
	p.values = p.values[:0]
	for _, i := range p.columns {
		var raw []byte
		if i < len(p.fields) {
			raw = p.fields[i]
		}
		p.values = append(p.values, raw)
	}
	return p.values
}

// Cells returns the values of a row's kept columns, nil for null, and their kinds: Number in a column that is declared
// `num`. A ragged row may have more of them than there are columns. They last until the next call.
func (p *Projector) Cells(row []byte) (values [][]byte, kinds []key.Kind, err error) {
	p.resetScratch(len(row))
	switch p.from.Dialect.Format {
	case JSONLines:
		return p.jsonCells(p.strip(row))
	case Typed:
		values, kinds = p.typedCells(row)
		return values, kinds, nil
	case Lines:
		if len(row) == 0 {
			row = nil
		}
		p.values = append(p.values[:0], row)
		values = p.values
	case Delimited:
		if values, err = p.squaredFields(row); err != nil {
			return nil, nil, err
		}
		escapes := p.from.Dialect.Escape != 0
		for i, raw := range values {
			if len(raw) == 0 || raw[0] == '"' || escapes {
				values[i], p.scratch = p.from.Dialect.value(raw, p.scratch)
			}
		}
	}
	for _, i := range p.rewrites {
		values[i] = p.rewrite(&p.rules[i], values[i])
	}
	return values, p.textKinds(len(values)), nil
}

// resetScratch empties the scratch, and sizes it for a row of n bytes.
func (p *Projector) resetScratch(n int) {
	switch {
	case n <= BatchBytes && cap(p.scratch) > 2*BatchBytes:
		p.scratch = nil
	case n > max(BatchBytes, cap(p.scratch)):
		p.scratch = make([]byte, 0, n) // in one step, and resident only if there are escapes
	}
	p.scratch = p.scratch[:0]
}

// squaredFields is rawFields with at least one field for each column. Strict CSV has no more than that.
func (p *Projector) squaredFields(row []byte) ([][]byte, error) {
	fields, width := p.rawFields(row), len(p.rules)
	if len(fields) < width {
		p.fields = append(fields, make([][]byte, width-len(fields))...)
		return p.fields, nil
	}
	if len(fields) > width && p.strict {
		return fields[:width], checkExtraFields(fields, width)
	}
	return fields, nil
}

// rewrite applies a rule to a value that came as text.
func (p *Projector) rewrite(rule *columnRule, value []byte) []byte {
	value, _ = rule.apply(value, key.Text)
	if value != nil && rule.respell && (!rule.untyped || p.needsRespelling(value)) {
		return p.plainNumber(value)
	}
	return value
}

// textKinds returns the kinds of so many values that came as text, which depend on the column alone.
func (p *Projector) textKinds(n int) []key.Kind {
	for i := len(p.kinds); i < n; i++ {
		kind := key.Text
		if i < len(p.rules) && p.rules[i].number {
			kind = key.Number
		} else if i < len(p.rules) && p.rules[i].boolean {
			kind = key.Bool
		}
		p.kinds = append(p.kinds, kind)
	}
	return p.kinds[:n]
}

func (p *Projector) jsonCells(row []byte) ([][]byte, []key.Kind, error) {
	switch end := p.json.pick(row); {
	case p.json.unknown != nil:
		name := show(appendUnescaped(nil, p.json.unknown))
		p.json.unknown = nil
		return nil, nil, errors.New("a row has the field " + name + ", which the first rows lack, so there is no column for it; " +
			"name the columns with --select, or use --to jsonl")
	case end < 0:
		return nil, nil, jsonFault(row, ^end)
	}
	if bad := p.json.checkSurrogates(row); bad != nil {
		return nil, nil, bad
	}
	p.values, p.kinds = p.values[:0], p.kinds[:0]
	for i, slot := range p.slots {
		v, rule := p.json.values[slot], &p.rules[i]
		value, written, scratch := jsonValue(row[v.from:v.to], v.escaped, p.scratch)
		p.scratch = scratch
		value, kind := rule.apply(value, written)
		if rule.respell && value != nil && written == key.String {
			value = p.plainNumber(value)
		}
		p.values, p.kinds = append(p.values, value), append(p.kinds, kind)
	}
	return p.values, p.kinds, nil
}
