package key

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/cases"

	"github.com/xsort/xsort/internal/decimal"
)

func mustEncoder(t testing.TB, keys string, format decimal.Format) *Encoder {
	t.Helper()
	specs, err := ParseSpecs(keys)
	if err != nil {
		t.Fatal(err)
	}
	return NewEncoder(specs, format, 1<<20)
}

func mustKey(t testing.TB, e *Encoder, value string, kind Kind) []byte {
	t.Helper()
	key, err := e.AppendValue(nil, 0, []byte(value), kind)
	if err != nil {
		t.Fatal(err)
	}
	if n := e.Len(append(slices.Clip(key), 0x80, 0x80, 0, 0xff)); n != len(key) {
		t.Fatalf("key %x of %q has length %d", key, value, n)
	}
	return key
}

var numberPattern = regexp.MustCompile(`^[ \t]*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?[ \t]*$`)

func ratOf(text string) *big.Rat {
	if !numberPattern.MatchString(text) {
		return nil
	}
	r, _ := new(big.Rat).SetString(strings.TrimSpace(text))
	return r
}

// compareUntyped is the rule for a key with no type, as the manual states it.
func compareUntyped(a, b string) int {
	x, y := ratOf(a), ratOf(b)
	switch {
	case x != nil && y != nil:
		return cmp.Or(x.Cmp(y), strings.Compare(a, b))
	case x != nil:
		return -1
	case y != nil:
		return 1
	}
	return strings.Compare(a, b)
}

var runPattern = regexp.MustCompile(`(?s)[0-9]+|.`)

func compareNatural(a, b string) int {
	return slices.CompareFunc(runPattern.FindAllString(a, -1), runPattern.FindAllString(b, -1), func(a, b string) int {
		if x, y := ratOf(a), ratOf(b); x != nil && y != nil {
			return x.Cmp(y)
		}
		return strings.Compare(a, b)
	})
}

type textMaker struct{ *rand.Rand }

