package mergesort

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
)

type row struct{ key, payload []byte }

func naiveSort(rows []row, c Config) []row {
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b row) int { return bytes.Compare(a.key, b.key) })
	if c.Unique {
		rows = slices.CompactFunc(rows, func(a, b row) bool { return bytes.Equal(a.key, b.key) })
	}
	if c.Limit > 0 {
		rows = rows[:min(int64(len(rows)), c.Limit)]
	}
	return rows
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomRows mixes what the engine treats differently: short and long keys, shared prefixes, zero
// bytes, repeats, rows longer than a block, and input that is in order already.
func randomRows(r *rand.Rand) []row {
	alphabet := pick(r, "\x00", "\x00\x01", "ab", "\x00a\xff", "0123456789", "abcdefghijklmnopqrstuvwxyz\x80\xfe")
	text := func(n int) []byte {
		b := make([]byte, n)
		for i := range b {
			b[i] = alphabet[r.IntN(len(alphabet))]
		}
		return b
	}
	longestStem := pick(r, 1, 1, 12, 60, 1500)
	stems := make([][]byte, pick(r, 1, 3, 50))
	for i := range stems {
		stems[i] = text(r.IntN(longestStem))
	}
	count := r.IntN(pick(r, 4, 300, 6000, 30000)) / (1 + longestStem/200)
	tail, payloadSize, longEvery := pick(r, 1, 4, 9, 30), pick(r, 0, 0, 1, 100), pick(r, 1<<30, 1<<30, 1000)
	rows := make([]row, count)
	for i := range rows {
		rows[i].key = append(slices.Clone(pick(r, stems...)), text(r.IntN(tail))...)
		if payloadSize > 0 && r.IntN(20) > 0 {
			rows[i].payload = append(fmt.Append(nil, i), make([]byte, r.IntN(payloadSize))...)
		}
		if r.IntN(longEvery) == 0 {
			part := pick(r, &rows[i].key, &rows[i].payload)
			*part = append(*part, make([]byte, r.IntN(200_000))...)
		}
	}
	if order := r.IntN(8); order < 2 {
		if rows = naiveSort(rows, Config{}); order == 1 {
			slices.Reverse(rows)
		}
	}
	return rows
}

func randomConfig(t *testing.T, r *rand.Rand) Config {
	c := Config{
		Workers:    pick(r, 1, 2, 3, 5),
		InputSize:  pick[int64](r, 0, 1000, 1<<20, 1<<34),
		ExactCodec: r.IntN(4) == 0,
		Codec:      pick(r, rawfile.Snappy, rawfile.Snappy, rawfile.None, rawfile.Zstd),
		FanIn:      pick(r, 0, 0, 2, 3, 16),
		RunLimit:   pick[int64](r, 0, 0, 1, 5000, 100_000),
		Unique:     r.IntN(4) == 0,
		Limit:      pick[int64](r, 0, 0, 0, 0, 1, 10, 2000),
	}
	c.Memory = int64(c.Workers) * pick[int64](r, 2<<20, 3<<20, 32<<20)
	temp, err := tempspace.New(tempspace.Options{Dirs: []string{t.TempDir()}})
	must(t, err)
	t.Cleanup(temp.Close)
	c.Temp = temp
	return c
}

// smallSharedPlan has the workers share runs of the given size, so that little data makes many, each of several parts.
func smallSharedPlan(c Config, runSize int64) Plan {
	p := NewPlan(c)
	p.SharedRun, p.poolSize, p.partSize = runSize, runSize*5/2, runSize/8
	p.RunMemory, p.poolReserve = minBuilder, runSize/2
	return p
}

func withScope(c Config) Config {
	c.Scope = mem.NewRoot(mem.Unbounded)
	return c
}

