package extsort_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/xsort/xsort/extsort"
	"github.com/xsort/xsort/rawfmt"
	"github.com/xsort/xsort/spill"
)

const rowCount = 20_000

func keyOf(i int) []byte { return fmt.Appendf(nil, "%06d", i) }

// payloadOf is sometimes empty, and sometimes too long to share an allocation.
func payloadOf(i int) []byte { return bytes.Repeat(keyOf(i), i%7*(i%13)) }

func filled(t *testing.T, config extsort.Config) *extsort.Sorter {
	t.Helper()
	s, err := extsort.New(t.Context(), config)
	must(t, err)
	t.Cleanup(s.Close)
	for i := range rowCount {
		must(t, s.Add(keyOf(i*7919%rowCount), payloadOf(i*7919%rowCount)))
	}
	return s
}

func pulled(s *extsort.Sorter, key, payload func(*extsort.Iterator) []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, payload []byte) bool) {
		for it := s.Iter(); it.Next() && yield(key(it), payload(it)); {
		}
	}
}

func TestRowsAreSafeToAppendToAndCopiesToKeep(t *testing.T) {
	type iterator = extsort.Iterator
	for name, c := range map[string]struct {
		rows   func(*extsort.Sorter) iter.Seq2[[]byte, []byte]
		copies bool
	}{
		"All":       {(*extsort.Sorter).All, true},
		"BorrowAll": {(*extsort.Sorter).BorrowAll, false},
		"Key": {func(s *extsort.Sorter) iter.Seq2[[]byte, []byte] {
			return pulled(s, (*iterator).Key, (*iterator).Payload)
		}, true},
		"BorrowKey": {func(s *extsort.Sorter) iter.Seq2[[]byte, []byte] {
			return pulled(s, (*iterator).BorrowKey, (*iterator).BorrowPayload)
		}, false},
	} {
		for _, runLimit := range []int64{0, 300_000} {
			s := filled(t, extsort.Config{Memory: 16 << 20, RunLimit: runLimit})
			var keys, payloads [][]byte
			for key, payload := range c.rows(s) {
				_, _ = append(key, "spoilt"...), append(payload, "spoilt"...)
				if !c.copies {
					key, payload = bytes.Clone(key), bytes.Clone(payload)
				}
				keys, payloads = append(keys, key), append(payloads, payload)
			}
			must(t, s.Err())
			s.Close()
			if len(keys) != rowCount {
				t.Fatalf("%s: %d rows", name, len(keys))
			}
			for i := range keys {
				if !bytes.Equal(keys[i], keyOf(i)) || !bytes.Equal(payloads[i], payloadOf(i)) {
					t.Fatalf("%s: row %d is %q, %q", name, i, keys[i], payloads[i])
				}
			}
		}
	}
}

func TestRangeRowsTakesListsOfAnyLength(t *testing.T) {
	for _, c := range []struct{ keys, payloads, want int }{{3, 5, 3}, {5, 3, 3}, {0, 4, 4}, {4, 0, 4}, {0, 0, 0}} {
		first := 0
		must(t, filled(t, extsort.Config{}).Merge(func(r *extsort.Range) error {
			if err := r.Wait(); err != nil {
				return err
			}
			keys, payloads := make([][]byte, c.keys), make([][]byte, c.payloads)
			for _, from := range []int{0, r.Len() - 1, r.Len(), r.Len() + 1} {
				n := r.Rows(from, keys, payloads)
				if n != max(0, min(c.want, r.Len()-from)) {
					return fmt.Errorf("%+v: %d rows from %d of %d", c, n, from, r.Len())
				}
				for i := range n {
					if c.keys > 0 && !isExactly(keys[i], keyOf(first+from+i)) || c.payloads > 0 && !isExactly(payloads[i], payloadOf(first+from+i)) {
						return fmt.Errorf("%+v: row %d is wrong, or has room to append to", c, first+from+i)
					}
				}
			}
			first += r.Len()
			return nil
		}))
	}
}