func (r textMaker) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r textMaker) digits() string {
	alphabet := r.pick("0123456789", "01", "0", "9")
	digits := make([]byte, r.IntN([]int{2, 4, 10, 24, 70}[r.IntN(5)]))
	for i := range digits {
		digits[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(digits)
}

// relatives returns texts that are, or nearly are, spellings of one number.
func (r textMaker) relatives() (texts []string) {
	sign, whole, fraction := r.pick("", "", "-"), r.digits(), r.digits()
	for range 12 {
		text := r.pick(sign, sign, sign, sign, sign+"0", " "+sign, "+", "-") + whole +
			r.pick("", "", ".", ".0", ".00", "."+strings.Repeat("0", 17+r.IntN(4)), "."+fraction, "."+fraction, "."+fraction+"0", "."+r.digits()) +
			r.pick("", "", "", "", "", " ", "e0", "E1", "e-1", fmt.Sprint("e", r.IntN(80)-40), "e-300", "e300", "x", "-1")
		texts = append(texts, text, r.pick("", "a", "A", "@", "\x00", "\x01", "\x02", "é", "É", "ß", "SS", "\xfe", "\xff")+r.pick("", "", "\x00", "b", r.digits()))
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

func TestKeysCompareAsAModelDoes(t *testing.T) {
	fold := cases.Fold()
	models := map[string]func(a, b string) int{
		"k":             compareUntyped,
		"k:text":        strings.Compare,
		"k:num":         func(a, b string) int { return ratOf(a).Cmp(ratOf(b)) },
		"k:nocase":      func(a, b string) int { return compareUntyped(fold.String(a), fold.String(b)) },
		"k:text:nocase": func(a, b string) int { return strings.Compare(fold.String(a), fold.String(b)) },
		"k:natural":     compareNatural,
	}
	for spec, model := range models {
		for seed := range uint64(200) {
			r := textMaker{rand.New(rand.NewPCG(seed, 0))}
			texts := append(r.relatives(), r.relatives()...)
			if spec == "k:num" {
				texts = slices.DeleteFunc(texts, func(text string) bool { return ratOf(text) == nil })
			}
			direction, mark := 1-2*r.IntN(2), r.pick(".", ".", ",")
			e := mustEncoder(t, spec+map[int]string{-1: ":desc"}[direction], decimal.Format{})
			keys := make([][]byte, len(texts))
			if _, err := e.Encode([][][]byte{values(texts...)}, nil, 0, len(texts), keys); err != nil {
				t.Fatal(err)
			}
			for i, text := range texts {
				if !bytes.Equal(keys[i], mustKey(t, e, text, Text)) {
					t.Fatalf("%s, seed %d: %q has key %x in a batch, %x alone", spec, seed, text, keys[i], mustKey(t, e, text, Text))
				}
			}
			sorted := sortByKeys(texts, keys, false)
			for i := 1; i < len(sorted); i++ {
				a, b := sorted[i-1], sorted[i]
				got, want := bytes.Compare(mustKey(t, e, a, Text), mustKey(t, e, b, Text)), direction*model(a, b)
				if spec == "k:natural" && want == 0 && a != b {
					want = -1 // padded numbers only stay apart
				}
				if got != want {
					t.Fatalf("%s, seed %d: %q against %q is %d, want %d", spec, seed, a, b, got, want)
				}
			}
			if e.parts[0].Restores() {
				e.SetFormat(decimal.Format{Mark: mark[0]})
				for _, text := range texts {
					checkDecode(t, e, strings.ReplaceAll(text, ".", mark), String)
				}
			}
		}
	}
}

func checkDecode(t testing.TB, e *Encoder, text string, kind Kind) {
	t.Helper()
	value, kinds := make([][]byte, 1), make([]Kind, 1)
	if err := e.Decode(mustKey(t, e, text, kind), value, kinds); err != nil || string(value[0]) != text || kinds[0] != kind {
		t.Fatalf("%q of kind %d decodes as %q of kind %d, %v", text, kind, value[0], kinds[0], err)
	}
	// Without kinds, and with bytes to spare, short parts take a path of their own.
	key := mustKey(t, e, text, Text)
	if err := e.Decode(append(slices.Clone(key), make([]byte, 16)...)[:len(key)], value, nil); err != nil || string(value[0]) != text {
		t.Fatalf("%q decodes as %q, %v", text, value[0], err)
	}
}

// A batch takes the short path where it can, and a single value never does.
func TestRowsAreTheirValuesInTurn(t *testing.T) {
	for seed := range uint64(300) {
		r := textMaker{rand.New(rand.NewPCG(seed, 1))}
		const rows = 150
		var specs []string
		var cols [][][]byte
		var kinds [][]Kind
		for range 1 + r.IntN(4) {
			kind := r.pick("", "", ":text", ":num", ":date")
			specs = append(specs, "k"+r.pick("", ":desc")+r.pick("", ":nulls-first")+kind)
			col, colKinds := make([][]byte, rows), make([]Kind, rows)
			pool := slices.Concat(r.relatives(), r.relatives(), r.relatives())
			for i := range col {
				text := r.pick(pool...)
				if kind == ":date" || r.IntN(9) == 0 {
					text = r.pick("2024-02-29", "2024-02-29T10:00:00.5+01:00", "2024-03-01 10:00", "12:30", "3 a", "", "north", strings.Repeat("x", r.IntN(70)))
				}
				if r.IntN(9) > 0 {
					col[i], colKinds[i] = values(text)[0], Kind(r.IntN(4))
				}
			}
			cols, kinds = append(cols, col), append(kinds, colKinds)
		}
		e := mustEncoder(t, strings.Join(specs, ","), []decimal.Format{{}, {}, {Mark: ','}, {Thousands: ':'}}[r.IntN(4)])
		if seed%2 == 0 {
			for _, colKinds := range kinds {
				clear(colKinds)
			}
		}
		keys := make([][]byte, rows)
		for from := 0; from < rows; from++ {
			e.Reset()
			n, _ := e.Encode(cols, kinds[:len(kinds)*int(seed%2)], from, rows, keys)
			for ; from <= min(n, rows-1); from++ {
				var want []byte
				var err error
				for part := 0; part < len(cols) && err == nil; part++ {
					want, err = e.AppendValue(want, part, cols[part][from], kinds[part][from])
				}
				if (err != nil) != (from == n) || err == nil && !bytes.Equal(keys[from], want) {
					t.Fatalf("seed %d, row %d: got %x, want %x, %v", seed, from, keys[from], want, err)
				}
			}
			from = n
		}
	}
}

// Each list is in order. Values joined by = are equal.
func TestOrders(t *testing.T) {
	long := "ar" + strings.Repeat("ä", collatedPiece)
	for spec, groups := range map[string][]string{
		"k":                    {"-1e999999999999", "-2.5", "1e-999999999999", "007", "7", "7.0", "2000", "2E3", "1e999999999999", "1-2", "NA", "NaN", "a"},
		"k:num":                {"-0= 0 =0e9", "7=7.0=+007=.7e1", "70000000000000000001", "70000000000000000002=7.0000000000000000002e19"},
		"k:trim":               {"9= 9", "10", " a=a =\u00a0a\t", "b", " =  "},
		"k:nocase":             {"9", "10", "a=A", "STRASSE=Straße", "ΣΑΣ=σας"},
		"k:natural:nocase":     {"1.9", "1.10", "a", "a02", "a2=A2", "a2b", "a10", "ab"},
		"k:locale=de":          {"9", "10", "apfel", "Apfel", "Äpfel=A\u0308pfel", long, long + "a", long + "b", "b", "\xe4", "\xf6"},
		"k:locale=sv_SE.UTF-8": {"a", "z", "ä"},
		"k:locale=de:nocase":   {"a=A", "ä=Ä", "b"},
		"k:locale=en:natural":  {"a0b", "a1", "a02", "a2", "A2", "a10", "a10000000000", "b"},
		"k:date": {
			"0000-01-01T00:00+14:00", "1969-12-31T23:59:59.5Z", "1970-01-01=19700101=1970-001=1970-W01-4=1970-01=1969-12-31T24:00",
			"2024-01-01T01:00:00+02:00=2023-12-31 23:00=20231231T230000Z=2023-12-31t18:00-05=2023-12-31 23:00:00 +0000 UTC",
			"2024-01-01T00:30:00Z", "2024-01-01T00:30:00.000000001", "2024-01-01T00:30:00,5=2024-01-01T00:30:00.5000000000", "9999-12-31",
		},
		"k:date=%d/%m/%Y":       {"28/02/2024", "29/02/2024", "01/03/2024=1/3/2024", "01/03/2029", "02/03/2030", "01/05/2031"},
		`k:date=%b %-d\, %Y %R`: {"Dec 31, 2023 23:59", "Jan 1, 2024 00:00=jan 01, 2024 00:00"},
		"k:date=%F %T %z":       {"2024-01-01 01:00:00 +0530", "2024-01-01 00:00:00 +0000=2023-12-31 19:00:00 -0500"},
		"k:date=%Y %j":          {"2023 365", "2024 001", "2024 366", "2025 001"},
	} {
		e := mustEncoder(t, spec, decimal.Format{})
		var previous []byte
		for _, group := range groups {
			equals := strings.Split(group, "=")
			key := mustKey(t, e, equals[0], Text)
			if bytes.Compare(previous, key) >= 0 {
				t.Errorf("%s: %.40q is not after the value before it", spec, equals[0])
			}
			for _, value := range equals {
				if !bytes.Equal(mustKey(t, e, value, Text), key) {
					t.Errorf("%s: %q and %q differ", spec, equals[0], value)
				}
			}
			previous = key
		}
	}
}

func TestBadValues(t *testing.T) {
	for _, c := range [][3]string{
		{"k:num", "NaN", "--null"}, {"k:num", "7,50", "--decimal-comma"}, {"k:num", "1,234.50", "--thousands ','"},
		{"k:num", " ", "--null"}, {"k:num", "", "--null"}, {"k:num", "1e", "--null"}, {"k:num", "2024-01-01", "--null"},
		{"k:date", "2023-02-29", "date=FORMAT"}, {"k:date", "28/02/2021", "date=FORMAT"}, {"k:date", "2024-01-01T24:01", "ISO"},
		{"k:date", "2024-01-01T10:00 EST", "ISO"}, {"k:date", "2024-01-01T", "ISO"}, {"k:date", "2023-366", "ISO"},
		{"k:date", "2023-W53-1", "ISO"}, {"k:date", "2024-13", "ISO"}, {"k:date", "2024-01-01T10:", "ISO"},
		{"k:date=%d/%m/%Y", "31/02/2024", "does not exist"}, {"k:date=%d/%m/%Y", "29/02/2023", "does not exist"},
		{"k:date=%F", "2024-04-31", "does not exist"}, {"k:date=%b%e %Y", "Nov 31 2024", "does not exist"},
		{"k:date=%Y %j", "2023 366", "does not exist"}, {"k:date=%d/%m/%Y", "02/28/2024", "%m"},
		{"k:date=%F %R %Z", "2024-01-01 10:00 EST", "%z"}, {"k:date=%s", "1700000000000", "year"},
		{"k:date=%d/%m/%Y", "28/02/24", "%y"},
	} {
		e := mustEncoder(t, "a,"+c[0], decimal.Format{})
		keys := make([][]byte, 2)
		n, err := e.Encode([][][]byte{values("a", "b"), {nil, []byte(c[1])}}, nil, 0, 2, keys)
		var bad *ValueError
		if n != 1 || !errors.As(err, &bad) || bad.Part != 1 || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s on %q: row %d, %v; want %q", c[0], c[1], n, err, c[2])
		}
	}
}

func TestASettledMarkRefusesTheOther(t *testing.T) {
	e := mustEncoder(t, "k", decimal.Format{Mark: ','})
	if e.IsNumber(0, mustKey(t, e, "7.50", Text)) || !e.IsNumber(0, mustKey(t, e, "7,50", Text)) || !e.IsNumber(0, mustKey(t, e, "7.50", Number)) {
		t.Error("only a comma marks decimals, except in a JSON number")
	}
	checkDecode(t, e, "7.50", Number)
	e.RefuseOtherMark()
	if _, err := e.AppendValue(nil, 0, []byte("7.50"), Text); err == nil || !strings.Contains(err.Error(), "--decimal-point") {
		t.Errorf("got %v", err)
	}
	mustKey(t, e, "1.2.3", Text)
}

func TestNulls(t *testing.T) {
	for _, modifiers := range []string{"", ":desc", ":nulls-first", ":desc:nulls-first"} {
		for spec, value := range map[string]string{"k": "\xff\xff", "k:text": "\x00", "k:num": "-1e99", "k:natural": "a1", "k:date": "0000-01-01"} {
			e := mustEncoder(t, spec+modifiers+",other", decimal.Format{})
			keys := make([][]byte, 3)
			if _, err := e.Encode([][][]byte{{nil, []byte(value), []byte(value)}, {{'x'}, {'x'}, nil}}, nil, 0, 3, keys); err != nil {
				t.Fatal(err)
			}
			if first := bytes.Compare(keys[0], keys[1]) < 0; first != strings.Contains(modifiers, "first") {
				t.Errorf("%s: null first is %v", spec+modifiers, first)
			}
			if !e.HasNull(keys[0]) || e.HasNull(keys[1]) || !e.HasNull(keys[2]) {
				t.Errorf("%s: HasNull is wrong", spec+modifiers)
			}
		}
	}
}

func TestJSONKindsDiffer(t *testing.T) {
	for text, kind := range map[string]Kind{"1": Number, "-1.50": Number, "1e3": Number, "true": Bool, `{"a":1}`: Nested, "[]": Nested} {
		for _, spec := range []string{"k", "k:desc", "k:nocase", "k:locale=de", "k:natural"} {
			e := mustEncoder(t, spec, decimal.Format{})
			if bytes.Equal(mustKey(t, e, text, kind), mustKey(t, e, text, String)) {
				t.Errorf("%s: %s equals its string", spec, text)
			}
			if e.parts[0].Restores() {
				checkDecode(t, e, text, kind)
				checkDecode(t, e, text, String)
			}
		}
		if e := mustEncoder(t, "k:text", decimal.Format{}); !bytes.Equal(mustKey(t, e, text, kind), mustKey(t, e, text, String)) {
			t.Errorf("as text, %s differs from its string", text)
		}
	}
	checkDecode(t, mustEncoder(t, "k", decimal.Format{}), "", String)
}

func TestLimitCoversAWholeDay(t *testing.T) {
	for _, c := range [][4]string{ // spec, end, the last value within it, the first beyond
		{"k:date", "2024-02-29", "2024-02-29T23:59:59.999999999", "2024-03-01"},
		{"k:date", "2024-02", "2024-02-29T10:00", "2024-03-01"},
		{"k:date", "2024-02-29T00:00", "2024-02-29", "2024-02-29T00:00:00.001"},
		{"k:date=%d.%m.%Y", "29.02.2024", "29.02.2024", "01.03.2024"},
		{"k:num", "7", "7.0", "7.000001"},
	} {
		e := mustEncoder(t, c[0], decimal.Format{})
		limit, err := e.AppendLimit(nil, 0, []byte(c[1]), Text)
		if err != nil || bytes.Compare(mustKey(t, e, c[2], Text), limit) >= 0 || bytes.Compare(mustKey(t, e, c[3], Text), limit) < 0 {
			t.Errorf("%q: limit %x, %v", c, limit, err)
		}
	}
}

func TestTypeOf(t *testing.T) {
	for value, want := range map[string]Type{"20240229": TypeNum, " 1e3": TypeNum, "2024-02-29T10:00": TypeDate, "2023-02-29": TypeText} {
		if got := TypeOf([]byte(value), Text, decimal.Format{}); got != want {
			t.Errorf("%q has type %d, want %d", value, got, want)
		}
	}
}

func TestAppendNumberMatchesText(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	e := mustEncoder(t, "k:num", decimal.Format{})
	for range 5000 {
		n := decimal.Number{Coef: (r.Int64N(2e18) - 1e18) >> r.IntN(64), Scale: r.Int32N(50) >> r.IntN(5), State: decimal.Small}
		text := fmt.Sprintf("%de-%d", n.Coef, n.Scale)
		if got := AppendNumber([]byte{0}, n); !bytes.Equal(got[1:], mustKey(t, e, text, Text)) {
			t.Fatalf("%s: got %x", text, got)
		}
	}
}

// Raw files hold keys. If this fails, change encodingVersion along with it.
func TestStoredKeysStayTheSame(t *testing.T) {
	for _, c := range [][3]string{
		{"k", "north", "6e6f72746800"}, {"k", "1196.40", "2404ac7604"}, {"k", "-123456789012", "19e34166e5ebb3"},
		{"k", "007", "23070030303700"}, {"k:num:desc", "1e30", "d4fee0a7fe"}, {"k:date", "2024-02-29", "104d4600"},
		{"k:natural", "a12", "4061300f000200"},
	} {
		if got := fmt.Sprintf("%x", mustKey(t, mustEncoder(t, c[0], decimal.Format{}), c[1], Text)); got != c[2] {
			t.Errorf("%s of %q is %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

var everyTextSpec = []string{"k", "k:desc", "k:text", "k:nocase:trim", "k:natural", "k:locale=de", "k:locale=de:natural:nocase"}

func TestLongValuesAreRefusedBeforeScratchGrows(t *testing.T) {
	const limit = 1 << 16
	for _, spec := range everyTextSpec {
		for _, unit := range []string{"a", "7", "\x00", "1.", "ﷺ", "İ"} {
			if unit == "\x00" && strings.Contains(spec, "locale") {
				continue // it has no weight
			}
			e := mustEncoder(t, spec, decimal.Format{})
			want := mustKey(t, e, strings.Repeat(unit, 9000), Text)
			e = mustEncoder(t, spec, decimal.Format{})
			e.setMaxKey(limit)
			if _, err := e.AppendValue(nil, 0, bytes.Repeat([]byte(unit), 8*limit), Text); !errors.Is(err, ErrTooLong) {
				t.Errorf("%s on %q: %v", spec, unit, err)
			}
			if size := max(cap(e.out.buf), cap(e.folded.buf)); size > 2*limit {
				t.Errorf("%s on %q: scratch grew to %d", spec, unit, size)
			}
			e.setMaxKey(2 * len(want))
			if !bytes.Equal(mustKey(t, e, strings.Repeat(unit, 9000), Text), want) {
				t.Errorf("%s on %q: the key depends on the limit", spec, unit)
			}
		}
	}
}

func TestValuesDoNotAllocate(t *testing.T) {
	inputs := map[string][][]byte{
		"k:num":                values("1", "1e30", " 70000000000000000001.5"),
		"k:date":               values("2024-02-29", "2024-02-29T10:00:00.5+05:30"),
		"k:date=%d/%m/%Y":      values("01/03/2024", "28/02/2024"),
		"k:date=%d/%b/%Y:%T%z": values("01/Mar/2024:10:00:00+0100"),
	}
	for _, spec := range everyTextSpec {
		inputs[spec] = values("north", "007", "1196.40", "2022-12-19", "Straße 12", "\xff", "1e5")
	}
	for spec, column := range inputs {
		e, cols, keys := mustEncoder(t, spec, decimal.Format{}), [][][]byte{column}, make([][]byte, len(column))
		if n := testing.AllocsPerRun(10, func() {
			e.Reset()
			if _, err := e.Encode(cols, nil, 0, len(keys), keys); err != nil {
				t.Fatal(err)
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations", spec, n)
		}
	}
}

func FuzzUntypedValues(f *testing.F) {
	f.Add("7.0", "7.")
	f.Add("-1e-30", "-0.0")
	f.Add("a\x01", "\x24\x04")
	hugeExponent := regexp.MustCompile(`[eE][-+]?[0-9]{4}`)
	e := mustEncoder(f, "k", decimal.Format{})
	f.Fuzz(func(t *testing.T, a, b string) {
		checkDecode(t, e, a, String)
		_ = e.Decode([]byte(b), make([][]byte, 1), nil) // a damaged key must not panic
		if hugeExponent.MatchString(a + " " + b) {
			return
		}
		if got, want := bytes.Compare(mustKey(t, e, a, Text), mustKey(t, e, b, Text)), compareUntyped(a, b); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}
