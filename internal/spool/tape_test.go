package spool

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
)

func TestCursorsReadATapeAtTheirOwnPace(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		temp, err := tempspace.New(tempspace.Options{Dirs: []string{t.TempDir()}})
		if err != nil {
			t.Fatal(err)
		}
		env := &job.Env{Context: t.Context(), Temp: temp, Meter: new(job.Meter), Codec: rawfile.Codec(r.IntN(2))}
		scope := mem.NewRoot(1 << 20)
		tape := NewTape(NewCodec(env), make([]byte, 1<<r.IntN(18)))
		lags := []int{0, r.IntN(10), r.IntN(1000)}
		var cursors []*Cursor
		for range lags {
			cursors = append(cursors, tape.NewCursor(mem.Buffer{Scope: scope}))
		}
		for range 2 {
			var items [][]byte
			for i := range 2000 {
				size := r.IntN(100)
				if r.IntN(100) == 0 {
					size = r.IntN(3 * MaxBlock)
				}
				items = append(items, bytes.Repeat([]byte{byte(i), byte(i >> 8), 7}, size/3))
				if err := tape.Add(items[i]); err != nil {
					t.Fatal(err)
				}
				for c, lag := range lags {
					if i < lag {
						continue
					}
					if item, err := cursors[c].Next(); err != nil || !bytes.Equal(item, items[i-lag]) {
						t.Fatalf("seed %d: item %d, read %d behind, is %.20x: %v", seed, i-lag, lag, item, err)
					}
				}
			}
			tape.Reset()
		}
		if scope.Used() != 0 {
			t.Errorf("seed %d: the cursors still hold %v", seed, scope.Uses())
		}
		temp.Close()
	}
}
