package mergesort

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/vfs/faultfs"
)

// sharing returns a sorter whose workers share runs of 128 KiB: about ten stretches of 100 rows of noise(_, 100).
func sharing(ctx context.Context, t *testing.T, config Config) *Sorter {
	t.Helper()
	config.Memory, config.Workers = 16<<20, 4
	s, err := newSorter(ctx, withScope(config), smallSharedPlan(config, 128<<10))
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func addRows(b *Builder, rows []row) error {
	for _, row := range rows {
		if err := b.Add(row.key, row.payload); err != nil {
			return err
		}
	}
	return nil
}

func keptRows(t *testing.T, kept *tempspace.Kept) (count int64) {
	t.Helper()
	for n := 1; n <= kept.Len(); n++ {
		file, err := os.Open(kept.Path(n))
		must(t, err)
		info, err := file.Stat()
		must(t, err)
		segments, err := rawfile.ReadSegments(file, info.Size())
		must(t, errors.Join(err, file.Close()))
		if len(segments) != 1 {
			t.Errorf("kept run %d has %d segments", n, len(segments))
		}
		count += segments[0].Rows
	}
	return count
}

func TestMoreWorkersMakeNoMorePasses(t *testing.T) {
	for _, size := range []int64{10 << 30, 0} { // from a file, and from a pipe
		for workers := 1; workers <= 90; workers++ {
			config := Config{Memory: 180 << 20, Workers: workers, InputSize: size}
			plan := NewPlan(config).Expect(config, Config{InputSize: 10 << 30}.guessLoad())
			if size == 0 && plan.SharedRun == 0 { // the builders grow as the input goes on
				plan.RunMemory = plan.runMemoryFor(config, 10<<30)
				plan = plan.Expect(config, Config{InputSize: 10 << 30}.guessLoad())
			}
			if plan.Passes != 1 || plan.Runs > int64(min(plan.FanIn, plan.maxRuns))*2/3 {
				t.Errorf("%d workers, size %d: %d runs in %d passes, at a fan-in of %d", workers, size, plan.Runs, plan.Passes, plan.FanIn)
			}
		}
	}
}

func TestManyWorkersWriteLongRuns(t *testing.T) {
	rows := noise(400_000, 100)
	runs := map[int]int{}
	for _, workers := range []int{2, 12} {
		var count tally
		config := Config{Memory: 24 << 20, Workers: workers, InputSize: 4 << 30, Codec: rawfile.None, OnEvent: count.observe}
		s, err := open(t.Context(), config)
		must(t, err)
		must(t, addStretches(s, rows, int(s.plan.RunMemory/200)))
		must(t, s.Merge(func(*Range) error { return nil }))
		s.Close()
		runs[workers] = count.runs
	}
	if runs[2] == 0 || runs[12] > 3*runs[2] {
		t.Errorf("runs by workers: %v", runs)
	}
}

func TestAStalledStretchHoldsUpNobody(t *testing.T) {
	var count tally
	s, rows := sharing(t.Context(), t, Config{OnEvent: count.observe}), noise(10_000, 100)
	for i := range rows {
		rows[i].key = rows[i].key[:1] // ties show the order
	}
	stalled, b := s.NewBuilder(), s.NewBuilder()
	for i, stretch := range slices.Collect(slices.Chunk(rows, 100)) {
		if i == 3 {
			stalled.Begin(3)
			must(t, addRows(stalled, stretch))
			continue
		}
		b.Begin(int64(i))
		must(t, errors.Join(addRows(b, stretch), b.Flush()))
	}
	must(t, errors.Join(b.Close(), stalled.Close()))
	got, err := takeRanges(s)
	must(t, err)
	if requireRows(t, got, naiveSort(rows, Config{})); count.runs < 5 || count.runs > 12 {
		t.Errorf("%d runs for nine runs' worth of rows", count.runs)
	}
}

// Without that room builders would wait within their stretches, and the gaps would cut runs down to single batches.
func TestInterleavedInputsLeaveRoomForTheStretchesUnderWay(t *testing.T) {
	const inputs, each = 8, 40
	s, rows := sharing(t.Context(), t, Config{}), noise(inputs*each*30, 100)
	stretches, b := slices.Collect(slices.Chunk(rows, 30)), s.NewBuilder()
	for n := range inputs * each {
		i := n%inputs*each + n/inputs
		b.Begin(int64(i))
		must(t, errors.Join(addRows(b, stretches[i]), b.Flush()))
		if s.spiller.crowded() {
			t.Fatalf("the pool stays crowded after %d stretches", n+1)
		}
	}
	must(t, b.Close())
	got, err := takeRanges(s)
	must(t, err)
	requireRows(t, got, naiveSort(rows, Config{}))
}

func TestSequenceDoneTellsExactlyWhatIsKept(t *testing.T) {
	kept, err := tempspace.Keep(t.TempDir())
	must(t, err)
	rows, reports := noise(10_000, 100), 0
	s := sharing(t.Context(), t, Config{Keep: kept, Unique: true, OnEvent: func(e Event) {
		if e.Kind != SequenceDone {
			return
		}
		if reports++; keptRows(t, kept) != (e.Sequence+1)*100 {
			t.Errorf("%d rows are kept when stretch %d is done", keptRows(t, kept), e.Sequence)
		}
	}})
	must(t, addStretches(s, rows, 100))
	if count := keptRows(t, kept); count != 10_000 || reports < 5 || kept.Len() > 30 {
		t.Errorf("%d rows in %d runs once all builders are closed, after %d reports", count, kept.Len(), reports)
	}
	got, err := takeRanges(s)
	must(t, err)
	requireRows(t, got, naiveSort(rows, Config{}))
}

func TestFlushKeepsRowsThatBelongToNoStretch(t *testing.T) {
	kept, err := tempspace.Keep(t.TempDir())
	must(t, err)
	b := sharing(t.Context(), t, Config{Keep: kept}).NewBuilder()
	must(t, errors.Join(addRows(b, noise(1500, 100)), b.Flush()))
	if count := keptRows(t, kept); count != 1500 {
		t.Errorf("%d rows are kept", count)
	}
}

func TestSharedRunsAreCompacted(t *testing.T) {
	s, rows := sharing(t.Context(), t, Config{}), noise(30_000, 100)
	s.plan.maxRuns = 6
	must(t, addStretches(s, rows, 100))
	if runs := len(s.list.settled()); runs > 9 || s.made.Load() < 20 {
		t.Errorf("%d of %d runs are left", runs, s.made.Load())
	}
	got, err := takeRanges(s)
	must(t, err)
	requireRows(t, got, naiveSort(rows, Config{}))
}

func TestEveryDiskFaultInASharedRunIsAnError(t *testing.T) {
	rows := noise(3500, 100)
	for n := int64(1); ; n++ {
		fsys := &faultfs.FS{Op: faultfs.Write, N: n, ForGood: n%2 == 0}
		temp := newTemp(t, tempspace.Options{FS: fsys})
		s := sharing(t.Context(), t, Config{Temp: temp})
		added := addStretches(s, rows, 100)
		got, err := takeRanges(s)
		if s.Close(); temp.Used() != 0 || s.scope.Used() != 0 {
			t.Fatalf("write %d: %d bytes of disk and %v are still in use", n, temp.Used(), s.scope.Uses())
		}
		temp.Close()
		if !fsys.Struck() {
			must(t, errors.Join(added, err))
			requireRows(t, got, naiveSort(rows, Config{}))
			return
		}
		if !errors.Is(err, syscall.EIO) && !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("write %d: %v", n, err)
		}
	}
}

