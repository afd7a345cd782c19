package join

import "testing"

func FuzzCondition(f *testing.F) {
	f.Add(`a=b:num,c\=d:locale=de=e`, "day:date=%d/%m/%Y=from..to", true)
	f.Add("k", "day:date=since", false)
	f.Fuzz(func(t *testing.T, on, span string, between bool) {
		o := Options{On: []string{on}, AsOf: span}
		if between {
			o.Between, o.AsOf = span, ""
		}
		c, err := o.parse()
		if err != nil {
			return
		}
		for i := range c.rowKeys {
			if !compatible(c.rowKeys[i], c.lookupKeys[i]) {
				t.Errorf("%q compares %+v with %+v", on, c.rowKeys[i], c.lookupKeys[i])
			}
		}
		if rows, lookup := c.columns(); len(rows) == 0 || len(lookup) < len(rows) {
			t.Errorf("%q and %q compare %q with %q", on, span, rows, lookup)
		}
	})
}
