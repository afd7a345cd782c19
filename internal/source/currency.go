package source

import (
	"fmt"
	"sync/atomic"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// A currencyColumn is a column of amounts, all of which must have the currency of the first that has any.
type currencyColumn struct {
	slot  int
	first atomic.Pointer[string]
}

// watchCurrencies lists the columns that are read as numbers under --accounting.
func (s *selector) watchCurrencies(numeric []int, ordered keyList) {
	if !s.view.schema.Numbers.Accounting || s.view.schema.Dialect.Format == text.Lines {
		return
	}
	for _, slot := range s.numericSlots(numeric, ordered) {
		if slot == wholeRow {
			continue
		}
		if s.view.plan != nil && !s.slots[slot].passed {
			s.slots[slot].passed, s.passed = true, append(s.passed, slot)
		}
		s.currencies = append(s.currencies, &currencyColumn{slot: slot})
	}
}

// check returns the index of the first value with another currency, or len(values). It waits for its turn before it
// settles the column's currency, so that the result is the same on any number of workers.
func (c *currencyColumn) check(values [][]byte, format decimal.Format, wait func() error) (int, error) {
	var first string
	if settled := c.first.Load(); settled != nil {
		first = *settled
	}
	for i, value := range values {
		if decimal.ClearOf(value, first) {
			continue
		}
		currency := format.Currency(value)
		if currency != nil && first == "" {
			if err := wait(); err != nil {
				return i, err
			}
			c.first.CompareAndSwap(nil, new(string(currency)))
			first = *c.first.Load()
		}
		if currency != nil && string(currency) != first {
			return i, fmt.Errorf("%s is in %s, and an earlier amount in %s; keep the rows of one currency with --where, or convert the others",
				row.Quote(string(value)), currency, first)
		}
	}
	return len(values), nil
}

// currencies returns, by name, the currency of each column that has shown one.
func (in *Input) currencies() map[string]string {
	found := map[string]string{}
	for _, c := range in.selection.currencies {
		if first := c.first.Load(); first != nil {
			found[in.selection.slots[c.slot].name] = *first
		}
	}
	return found
}

// CheckCurrency refuses a column whose amounts were compared with those of another input, in another currency.
// Both have been read.
func (in *Input) CheckCurrency(column string, other *Input, otherColumn string) error {
	ours, theirs := in.currencies()[column], other.currencies()[otherColumn]
	if ours == "" || theirs == "" || ours == theirs {
		return nil
	}
	return in.table.lead.where().Errorf("column %s is in %s, and %s of %s in %s; convert one of them, or compare them as text",
		row.Quote(column), ours, row.Quote(otherColumn), other.table.lead.where(), theirs)
}
