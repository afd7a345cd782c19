package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/vfs"
)

func newEnv(workers int) *job.Env {
	env := &job.Env{Context: context.Background(), Name: "test", FS: vfs.OS{}, Stderr: new(bytes.Buffer), Meter: new(job.Meter)}
	env.SetLimits(16<<20, 2)
	env.Workers = workers
	return env
}

// files writes pairs of a name and a content into the test's own working directory, and returns the names.
func files(t testing.TB, pairs ...string) (names []string) {
	t.Helper()
	if wd, _ := os.Getwd(); filepath.Base(wd) == "source" {
		t.Chdir(t.TempDir())
	}
	for pair := range slices.Chunk(pairs, 2) {
		must(t, os.WriteFile(pair[0], []byte(pair[1]), 0o600))
		names = append(names, pair[0])
	}
	return names
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func by(t testing.TB, list string) [][]key.Spec {
	specs, err := key.ParseSpecs(list)
	must(t, err)
	return [][]key.Spec{specs}
}

// A record is a copy of what a batch has of one row.
type record struct {
	Row, Key string
	Values   []string
	Where    string
	Pos      uint64
}

func records(b *Batch) (list []record) {
	for i, row := range b.Rows {
		r := record{Row: string(row), Where: b.Where(i).String(), Pos: b.Pos(i)}
		if len(b.Keys) > 0 {
			r.Key = string(b.Keys[0][i])
		}
		for _, column := range b.Values {
			if b.Opaque == nil {
				r.Values = append(r.Values, string(column[i]))
			}
		}
		list = append(list, r)
	}
	return list
}

func rowsOf(list []record) (rows []string) {
	for _, r := range list {
		rows = append(rows, r.Row)
	}
	return rows
}

// collect appends a chunk's rows in its turn.
func collect(c *Chunk, all *[]record) error {
	var own []record
	for {
		b, err := c.Next()
		if b == nil {
			if earlier := c.Wait(); earlier != nil {
				return earlier
			}
			*all = append(*all, own...)
			return err
		}
		own = append(own, records(b)...)
	}
}

// A way reads all of an input.
type way func(*Input) ([]record, error)

func byEach(in *Input) (all []record, err error) {
	err = in.Each(func(_ int, c *Chunk) error { return collect(c, &all) })
	return all, err
}

func byEachWith(size int) way {
	return func(in *Input) ([]record, error) {
		for i, buf := range in.memory.chunks {
			in.memory.chunks[i] = buf[:size]
		}
		return byEach(in)
	}
}

func byReaders(size int) way {
	return func(in *Input) (all []record, err error) {
		err = in.queue.turns.Run(in.memory.workers, func(int) error {
			for r, buf := in.NewReader(), make([]byte, size); ; {
				c, err := r.Read(buf)
				if err == nil {
					err = c.Done(collect(c, &all))
				}
				if errors.Is(err, io.EOF) {
					return nil
				} else if err != nil {
					return err
				}
			}
		})
		return all, err
	}
}

func pull(c *Cursor) (all []record, err error) {
	defer c.Close()
	for {
		b, err := c.Next()
		if b == nil {
			return all, err
		}
		all = append(all, records(b)...)
		c.Release()
	}
}

func byCursor(in *Input) ([]record, error) { return pull(in.Cursor()) }

func byInputs(in *Input) (all []record, err error) {
	for i := range in.Inputs() {
		c, err := in.OpenInput(i, mem.NewRoot(in.CursorMemory()))
		if err != nil {
			return all, err
		}
		own, err := pull(c)
		if all = append(all, own...); err != nil {
			return all, err
		}
	}
	return all, nil
}

func anyWay(random *rand.Rand) way {
	return []way{byEach, byEachWith(64 << random.IntN(10)), byCursor, byInputs, byReaders(8 + random.IntN(100)), byReaders(1 << (10 + random.IntN(13)))}[random.IntN(6)]
}

// A reading is one job's use of the package.
type reading struct {
	env     *job.Env
	names   []string
	options Options
	request Request
	way     way
	schema  text.Schema // once it has run
}

func (r *reading) run(t testing.TB) ([]record, error) {
	t.Helper()
	if r.env == nil {
		r.env = newEnv(2)
	}
	if r.way == nil {
		r.way = byEach
	}
	defer func() {
		if left := r.env.Memory.Uses(); len(left) > 0 {
			t.Errorf("memory is left after Close: %v", left)
		}
	}()
	options := r.options
	options.Columns = slices.Concat(options.Columns, r.request.Values, r.request.Numbers)
	for _, spec := range slices.Concat(r.request.Keys...) {
		options.Columns = append(options.Columns, spec.Column)
	}
	in, err := Open(r.env, r.names, options)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	if err := in.Select(r.request); err != nil {
		return nil, err
	}
	if err := in.Start(mem.Grant{Workers: r.env.Workers, MaxRow: r.env.MaxRow()}); err != nil {
		return nil, err
	}
	r.schema = in.Schema()
	all, err := r.way(in)
	if err == nil {
		err = in.Finish()
	}
	return all, err
}

func (r reading) good(t testing.TB) []record {
	t.Helper()
	all, err := r.run(t)
	must(t, err)
	return all
}

func (r reading) fails(t testing.TB, parts ...string) {
	t.Helper()
	_, err := r.run(t)
	wantError(t, err, parts...)
}

// A trickle delivers its text in pieces of random size, as a pipe may.
type trickle struct {
	text   string
	most   int
	random *rand.Rand
}

func (p *trickle) Read(buf []byte) (int, error) {
	if p.text == "" {
		return 0, io.EOF
	}
	n := copy(buf[:min(len(buf), 1+p.random.IntN(p.most))], p.text)
	p.text = p.text[n:]
	return n, nil
}

func piped(text string, most int) *job.Env {
	env := newEnv(2)
	env.Stdin = &trickle{text, most, rand.New(rand.NewPCG(uint64(most), 0))}
	return env
}

func gzipOf(text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

// zstdOf returns a frame that asks for the given window, whatever its length.
func zstdOf(text string, window int) string {
	var out bytes.Buffer
	w, _ := zstd.NewWriter(&out, zstd.WithWindowSize(window), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	_, _ = io.WriteString(w, text)
	_ = w.Flush()
	_ = w.Close()
	return out.String()
}

func rawOf(t testing.TB, header rawfile.Header, rows []record) string {
	var out bytes.Buffer
	w := rawfile.NewWriter(&out, header, rawfile.Snappy)
	e := rawfile.NewEncoder(rawfile.EncoderOptions{BlockSize: 2 << 10}, w.WriteBlocks)
	for _, r := range rows {
		must(t, e.Add([]byte(r.Key), []byte(r.Row)))
	}
	must(t, errors.Join(e.Flush(), w.Close()))
	return out.String()
}

// staged returns a table as a raw file, sorted if there are keys.
func staged(t testing.TB, text, keys string, options Options) string {
	r := reading{env: piped(text, 1<<20), options: options}
	if r.options.Format = format.CSV; keys != "" {
		r.request.Keys = by(t, keys)
	}
	var order []rawfile.SortKey
	r.way = func(in *Input) ([]record, error) {
		order = in.Order()
		return byEach(in)
	}
	rows, err := r.run(t)
	must(t, err)
	slices.SortStableFunc(rows, func(a, b record) int { return strings.Compare(a.Key, b.Key) })
	r.schema.Order = order
	return rawOf(t, r.schema.RawHeader(), rows)
}

func numberedRows(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}
