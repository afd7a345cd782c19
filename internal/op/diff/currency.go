package diff

import "github.com/xsort/xsort/internal/key"

// checkCurrencies refuses amounts that are compared by value, though the two sides have different currencies.
func (t *table) checkCurrencies() error {
	for _, c := range t.columns {
		if c.spec.Type != key.TypeNum || !c.isKey && !c.compared {
			continue
		}
		if err := t.sides[oldSide].in.CheckCurrency(c.names[oldSide], t.sides[newSide].in, c.names[newSide]); err != nil {
			return err
		}
	}
	return nil
}
