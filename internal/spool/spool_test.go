package spool

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
)

func newCodec(t *testing.T, codec rawfile.Codec) *Codec {
	t.Helper()
	temp, err := tempspace.New(tempspace.Options{Dirs: []string{t.TempDir()}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if used := temp.Used(); used > 0 {
			t.Errorf("%d bytes of temporary space are still in use", used)
		}
		temp.Close()
	})
	return NewCodec(&job.Env{Context: context.Background(), Temp: temp, Codec: codec, Meter: new(job.Meter)})
}

func randomText(r *rand.Rand, n int) []byte {
	word := []byte{byte(r.IntN(256)), byte(r.IntN(256)), byte(r.IntN(256))}
	return bytes.Repeat(word, n/3+1)[:n]
}

func heapRoom(size int) ([]byte, error) { return make([]byte, size), nil }

func readAll(r Reader) (items [][]byte, err error) {
	err = r.EachBatch(make([][]byte, 7), heapRoom, func(batch [][]byte) error {
		for _, item := range batch {
			items = append(items, slices.Clone(item))
		}
		return nil
	})
	return items, err
}

func TestItemsComeBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for round := range 30 {
		codec := newCodec(t, rawfile.Codec(round%3))
		var s Spool
		s.Hold(make([]byte, r.IntN(2)*r.IntN(50_000)))
		var want [][]byte
		for range 2 {
			block := 16 << r.IntN(13)
			w := s.NewWriter(codec, make([]byte, block))
			for range r.IntN(60) {
				item := randomText(r, []int{0, r.IntN(200), block - r.IntN(8), r.IntN(3 * block)}[r.IntN(4)])
				cut := r.IntN(len(item) + 1)
				w.Add(item[:cut], item[cut:])
				want = append(want, item)
			}
			if err := w.Flush(); err != nil {
				t.Fatal(err)
			}
		}
		tooLong := slices.ContainsFunc(want, func(item []byte) bool { return len(item) > s.Longest() })
		if s.Len() != int64(len(want)) || tooLong {
			t.Errorf("round %d: Len is %d of %d, and Longest %d", round, s.Len(), len(want), s.Longest())
		}
		for _, open := range []func(*Codec, []byte) Reader{s.NewReader, s.Drain} {
			if got, err := readAll(open(codec, make([]byte, MaxBlock))); err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
				t.Errorf("round %d: %d items of %d came back, with the error %v", round, len(got), len(want), err)
			}
		}
		s.Close()
	}
}

func TestCompressionAndHolding(t *testing.T) {
	spilled := func(kind rawfile.Codec, held int) int64 {
		codec := newCodec(t, kind)
		var s Spool
		defer s.Close()
		s.Hold(make([]byte, held))
		w := s.NewWriter(codec, make([]byte, MaxBlock))
		for range 10_000 {
			w.Add(nil, []byte("the same nineteen b"))
		}
		if err := w.Flush(); err != nil {
			t.Fatal(err)
		}
		return codec.env.Meter.SpilledBytes.Load()
	}
	plain, snappy, zstd, held := spilled(rawfile.None, 0), spilled(rawfile.Snappy, 0), spilled(rawfile.Zstd, 0), spilled(rawfile.None, 1<<20)
	if plain < 200_000 || snappy > plain/4 || zstd >= snappy || held > 0 {
		t.Errorf("none takes %d bytes, snappy %d and zstd %d; %d were spilled though there was room", plain, snappy, zstd, held)
	}
}

func TestDamageIsFound(t *testing.T) {
	codec := newCodec(t, rawfile.None)
	damage := func(f *file) {
		if _, err := f.temp.WriteAt([]byte{0xFF}, 50); err != nil {
			t.Fatal(err)
		}
	}
	var s Spool
	defer s.Close()
	w := s.NewWriter(codec, make([]byte, MaxBlock))
	w.Add(nil, make([]byte, 100))
	var blobs Blobs
	defer blobs.Close()
	offset, err := blobs.Put(codec, make([]byte, 100))
	if err = errors.Join(err, w.Flush()); err != nil {
		t.Fatal(err)
	}
	a := NewArray(codec, make([]byte, PageSize))
	defer a.Close()
	a.Store(0, make([]byte, 2*PageSize))
	damage(&s.file)
	damage(&blobs.file)
	damage(&a.file)

	_, err = readAll(s.Drain(codec, make([]byte, MaxBlock)))
	a.View(0)
	for i, err := range []error{err, blobs.Get(codec, offset, make([]byte, 100)), a.Err()} {
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("read %d ended with %v", i, err)
		}
	}
}

func TestBlobs(t *testing.T) {
	r, codec := rand.New(rand.NewPCG(3, 4)), newCodec(t, rawfile.Snappy)
	var blobs Blobs
	defer blobs.Close()
	values := map[int64][]byte{}
	for range 20 {
		value := randomText(r, 1+r.IntN(4*MaxBlock))
		offset, err := blobs.Put(codec, value)
		if err != nil {
			t.Fatal(err)
		}
		values[offset] = value
	}
	for offset, want := range values {
		got := make([]byte, len(want))
		if err := blobs.Get(codec, offset, got); err != nil || !bytes.Equal(got, want) {
			t.Errorf("the value at %d differs, with the error %v", offset, err)
		}
	}
}

func TestArrayAgainstASlice(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for _, kind := range []rawfile.Codec{rawfile.None, rawfile.Snappy} {
		a := NewArray(newCodec(t, kind), make([]byte, 3*PageSize))
		var model []byte
		for range 500 {
			offset, data := len(model)-r.IntN(2)*r.IntN(len(model)+1), randomText(r, r.IntN(2*PageSize))
			a.Store(int64(offset), data)
			model = append(model, make([]byte, max(0, offset+len(data)-len(model)))...)
			copy(model[offset:], data)

			offset = r.IntN(len(model) + 1)
			n := min(r.IntN(3*PageSize), len(model)-offset)
			if n > 0 && !bytes.Equal(a.Load(int64(offset), n, make([]byte, n)), model[offset:][:n]) {
				t.Fatalf("%d bytes at %d differ, with the error %v", n, offset, a.Err())
			}
		}
		a.Close()
	}
}