func isExactly(got, want []byte) bool { return bytes.Equal(got[:cap(got)], want) }

// once is a source of one batch.
type once [][]byte

func (o once) Next([]byte) (keys, payloads [][]byte, err error) { return o, nil, io.EOF }
func (once) Release()                                           {}
func (once) Close()                                             {}

func TestSettingsReachTheSort(t *testing.T) {
	temp, err := spill.New(spill.Options{Dirs: []string{t.TempDir()}})
	must(t, err)
	defer temp.Close()
	var spilled atomic.Int64
	s := filled(t, extsort.Config{Temp: temp, RunLimit: 100_000, Unique: true, Limit: 3, OnEvent: func(e extsort.Event) {
		if e.Kind == extsort.RunSpilled {
			spilled.Add(e.Bytes)
		}
	}})
	must(t, s.AddSorted(extsort.Sorted{Open: func() (extsort.Source, error) { return once{[]byte("0"), keyOf(0)}, nil }}))
	var keys []string
	for key := range s.All() {
		keys = append(keys, string(key))
	}
	must(t, s.Err())
	if !slices.Equal(keys, []string{"0", "000000", "000001"}) || spilled.Load() == 0 || temp.Peak() == 0 {
		t.Errorf("got %q, with %d bytes reported and %d on disk", keys, spilled.Load(), temp.Peak())
	}
}

func TestFullTemporarySpaceIsErrLimit(t *testing.T) {
	temp, err := spill.New(spill.Options{Dirs: []string{t.TempDir()}, Limit: 1})
	must(t, err)
	defer temp.Close()
	s, err := extsort.New(t.Context(), extsort.Config{Temp: temp, RunLimit: 1})
	must(t, err)
	defer s.Close()
	b := s.NewBuilder()
	if err := errors.Join(b.AddBatch([][]byte{keyOf(0)}, nil), b.Close()); !errors.Is(err, spill.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestRowThatTheMergeCannotHoldFailsItsAdd(t *testing.T) {
	s, err := extsort.New(t.Context(), extsort.Config{Memory: 2 << 20})
	must(t, err)
	defer s.Close()
	longest := make([]byte, s.Plan().MaxRow)
	must(t, s.Add(nil, longest))
	if err := s.Add([]byte("k"), longest); !errors.Is(err, rawfmt.ErrTooLong) {
		t.Errorf("got %v", err)
	}
}

func TestWeighedSampleLowersTheEstimate(t *testing.T) {
	config := extsort.Config{Memory: 16 << 20, InputSize: 1 << 30}
	size := 0
	load, err := extsort.Weigh(t.Context(), config, func(b *extsort.Builder) (err error) {
		for i := 0; i < 2000 && err == nil; i++ {
			size += len(keyOf(i)) + len(payloadOf(i))
			err = b.Add(keyOf(i), payloadOf(i))
		}
		return err
	})
	must(t, err)
	blind := extsort.NewPlan(config)
	informed := blind.Expect(config, load.Times(float64(config.InputSize)/float64(size)))
	if informed.TempBytes == 0 || informed.TempBytes > blind.TempBytes/2 {
		t.Errorf("rows that repeat themselves are expected to take %d bytes of %d", informed.TempBytes, blind.TempBytes)
	}
}

func TestNoAllocationForEachRow(t *testing.T) {
	s, key := filled(t, extsort.Config{}), keyOf(0)
	adding := testing.AllocsPerRun(rowCount, func() { _ = s.Add(key, key) })
	it := s.Iter()
	taking := testing.AllocsPerRun(rowCount, func() { it.Next(); it.Key(); it.BorrowPayload() })
	must(t, it.Err())
	if adding > 0 || taking > 0 {
		t.Errorf("%v allocations to add a row, and %v to take it", adding, taking)
	}
}
