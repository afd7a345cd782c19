package mergesort

import (
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/vfs/faultfs"
)

// filled returns a sorter that holds rows, and checks in the end that it has freed its memory.
func filled(t *testing.T, config Config, rows []row) *Sorter {
	t.Helper()
	s, err := open(t.Context(), config)
	must(t, err)
	t.Cleanup(func() {
		if s.Close(); len(s.scope.Uses()) > 0 {
			t.Errorf("a closed sorter holds %v", s.scope.Uses())
		}
	})
	must(t, addOneByOne(nil, s, rows))
	return s
}

func requireError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// A script is a source that returns the given keys, with err beside the last batch.
type script struct {
	batches []string
	err     error
}

func (s *script) Next([]byte) (keys, _ [][]byte, err error) {
	for key := range strings.FieldsSeq(s.batches[0]) {
		keys = append(keys, []byte(key))
	}
	if s.batches = s.batches[1:]; len(s.batches) == 0 {
		err = s.err
	}
	return keys, nil, err
}

func (*script) Release() {}
func (*script) Close()   {}

func scripted(err error, batches ...string) Sorted {
	return Sorted{Open: func(*mem.Scope) (Source, error) { return &script{batches, err}, nil }}
}

func TestCallsAfterTheResultOrCloseAreErrors(t *testing.T) {
	ends := map[string]func(*Sorter) error{
		"All":   func(s *Sorter) error { _, _ = takeAll(s); return errEnded },
		"Merge": func(s *Sorter) error { _, _ = takeRanges(s); return errEnded },
		"Iter":  func(s *Sorter) error { s.Iter().Next(); return errEnded },
		"Close": func(s *Sorter) error { s.Close(); return errClosed },
	}
	for name, end := range ends {
		for _, count := range []int{0, 3000} {
			t.Run(fmt.Sprint(name, count), func(t *testing.T) {
				s := filled(t, Config{Memory: 4 << 20, Workers: 2}, noise(count, 100))
				want := end(s)
				requireError(t, "Add", s.Add([]byte("a"), nil), want)
				requireError(t, "AddSorted", s.AddSorted(scripted(io.EOF, "a")), want)
				_, err := takeAll(s)
				requireError(t, "All", err, want)
				_, err = takeRanges(s)
				requireError(t, "Merge", err, want)
				if s.NewBuilder().Add([]byte("a"), nil) == nil {
					t.Error("a new builder took a row")
				}
			})
		}
	}
}

func TestOpenBuilderIsRefusedUntilItIsClosed(t *testing.T) {
	s := filled(t, Config{}, nil)
	b := s.NewBuilder()
	must(t, b.Add([]byte("a"), nil))
	_, err := takeAll(s)
	requireError(t, "All", err, errOpenBuilder)
	must(t, b.Close())
	got, err := takeAll(s)
	must(t, errors.Join(err, b.Close()))
	requireRows(t, got, []row{{key: []byte("a")}})
}

func TestBuilderLosesNoRowInSilence(t *testing.T) {
	s := filled(t, Config{}, nil)
	b := s.NewBuilder()
	must(t, b.Add([]byte("a"), nil))
	if _, err := b.Input(); err == nil {
		t.Error("Input drops a row")
	}
	if b.AddBatch(nil, make([][]byte, 1)) == nil {
		t.Error("AddBatch drops a payload")
	}
	if s.Close(); b.Add([]byte("a longer key"), nil) == nil {
		t.Error("a closed sort takes a row")
	}
}

func TestClosingWhileTheResultIsRead(t *testing.T) {
	config, rows := Config{Memory: 8 << 20, Workers: 2}, noise(20_000, 100)
	s, seen := filled(t, config, rows), 0
	for range s.All() {
		s.Close()
		seen++
	}
	if requireError(t, "All", s.Err(), errClosed); seen != 1 {
		t.Errorf("%d rows after Close", seen-1)
	}

	s = filled(t, config, rows)
	it := s.Iter()
	if it.Key() != nil || !it.Next() {
		t.Fatal("the iterator does not start before the first row")
	}
	if s.Close(); it.Key() != nil || it.Payload() != nil || it.Next() {
		t.Error("the iterator outlives the sorter")
	}

	s = filled(t, config, rows)
	err := s.Merge(func(r *Range) error {
		s.Close()
		_ = string(r.Key(r.Len() - 1))
		return nil
	})
	if err == nil || len(s.scope.Uses()) > 0 {
		t.Errorf("Merge returned %v, and holds %v", err, s.scope.Uses())
	}
}

