// Package turn puts parallel work back in order.
//
// Each piece of work takes a [Turn] from a [Queue]. It runs beside the others until it calls Wait,
// and from then until Done it is alone and all earlier pieces are done: it may write output or
// touch shared state. Work that needs the turn only to hand something on can Defer that, and go on to
// its next piece. Of several errors the queue keeps that of the earliest piece.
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

// A Deferrer is a Waiter that can leave an action for its turn.
type Deferrer interface {
	Waiter
	// Defer runs action at once if the turn has come. Otherwise it returns, and the action is run in its turn,
	// after those deferred before it and perhaps on another goroutine. It has run by the time Wait returns nil.
	// Its error fails the queue, and a queue that has failed drops it.
	Defer(action func() error) error
}

// A Queue orders turns. The zero value is ready to use.
type Queue struct {
	taken   atomic.Int64
	current atomic.Int64 // the earliest turn that is not done
	failed  atomic.Bool

	mu      sync.Mutex
	early   earlyTurns
	sleeper map[int64]chan struct{}
	err     error
}

// A Turn is one place in a queue. It belongs to one goroutine.
type Turn struct {
	queue    *Queue
	place    int64
	next     int64 // the place of the turn that follows it
	deferred []func() error
}

// Take returns the next turn. Call it under the lock that hands out the work.
func (q *Queue) Take() *Turn { return q.At(q.taken.Add(1) - 1) }

// At returns the turn in a place, for work that is numbered already. Each place from 0 must be taken once or skipped, and Take never.
func (q *Queue) At(place int64) *Turn { return &Turn{queue: q, place: place, next: place + 1} }

// SkipTo says that no turn lies between this one and a later place. Call it before Done.
func (t *Turn) SkipTo(place int64) { t.next = place }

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
	actions := t.deferred
	t.deferred = nil
	return t.queue.perform(actions)
}

// Defer implements [Deferrer].
func (t *Turn) Defer(action func() error) error {
	t.deferred = append(t.deferred, action)
	if t.hasCome() {
		return t.Wait()
	}
	return nil
}

// perform runs the actions of the current turn until the queue fails, and returns the queue's error.
func (q *Queue) perform(actions []func() error) error {
	for _, action := range actions {
		if q.failed.Load() {
			break
		}
		if err := action(); err != nil {
			q.Fail(err)
		}
	}
	return q.Err()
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

// Done ends the turn. With no error it does not wait, but may run what this turn and later ones have deferred.
// With one it waits for the turn, so that an earlier error wins, and then fails the queue.
func (t *Turn) Done(err error) {
	q := t.queue
	if err != nil {
		if t.Wait() == nil {
			q.Fail(err)
		}
		return
	}
	done := doneTurns{next: t.next, actions: t.deferred}
	for due := q.finish(t.place, done); due; done, due = q.advance(done.next) {
		_ = q.perform(done.actions) // the queue keeps the error
	}
}

// finish reports whether a place is the current one. If it is not, the queue notes that its turn is done.
func (q *Queue) finish(place int64, done doneTurns) (current bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if place == q.current.Load() {
		return true
	}
	q.early.add(place, done)
	return false
}

// advance makes a place the current one. If the turns from there on are done already, it returns them.
func (q *Queue) advance(next int64) (_ doneTurns, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.current.Store(next)
	if done, found := q.early.remove(next); found {
		return done, true
	}
	q.wake(next)
	if spinningPays() {
		q.wake(next + 1) // so that it is on a core by the time its turn comes
	}
	return doneTurns{}, false
}

func (q *Queue) wake(place int64) {
	if wake, asleep := q.sleeper[place]; asleep {
		delete(q.sleeper, place)
		close(wake)
	}
}
