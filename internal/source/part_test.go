package source

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/vfs"
)

// A countingFS counts what is read by offset, which is how regular files are read.
type countingFS struct {
	vfs.OS
	bytes atomic.Int64
}

type countedFile struct {
	vfs.File
	fs *countingFS
}

func (c *countingFS) OpenFile(name string, flag int, perm fs.FileMode) (vfs.File, error) {
	f, err := c.OS.OpenFile(name, flag, perm)
	return countedFile{f, c}, err
}

func (f countedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	f.fs.bytes.Add(int64(n))
	return n, err
}

// blockPerRow writes a sorted raw file with a block for each row, which has the index of a far larger one.
func blockPerRow(t *testing.T, name string, rows int) (names []string, size int64) {
	var text strings.Builder
	text.WriteString("k\n")
	for i := range rows {
		fmt.Fprintf(&text, "key%07d\n", i)
	}
	r, err := rawfile.NewReader(strings.NewReader(staged(t, text.String(), "k", Options{})))
	must(t, err)
	var file bytes.Buffer
	w := rawfile.NewWriter(&file, r.Header(), rawfile.None)
	e := rawfile.NewEncoder(rawfile.EncoderOptions{Codec: rawfile.None}, w.WriteBlocks)
	for r.Next() {
		must(t, e.Add(r.Key(), r.Payload()))
		must(t, e.Flush())
	}
	must(t, w.Close())
	return files(t, name, file.String()), int64(file.Len())
}

func TestPartsReadLittleBeyondTheirRows(t *testing.T) {
	const parts = 3
	const allowed = 100 << 10 // for each part; the index of the largest file has 1.3 MB
	for _, rows := range []int{4000, 16_000, 64_000} {
		names, size := blockPerRow(t, "sorted.raw", rows)
		counter := new(countingFS)
		var all []string
		for j := range parts {
			r := reading{env: newEnv(1), names: names, request: Request{Keys: by(t, "k")}, options: Options{Part: Fraction{j + 1, parts}}}
			r.env.FS, r.way = counter, byInputs
			got := rowsOf(r.good(t))
			if mean := rows / parts; len(got) < mean*9/10 || len(got) > mean*11/10 {
				t.Errorf("part %d has %d rows of %d", j+1, len(got), rows)
			}
			all = append(all, got...)
		}
		if !slices.IsSorted(all) || len(all) != rows || len(slices.Compact(all)) != rows {
			t.Errorf("the parts have %d rows of %d, or not in order", len(all), rows)
		}
		if beyond := counter.bytes.Load() - size; beyond < 0 || beyond > parts*allowed {
			t.Errorf("%d blocks: the parts read %d bytes more than the file has", rows, beyond)
		}
	}
}
