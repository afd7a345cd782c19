package decimal

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var pattern = regexp.MustCompile(`^[ \t]*([-+]?)([0-9]*)(?:\.([0-9]*))?(?:[eE]([-+]?[0-9]+))?[ \t]*$`)

// model returns the coefficient and scale of text, or nil.
func model(text string) (*big.Int, int) {
	m := pattern.FindStringSubmatch(text)
	if m == nil || m[2]+m[3] == "" {
		return nil, 0
	}
	exponent, _ := strconv.Atoi(m[4])
	if exponent < -MaxExponent || exponent > MaxExponent {
		return nil, 0
	}
	scale := len(m[3]) - exponent
	coef, _ := new(big.Int).SetString(m[1]+m[2]+m[3]+strings.Repeat("0", max(-scale, 0)), 10)
	return coef, max(scale, 0)
}

// checkParse tries text with each mark, and with and without digits behind it.
func checkParse(t *testing.T, text string) {
	t.Helper()
	coef, scale := model(text)
	for _, f := range []Format{{}, {Mark: ','}} {
		if f.Mark == ',' {
			text = strings.NewReplacer(".", ",", ",", ".").Replace(text)
		}
		roomy := []byte(text + "1.1,111111111111111")[:len(text)]
		for _, input := range [][]byte{roomy, slices.Clip(roomy)} {
			got, err := f.Parse(input)
			gotCoef := big.NewInt(-99)
			gotScale, bigErr := f.ParseBig(input, gotCoef)
			if (err != nil) != (coef == nil) || (bigErr != nil) != (coef == nil) {
				t.Fatalf("%q: errors %v and %v; want value %v", text, err, bigErr, coef)
			}
			if coef == nil {
				continue
			}
			want := Number{Scale: int32(scale), State: Big}
			if coef.CmpAbs(big.NewInt(1e18)) < 0 {
				want.Coef, want.State = coef.Int64(), Small
			}
			if got != want || gotCoef.Cmp(coef) != 0 || gotScale != want.Scale {
				t.Fatalf("%q: got %+v and %v, want %+v and %v", text, got, gotCoef, want, coef)
			}
		}
	}
}

func TestParseAgreesWithBigInt(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	digits := func() string {
		all := fmt.Sprint(pick("", "", "000000000000"), r.Uint64(), r.Uint64())
		return all[:r.IntN(min(len(all), 2<<r.IntN(5)))]
	}
	for range 20000 {
		text := []byte(pick("", "", "-", "-", "+", " ") + digits() + pick("", "."+digits()) +
			pick("", "", "", "", " ", fmt.Sprint("e", r.IntN(50)-25), "E+9999", "e-10000"))
		if len(text) > 0 && r.IntN(5) == 0 {
			text[r.IntN(len(text))] = "-.,/:e \x00\xb0\xba\xff"[r.IntN(11)]
		}
		checkParse(t, string(text))
	}
	checkParse(t, strings.Repeat("1234567", 900)+".5")
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"1196.46", "-.5", "5.", "1e3", "-", ".", "999999999999999999", "1,234.5"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkParse(t, text)
		grouped, err := Format{Thousands: ','}.Parse([]byte(text))
		if plain, _ := (Format{}).Parse([]byte(strings.ReplaceAll(text, ",", ""))); err == nil && grouped != plain {
			t.Fatalf("with thousands, got %+v, want %+v", grouped, plain)
		}
	})
}

func TestParseAllStopsAtABadNumber(t *testing.T) {
	out := make([]Number, 4)
	n, err := Format{}.ParseAll([][]byte{[]byte("1.5"), nil, []byte("x"), []byte("2")}, out)
	if n != 2 || err == nil || out[0] != (Number{15, 1, Small}) || out[1].State != Null {
		t.Errorf("got %d, %v, %v", n, err, out)
	}
}

func TestThousandsMustBeInGroups(t *testing.T) {
	f := Format{Thousands: ','}
	for text, want := range map[string]int64{"1,234": 1234, "-12,345,678.9": -123456789, "1234": 1234, "12,34,567": 1234567} {
		if got, err := f.Parse([]byte(text)); err != nil || got.Coef != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"7,50", "0,123", "1234,567", "1,2345", ",123", "1,", "1,,234", "1,234,56", "1,234,56,789", "1.234,567", "123,45,678"} {
		if f.IsNumber([]byte(text)) {
			t.Errorf("%q is a number", text)
		}
	}
	if got, _ := (Format{Mark: ',', Thousands: ' '}).Parse([]byte("1\u202f234 567,5")); got.Coef != 12345675 {
		t.Errorf("with spaces, got %v", got)
	}
}

