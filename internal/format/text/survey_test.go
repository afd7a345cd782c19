package text

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestASurveyedStretchIsCutLikeAnyText(t *testing.T) {
	pieces := []string{"word", "word", ",", ",", ", ", "\n", "\r\n", "\r", `"`, `""`, `"a,b"`, "#", strings.Repeat("x", 300)}
	padded, commented := CSV(), CSV()
	padded.Padded, commented.Comment = true, "#"
	surveyed := 0
	for seed := range uint64(20_000) {
		r := rand.New(rand.NewPCG(seed, 12))
		d, most := pick(r, CSV(), CSV(), padded, commented, TSV(), JSONL(), Dialect{}), 1+r.IntN(len(pieces))
		var buf []byte
		for range 1 + r.IntN(30) {
			buf = append(buf, pieces[r.IntN(most)]...)
		}
		buf = append([]byte(pick(r, "", `"`, `a,"`, "a\r")), buf...)
		at := r.IntN(min(len(buf), 1<<r.IntN(8)))
		survey := d.Survey(buf[at:])
		if survey.end > 0 {
			surveyed++
		}
		n, lines := d.CutSurveyed(buf, at, survey)
		if wantN, wantLines := d.Cut(buf, false); n != wantN || lines != wantLines {
			t.Fatalf("%+v, %q from %d: got %d bytes and %d lines, want %d and %d", d, buf, at, n, lines, wantN, wantLines)
		}
	}
	if surveyed < 5000 {
		t.Errorf("only %d stretches showed their last row", surveyed)
	}
}

func TestTheMarkOfAFailureIsFoundAtAnyOffset(t *testing.T) {
	for at := range 3 * len(FailureMark) {
		for _, after := range []int{0, 1, 100} {
			data := []byte(strings.Repeat("x", at) + FailureMark + strings.Repeat("y", after))
			if got := IndexFailure(data); got != at {
				t.Fatalf("found at %d, want %d", got, at)
			}
			if data[at+len(FailureMark)/2]++; IndexFailure(data) >= 0 {
				t.Fatalf("found at %d with a byte changed", at)
			}
		}
	}
}
