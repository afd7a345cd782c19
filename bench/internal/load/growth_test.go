package load

import (
	"io"
	"testing"

	"github.com/xsort/xsort/bench/internal/proc"
)

func TestVerdictOnGrowth(t *testing.T) {
	for _, c := range []struct {
		ordinary      bool
		limit         int64
		first, second float64 // CPU seconds for 1 GB and for 4 GB
		breaches      int
	}{
		{true, 256 << 20, 1, 5, 0},
		{true, 256 << 20, 1, 7, 1},
		{true, 16 << 20, 1, 7, 0},
		{false, 16 << 20, 1, 16, 1},
		{false, 16 << 20, 0.01, 0.16, 0},
	} {
		test := Test{Log: io.Discard, Runs: []Run{
			{Size: 1e9, Cap: c.limit, Usage: proc.Usage{CPU: c.first}, ordinary: c.ordinary},
			{Size: 4e9, Cap: c.limit, Usage: proc.Usage{CPU: c.second}, ordinary: c.ordinary},
		}}
		if got := test.Verdict(); got != c.breaches {
			t.Errorf("%+v: %d breaches", c, got)
		}
	}
}
