package extsort

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/extsort/sortkey"
)

type label string

type flatRecord struct {
	Rank   int16
	hidden int
	Name   string
	Count  uint64
	Label  label
	Weight float32
	Seen   bool
}

type nestedRecord struct {
	Flat  flatRecord
	Items []string
}

// shout encodes itself, and so must not be taken for a plain string.
type shout string

func (s shout) MarshalText() ([]byte, error) { return []byte(strings.ToUpper(string(s))), nil }

func requireSortedValues[T any](t *testing.T, values []T, rank func(T) int16) {
	t.Helper()
	v, err := NewValues(t.Context(), Config{Memory: 2 << 20, RunLimit: 20_000}, func(key []byte, value T) []byte {
		return sortkey.AppendInt(key, int64(rank(value)))
	})
	must(t, err)
	defer v.Close()
	for _, value := range values {
		must(t, v.Add(value))
	}
	got := slices.Collect(v.All())
	must(t, v.Err())
	want := slices.SortedStableFunc(slices.Values(values), func(a, b T) int { return int(rank(a)) - int(rank(b)) })
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %d values from %+v, want %d from %+v", len(got), got[0], len(want), want[0])
	}
}

func TestValuesComeBackAsTheyWere(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var flat []flatRecord
	var nested []nestedRecord
	for range 5000 {
		record := flatRecord{
			Rank: int16(r.IntN(200) - 100), Name: strings.Repeat("é", r.IntN(3)*70), Count: r.Uint64() >> r.IntN(64),
			Label: pick[label](r, "", "a"), Weight: r.Float32(), Seen: r.IntN(2) == 0,
		}
		flat, nested = append(flat, record), append(nested, nestedRecord{record, pick(r, nil, []string{"x", record.Name})})
	}
	requireSortedValues(t, flat, func(r flatRecord) int16 { return r.Rank })
	requireSortedValues(t, nested, func(r nestedRecord) int16 { return r.Flat.Rank })
}

func TestOnlyPlainStructsAreFlat(t *testing.T) {
	if flat := flatten(reflect.TypeOf(flatRecord{hidden: 1})); len(flat) != 6 {
		t.Errorf("a plain struct has the fields %v", flat)
	}
	type tagged struct {
		Skipped int `msgpack:"-"`
	}
	for _, value := range []any{7, nestedRecord{}, tagged{}, struct{ flatRecord }{}, struct{ S shout }{}, struct{ P *int }{}} {
		if flatten(reflect.TypeOf(value)) != nil {
			t.Errorf("%T was taken for flat", value)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
