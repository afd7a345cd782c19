package suggest

import "testing"

func TestNearest(t *testing.T) {
	names := []string{"id", "region", "Amount", "sum", "median", "mean", "temp-dir"}
	for word, want := range map[string]string{
		"regoin": "region", "amuont": "Amount", "smu": "sum", "medain": "median", "meen": "mean",
		"temp": "temp-dir", "ix": "id", "xy": "", "d": "", "customer": "", "": "",
	} {
		if got := Nearest(word, names); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
