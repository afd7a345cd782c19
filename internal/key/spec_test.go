package key

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xsort/xsort/internal/decimal"
)

func TestParseSpecs(t *testing.T) {
	got, err := ParseSpecs(`a,b\,c\:d:num:desc,DOM\user:nocase:locale=de_DE,t:nulls-first:date=%H:%M\, %d`)
	want := []Spec{
		{Column: "a"},
		{Column: "b,c:d", Type: TypeNum, Desc: true},
		{Column: `DOM\user`, NoCase: true, Locale: "de-DE"},
		{Column: "t", Type: TypeDate, DateFormat: "%H:%M, %d", NullsFirst: true},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for text, message := range map[string]string{
		"": "no column", "a,": "no column", "a:": "colon", "a:numeric": "nulls-first", "a:num:text": "choose one",
		"a:num:nocase": "cannot go with num", "a:locale=xx-nonsense-1": "language tag", "a:date=dd/mm": "no directive",
		"a:date=%Q": "%Q", "a:date=%d%": "cannot be used", "a:date=%F:desc": "last",
	} {
		if _, err := ParseSpecs(text); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%q: got %v, want %q", text, err, message)
		}
	}
}

func TestWithDefault(t *testing.T) {
	for _, c := range [][3]string{
		{"k:desc", "num", "k:num:desc"}, {"k:text", "num", "k:text"}, {"k", "date=%d.%m.%Y", "k:date=%d.%m.%Y"},
		{"k:nocase", "text", "k:text:nocase"}, {"k:natural", "num", "k:natural"}, {"k:trim", "", "k:trim"},
		{"k:date", "date=%d.%m.%Y", "k:date=%d.%m.%Y"},
	} {
		if spec, _ := ParseSpec(c[0]); spec.WithDefault(c[1]).String() != c[2] {
			t.Errorf("%q: got %s", c, spec.WithDefault(c[1]))
		}
	}
}

func TestVersionsNameTheirTables(t *testing.T) {
	if v := (Spec{NoCase: true, Locale: "de"}).Version(); !strings.Contains(v, "unicode-") || !strings.Contains(v, "cldr-") {
		t.Error(v)
	}
	if (LineOrder{Locale: "de"}).Version() == (LineOrder{}).Version() {
		t.Error("a locale does not change the version of an order of lines")
	}
}

func TestISODatesAgreeWithTime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 50000 {
		zone := time.FixedZone("", (r.IntN(100)-50)*900)
		want := time.Unix(r.Int64N(315e9)-62167e6, r.Int64N(1e9)*r.Int64N(2)).In(zone)
		text := want.Format(time.RFC3339Nano)
		if got, _, ok := parseISO([]byte(text)); !ok || got != (instant{seconds: want.Unix(), nanos: uint32(want.Nanosecond())}) {
			t.Fatalf("%s: got %v, %v", text, got, ok)
		}
		date := []byte(text[:10])
		date[8], date[9] = byte('2'+r.IntN(2)), byte('0'+r.IntN(10))
		_, err := time.Parse(time.DateOnly, string(date))
		if _, _, ok := parseISO(date); ok != (err == nil) {
			t.Fatalf("%s: valid is %v", date, ok)
		}
	}
}

func TestFormattedDatesExistAsTimeSays(t *testing.T) {
	format, _ := newDateFormat("%d/%m/%Y")
	for _, year := range []string{"2023", "2024", "2029", "2031"} {
		for i := range 12 * 31 {
			month, day := 1+i/31, 1+i%31
			text := string([]byte{'0' + byte(day/10), '0' + byte(day%10), '/', '0' + byte(month/10), '0' + byte(month%10), '/'}) + year
			want, wantErr := time.Parse("02/01/2006", text)
			if got, err := format.parse([]byte(text)); (err == nil) != (wantErr == nil) || err == nil && got.seconds != want.Unix() {
				t.Errorf("%s: got %v, %v", text, got, err)
			}
		}
	}
}

func FuzzSpecs(f *testing.F) {
	for _, text := range []string{"a,b:num:desc", `a\,\\:locale=de-u-co-phonebk:natural`, `t:date=%F\, %T`, "t:trim:date"} {
		f.Add(text, "2024-02-29, 10:00:00")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		specs, _ := ParseSpecs(text)
		for _, spec := range specs {
			if again, err := ParseSpecs(spec.String()); err != nil || !slices.Equal(again, []Spec{spec}) {
				t.Fatalf("%+v reads back from %q as %+v, %v", spec, spec, again, err)
			}
			e := NewEncoder([]Spec{spec}, decimal.Format{}, 1<<20)
			if key, err := e.AppendValue(nil, 0, []byte(value), Text); err == nil && e.Len(key) != len(key) {
				t.Fatalf("key %x has length %d", key, e.Len(key))
			}
		}
	})
}
