package distsort

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/turn"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

type row struct{ key, payload string }

func compareKeys(a, b row) int { return strings.Compare(a.key, b.key) }

func compareRows(a, b row) int {
	if a.key != b.key {
		return compareKeys(a, b)
	}
	return strings.Compare(a.payload, b.payload)
}

// randomRows have keys that share a prefix, tie in the word after it, or are unlike all in the first half.
func randomRows(r *rand.Rand, n int) []row {
	front, variety := oneOf(r, "", "C0", "\x00\x00\x00", "https://example.org/"), oneOf(r, 3000, 1<<40)
	middles := oneOf(r, []string{""}, []string{"", "\x00\x00\x00\x00\x00\x00\x00\x00", "north-east", "\xff\xff\xff\xff\xff\xff\xff\xff"})
	rows := make([]row, n)
	for i := range rows {
		rows[i] = row{front + oneOf(r, middles...) + strconv.Itoa(r.IntN(variety)), strconv.Itoa(i)[:r.IntN(2)]}
		switch rare := r.IntN(400); {
		case rare == 0:
			rows[i].payload = strings.Repeat("\xff", oneOf(r, 127, 128, 254, 255, 256, 9000))
		case rare == 1:
			rows[i].key += strings.Repeat("\xff", 220+r.IntN(60))
		case rare == 2 && i > n/2:
			rows[i].key = oneOf(r, "", "\x00", front, front[:len(front)/2], "\xff\xff\xff\xff\xff\xff\xff\xff\xff")
		}
	}
	return rows
}

func columns(rows []row) (keys, payloads [][]byte) {
	for _, r := range rows {
		keys, payloads = append(keys, []byte(r.key)), append(payloads, []byte(r.payload))
	}
	return keys, payloads
}

type collector struct {
	mu   sync.Mutex
	rows []row
}

func (c *collector) add(keys, payloads [][]byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, key := range keys {
		c.rows = append(c.rows, row{string(key), string(payloads[i])})
	}
	return nil
}

func (c *collector) addSorted(s *Sorted) error {
	keys, payloads := make([][]byte, s.Len()), make([][]byte, s.Len())
	s.Rows(0, keys, payloads)
	if err := s.Wait(); err != nil {
		return err
	}
	return c.add(keys, payloads)
}

const workers = 3

func distribute(t *testing.T, env *job.Env, config Config, rows []row, overflow RowFunc) *Partitions {
	sample := must(NewSample(env.Memory, 1<<20))
	keys, _ := columns(rows[:len(rows)/2])
	sample.Add(keys)
	config.Count = min(config.Count, MostPartitions(sample.Distinct()), config.FitPartitions(env))
	ps := must(New(env, config, sample))
	err := new(turn.Queue).Run(workers, func(worker int) error {
		w := must(ps.NewWriter(overflow))
		defer w.Close()
		for batch := range slices.Chunk(rows[worker*len(rows)/workers:(worker+1)*len(rows)/workers], text.BatchRows-worker) {
			if err := w.Add(columns(batch)); err != nil {
				return err
			}
		}
		return w.Flush()
	})
	if err != nil {
		t.Fatal(err)
	}
	return ps
}

func TestEveryRowComesBack(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			env := &job.Env{Context: t.Context(), Meter: new(job.Meter), Temp: must(tempspace.New(tempspace.Options{Dirs: []string{t.TempDir()}}))}
			defer env.Temp.Close()
			env.SetLimits(64<<20, workers)
			env.RunLimit = oneOf[int64](r, 0, 700, 5000, 40_000)
			config := Config{Count: oneOf(r, 2, 16, 256), Memory: 4 << 20, WriterMemory: LeastWriterMemory(env), Sortable: 1 << 20}
			rows, abandons := randomRows(r, 9000), seed%4 < 2
			if seed%4 == 0 {
				rows[r.IntN(len(rows))].payload = strings.Repeat("x", MaxRow+1)
			} else if seed%4 == 1 {
				config.Sortable, env.RunLimit = 500, 700
			}

			var got collector
			ps := distribute(t, env, config, rows, got.add)
			if ps.Sortable() == abandons {
				t.Fatalf("sortable: %v", !abandons)
			}
			var err error
			if seed%4 == 2 {
				err = ps.Sort(oneOf[int64](r, 4<<20, 32<<20), workers, got.addSorted)
				if !slices.IsSortedFunc(got.rows, compareKeys) {
					t.Error("the rows are out of order")
				}
			} else {
				err = new(turn.Queue).Run(workers, func(int) error { return ps.Drain(got.add, func() error { return nil }) })
			}
			ps.Close()
			if err != nil || len(env.Memory.Uses()) > 0 {
				t.Errorf("still held: %v; %v", env.Memory.Uses(), err)
			}
			if !slices.Equal(slices.SortedFunc(slices.Values(got.rows), compareRows), slices.SortedFunc(slices.Values(rows), compareRows)) {
				t.Errorf("got %d rows, which are not the %d that were added", len(got.rows), len(rows))
			}
		})
	}
}
