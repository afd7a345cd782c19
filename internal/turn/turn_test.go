package turn

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
)

// runTurns does the pieces 0 to n-1 on several workers.
func runTurns(n int, piece func(i int, t *Turn) error) error {
	var q Queue
	var mu Mutex
	next := 0
	return q.Run(5, func(int) error {
		for q.Err() == nil {
			mu.Lock()
			i, t := next, q.Take()
			next++
			mu.Unlock()
			if i >= n {
				t.Done(nil)
				break
			}
			runtime.Gosched()
			t.Done(piece(i, t))
		}
		return nil
	})
}

func TestWaitersRunInOrder(t *testing.T) {
	var seen []int
	err := runTurns(900, func(i int, turn *Turn) error {
		if i%3 == 0 {
			return nil
		}
		err := turn.Wait()
		seen = append(seen, i)
		return err
	})
	if err != nil || len(seen) != 600 || !slices.IsSorted(seen) {
		t.Errorf("%v: %v", err, seen)
	}
}

func TestEarliestErrorWins(t *testing.T) {
	later := make(chan struct{})
	err := runTurns(100, func(i int, _ *Turn) error {
		switch i {
		case 10:
			<-later
		case 11:
			close(later)
		default:
			return nil
		}
		return fmt.Errorf("piece %d", i)
	})
	if err == nil || err.Error() != "piece 10" {
		t.Error(err)
	}
}

func TestPanicReachesTheCallerAndFreesWaiters(t *testing.T) {
	bug := errors.New("bug")
	defer func() {
		if value := recover(); value != any(bug) {
			t.Errorf("recovered %v", value)
		}
	}()
	_ = runTurns(100, func(i int, turn *Turn) error {
		if i == 7 {
			panic(bug)
		}
		return turn.Wait()
	})
}

func TestNobodySpinsWithMoreWorkersThanCores(t *testing.T) {
	n := runtime.NumCPU() + 1
	var started, checked sync.WaitGroup
	started.Add(n)
	checked.Add(n)
	err := new(Queue).Run(n, func(int) error {
		started.Done()
		started.Wait()
		pays := spinningPays()
		checked.Done()
		checked.Wait()
		if pays {
			return errors.New("a worker would spin")
		}
		return nil
	})
	if err != nil || workers.Load() != 0 {
		t.Errorf("%v, and %d workers are still counted", err, workers.Load())
	}
}

func TestNumberedTurnsComeInOrderHoweverTheyEnd(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		var q Queue
		var turns []*Turn
		var got, want []int64
		for place := int64(0); len(turns) < 30; {
			own, turn := place, q.At(place)
			place += 1 + random.Int64N(2)*random.Int64N(1<<40)
			turn.SkipTo(place)
			if random.IntN(3) == 0 {
				want = append(want, own)
				_ = turn.Defer(func() error { got = append(got, own); return nil })
			}
			turns = append(turns, turn)
		}
		for _, i := range random.Perm(len(turns)) {
			turns[i].Done(nil)
		}
		if !slices.Equal(got, want) || len(q.early.byStart)+len(q.early.starts) > 0 {
			t.Fatalf("seed %d: ran %v, want %v; %v are left", seed, got, want, q.early)
		}
	}
}

func TestTurnsThatRunAheadTakeNoMemory(t *testing.T) {
	var q Queue
	slow := q.Take()
	for range 1000 {
		first, second := q.Take(), q.Take()
		second.Done(nil)
		first.Done(nil)
	}
	if kept := len(q.early.byStart); kept != 1 {
		t.Errorf("%d stretches of turns are kept", kept)
	}
	slow.Done(nil)
	if !q.Take().hasCome() {
		t.Error("the turn after them has not come")
	}
}
