//go:build linux && !race

package extsort_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/xsort/xsort/extsort"
	"github.com/xsort/xsort/extsort/sortkey"
	"github.com/xsort/xsort/memlimit"
)

// recipeVariable tells a child process how to keep which cap.
const recipeVariable = "EXTSORT_TEST_RECIPE"

func TestProcessKeepsItsCapWithMapsAndSlices(t *testing.T) {
	if recipe, isChild := os.LookupEnv(recipeVariable); isChild {
		groupUnderCap(t, recipe)
		return
	}
	for _, c := range []struct{ recipe, processors string }{
		{"FitProcess 16M", "2"}, {"FitProcess 32M", "2"}, {"FitProcess 32M", "64"}, {"Budget 32M", "2"},
	} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), recipeVariable+"="+c.recipe, "GOMAXPROCS="+c.processors)
		output, err := child.CombinedOutput()
		if t.Logf("%v: %s", c, output); err != nil || !strings.Contains(string(output), "peak") {
			t.Errorf("%v: %v", c, err)
		}
	}
}

func groupUnderCap(t *testing.T, recipe string) {
	function, size, _ := strings.Cut(recipe, " ")
	limit, err := memlimit.ParseSize(size)
	must(t, err)
	var spilled atomic.Bool
	config := extsort.Config{OnEvent: func(e extsort.Event) { spilled.CompareAndSwap(false, e.Kind == extsort.RunSpilled) }}
	if function == "FitProcess" {
		config.Memory, err = memlimit.FitProcess(limit, 0)
		must(t, err)
	} else {
		config.Memory = memlimit.Budget(limit, 2)
		debug.SetGCPercent(10)
	}

	// An event takes about twenty times as much on the heap as in the sort.
	type event struct {
		Kind   int64
		Tags   []string
		Attrs  map[string]string
		Counts []map[int]int
	}
	events, err := extsort.NewValues(t.Context(), config, func(key []byte, e event) []byte { return sortkey.AppendInt(key, e.Kind) })
	must(t, err)
	defer events.Close()
	const n = 300_000
	for i := range n {
		id := strconv.Itoa(i)
		if err := events.Add(event{int64(i % 2), []string{"a", id}, map[string]string{"id": id}, []map[int]int{{1: 1}, {2: i}}}); err != nil {
			t.Fatal(err)
		}
	}
	var sums [2]int
	for first, group := range events.Groups(nil) {
		for e := range group {
			sums[first.Kind] += e.Counts[1][2]
		}
	}
	if must(t, events.Err()); sums != [2]int{n / 2 * (n/2 - 1), n / 2 * n / 2} || !spilled.Load() {
		t.Errorf("the sums are %v; spilled: %v", sums, spilled.Load())
	}

	// The peak from getrusage would start at that of the parent.
	status, err := os.ReadFile("/proc/self/status")
	must(t, err)
	_, field, _ := strings.Cut(string(status), "VmHWM:")
	var peakKiB int64
	_, err = fmt.Sscan(field, &peakKiB)
	must(t, err)
	if fmt.Println("peak", memlimit.FormatSize(peakKiB<<10)); peakKiB<<10 > limit {
		t.Errorf("over the cap of %s", size)
	}
}

func TestValuesDecodedAheadTakeLittleHeap(t *testing.T) {
	type wide struct{ Fields [200]string } // 16 times its encoding
	const memory = 32 << 20
	values := startValues[wide](t, extsort.Config{Memory: memory, Workers: 2})
	for range 20_000 {
		must(t, values.Add(wide{}))
	}
	liveHeap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, n := liveHeap(), 0
	for range values.All() {
		if n++; n == 10_000 {
			if grown := liveHeap() - before; grown > memory/32 {
				t.Errorf("the heap has grown by %d bytes", grown)
			}
		}
	}
	if must(t, values.Err()); n != 20_000 {
		t.Errorf("%d values", n)
	}
}
