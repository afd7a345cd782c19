package mergesort

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/xsort/xsort/internal/tempspace"
)

// events returns rows of text of which Snappy saves about half, the light codec a quarter, and zstd most.
func events(count int) []row {
	r := rand.New(rand.NewPCG(1, 2))
	rows := make([]row, count)
	for i := range rows {
		rows[i] = row{
			fmt.Appendf(nil, "%08d", r.IntN(1e8)),
			fmt.Appendf(nil, "account=%d balance=%d transfer=%d session=%d", r.IntN(1e9), r.IntN(1e9), r.IntN(1e9), r.IntN(1e9)),
		}
	}
	return rows
}

func TestCodecFollowsTheDisk(t *testing.T) {
	rows := events(40_000)
	// share returns what the runs took of their plain size. slow has every run wait for the disk.
	share := func(config Config, options tempspace.Options, slow bool) float64 {
		options.Dirs = []string{t.TempDir()}
		temp := newTemp(t, options)
		if options.Limit == 0 && !slow {
			defer func() {
				if temp.Scarce() {
					t.Skip("the directory for tests is in RAM or nearly full")
				}
			}()
		}
		var stored, plain atomic.Int64
		config.Temp, config.Workers, config.RunLimit = temp, 1, 256<<10
		config.OnEvent = func(e Event) {
			if e.Kind == RunSpilled {
				stored.Add(e.Bytes)
				plain.Add(e.RawBytes)
			}
			if slow {
				temp.NoteWait(time.Second)
			}
		}
		got, err := sortAll(t.Context(), config, rows)
		must(t, err)
		requireRows(t, got, naiveSort(rows, config))
		return float64(stored.Load()) / float64(plain.Load())
	}
	ample, small := Config{Memory: 64 << 20}, Config{Memory: 8 << 20}
	light := share(ample, tempspace.Options{}, false)
	snappy := share(Config{Memory: 64 << 20, ExactCodec: true}, tempspace.Options{}, true)
	if light > 0.8 || snappy > light-0.05 {
		t.Fatalf("the default takes %.2f, and Snappy %.2f", light, snappy)
	}
	if got := share(ample, tempspace.Options{}, true); got > snappy-0.1 {
		t.Errorf("on a slow disk the runs take %.2f, where Snappy takes %.2f", got, snappy)
	}
	if got := share(small, tempspace.Options{}, true); got < snappy-0.01 || got > snappy+0.04 {
		t.Errorf("on a slow disk with no room for zstd the runs take %.2f, where Snappy takes %.2f", got, snappy)
	}
	if got := share(ample, tempspace.Options{Limit: 1 << 30}, false); got > snappy+0.01 {
		t.Errorf("under a limit the runs take %.2f, where Snappy takes %.2f", got, snappy)
	}
}
