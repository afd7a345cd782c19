package extsort_test

import (
	"container/list"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/big"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unique"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/xsort/xsort/extsort"
	"github.com/xsort/xsort/extsort/sortkey"
	"github.com/xsort/xsort/rawfmt"
	"github.com/xsort/xsort/spill"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noKey[T any](key []byte, _ T) []byte { return key }

func startValues[T any](t *testing.T, config extsort.Config) *extsort.Values[T] {
	t.Helper()
	values, err := extsort.NewValues(t.Context(), config, noKey[T])
	must(t, err)
	t.Cleanup(values.Close)
	return values
}

func passThrough[T any](t *testing.T, values *extsort.Values[T], value T) T {
	t.Helper()
	must(t, values.Add(value))
	got := slices.Collect(values.All())
	must(t, values.Err())
	return got[0]
}

func spilled[T any](t *testing.T, value T) T {
	t.Helper()
	return passThrough(t, startValues[T](t, extsort.Config{RunLimit: 1}), value)
}

func requireEqualCopy[T any](t *testing.T, want T) {
	t.Helper()
	if got := spilled(t, want); !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func requireSame[T comparable](t *testing.T, want T) {
	t.Helper()
	if got := spilled(t, want); got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestValuesComeBackEqual(t *testing.T) {
	type Day time.Time
	type event struct {
		time.Time
		Name string
	}
	type secret struct{ amount int }
	type tagged struct {
		Kept int `msgpack:"-"`
	}
	lateInHonolulu := time.Date(2024, 2, 29, 23, 30, 0, 0, time.FixedZone("HST", -10*60*60))
	requireSame(t, event{lateInHonolulu, "leap"})
	requireSame(t, Day(lateInHonolulu))
	requireSame(t, time.Now())
	requireSame(t, struct{ Inner secret }{secret{7}})
	requireSame(t, tagged{7})
	requireSame(t, struct{}{})
	requireSame(t, [3]any{int16(7), secret{7}, time.Second})
	requireSame(t, netip.MustParsePrefix("10.0.0.0/8"))
	requireSame(t, netip.MustParseAddrPort("[fe80::1%eth0]:80"))
	requireEqualCopy(t, [][]byte{nil, {}, {0}})
	requireEqualCopy(t, []map[any]int{nil, {}, {1: 2, "1": 3}})
	requireEqualCopy(t, new(big.Int).Lsh(big.NewInt(-3), 100))
	requireEqualCopy(t, new((*int)(nil)))

	for _, bits := range []uint64{0x7ff0_0000_0000_0001, 0xfff8_0000_0000_0000, 1 << 63} { // two NaNs and -0
		if got := spilled[any](t, math.Float64frombits(bits)); math.Float64bits(got.(float64)) != bits {
			t.Errorf("%x comes back as %v", bits, got)
		}
	}
}

func TestCyclesComeBackAsCycles(t *testing.T) {
	type node struct {
		next  *node
		attrs map[string]any
		list  []any
	}
	first := &node{attrs: map[string]any{}, list: make([]any, 1)}
	first.next = &node{next: first}
	first.attrs["self"], first.list[0] = first.attrs, first.list
	if got := spilled(t, first); got == first || got.next.next != got || !reflect.DeepEqual(got, first) {
		t.Error("the copy has another shape")
	}
}

func TestTaggedFieldComesBackAsZero(t *testing.T) {
	type job struct {
		ID    int
		Tries int    `extsort:"-"`
		Done  func() `extsort:"-"`
	}
	if got := spilled(t, job{1, 2, func() {}}); !reflect.DeepEqual(got, job{ID: 1}) {
		t.Errorf("got %+v", got)
	}
}

func requireAdvice(t *testing.T, err error, place string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "NewValuesWithCodec") || !strings.Contains(err.Error(), place) {
		t.Errorf("got %v, want a refusal of %s", err, place)
	}
}

func requireRefused[T any](t *testing.T, config extsort.Config, place string) {
	t.Helper()
	_, err := extsort.NewValues(t.Context(), config, noKey[T])
	requireAdvice(t, err, place)
}

func TestTypesThatCannotBeCopiedAreRefusedAtOnce(t *testing.T) {
	var config extsort.Config
	requireRefused[struct{ a struct{ done func() } }](t, config, "value.a.done")
	requireRefused[map[string][]chan int](t, config, "value[][]")
	requireRefused[struct{ Err error }](t, config, "value.Err")
	requireRefused[map[*int]bool](t, config, "keys")
	requireRefused[unsafe.Pointer](t, config, "unsafe.Pointer")
	requireRefused[*atomic.Pointer[int]](t, config, "unsafe.Pointer")
	requireRefused[unique.Handle[string]](t, config, "unique.Handle")
	requireRefused[*list.List](t, config, "list.List")
	requireRefused[*os.File](t, config, "os.File")
}

func TestValueThatCannotBeCopiedFailsItsAddAndTheResult(t *testing.T) {
	type link struct{ next *link }
	var chain *link
	for range 100_001 {
		chain = &link{chain}
	}
	for place, value := range map[string]any{"func()": func() {}, "errors.Is": io.EOF, "key": map[any]int{new(int): 1}, "deep": chain} {
		values := startValues[any](t, extsort.Config{})
		must(t, values.Add(1))
		requireAdvice(t, values.Add(value), place)
		requireAdvice(t, values.Add(2), place)
		if got := slices.Collect(values.All()); len(got) > 0 {
			t.Errorf("%s: the result has %v", place, got)
		}
		requireAdvice(t, values.Err(), place)
	}
}

func TestCodecThatCannotDecodeFailsTheFirstAdd(t *testing.T) {
	values, err := extsort.NewValuesWithCodec(t.Context(), extsort.Config{}, noKey, extsort.ValueCodec[error]{
		Append: func(dst []byte, _ error) ([]byte, error) { return append(dst, "{}"...), nil },
		Decode: func(data []byte) (value error, err error) { return value, json.Unmarshal(data, &value) },
	})
	must(t, err)
	defer values.Close()
	if _, ok := errors.AsType[*json.UnmarshalTypeError](values.Add(io.EOF)); !ok {
		t.Error("the first Add passes")
	}
}

func TestKeptRunsHoldMsgpack(t *testing.T) {
	type sale struct {
		Region string `msgpack:"region"`
		Items  []int8
	}
	kept, err := spill.Keep(t.TempDir())
	must(t, err)
	config, want := extsort.Config{Keep: kept}, sale{"east", []int8{}}
	requireRefused[struct{ At time.Time }](t, config, "value.At")
	requireRefused[struct{ hidden int }](t, config, "value.hidden")
	requireRefused[[]any](t, config, "value[]")
	if got := passThrough(t, startValues[sale](t, config), want); !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}

	file, err := os.Open(kept.Path(1))
	must(t, err)
	defer file.Close()
	r, err := rawfmt.NewReader(file)
	must(t, err)
	var fields map[string]any
	if !r.Next() || msgpack.Unmarshal(r.Payload(), &fields) != nil || fields["region"] != "east" || r.Header().Payload != rawfmt.PayloadMsgpack {
		t.Errorf("the run holds %v under %+v", fields, r.Header())
	}
}

func TestKeptRunsRefuseAHeaderThatTheirRowsMightBreak(t *testing.T) {
	kept, err := spill.Keep(t.TempDir())
	must(t, err)
	for _, header := range []rawfmt.Header{{RowIsKey: true}, {Payload: "json"}, {Payload: rawfmt.PayloadText, Text: &rawfmt.Text{Format: "lines"}}} {
		if _, err := extsort.New(t.Context(), extsort.Config{Keep: kept, Header: header}); err == nil {
			t.Errorf("%+v is accepted", header)
		}
	}
}

type record struct {
	Key    string
	Number uint64
	Filler string
}

func recordKey(key []byte, r record) []byte { return sortkey.AppendUint(key, r.Number) }

func TestAddingAFlatValueDoesNotAllocate(t *testing.T) {
	values, err := extsort.NewValues(t.Context(), extsort.Config{}, recordKey)
	must(t, err)
	defer values.Close()
	if n := testing.AllocsPerRun(1000, func() { must(t, values.Add(record{"key", 7, "filler"})) }); n > 0 {
		t.Errorf("%v allocations for each value", n)
	}
}

func BenchmarkValues(b *testing.B) {
	filler := strings.Repeat("x", 52)
	for b.Loop() {
		values, err := extsort.NewValues(b.Context(), extsort.Config{}, recordKey)
		must(b, err)
		for i := range uint64(200_000) {
			if err := values.Add(record{filler[:10], i * 0x9e3779b97f4a7c15, filler}); err != nil {
				b.Fatal(err)
			}
		}
		for range values.All() {
		}
		must(b, values.Err())
		values.Close()
	}
}

func BenchmarkValuesWithMaps(b *testing.B) {
	type event struct {
		ID    uint64
		Tags  []string
		Attrs map[string]any
	}
	e := event{Tags: []string{"new", "paid"}, Attrs: map[string]any{"page": "/cart", "items": 3}}
	for b.Loop() {
		values, err := extsort.NewValues(b.Context(), extsort.Config{}, func(key []byte, e event) []byte { return sortkey.AppendUint(key, e.ID) })
		must(b, err)
		for i := range uint64(100_000) {
			e.ID = i * 0x9e3779b97f4a7c15
			if err := values.Add(e); err != nil {
				b.Fatal(err)
			}
		}
		for range values.All() {
		}
		must(b, values.Err())
		values.Close()
	}
}
