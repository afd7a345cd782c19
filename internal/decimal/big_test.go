package decimal

import (
	"math/big"
	"math/rand/v2"
	"runtime"
	"testing"
)

func TestLongDigitsAgreeWithBigAndLeaveLittleGarbage(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, n := range []int{leafDigits, leafDigits + 1, 2 * leafDigits, 2*leafDigits + 1, 5*leafDigits - 1, 200_000} {
		digits := make([]byte, n)
		for i := range digits {
			digits[i] = '0' + byte(r.IntN(10)*min(i/1500%3, 1)) // with long runs of zeros
		}
		digits[0] = '7'
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := SetDigits(big.NewInt(-5), digits)
		runtime.ReadMemStats(&after)
		if got.String() != string(digits) {
			t.Errorf("%d digits do not print back", n)
		}
		if taken := after.TotalAlloc - before.TotalAlloc; n == 200_000 && taken > 16*uint64(n) {
			t.Errorf("%d digits took %d bytes", n, taken)
		}
	}
}