func TestCancelOrPanicInASharedRunEndsTheSort(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	for want, strike := range map[string]func(){"canceled": cancel, "extsort: ": func() { panic("in OnEvent") }} {
		var struck atomic.Bool
		ctx := ctx
		if want != "canceled" {
			ctx = t.Context()
		}
		s := sharing(ctx, t, Config{OnEvent: func(e Event) {
			if e.Kind == RunSpilled && !struck.Swap(true) {
				strike()
			}
		}})
		// The goroutine that adds helps to spill, so the panic may be its own.
		err := guard(func() error { return addOneByOne(nil, s, noise(20_000, 100)) })
		if _, again := takeAll(s); !strings.Contains(fmt.Sprint(err), want) || again == nil {
			t.Errorf("adding gave %v, and the result %v", err, again)
		}
	}
}

func TestRangesEndBetweenKeysWhereTheyCan(t *testing.T) {
	rows := noise(200_000, 50)
	for i := range rows {
		rows[i].key = []byte{rows[i].key[0], rows[i].key[1] % 8} // groups of a hundred rows
	}
	s := filled(t, Config{Memory: 32 << 20, Workers: 2, MergeWorkers: 16}, rows)
	var ranges, split atomic.Int64
	must(t, s.Merge(func(r *Range) error {
		if ranges.Add(1); r.SplitsKey() {
			split.Add(1)
		}
		return nil
	}))
	if split.Load() > ranges.Load()/4 {
		t.Errorf("%d of %d ranges end within a key", split.Load(), ranges.Load())
	}
}

func TestLimitMergeGivesMemoryBackAtOnce(t *testing.T) {
	rows := noise(100_000, 100)
	for _, workers := range []int{2, 16} { // runs in memory, and batches in the pool
		s := filled(t, Config{Memory: 40 << 20, Workers: workers}, rows)
		if s.LimitMerge(8<<20, 2); s.scope.Used() > 8<<20 {
			t.Errorf("%d workers: %v", workers, s.scope.Uses())
		}
		got, err := takeRanges(s)
		must(t, err)
		requireRows(t, got, naiveSort(rows, Config{}))
	}
}

func TestDroppedRepeatsTakeNoRoomInThePool(t *testing.T) {
	var count tally
	s, rows := sharing(t.Context(), t, Config{Unique: true, OnEvent: count.observe}), slices.Repeat(noise(5, 100), 10_000)
	must(t, addStretches(s, rows, 500))
	got, err := takeRanges(s)
	must(t, err)
	if requireRows(t, got, naiveSort(rows, s.config)); count.runs > 0 {
		t.Errorf("%d runs spilled", count.runs)
	}
}
