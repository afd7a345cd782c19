package source

import (
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key/guard"
	"github.com/xsort/xsort/internal/row"
)

// findWords marks the columns that hold more than numbers in the first rows, if the output may respell numbers.
// A value like 1,2 in such a column is text.
func (o *opener) findWords() {
	s, schema, r := o.settings, &o.table.schema, o.table.lead.reader
	numbers := schema.Numbers
	if numbers.Mark == 0 && schema.Dialect.Sep == ';' && numbers.Thousands != ',' && len(s.Columns)+len(s.declared)+len(s.steps) > 0 {
		numbers.Mark = ','
	}
	if !s.PlainNumbers || schema.Dialect.Format != text.Delimited || numbers.Mark != ',' && numbers.Thousands == 0 || r == nil || r.layout.opaque {
		return
	}
	counts := make([]wordCount, len(schema.Columns))
	p := newPeeker(r, o.newDecoder(r.layout, nil, decoding{}, nil), sampleRows)
	for more := true; more; {
		more = p.peek(r, func(b *row.Batch, rows int) {
			for _, line := range b.Rows[:rows] {
				values, _ := schema.Dialect.Values(line) // a malformed row has none
				for c, value := range values[:min(len(values), len(counts))] {
					if value != "" && !schema.NullsOf(c).Has([]byte(value)) {
						counts[c].add([]byte(value), numbers)
					}
				}
			}
		})
	}
	schema.Columns = slices.Clone(schema.Columns)
	for c, n := range counts {
		// Words without digits that are fewer than the numbers are taken to stand for missing ones.
		if n.codes > 0 || n.words > 0 && n.words >= n.numbers {
			schema.Columns[c].HasWords = true
		}
	}
}

// A wordCount describes at most sampleRows values, apart from placeholders such as n/a. A code is a word with digits.
type wordCount struct{ numbers, words, codes uint8 }

func (n *wordCount) add(value []byte, numbers decimal.Format) {
	switch {
	case numbers.IsNumber(value):
		n.numbers++
	case guard.IsPlaceholder(value):
	case slices.ContainsFunc(value, decimal.IsDigit):
		n.codes++
	default:
		n.words++
	}
}
