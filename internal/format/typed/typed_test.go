package typed

import (
	"bytes"
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

func mustParse(t testing.TB, name string) *Type {
	t.Helper()
	parsed, err := Parse(name)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// reprint returns the text form of the value that a type makes of some text, or ! and the error.
func reprint(typ *Type, text string) string {
	p := NewParser(typ, row.Column{}, decimal.Format{})
	if _, err := p.Check([][]byte{[]byte(text)}); err != nil {
		return "!" + err.Error()
	}
	field, _ := p.Append(nil, []byte(text), key.Text)
	value, _ := At(field, 0)
	return string(typ.AppendText(nil, value))
}

func TestValuesFitExactlyOrAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"int", "9223372036854775807"}, {"int", "-9223372036854775808"}, {"int", "9223372036854775808", "!fit"},
		{"int", "+07.00", "7"}, {"int", "1e3", "1000"}, {"int", "1.5", "!fit"}, {"int", "x", "!number"},
		{"int8", "-128"}, {"int8", "128", "!fit"}, {"uint32", "4294967295"}, {"uint32", "-1", "!fit"}, {"uint", "18446744073709551615"},
		{"decimal(4,2)", "-99.99"}, {"decimal(4,2)", "100", "!fit"}, {"decimal(4,2)", "1.005", "!fit"}, {"decimal(4,2)", "1.500", "1.50"},
		{"decimal(38,30)", "1", "1." + strings.Repeat("0", 30)}, {"decimal(76,0)", "-" + strings.Repeat("9", 76)},
		{"float", "0.1"}, {"float", "-0"}, {"float", "1e21", "1000000000000000000000"}, {"float", "0.12345678901234567891", "!fit"},
		{"float", "1e999", "!large"}, {"float", "1e-999", "!fit"}, {"float", "-Infinity", "-inf"}, {"float", "nan", "NaN"}, {"float32", "16777217", "!fit"},
		{"bool", "YES", "true"}, {"bool", "2", "!true or false"},
		{"date", "0001-01-01"}, {"date", "2024-01-31T00:00:01", "!timestamp"}, {"date", "2023-02-29", "!date"},
		{"timestamp(ms)", "1969-12-31T23:59:59.999"}, {"timestamp(ms)", "2024-01-31T09:30:00.0001", "!unit"}, {"timestamp(ms)", "2024-01-31T09:30Z", "!zone"},
		{"timestamp(ns,utc)", "2024-01-31 10:30+01:00", "2024-01-31T09:30:00Z"}, {"timestamp(ns)", "2300-01-01", "!unit"},
		{"int96", "1582-10-04T01:02:03.000000004"}, {"time(us)", "23:59:59.5"},
		{"uuid", "123e4567-e89b-12d3-a456-426614174000"}, {"uuid", "123e", "!fit"}, {"binary", "AP8="}, {"fixed(3)", "AP8=", "!fit"},
	} {
		got, want := reprint(mustParse(t, c[0]), c[1]), c[2]
		if want == "" {
			want = c[1]
		}
		if refusal, refused := strings.CutPrefix(want, "!"); refused && (got[0] != '!' || !strings.Contains(got, refusal)) || !refused && got != want {
			t.Errorf("%s as %s is %s, want %s", c[1], c[0], got, want)
		}
	}
}

func TestTextFormsAgreeWithTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	wide, instant := mustParse(t, "decimal(60,7)"), mustParse(t, "timestamp(us,utc)")
	for range 5000 {
		n := new(big.Int).Lsh(big.NewInt(int64(r.Uint64())), r.UintN(130))
		n.Rsh(n, r.UintN(64))
		if want := new(big.Rat).SetFrac(n, big.NewInt(1e7)).FloatString(7); reprint(wide, want) != want {
			t.Fatalf("%s prints as %s", want, reprint(wide, want))
		}
		word := int64(r.Uint64()) >> (8 + r.UintN(50))
		value, _ := At(AppendWord(nil, word), 0)
		if got, want := string(instant.AppendText(nil, value)), time.UnixMicro(word).UTC().Format(time.RFC3339Nano); got != want {
			t.Fatalf("%d prints as %s, want %s", word, got, want)
		}
	}
	for half, want := range map[uint16]string{0x3c00: "1", 0x2e66: "0.1", 0x7bff: "65500", 1: "0.00000006", 0xfc00: "-inf", 0x8000: "-0"} {
		if got := string(appendFloat16(nil, half)); got != want {
			t.Errorf("the half %#x prints as %s, want %s", half, got, want)
		}
	}
	if tiniest := AppendWord(nil, int64(math.Float64bits(-5e-324)))[1:]; len(mustParse(t, "float").AppendText(nil, tiniest)) > longestFloat {
		t.Error("a float is longer than its bound")
	}
}

