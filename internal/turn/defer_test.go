package turn

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
)

func TestDeferredActionsRunInOrderUntilOneFails(t *testing.T) {
	const turns, workers = 3000, 8
	failure := errors.New("the disk is full")
	for _, failing := range []int{-1, 1500} {
		var queue Queue
		var mu sync.Mutex
		var taken int
		var got []int // guarded by the turn
		err := queue.Run(workers, func(worker int) error {
			for random := rand.New(rand.NewPCG(1, uint64(worker))); ; {
				mu.Lock()
				n, place := taken, queue.Take()
				taken++
				mu.Unlock()
				if n >= turns {
					place.Done(nil)
					return nil
				}
				for half := range 2 {
					_ = place.Defer(func() error {
						if got = append(got, 2*n+half); n == failing {
							return failure
						}
						return nil
					})
					runtime.Gosched()
				}
				if random.IntN(8) == 0 && place.Wait() == nil && len(got) != 2*n+2 {
					t.Errorf("turn %d has come after %d actions", n, len(got))
				}
				place.Done(nil)
			}
		})
		wantLen, wantErr := 2*turns, error(nil)
		if failing >= 0 {
			wantLen, wantErr = 2*failing+1, failure
		}
		if len(got) != wantLen || !slices.IsSorted(got) || err != wantErr {
			t.Errorf("%d actions ran (in order: %v) and gave %v, want %d and %v", len(got), slices.IsSorted(got), err, wantLen, wantErr)
		}
	}
}

func TestDeferDoesNotWait(t *testing.T) {
	var queue Queue
	first, second := queue.Take(), queue.Take()
	ran := false
	if err := second.Defer(func() error { ran = true; return nil }); err != nil {
		t.Fatal(err)
	}
	if second.Done(nil); ran {
		t.Fatal("the action ran out of turn")
	}
	if first.Done(nil); !ran {
		t.Fatal("the action did not run when its turn came")
	}
}