func open(ctx context.Context, c Config) (*Sorter, error) { return New(ctx, withScope(c)) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func addOneByOne(_ *rand.Rand, s *Sorter, rows []row) error {
	for _, row := range rows {
		if err := s.Add(row.key, row.payload); err != nil {
			return err
		}
	}
	return nil
}

func addThroughBuilders(r *rand.Rand, s *Sorter, rows []row) error {
	return addStretches(s, rows, pick(r, 1+len(rows)/3, 1+len(rows)/40, 1+len(rows)/600))
}

// addStretches works as the commands do: each worker reads a stretch of so many rows into its builder's memory.
func addStretches(s *Sorter, rows []row, length int) error {
	stretches := slices.Collect(slices.Chunk(rows, length))
	var next atomic.Int64
	var workers sync.WaitGroup
	errs := make([]error, s.Plan().Workers)
	for w := range errs {
		workers.Go(func() {
			b := s.NewBuilder()
			for errs[w] == nil {
				var buf []byte
				buf, errs[w] = b.Input()
				sequence := next.Add(1) - 1
				if errs[w] != nil || sequence >= int64(len(stretches)) {
					break
				}
				b.Begin(sequence)
				if errs[w] = addStretch(b, buf, stretches[sequence]); errs[w] == nil {
					errs[w] = b.Flush()
				}
			}
			if err := b.Close(); errs[w] == nil {
				errs[w] = err
			}
		})
	}
	workers.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func addStretch(b *Builder, buf []byte, rows []row) error {
	read := func(data []byte) []byte {
		if len(data) > len(buf) {
			return data
		}
		data, buf = buf[:copy(buf, data)], buf[len(data):]
		return data
	}
	var keys, payloads [][]byte
	for batch := range slices.Chunk(rows, 100) {
		keys, payloads = keys[:0], payloads[:0]
		for _, row := range batch {
			keys, payloads = append(keys, read(row.key)), append(payloads, read(row.payload))
		}
		if err := b.AddBatch(keys, payloads); err != nil {
			return err
		}
	}
	return nil
}

type sliceSource struct {
	rows []row
	last []byte
}

func (s *sliceSource) Next(previous []byte) (keys, payloads [][]byte, err error) {
	if !bytes.Equal(previous, s.last) {
		return nil, nil, fmt.Errorf("the previous key is %.40q, want %.40q", previous, s.last)
	}
	if len(s.rows) == 0 {
		return nil, nil, io.EOF
	}
	for ; len(keys) < 200 && len(s.rows) > 0; s.rows = s.rows[1:] {
		keys, payloads = append(keys, s.rows[0].key), append(payloads, s.rows[0].payload)
	}
	s.last = keys[len(keys)-1]
	return keys, payloads, nil
}
func (*sliceSource) Release() {}
func (*sliceSource) Close()   {}

func addAsSorted(r *rand.Rand, s *Sorter, rows []row) error {
	for part := range slices.Chunk(rows, 1+len(rows)/pick(r, 1, 4, 50)) {
		open := func(*mem.Scope) (Source, error) { return &sliceSource{rows: naiveSort(part, Config{})}, nil }
		if err := s.AddSorted(Sorted{Memory: 1000, Open: open}); err != nil {
			return err
		}
	}
	return nil
}

func takeRanges(s *Sorter) (rows []row, err error) {
	splitsKey := false
	err = s.Merge(func(r *Range) error {
		if err := r.Wait(); err != nil {
			return err
		}
		if previous, ok := r.Prev(); ok != (len(rows) > 0) || ok && !bytes.Equal(previous, rows[len(rows)-1].key) {
			return fmt.Errorf("wrong Prev before row %d", len(rows))
		}
		if r.ContinuesKey() != splitsKey || r.Same(0) && !splitsKey {
			return fmt.Errorf("wrong ContinuesKey before row %d", len(rows))
		}
		splitsKey = r.SplitsKey()
		for i := range r.Len() {
			if r.Same(i) != (len(rows) > 0 && bytes.Equal(r.Key(i), rows[len(rows)-1].key)) {
				return fmt.Errorf("wrong Same at row %d", len(rows))
			}
			rows = append(rows, row{bytes.Clone(r.Key(i)), bytes.Clone(r.Payload(i))})
		}
		return nil
	})
	return rows, err
}

func takeAll(s *Sorter) (rows []row, err error) {
	for key, payload := range s.All() {
		rows = append(rows, row{bytes.Clone(key), bytes.Clone(payload)})
	}
	return rows, s.Err()
}

func requireRows(t *testing.T, got, want []row) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !bytes.Equal(got[i].key, want[i].key) || !bytes.Equal(got[i].payload, want[i].payload) {
			t.Fatalf("row %d is %.40q %.20q, want %.40q %.20q", i, got[i].key, got[i].payload, want[i].key, want[i].payload)
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d rows, want %d", len(got), len(want))
	}
}

func TestAgreesWithStableSort(t *testing.T) {
	seeds := uint64(400)
	if testing.Short() {
		seeds = 60
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			rows, config := randomRows(r), randomConfig(t, r)
			plan := NewPlan(config)
			if seed%2 == 1 {
				plan = smallSharedPlan(config, pick[int64](r, 20<<10, 100<<10, 400<<10))
			}
			s, err := newSorter(t.Context(), withScope(config), plan)
			must(t, err)
			defer s.Close()
			must(t, pick(r, addOneByOne, addThroughBuilders, addThroughBuilders, addAsSorted)(r, s, rows))
			got, err := pick(r, takeRanges, takeAll)(s)
			must(t, err)
			requireRows(t, got, naiveSort(rows, config))
			if s.Close(); config.Temp.Used() != 0 {
				t.Errorf("%d bytes of temporary space are still in use", config.Temp.Used())
			}
		})
	}
}
