package text

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMarksAgreeWithThePortableTwins(t *testing.T) {
	alphabets := []string{"x,\n", "xxxxxxxxxxxx,,\n\r", "xxxxxxxxxxxxxxxx,,,\n \"", "xxx,\n\r \"", "\n", "xx \t\r\n", `,""`, "\x8a\xac\x00\xff\n"}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 1))
		data, alphabet := bytes.Repeat([]byte{'x'}, random.IntN(1<<random.IntN(15))), alphabets[random.IntN(len(alphabets))]
		for i, gap := 0, 1<<max(0, random.IntN(12)-5); i < len(data); i += 1 + random.IntN(gap) {
			data[i] = alphabet[random.IntN(len(alphabet))]
		}
		m := marking{limit: 1 + random.IntN(3000), sep: ',', quoted: random.IntN(3) > 0, padded: random.IntN(3) == 0}
		twin := m
		got, want := make([]uint16, m.limit+markSlack), make([]uint16, m.limit+markSlack)
		markFields(data, got, &m)
		markFieldsPortable(data, want, &twin)
		if m != twin || !slices.Equal(got[:m.marks], want[:m.marks]) {
			t.Fatalf("seed %d: the fields are marked as %+v, and by the twin as %+v", seed, m, twin)
		}

		// The twins may stop at different marks past the limit, or in the last step.
		n, twinN := markLines(data, got, m.limit, '\n'), markLinesPortable(data, want, m.limit, '\n')
		least := min(m.limit, bytes.Count(data[:max(0, len(data)-step)], []byte{'\n'}))
		if n = min(n, twinN); n < least || !slices.Equal(got[:n], want[:n]) {
			t.Fatalf("seed %d: the first %d marks of lines differ, or are fewer than %d", seed, n, least)
		}

		n, twinN = markBlanks(data, got, m.limit), markBlanksPortable(data, want, m.limit)
		if !slices.Equal(got[:n], want[:twinN]) {
			t.Fatalf("seed %d: %d marks of blanks, where the twin has %d or other ones", seed, n, twinN)
		}

		lines, quotes := countLineEnds(data)
		if twinLines, twinQuotes := countLineEndsPortable(data); lines != twinLines || quotes != twinQuotes {
			t.Fatalf("seed %d: %d lines and quotes %v, but the twin has %d and %v", seed, lines, quotes, twinLines, twinQuotes)
		}
	}
}
