package text

import (
	"bytes"
	"fmt"

	"github.com/xsort/xsort/internal/key"
)

// Strict CSV is RFC 4180 as databases load it. Every row has the same width and the same line end, a field with a
// quote in it is quoted, a null is an empty field, and numbers have a decimal point and no thousands separators.
// Other fields keep their bytes, so an empty string in quotes stays apart from a null.

// mayKeepRows reports whether any row could be strict CSV as it is.
func (p *Projector) mayKeepRows() bool {
	return p.strict && p.verbatim && p.columns == nil && len(p.rewrites) == 0 && !p.from.Ragged && !p.from.Dialect.Padded
}

// isStrict reports whether a row is its own projection, given mayKeepRows. It may miss some that are.
func (p *Projector) isStrict(row []byte) bool {
	n := len(row)
	if n <= len("\\.\r\n") || row[n-1] != '\n' || (row[n-2] == '\r') != (len(p.writer.end) == 2) {
		return false
	}
	d := &p.to.Dialect
	if (row[0] == d.Sep || row[0] == ' ') && d.Blank(row) {
		return false
	}
	for at := nextQuote(row, 0); at < n; {
		end, _ := d.field(row, at)
		if at > 0 && row[at-1] != d.Sep || end == at+len(`""`) {
			return false
		}
		at = nextQuote(row, end)
	}
	return true
}

func (p *Projector) appendStrict(dst, row []byte) ([]byte, error) {
	fields, err := p.strictFields(row)
	if err != nil {
		return dst, err
	}
	start, first := len(dst), 0
	if p.fragment {
		first = 1
	}
	for i, raw := range fields {
		dst = p.writer.Open(dst, first+i)
		if hasStrayQuote(raw) {
			dst = appendQuoted(dst, raw)
		} else {
			dst = append(dst, raw...)
		}
	}
	if p.fragment {
		return dst, nil
	}
	return p.writer.End(dst, start), nil
}

// strictFields returns the fields of a row of CSV as they are to be written, but for those with a stray quote.
func (p *Projector) strictFields(row []byte) ([][]byte, error) {
	p.resetScratch(len(row))
	fields, err := p.squaredFields(row)
	if err != nil {
		return nil, err
	}
	for i, raw := range fields {
		if rule := &p.rules[i]; string(raw) == `""` && (rule.number || rule.date) {
			fields[i] = nil
		}
	}
	for _, i := range p.rewrites {
		var value []byte
		if value, p.scratch = p.from.Dialect.value(fields[i], p.scratch); value == nil {
			continue
		}
		if rewritten := p.rewrite(&p.rules[i], value); !bytes.Equal(rewritten, value) {
			fields[i] = rewritten
		}
	}
	return fields, nil
}

// hasStrayQuote reports whether a field is not quoted, and yet has a quote, as in `5" nail`.
func hasStrayQuote(raw []byte) bool { return bytes.IndexByte(raw, '"') > 0 }

// needsRespelling reports whether a value with no type is a number that has a decimal comma or a thousands separator.
// One that starts with a plus or with needless zeros is taken for a code, such as a telephone number.
func (p *Projector) needsRespelling(value []byte) bool {
	numbers := p.from.Numbers
	hasMark := numbers.Mark == ',' && bytes.IndexByte(value, ',') >= 0 || numbers.Thousands != 0 && bytes.ContainsRune(value, numbers.Thousands)
	numbers.Accounting = false // only a column that is declared is known to have one currency
	isCode := value[0] == '+' || value[0] == '0' && byteAt(value, 1) != numbers.DecimalMark()
	return hasMark && !isCode && numbers.IsNumber(value)
}

// plainNumber returns a number with a decimal point and no thousands separators. Other text stays as it is.
func (p *Projector) plainNumber(value []byte) []byte {
	start := len(p.scratch)
	spelled, err := appendJSON(p.scratch, value, key.Number, p.from.Numbers)
	if err != nil {
		return value
	}
	p.scratch = spelled
	return spelled[start:]
}

// checkExtraFields refuses a ragged row that has a value past the last column.
func checkExtraFields(fields [][]byte, width int) error {
	for i, raw := range fields[width:] {
		if len(raw) > 0 && string(raw) != `""` {
			return fmt.Errorf("field %d has no column, and every row of --to csv has %d; "+
				"leave that option out, or choose the columns with rawcat --select", width+i+1, width)
		}
	}
	return nil
}
