package valuecodec_test

import (
	"bytes"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/xsort/xsort/extsort"
	"github.com/xsort/xsort/extsort/sortkey"
	"github.com/xsort/xsort/internal/valuecodec"
)

const typeDepth, valueDepth = 3, 5

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestGeneratedValuesComeBackEqual(t *testing.T) {
	for seed := range uint64(2000) {
		g := newGenerator(seed, false)
		typ := g.newType(typeDepth)
		codec, err := valuecodec.New(typ)
		must(t, err)
		var values []reflect.Value
		var encoded [][]byte
		for range 8 {
			value := g.newValue(typ, valueDepth)
			data, err := codec.Append(nil, value.UnsafePointer())
			must(t, err)
			values, encoded = append(values, value), append(encoded, data)
		}
		decoder := codec.NewDecoder()
		for i, want := range values {
			got := reflect.New(typ)
			decoder.Decode(got.UnsafePointer(), encoded[i])
			clear(encoded[i])
			if !reflect.DeepEqual(got.Interface(), want.Interface()) {
				t.Fatalf("seed %d: got %#v, want %#v", seed, got.Elem(), want.Elem())
			}
		}
	}
}

func TestGeneratedValuesSurviveASort(t *testing.T) {
	type ranked struct {
		rank  int64
		value any
	}
	g := newGenerator(1, false)
	var want []ranked
	for range 3000 {
		want = append(want, ranked{g.Int64N(100), g.newValue(g.newType(2), valueDepth).Elem().Interface()})
	}
	for _, runLimit := range []int64{0, 50_000} {
		config := extsort.Config{Memory: 16 << 20, Workers: 3, RunLimit: runLimit}
		values, err := extsort.NewValues(t.Context(), config, func(key []byte, r ranked) []byte { return sortkey.AppendInt(key, r.rank) })
		must(t, err)
		for _, value := range want {
			must(t, values.Add(value))
		}
		got := slices.Collect(values.All())
		must(t, values.Err())
		values.Close()
		runtime.GC() // what the collector cannot see would be lost here
		sorted := slices.SortedStableFunc(slices.Values(want), func(a, b ranked) int { return int(a.rank - b.rank) })
		if !reflect.DeepEqual(got, sorted) {
			t.Errorf("with a run limit of %d, the values differ", runLimit)
		}
	}
}

func TestMsgpackKeepsWhatItsCheckAccepts(t *testing.T) {
	const types = 3000
	accepted := 0
	for seed := range uint64(types) {
		g := newGenerator(seed, seed%4 != 0)
		typ := g.newType(typeDepth)
		if valuecodec.CheckMsgpack(typ) != nil {
			continue
		}
		accepted++
		for range 4 {
			got, want := reflect.New(typ), g.newValue(typ, valueDepth)
			data, err := msgpack.Marshal(want.Interface())
			must(t, err)
			if err := msgpack.NewDecoder(bytes.NewReader(data)).Decode(got.Interface()); err != nil || !reflect.DeepEqual(got.Interface(), want.Interface()) {
				t.Fatalf("seed %d: got %#v and %v, want %#v", seed, got.Elem(), err, want.Elem())
			}
		}
	}
	if accepted < types/2 {
		t.Errorf("only %d types of %d are accepted", accepted, types)
	}
}

// Each time has a location of its own, as from time.Parse.
func TestManyZonesTakeBoundedMemory(t *testing.T) {
	codec, err := valuecodec.New(reflect.TypeFor[time.Time]())
	must(t, err)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	for offset := range 50_000 {
		got, want := time.Time{}, time.Unix(0, 0).In(time.FixedZone("", offset))
		data, err := codec.Append(nil, unsafe.Pointer(&want))
		must(t, err)
		codec.NewDecoder().Decode(unsafe.Pointer(&got), data)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	if grown := heap() - before; grown > 2<<20 {
		t.Errorf("the codec holds %d bytes", grown)
	}
	runtime.KeepAlive(codec)
}
