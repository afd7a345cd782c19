// Package turn puts parallel work back in order.
//
// Each piece of work takes a [Turn] from a [Queue]. It runs beside the others until it calls Wait,
// and from then until Done it is alone and all earlier pieces are done: it may write output or
// touch shared state. Of several errors the queue keeps that of the earliest piece.
//
// Only the waiter that is next in line spins, and only while every worker has a core. The others sleep.
package turn

import (
	"errors"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// A Waiter is a piece of work that can wait for its turn.
type Waiter interface {
	// Wait blocks until all earlier work is done. An error means that some of it failed: stop.
	Wait() error
}

// A Queue orders turns. The zero value is ready to use.
type Queue struct {
	taken   atomic.Int64
	current atomic.Int64 // the earliest turn that is not done
	failed  atomic.Bool

	mu      sync.Mutex
	early   map[int64]bool // turns done ahead of the current one
	sleeper map[int64]chan struct{}
	err     error
}

// A Turn is one place in a queue. It belongs to one goroutine.
type Turn struct {
	queue *Queue
	place int64
}

// Take returns the next turn. Call it under the lock that hands out the work.
func (q *Queue) Take() *Turn {
	return &Turn{q, q.taken.Add(1) - 1}
}

// Err returns the error that stopped the queue, if any.
func (q *Queue) Err() error {
	if !q.failed.Load() {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.err
}

// Fail stops the queue out of turn, unless it has failed already, and wakes all who wait.
func (q *Queue) Fail(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.err != nil {
		return
	}
	q.err = err
	q.failed.Store(true)
	for _, wake := range q.sleeper {
		close(wake)
	}
	clear(q.sleeper)
}

var errPanic = errors.New("a worker panicked")

// Run calls work on n goroutines, the caller's among them, and returns the queue's error once all
// have ended. An error from work fails the queue, and a panic is raised again in the caller.
func (q *Queue) Run(n int, work func(worker int) error) error {
	var panicked atomic.Pointer[any]
	guarded := func(worker int) {
		workers.Add(1)
		defer workers.Add(-1)
		defer func() {
			if value := recover(); value != nil {
				if os.Getenv("GOTRACEBACK") != "" { // the caller's own stack would not show where it happened
					debug.PrintStack()
				}
				panicked.CompareAndSwap(nil, &value)
				q.Fail(errPanic)
			}
		}()
		if err := work(worker); err != nil {
			q.Fail(err)
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < n; worker++ {
		others.Go(func() { guarded(worker) })
	}
	guarded(0)
	others.Wait()
	if value := panicked.Load(); value != nil {
		panic(*value)
	}
	return q.Err()
}

// Wait implements [Waiter]. It is cheap once the turn has come.
func (t *Turn) Wait() error {
	for !t.hasCome() {
		if t.isNext() && spinningPays() && spin(t.hasCome) {
			break
		}
		t.sleep()
	}
	return t.queue.Err()
}

func (t *Turn) hasCome() bool { return t.queue.current.Load() >= t.place || t.queue.failed.Load() }

func (t *Turn) isNext() bool { return t.queue.current.Load()+1 == t.place }

// sleep blocks until the turn has come, or until it is next and may spin.
func (t *Turn) sleep() {
	q := t.queue
	q.mu.Lock()
	if t.hasCome() {
		q.mu.Unlock()
		return
	}
	if q.sleeper == nil {
		q.sleeper = map[int64]chan struct{}{}
	}
	wake := make(chan struct{})
	q.sleeper[t.place] = wake
	q.mu.Unlock()
	<-wake
}

// Done ends the turn. With no error it does not block. With one it waits for the turn, so that an
// earlier error wins, and then fails the queue.
func (t *Turn) Done(err error) {
	q := t.queue
	if err != nil {
		if t.Wait() == nil {
			q.Fail(err)
		}
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.place != q.current.Load() {
		if q.early == nil {
			q.early = map[int64]bool{}
		}
		q.early[t.place] = true
		return
	}
	next := t.place + 1
	for ; q.early[next]; next++ {
		delete(q.early, next)
	}
	q.current.Store(next)
	q.wake(next)
	if spinningPays() {
		q.wake(next + 1) // so that it is on a core by the time its turn comes
	}
}

func (q *Queue) wake(place int64) {
	if wake, asleep := q.sleeper[place]; asleep {
		delete(q.sleeper, place)
		close(wake)
	}
}
