package source

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/xsort/xsort/internal/job"
)

// interleaved reads without waiting for turns, and puts the chunks in the order of their numbers, which must have
// no gap but those that are announced.
func interleaved(limit int) way {
	return func(in *Input) (all []record, err error) {
		type stretch struct {
			from, to int64
			rows     []record
		}
		var mu sync.Mutex
		var stretches []stretch
		add := func(s stretch) {
			mu.Lock()
			defer mu.Unlock()
			stretches = append(stretches, s)
		}
		in.memory.surplus = math.MaxInt64
		if err := in.Interleave(limit, func(from, to int64) error { add(stretch{from: from, to: to}); return nil }); err != nil {
			return nil, err
		}
		if in.interleaver == nil {
			return nil, errors.New("the inputs are not interleaved")
		}
		last := make([]int64, in.memory.workers)
		err = in.Each(func(worker int, c *Chunk) error {
			if c.Seq < last[worker] {
				return errors.New("a worker has gone back")
			}
			last[worker] = c.Seq
			var rows []record
			err := c.Each(func(b *Batch) error { rows = append(rows, records(b)...); return nil })
			add(stretch{c.Seq, c.Seq + 1, rows})
			return err
		})
		slices.SortFunc(stretches, func(a, b stretch) int { return cmp.Compare(a.from, b.from) })
		for i, s := range stretches {
			if err == nil && i > 0 && stretches[i-1].to != s.from {
				return nil, fmt.Errorf("chunk %d follows %d", s.from, stretches[i-1].to-1)
			}
			all = append(all, s.rows...)
		}
		return all, err
	}
}

// roomyEnv has the memory for several zstd windows.
func roomyEnv(workers int) *job.Env {
	env := newEnv(workers)
	env.SetLimits(64<<20, workers)
	return env
}

func TestInterleavedInputsGiveTheRowsOrTheErrorOfOneWorker(t *testing.T) {
	files(t)
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 2))
		r := reading{env: roomyEnv(1), request: Request{Keys: by(t, "n:num"), Values: []string{"n", "a", "b"}}}
		for i := range 2 + random.IntN(8) {
			text := newModel(random, 20+random.IntN(1<<random.IntN(13)), random.IntN(20) == 0).text
			content := pack(random, text)
			if i < 2 {
				content = gzipOf(text)
			}
			if random.IntN(30) == 0 {
				content = content[:len(content)-9]
			}
			r.names = append(r.names, files(t, fmt.Sprint("f", i), content)...)
		}
		want, wantErr := r.run(t)
		r.env, r.way = roomyEnv(2+random.IntN(5)), interleaved(2+random.IntN(5))
		got, err := r.run(t)
		if fmt.Sprint(err) != fmt.Sprint(wantErr) || err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: %d rows and %v, want %d and %v", seed, len(got), err, len(want), wantErr)
		}
	}
}

func TestLaterInputsAreReadWhileTheFirstIsHeldUp(t *testing.T) {
	content := gzipOf(strings.Repeat("a row\n", 100_000))
	r := reading{env: newEnv(2), names: files(t, "a.gz", content, "b.gz", content, "c.gz", content)}
	r.way = func(in *Input) ([]record, error) {
		in.memory.surplus = math.MaxInt64
		must(t, in.Interleave(2, nil))
		atLast := make(chan struct{})
		reach := sync.OnceFunc(func() { close(atLast) })
		return nil, in.Each(func(_ int, c *Chunk) error {
			switch c.input.name {
			case "a.gz":
				<-atLast
			case "c.gz":
				reach()
			}
			return nil
		})
	}
	r.good(t)
}

func TestALargeInputGetsTheWorkersThatSmallOnesWouldLeaveIdle(t *testing.T) {
	in := &Input{memory: &readMemory{workers: 8}, queue: new(chunkQueue)}
	v := &interleaver{in: in, unread: 800}
	for index, size := range []int64{100, 500, 100, 100} {
		v.unopened, v.spare = append(v.unopened, &input{index: index, size: size}), append(v.spare, new(readBuffers))
	}
	for range in.memory.workers {
		_, err := v.after(nil)
		must(t, err)
	}
	var got []int
	for _, o := range v.open {
		got = append(got, o.workers)
	}
	if want := []int{1, 5, 1, 1}; !slices.Equal(got, want) {
		t.Errorf("the inputs have %v workers, want %v", got, want)
	}
}
