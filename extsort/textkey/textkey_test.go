package textkey_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/xsort/xsort/extsort/sortkey"
	"github.com/xsort/xsort/extsort/textkey"
)

// requireOrder holds keys against compare: alone, and descending with more of a key on either side.
func requireOrder[V any](t *testing.T, values []V, appendValue func([]byte, V) []byte, compare func(a, b V) int) {
	t.Helper()
	var alone, within [][]byte
	for i, value := range values {
		alone = append(alone, appendValue(nil, value))
		within = append(within, sortkey.AppendInt(sortkey.Desc(appendValue)([]byte("front"), value), int64(i)))
	}
	for i, a := range values {
		for j, b := range values {
			want := compare(a, b)
			if bytes.Compare(alone[i], alone[j]) != want || bytes.Compare(within[i], within[j]) != cmp.Or(-want, cmp.Compare(i, j)) {
				t.Fatalf("the keys of %.60v and %.60v do not compare as %d", a, b, want)
			}
		}
	}
}

func randomText(random *rand.Rand, letters string, most int) string {
	var text []rune
	for all, n := []rune(letters), random.IntN(most+1); len(text) < n; {
		text = append(text, all[random.IntN(len(all))])
	}
	return string(text)
}

func TestDecimalsOrderAsBigRatsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{"0", "-0.0", "7", "7.0", "+007", ".7e1", "1e-400", "-1e400", "1" + strings.Repeat("0", 400)}
	for range 200 {
		most := []int{1, 4, 30}[random.IntN(3)]
		text := randomText(random, "-+", 1) + randomText(random, "0019", most) + "0." + randomText(random, "0019", most)
		if random.IntN(4) == 0 {
			text += fmt.Sprint("e", random.IntN(60)-30)
		}
		texts = append(texts, text)
	}
	decimals, exact := []textkey.Decimal{{}}, map[textkey.Decimal]*big.Rat{{}: new(big.Rat)}
	for _, text := range texts {
		d, err := textkey.ParseDecimal(" " + text + "\t")
		if err != nil || d.String() != text {
			t.Fatalf("%s is read as %v, %v", text, d, err)
		}
		decimals = append(decimals, d)
		exact[d], _ = new(big.Rat).SetString(text)
	}
	requireOrder(t, decimals, textkey.AppendDecimal, func(a, b textkey.Decimal) int { return exact[a].Cmp(exact[b]) })
}

func TestParseDecimalRefusesOtherText(t *testing.T) {
	for _, text := range []string{"", " ", "-", ".", "1,5", "1 000", "NaN", "inf", "0x1F", "1_0", "$5", "1e", "1e1234567890123456789"} {
		if d, err := textkey.ParseDecimal(text); err == nil {
			t.Errorf("%q is read as %v", text, d)
		}
	}
}

func TestDecimalPassesThroughJSON(t *testing.T) {
	const want = `["-7.50",null]`
	var decimals []*textkey.Decimal
	errRead := json.Unmarshal([]byte(want), &decimals)
	if got, err := json.Marshal(decimals); string(got) != want || errRead != nil || err != nil {
		t.Errorf("got %s, %v, %v", got, errRead, err)
	}
	if json.Unmarshal([]byte(`["7,50"]`), &decimals) == nil {
		t.Error("other text is read")
	}
}

func collator(t *testing.T, c textkey.Collation) *textkey.Collator {
	t.Helper()
	collator, err := textkey.NewCollator(c)
	if err != nil {
		t.Fatal(err)
	}
	return collator
}

func TestCollatorsOrderAsTheirModelsDoOnManyGoroutines(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var words []string
	for range 150 {
		words = append(words, randomText(random, "aAäÄåoöz -", 4))
	}
	for collation, compare := range map[textkey.Collation]func(a, b string) int{
		{}:                      strings.Compare,
		{NoCase: true}:          func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) },
		{Locale: "de"}:          collate.New(language.German).CompareString,
		{Locale: "sv_SE.UTF-8"}: collate.New(language.Swedish).CompareString,
	} {
		c := collator(t, collation)
		requireOrder(t, words, c.AppendString, compare)

		var all sync.WaitGroup
		for _, word := range words[:8] {
			want := c.AppendString(nil, word)
			all.Go(func() {
				for range 500 {
					if got := c.AppendString(nil, word); !bytes.Equal(got, want) {
						t.Errorf("%+v: another key for %q", collation, word)
						return
					}
				}
			})
		}
		all.Wait()
	}
}

func TestNaturalOrderAndLongTexts(t *testing.T) {
	long := strings.Repeat("b", 100_000)
	want := []string{"", "a2", "a10", long + "9", long + "10"}
	for _, locale := range []string{"", "de"} {
		requireOrder(t, want, collator(t, textkey.Collation{Locale: locale, Natural: true}).AppendString, func(a, b string) int {
			return cmp.Compare(slices.Index(want, a), slices.Index(want, b))
		})
	}
}

func TestLocaleThatWouldOrderWronglyIsRefused(t *testing.T) {
	for _, locale := range []string{"no such", "uz", "de-u-kf-upper"} {
		if _, err := textkey.NewCollator(textkey.Collation{Locale: locale}); err == nil {
			t.Errorf("%s is accepted", locale)
		}
	}
}
