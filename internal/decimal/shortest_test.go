package decimal

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestShortestAgreesWithStrconv(t *testing.T) {
	random, taken := rand.New(rand.NewPCG(1, 2)), 0
	number := func() float64 { return float64(1 + random.Int64N(1<<random.IntN(54))) }
	const rounds = 100_000
	for range rounds {
		for _, f := range []float64{
			number() / number(), -number() / math.Pow10(random.IntN(23)), math.Ldexp(number(), -random.IntN(100)),
			math.Nextafter(math.Pow10(random.IntN(30)-13), number()-1),
		} {
			n, ok := Shortest(f)
			if !ok {
				continue
			}
			taken++
			if got, want := string(Format{}.Append(nil, n.Coef, int(n.Scale))), strconv.FormatFloat(f, 'f', -1, 64); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
	if taken < 2*rounds {
		t.Errorf("it took only %d of the floats", taken)
	}
}
