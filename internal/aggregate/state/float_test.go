package state

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/xsort/xsort/internal/decimal"
)

func TestFloatsBeyondFloat64PrintAsBigFloatDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range 1000 {
		x := big.NewFloat(r.Float64() - 0.5)
		x.SetMantExp(x, (1100+r.IntN(2000))*(1-i%2*2))
		if i < 4 {
			x.SetString([]string{"1e-400", "-2.5e400", "1e9999", "9.99e-999"}[i])
		}
		var frac big.Float
		f := float{exp: x.MantExp(&frac)}
		f.frac, _ = frac.Float64()
		if got, want := string(f.append(nil, decimal.Format{})), x.Text('f', -1); got != want {
			t.Fatalf("%v prints as %s, want %s", f, got, want)
		}
	}
}
