package decimal

import "testing"

func TestAmounts(t *testing.T) {
	f := Format{Thousands: ',', Accounting: true}
	for text, want := range map[string]struct {
		coef     int64
		currency string
	}{
		"5": {5, ""}, "$1,200.50": {120050, "$"}, "($5.00)": {-500, "$"}, "$(5)": {-5, "$"}, "-$2.25": {-225, "$"}, "$-2": {-2, "$"},
		"3.00-": {-300, ""}, "(7)": {-7, ""}, "5 EUR": {5, "EUR"}, "5-\u00a0€": {-5, "€"}, "SEK 4": {4, "SEK"}, "R$ 9": {9, "R$"},
		"(5) USD": {-5, "USD"}, " $ .5 ": {5, "$"}, "−3": {-3, ""}, "12zł": {12, "zł"}, "1e2": {100, ""},
		" $ -   ": {0, "$"}, "-   €": {0, "€"}, "SEK -": {0, "SEK"},
	} {
		n, err := f.Parse([]byte(text))
		if currency := string(f.Currency([]byte(text))); err != nil || n.Coef != want.coef || currency != want.currency {
			t.Errorf("%q is %d in %q: %v", text, n.Coef, currency, err)
		}
		if !ClearOf([]byte(text), want.currency) && text != "−3" && text != "1e2" && text != "5-\u00a0€" || want.currency != "" && ClearOf([]byte(text), "£") {
			t.Errorf("ClearOf(%q) is wrong", text)
		}
	}
	for _, text := range []string{"$", "()", "(5", "-5-", "(-5)", "$5 USD", "$5$", "5 CR", "ABC 5", "TOP10", "TOP-10", "5%", "2024-01", "$5k", "-", "$--", "($)", "$+", "TOP-", "abc -"} {
		if f.IsNumber([]byte(text)) {
			t.Errorf("%q is taken for a number", text)
		}
	}
}
