package mergesort

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/rundir"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/vfs/faultfs"
)

// noise returns rows that no codec shrinks.
func noise(count, size int) []row {
	source := rand.NewChaCha8([32]byte{})
	rows := make([]row, count)
	for i := range rows {
		data := make([]byte, size)
		_, _ = source.Read(data)
		rows[i] = row{data[:10], data[10:]}
	}
	return rows
}

type tally struct {
	sync.Mutex
	runs, passes int
}

func (c *tally) observe(e Event) {
	c.Lock()
	defer c.Unlock()
	if e.Kind == RunSpilled && e.Pass == 0 {
		c.runs++
	} else if e.Kind == MergeFinished {
		c.passes = e.Pass
	}
}

func sortAll(ctx context.Context, config Config, rows []row) ([]row, error) {
	s, err := open(ctx, config)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if err := addOneByOne(nil, s, rows); err != nil {
		return nil, err
	}
	return takeAll(s)
}

func sortAndCount(t *testing.T, config Config, rows []row) *tally {
	t.Helper()
	var count tally
	config.OnEvent = count.observe
	got, err := sortAll(t.Context(), config, rows)
	must(t, err)
	requireRows(t, got, naiveSort(rows, config))
	return &count
}

func newTemp(t *testing.T, options tempspace.Options) *tempspace.Space {
	temp, err := tempspace.New(options)
	must(t, err)
	t.Cleanup(temp.Close)
	return temp
}

func TestNothingSpillsWhileItFits(t *testing.T) {
	rows := noise(100_000, 100)
	if count := sortAndCount(t, Config{Memory: 20 << 20, InputSize: 10 << 20, Workers: 2}, rows); count.runs > 0 || count.passes > 0 {
		t.Errorf("half the budget: %d runs", count.runs)
	}
	for _, rows := range [][]row{rows, naiveSort(rows, Config{})} {
		if count := sortAndCount(t, Config{Memory: 4 << 20, Limit: 2000, Workers: 2}, rows); count.runs > 0 {
			t.Errorf("with a limit: %d runs", count.runs)
		}
	}
}

func TestPassesReuseSpaceAndFollowThePlan(t *testing.T) {
	const size = 24 << 20
	config := Config{Memory: 3 << 20, InputSize: size, Workers: 2, FanIn: 3, Temp: newTemp(t, tempspace.Options{})}
	count, plan := sortAndCount(t, config, noise(size/128, 128)), NewPlan(config)
	if count.passes < 3 || count.passes > 2*plan.Passes || int64(count.runs) > 2*plan.Runs || int64(count.runs) < plan.Runs/2 {
		t.Errorf("%d runs and %d passes, for a plan of %d and %d", count.runs, count.passes, plan.Runs, plan.Passes)
	}
	if peak := config.Temp.Peak(); peak > size*11/10 {
		t.Errorf("%d bytes on disk for %d of rows", peak, size)
	}
}

func TestRowsOfAQuarterOfTheBudgetInEveryRun(t *testing.T) {
	sortAndCount(t, Config{Memory: 4 << 20, Workers: 2}, noise(20, 1<<20))
	if _, err := sortAll(t.Context(), Config{Memory: 4 << 20}, noise(1, 2<<20)); !errors.Is(err, rawfile.ErrTooLong) {
		t.Errorf("half the budget: %v", err)
	}
}

func TestMergeWithNoMemoryToSpare(t *testing.T) {
	rows := noise(6000, 50)
	want := naiveSort(rows, Config{})
	merged := 0
	for sourceMemory := int64(900 << 10); sourceMemory < 1<<20; sourceMemory += 2 << 10 {
		s, err := open(t.Context(), Config{Memory: 2<<20 + 256<<10, Workers: 2})
		must(t, err)
		for _, half := range [][]row{naiveSort(rows[:3000], Config{}), naiveSort(rows[3000:], Config{})} {
			must(t, s.AddSorted(Sorted{Memory: sourceMemory, Open: func(*mem.Scope) (Source, error) { return &sliceSource{rows: half}, nil }}))
		}
		got, err := takeRanges(s)
		if s.Close(); !errors.Is(err, mem.ErrBudget) {
			must(t, err)
			requireRows(t, got, want)
			merged++
		}
	}
	if merged == 0 || merged == 62 {
		t.Errorf("%d merges had room: the sizes must straddle the budget", merged)
	}
}

func TestListOfRunsStaysShort(t *testing.T) {
	s, err := open(t.Context(), Config{Memory: MinMemory, Workers: 1})
	must(t, err)
	defer s.Close()
	b := s.NewBuilder()
	var rows []row
	for i := range 6 * s.plan.maxRuns {
		rows = append(rows, row{[]byte{byte(i * 7)}, binary.AppendUvarint(nil, uint64(i))})
		must(t, errors.Join(b.Add(rows[i].key, rows[i].payload), b.Flush()))
		if len(s.list.runs) > s.plan.maxRuns {
			t.Fatalf("%d runs after %d rows", len(s.list.runs), i+1)
		}
	}
	must(t, b.Close())
	got, err := takeRanges(s)
	must(t, err)
	requireRows(t, got, naiveSort(rows, Config{}))
}

