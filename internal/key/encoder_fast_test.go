package key

import (
	"bytes"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/decimal"
)

// Every text of up to six such bytes, alone and lengthened, gets the key from the
// short path that it gets from the general one.
func TestShortPathOnAllSmallTexts(t *testing.T) {
	texts := []string{""}
	for i := 0; len(texts[i]) < 6; i++ {
		for _, c := range "-.01a" {
			texts = append(texts, texts[i]+string(c))
		}
	}
	for _, text := range texts[:4000] {
		texts = append(texts, text+"12345678900", "-9876543210"+text, text+"\x01", "abcdefghijklmnopqrstuvwxyz_"+text)
	}
	column, keys := make([][]byte, len(texts)), make([][]byte, len(texts))
	for i, text := range texts {
		column[i] = values(text)[0]
	}
	for _, spec := range []string{"k", "k:desc", "k:text", "k:num:desc"} {
		e := mustEncoder(t, spec, decimal.Format{})
		for from := 0; from < len(texts); from += groupRows {
			e.Reset()
			to := min(from+groupRows, len(texts))
			left := e.encodeShort([][][]byte{column}, nil, from, keys[from:to])
			for row := from; row < to; row, left = row+1, left>>1 {
				if left&1 != 0 {
					if text := texts[row]; text == "-10.1" && spec != "k:text" || text == "a" && spec == "k" {
						t.Errorf("%s: %q is not short", spec, text)
					}
				} else if want, err := e.AppendValue(nil, 0, column[row], Text); err != nil || !bytes.Equal(keys[row], want) {
					t.Fatalf("%s: %q has key %x, want %x, %v", spec, texts[row], keys[row], want, err)
				}
			}
		}
	}
}

func TestOthersHasEveryRowThatIsNoNumber(t *testing.T) {
	texts := strings.Split(strings.Repeat("7|-2.50|word|2024-01-05|$5||1,200|12345678|", 20), "|")
	values := make([][]byte, len(texts))
	for i, text := range texts {
		if text != "" {
			values[i] = append(make([]byte, 0, len(window{})), text...)
		}
	}
	const from = 3
	e := mustEncoder(t, "k:desc", decimal.Format{})
	if _, err := e.Encode([][][]byte{values}, nil, from, len(values), make([][]byte, len(values))); err != nil {
		t.Fatal(err)
	}
	for i, value := range values[from:] {
		if other := e.Others(0)[i/64]>>(i%64)&1 != 0; other == (decimal.Format{}).IsNumber(value) {
			t.Errorf("row %d, %q: other is %v", i, value, other)
		}
	}
}