func TestCensus(t *testing.T) {
	for _, c := range [][3]string{
		{"auto", "1 -20", "int"}, {"auto", "1 007", "text"}, {"auto", "+1", "text"}, {"auto", "-0", "text"}, {"auto", "1e3", "text"},
		{"auto", "1.50 -0.25", "decimal(18,2)"}, {"auto", "1.5 2.25 3", "float"}, {"auto", "1.5 2.50", "text"},
		{"auto", "9223372036854775808", "decimal(38,0)"}, {"auto", "true false", "bool"}, {"auto", "TRUE", "text"}, {"auto", "true 1", "text"},
		{"auto", "2024-01-31", "date"}, {"auto", "2024-01-31 2024-01-31T09:30:00", "text"}, {"auto", "2024-01-31T09:30:00.5Z", "timestamp(us,utc)"},
		{"auto", "2024-01-31T09:30:00.50", "text"}, {"auto", "2024-01-31T09:30:00.000000001", "timestamp(ns)"}, {"auto", "\xff12", "text"}, {"auto", "", "text"},
		{"num", "1 2e3", "int"}, {"num", "1.5 2.25", "decimal(18,2)"}, {"num", "1e30 1e-30", "float"}, {"num", "1 inf", "float"},
		{"num", "1e30 0.123456789012345678901", ""},
		{"instant", "2024-01-31", "date"}, {"instant", "2024-01-31 2024-01-31T09:30:00Z", "timestamp(us,utc)"}, {"timestamp", "2024-01-31", "timestamp(us)"},
	} {
		var whole Census
		typ := mustParse(t, c[0])
		for value := range strings.FieldsSeq(c[1]) {
			var part Census
			part.Observe(typ, []byte(value))
			whole.Add(part)
		}
		if settled, err := whole.Settle(typ); err != nil != (c[2] == "") || err == nil && settled.String() != c[2] {
			t.Errorf("%s of %q is %v (%v), want %q", c[0], c[1], settled, err, c[2])
		}
	}
}

const nestedName = `struct{"a":int32,"m":map{"key_value":repeated struct{"key":required int,"value":list{"list":repeated struct{"element":text}}}}}`

// nestedValue is {"a":null,"m":{"1":["x",null],"2":[]}}.
const nestedValue = "\x00\x00\x00" + "\x00\x02\x02\x01" + "\x01\x02\x02\x02" + "\x00\x05\x02x" + "\x02\x04\x00" + "\x01\x03\x00"

func TestNested(t *testing.T) {
	typ := mustParse(t, nestedName)
	if got := string(typ.AppendText(nil, []byte(nestedValue))); !typ.Check([]byte(nestedValue)) || got != `{"a":null,"m":{"1":["x",null],"2":[]}}` {
		t.Errorf("the value prints as %s", got)
	}
	if typ.Check([]byte(strings.TrimSuffix(nestedValue, "\x01\x03\x00"))) {
		t.Error("a map with more keys than values passes")
	}
	if !typ.Same(mustParse(t, strings.Replace(nestedName, "element", "item", 1))) || typ.Same(mustParse(t, strings.Replace(nestedName, `"a"`, `"b"`, 1))) {
		t.Error("only the names of a struct's fields should count")
	}
}

// FuzzRow takes the name of a type and a row, as a raw file gives them.
func FuzzRow(f *testing.F) {
	f.Add(nestedName, Append(nil, []byte(nestedValue)))
	for _, name := range []string{"decimal(40,3)", "time(ns,utc)", "float32", "date", "interval", "int96", `geography("x",1)`, "fixed(2)", "float16"} {
		f.Add(name, AppendWord(nil, -12345))
	}
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		typ, err := Parse(name)
		if err != nil {
			return
		}
		if again := mustParse(t, typ.String()); !again.Same(typ) {
			t.Fatalf("%s reads back as %s", typ, again)
		}
		if _, ok := Cut(data, []*Type{typ}); !ok || data[0] == Null {
			return
		}
		value, _ := At(data, 0)
		text := typ.AppendText(nil, value)
		if len(text) > typ.TextBound(value) {
			t.Fatalf("%q exceeds its bound of %d", text, typ.TextBound(value))
		}
		if typ.IsNested() && utf8.Valid(text) && !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) && !json.Valid(text) {
			t.Fatalf("%q is not JSON", text)
		}
	})
}
