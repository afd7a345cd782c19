package probe

import (
	"reflect"
	"slices"
	"sync"
)

// A Mutex stands in for sync.Mutex.
type Mutex struct{ mu sync.Mutex }

// Lock starts a section once it has the mutex.
func (m *Mutex) Lock() {
	m.mu.Lock()
	beginHere(m, Lock)
}

// TryLock starts a section if it gets the mutex.
func (m *Mutex) TryLock() bool {
	locked := m.mu.TryLock()
	if locked {
		beginHere(m, Lock)
	}
	return locked
}

// Unlock ends the section.
func (m *Mutex) Unlock() {
	end(m)
	m.mu.Unlock()
}

// A StripedMutex stands in for one of many mutexes that divide the data between them.
type StripedMutex struct{ Mutex }

// Lock starts a section once it has the mutex.
func (m *StripedMutex) Lock() {
	m.mu.Lock()
	beginHere(&m.Mutex, Striped)
}

// TryLock starts a section if it gets the mutex.
func (m *StripedMutex) TryLock() bool {
	locked := m.mu.TryLock()
	if locked {
		beginHere(&m.Mutex, Striped)
	}
	return locked
}

// Waited starts a section that lasts until Done.
func Waited(turn any) { beginHere(turn, Turn) }

// Done ends the section that Waited started, if it did.
func Done(turn any) { end(turn) }

// Deferring makes a section of an action that is left for its turn. The caller goes on with parallel work afterwards, so
// restore ends any section of the turn that the caller had not started by waiting.
func Deferring(turn any, action *func() error) (restore func()) {
	*action = inSection(Turn, *action)
	held := false
	update(func(t *thread) { held = t.find(turn) >= 0 })
	return func() {
		if !held {
			end(turn)
		}
	}
}

// Writing starts a section for the write of the output.
func Writing() (done func()) {
	owner := new(int)
	beginHere(owner, Output)
	return func() { end(owner) }
}

// Goroutine makes a section of a function that is about to get a goroutine of its own.
func Goroutine[F any](f F) F { return inSection(Phase, f) }

func inSection[F any](kind Kind, f F) F {
	where, function := site{kind, here()}, reflect.ValueOf(f)
	call := function.Call
	if function.Type().IsVariadic() {
		call = function.CallSlice
	}
	return reflect.MakeFunc(function.Type(), func(args []reflect.Value) []reflect.Value {
		owner := new(int)
		begin(owner, func(*thread) site { return where })
		defer end(owner)
		return call(args)
	}).Interface().(F)
}

// Workers takes work out of all sections if several goroutines share it. The phase that follows is named after this call.
func Workers(n int, work *func(worker int) error) {
	if n < 2 {
		return
	}
	inner, after := *work, here()
	*work = func(worker int) error {
		var outer []section
		update(func(t *thread) { outer, t.sections = t.sections, nil })
		if i := slices.IndexFunc(outer, func(s section) bool { return s.kind == Phase }); i >= 0 {
			outer[i].stack = after
		}
		defer update(func(t *thread) { t.sections = outer })
		return inner(worker)
	}
}