func TestStretchesFarAheadWaitForTheEarlierOnes(t *testing.T) {
	s, err := open(t.Context(), Config{Memory: MinMemory, Workers: 1})
	must(t, err)
	defer s.Close()
	b := s.NewBuilder()
	add := func(stretch int64) row {
		r := row{[]byte{byte(stretch % 3)}, binary.AppendVarint(nil, stretch)}
		b.Begin(stretch)
		must(t, errors.Join(b.Add(r.key, r.payload), b.Flush()))
		return r
	}
	const far = 1 << 40
	var later []row
	for !s.Backlogged() {
		if len(later) > s.plan.maxRuns {
			t.Fatalf("%d runs are no backlog", len(later))
		}
		later = append(later, add(far+int64(len(later))))
	}
	rows := append([]row{add(0), add(1)}, later...)
	must(t, s.Skip(2, far))
	if s.Backlogged() {
		t.Error("the backlog stays once the gap is closed")
	}
	must(t, b.Close())
	got, err := takeRanges(s)
	must(t, err)
	requireRows(t, got, naiveSort(rows, Config{}))
}

func TestKeptRunsHoldEveryRowAndCanBeAdopted(t *testing.T) {
	dir, rows := t.TempDir(), noise(3000, 20)
	rows = append(rows, rows...)
	kept, err := tempspace.Keep(dir)
	must(t, err)
	sortAndCount(t, Config{Keep: kept, RunLimit: 10_000, Unique: true, Limit: 5}, rows)
	resumed, err := rundir.Open(dir, rundir.Options{Durable: true, Resume: kept.Len()})
	must(t, err)
	got, err := sortAll(t.Context(), Config{Keep: (*tempspace.Kept)(resumed), FanIn: 4}, nil)
	must(t, err)
	if requireRows(t, got, naiveSort(rows, Config{})); kept.Len() < 5 {
		t.Errorf("only %d runs", kept.Len())
	}
}

func TestEveryDiskFaultIsAnError(t *testing.T) {
	rows := noise(300, 40)
	want := naiveSort(rows, Config{})
	for _, op := range []faultfs.Op{faultfs.Create, faultfs.Write, faultfs.Read} {
		for n := int64(1); ; n++ {
			fsys := &faultfs.FS{Op: op, N: n, ForGood: n%2 == 0}
			temp := newTemp(t, tempspace.Options{FS: fsys})
			got, err := sortAll(t.Context(), Config{Workers: 2, RunLimit: 2000, FanIn: 3, Temp: temp}, rows)
			if temp.Used() != 0 {
				t.Fatalf("%s %d: %d bytes are still in use", op, n, temp.Used())
			}
			if !fsys.Struck() {
				must(t, err)
				requireRows(t, got, want)
				break
			}
			if !errors.Is(err, syscall.EIO) && !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("%s %d: %v", op, n, err)
			}
			temp.Close()
		}
	}
}

// held counts what a sort could leak, as far as the system tells.
func held() string {
	files, _ := os.ReadDir("/proc/self/fd")
	return fmt.Sprintf("%d goroutines, %d files", runtime.NumGoroutine(), len(files))
}

func TestCancellingFreesEverything(t *testing.T) {
	rows := noise(40_000, 100)
	sortAndCount(t, Config{RunLimit: 1}, rows[:3]) // the runtime opens files of its own at the first use
	before := held()
	for _, cancelAt := range []EventKind{RunSpilled, MergeStarted, MergeAdvanced} {
		ctx, cancel := context.WithCancel(t.Context())
		s, err := open(ctx, Config{Memory: 3 << 20, Workers: 3, OnEvent: func(e Event) {
			if e.Kind == cancelAt {
				cancel()
			}
		}})
		must(t, err)
		if err = addOneByOne(nil, s, rows); err == nil {
			_, err = takeAll(s)
		}
		s.Close()
		if cancel(); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled at event %d: %v", cancelAt, err)
		}
		for tries := 0; held() != before && tries < 1000; tries++ { // a goroutine ends just after it says so
			time.Sleep(time.Millisecond)
		}
		if after := held(); after != before || len(s.scope.Uses()) > 0 {
			t.Errorf("cancelled at event %d: %s, from %s; memory %v", cancelAt, after, before, s.scope.Uses())
		}
	}
}

func TestLeavingEarlyIsNoError(t *testing.T) {
	rows := noise(50_000, 100)
	s, err := open(t.Context(), Config{Memory: 4 << 20})
	must(t, err)
	defer s.Close()
	must(t, addOneByOne(nil, s, rows))
	for key := range s.All() {
		if !bytes.Equal(key, naiveSort(rows, Config{})[0].key) {
			t.Errorf("the first key is %x", key)
		}
		break
	}
	must(t, s.Err())
}

func TestRunsGrowWithInputOfUnknownSize(t *testing.T) {
	s, err := open(t.Context(), Config{Memory: 64 << 20, Workers: 2})
	must(t, err)
	defer s.Close()
	must(t, addOneByOne(nil, s, noise(300_000, 100)))
	if runs := s.made.Load(); runs > 40 {
		t.Errorf("30 MB made %d runs", runs)
	}
}

func TestInputFarBelowItsEstimateDoesNotSpill(t *testing.T) {
	for _, workers := range []int{2, 16, 64} {
		var count tally
		s, err := open(t.Context(), Config{Memory: 160 << 20, Workers: workers, InputSize: 500 << 20, OnEvent: count.observe})
		must(t, err)
		must(t, errors.Join(addStretches(s, noise(32_000, 60), 500), s.Merge(func(*Range) error { return nil })))
		if s.Close(); count.runs > 0 {
			t.Errorf("%d workers spill %d runs", workers, count.runs)
		}
	}
}
