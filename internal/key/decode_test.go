package key

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/decimal"
)

func TestDescribe(t *testing.T) {
	long := "-1." + strings.Repeat("3", 70)
	for _, c := range [][3]string{
		{"k", "007", "007"}, {"k:num:desc", "7.50", "7.5"}, {"k:num", "-12e30", "-0.12e32"}, {"k:num:desc", "5e-300", "0.5e-299"},
		{"k:num", long, long}, {"k:nocase:trim", " Ab ", "ab"}, {"k:locale=de", "a", ""}, {"k:date:desc", "20240229", "2024-02-29"},
		{"k:date", "2024-02-29 01:00:01.5+02", "2024-02-28T23:00:01.5Z"},
	} {
		e := mustEncoder(t, c[0], decimal.Format{})
		if got := e.Describe(0, mustKey(t, e, c[1], Text)); string(got) != c[2] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}

func TestDamagedKeysDoNotPanic(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var encoders []*Encoder
	for _, spec := range append([]string{"k:num", "k:num:desc", "k:date"}, everyTextSpec...) {
		encoders = append(encoders, mustEncoder(t, spec, decimal.Format{}))
	}
	var lineEncoders []*LineEncoder
	for _, options := range everyLineOrder {
		lineEncoders = append(lineEncoders, NewLineEncoder(mustOrder(t, options), 0))
	}
	for range 30000 {
		key := make([]byte, r.IntN(12), 12+r.IntN(8))
		for i := range key {
			key[i] = []byte{0, 1, 2, pairZero, headZero - 13 + byte(r.IntN(27)), byte(r.IntN(256))}[r.IntN(6)] ^ byte(-r.IntN(2))
		}
		for _, e := range encoders {
			e.Describe(0, key)
			if n := e.Len(key); n > len(key) || n == 0 && e.Decode(key, make([][]byte, 1), nil) == nil {
				t.Fatalf("key %x has length %d", key, n)
			}
		}
		for _, e := range lineEncoders {
			if line := e.AppendLine(nil, key); len(line) > len(key)+LineGrowth {
				t.Fatalf("key %x gives %d bytes", key, len(line))
			}
		}
	}
}