func TestCallbacksThatDoNotReturn(t *testing.T) {
	config, rows := Config{Memory: 8 << 20, Workers: 3}, noise(20_000, 100)
	for _, leave := range []func(){runtime.Goexit, func() { panic("in the callback") }} {
		for worker := range 2 {
			s, done := filled(t, config, rows), make(chan any)
			go func() {
				defer func() { done <- recover() }()
				_ = s.Merge(func(r *Range) error {
					if r.Worker() == worker {
						leave()
					}
					return r.Wait()
				})
			}()
			if value := <-done; value != nil && value != "in the callback" {
				t.Errorf("another panic: %v", value)
			}
		}
	}
	for _, kind := range []EventKind{RunSpilled, MergeStarted} {
		config := Config{RunLimit: 1000, OnEvent: func(e Event) {
			if e.Kind == kind {
				panic("in OnEvent")
			}
		}}
		if _, err := sortAll(t.Context(), config, rows[:100]); err == nil || !strings.Contains(err.Error(), "in OnEvent") {
			t.Errorf("event %d: %v", kind, err)
		}
	}
}

func TestOverlookedErrorFailsTheResult(t *testing.T) {
	for _, op := range []faultfs.Op{faultfs.Write, faultfs.Read} { // only a merge between two Adds reads
		temp := newTemp(t, tempspace.Options{FS: &faultfs.FS{Op: op, N: 2}})
		s := filled(t, Config{Memory: MinMemory, Workers: 1, RunLimit: 1, Temp: temp}, nil)
		b := s.NewBuilder()
		for _, row := range noise(2*s.plan.maxRuns, 20) {
			_, _ = b.Add(row.key, row.payload), b.Flush()
		}
		_ = b.Close()
		if got, err := takeAll(s); !errors.Is(err, syscall.EIO) && !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("%s: %d rows and %v", op, len(got), err)
		}
	}
}

func TestSourcesAreChecked(t *testing.T) {
	cut := fmt.Errorf("cut short: %w", io.EOF)
	for _, c := range []struct {
		input Sorted
		want  error
	}{
		{scripted(io.EOF, "a b a"), errUnsorted},
		{scripted(io.EOF, "ab a"), errUnsorted},
		{scripted(io.EOF, "a c", "b"), errUnsorted},
		{scripted(cut, "a", ""), cut},
	} {
		s := filled(t, Config{}, nil)
		must(t, s.AddSorted(c.input))
		_, err := takeAll(s)
		requireError(t, "All", err, c.want)
	}
}

func TestSortedInputKeepsItsPlaceAmongAdds(t *testing.T) {
	a := []byte("a")
	s := filled(t, Config{}, []row{{a, []byte("before")}})
	must(t, errors.Join(s.AddSorted(scripted(io.EOF, "a ab")), s.Add(a, []byte("after"))))
	got, err := takeAll(s)
	must(t, err)
	requireRows(t, got, []row{{a, []byte("before")}, {a, nil}, {a, []byte("after")}, {[]byte("ab"), nil}})
}

func TestExtremeSettings(t *testing.T) {
	for _, config := range []Config{{Memory: math.MaxInt64, Workers: 1}, {Memory: 1 << 62}, {Memory: 64 << 30, InputSize: math.MaxInt64}} {
		if plan := NewPlan(config); plan.BlockSize < minBlockSize || plan.FanIn != maxFanIn {
			t.Errorf("%d bytes: %+v", config.Memory, plan)
		}
		config.InputSize = 0
		sortAndCount(t, config, noise(100, 20))
	}
	for _, config := range []Config{{Limit: -1}, {RunLimit: -1}, {Codec: rawfile.Zstd + 1}} {
		if _, err := open(t.Context(), config); err == nil {
			t.Errorf("%+v is accepted", config)
		}
	}
}
