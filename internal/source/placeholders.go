package source

import (
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key/guard"
	"github.com/xsort/xsort/internal/row"
)

// excusePlaceholders takes the mark of findWords off the columns whose words only stand for missing numbers: they
// are usual ones such as n/a, or have no digits and are fewer than the numbers.
func (o *opener) excusePlaceholders() {
	schema, r := &o.table.schema, o.table.lead.reader
	if !slices.ContainsFunc(schema.Columns, func(c row.Column) bool { return c.HasWords }) {
		return
	}
	numbers := schema.Numbers
	if numbers.Mark == 0 && schema.Dialect.Sep == ';' && numbers.Thousands != ',' {
		numbers.Mark = ','
	}
	counts := make([]struct{ numbers, words, codes uint8 }, len(schema.Columns)) // of at most sampleRows
	p := newPeeker(r, o.newDecoder(r.layout, nil, decoding{}, nil), sampleRows)
	for more := true; more; {
		more = p.peek(r, func(b *row.Batch, rows int) {
			for _, line := range b.Rows[:rows] {
				values, _ := schema.Dialect.Values(line) // a malformed row has none
				for c, text := range values[:min(len(values), len(counts))] {
					switch value := []byte(text); {
					case text == "" || schema.NullsOf(c).Has(value):
					case numbers.IsNumber(value):
						counts[c].numbers++
					case guard.IsPlaceholder(value):
					case slices.ContainsFunc(value, decimal.IsDigit):
						counts[c].codes++
					default:
						counts[c].words++
					}
				}
			}
		})
	}
	for c, n := range counts {
		if n.codes == 0 && (n.words == 0 || n.words < n.numbers) {
			schema.Columns[c].HasWords = false
		}
	}
}
