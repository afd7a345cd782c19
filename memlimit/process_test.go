package memlimit_test

import (
	"errors"
	"math"
	"runtime/debug"
	"testing"

	"github.com/xsort/xsort/memlimit"
)

// Package extsort tests the peak of a process that has called FitProcess.
func TestFitProcessRefusesACapWithNoRoomAndChangesNothing(t *testing.T) {
	const percent = 77
	defer debug.SetGCPercent(debug.SetGCPercent(percent))
	for _, c := range [][2]int64{{-1, 0}, {0, 0}, {memlimit.MinCap - 1, 0}, {64 << 20, 48 << 20}, {64 << 20, math.MaxInt64}} {
		if budget, err := memlimit.FitProcess(c[0], c[1]); !errors.Is(err, memlimit.ErrBudget) || debug.SetGCPercent(percent) != percent {
			t.Errorf("%v: a budget of %d, %v", c, budget, err)
		}
	}
}

func TestBudgetIsNeverTakenForTheDefault(t *testing.T) {
	if budget := memlimit.Budget(memlimit.MinCap, 1000); budget != 1 {
		t.Errorf("got %d", budget)
	}
}