func TestErrorsNameTheOption(t *testing.T) {
	for _, c := range []struct {
		format        Format
		text, message string
	}{
		{Format{}, "n/a", "--null"},
		{Format{}, "7,50", "use --decimal-comma"},
		{Format{}, "1,234", "use --decimal-comma or --thousands ','"},
		{Format{}, "1,234.50", "use --thousands ','"},
		{Format{}, "1.234,50", "use --decimal-comma --thousands '.'"},
		{Format{Mark: ','}, "7.50", "use --decimal-point"},
		{Format{}, "1e10000", "9999"},
		{Format{}, "\x1b" + strings.Repeat("x", 999), `"\x1bxx`},
	} {
		if _, err := c.format.Parse([]byte(c.text)); err == nil || !strings.Contains(err.Error(), c.message) || len(err.Error()) > 200 {
			t.Errorf("%q: got %v, want %q", c.text, err, c.message)
		}
	}
}

func TestFormatOptions(t *testing.T) {
	for text, valid := range map[string]bool{",": true, "\u00a0": true, "": false, ",,": false, "1": false, "\xff": false} {
		if _, err := ParseThousands(text); (err == nil) != valid {
			t.Errorf("%q: %v", text, err)
		}
	}
	if (Format{Mark: 0, Thousands: '.'}).Check() == nil || (Format{Mark: ',', Thousands: ','}).Check() == nil || (Format{Mark: ',', Thousands: '.'}).Check() != nil {
		t.Error("Check is wrong")
	}
}

func TestSettle(t *testing.T) {
	for samples, want := range map[string]byte{
		"": ',', "a 12": ',', "7,50": ',', "7.50": '.', "1.234 7.50": '.', "1.234 7,50": ',', "1,234": ',', "1,234 7.5": '.',
		"0.123": '.', "1234.567": '.', "28.02.2021 1.2.3": ',', "7.50 7,50": '.', "1.234 12": 0, "-12.345": 0,
	} {
		var texts [][]byte
		for text := range strings.FieldsSeq(samples) {
			texts = append(texts, []byte(text))
		}
		if got, _, err := (Format{}).Settle(texts); got.Mark != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %q, %v", samples, got.Mark, err)
		}
	}
	if got, _, _ := (Format{Thousands: ','}).Settle(nil); got.Mark != '.' {
		t.Error("a comma is both marks")
	}
}

func TestPrintingAgreesWithBigRat(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	f := Format{Mark: ','}
	for range 20000 {
		coef, scale, decimals := int64(r.Uint64())>>r.IntN(64), r.IntN(25)>>r.IntN(4), r.IntN(6)
		exact := new(big.Rat).SetFrac(big.NewInt(coef), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
		check := func(got []byte, decimals int) {
			t.Helper()
			want := strings.Replace(exact.FloatString(decimals), ".", ",", 1)
			if strings.Trim(want, "-0,") == "" {
				want = strings.TrimPrefix(want, "-")
			}
			if string(got) != "1,0"+want {
				t.Fatalf("%de-%d to %d decimals: got %s, want %s", coef, scale, decimals, got[3:], want)
			}
		}
		prefix := func() []byte { return append(make([]byte, 0, 3+r.IntN(30)), "1,0"...) }
		check(f.Append(prefix(), coef, scale), scale)
		check(f.AppendBig(prefix(), big.NewInt(coef), scale), scale)
		check(f.Round(f.Append(prefix(), coef, scale), 3, decimals), min(scale, decimals))
		needed, _ := exact.FloatPrec()
		check(f.TrimZeros(f.Append(prefix(), coef, scale), 3), needed)
	}
}

func TestAppendFloat(t *testing.T) {
	for v, want := range map[float64]string{math.Copysign(0, -1): "0", -22.5: "-22,5", 1e21: "1000000000000000000000", 1e-7: "0,0000001"} {
		if got := (Format{Mark: ','}).AppendFloat(nil, v); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func BenchmarkParseAll(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	texts, out := make([][]byte, 256), make([]Number, 256)
	for i := range texts {
		texts[i] = fmt.Appendf(make([]byte, 0, 32), "%d.%02d", r.IntN(2000), r.IntN(100))
	}
	for b.Loop() {
		if _, err := (Format{}).ParseAll(texts, out); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(texts)), "ns/row")
}
