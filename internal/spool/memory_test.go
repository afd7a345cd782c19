//go:build !race

// The race detector makes a sync.Pool drop items at random, and the codec keeps its tables in one.

package spool

import (
	"errors"
	"io"
	"testing"

	"github.com/xsort/xsort/internal/rawfile"
)

func TestItemsCostNoAllocation(t *testing.T) {
	codec := newCodec(t, rawfile.Snappy)
	var s Spool
	defer s.Close()
	buf, item := make([]byte, MaxBlock), make([]byte, 50)
	w := s.NewWriter(codec, buf)
	const items = 5000 // several blocks
	if n := testing.AllocsPerRun(3, func() {
		for range items {
			w.Add(item[:2], item)
		}
	}); n > 2 || w.Flush() != nil {
		t.Errorf("writing takes %v allocations", n)
	}
	r := s.NewReader(codec, buf)
	if n := testing.AllocsPerRun(3, func() {
		for range items {
			if _, err := r.Next(nil); err != nil {
				t.Fatal(err)
			}
		}
	}); n > 0 {
		t.Errorf("reading takes %v allocations", n)
	}
	if _, err := r.Next(nil); !errors.Is(err, io.EOF) {
		t.Errorf("the end is %v", err)
	}
}
